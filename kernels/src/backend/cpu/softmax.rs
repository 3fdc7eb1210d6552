//! Softmax and its logarithm, along rows.

use std::mem::MaybeUninit;
use std::ops::Div;

use super::map::{self, math};
use super::operand::Operand;
use super::parallel;
use super::reduce::fold::fold_vectors;
use super::simd::{LANES, Vector, f32x4, f64x4};
use crate::backend::Array;
use crate::layout::{DType, Element};

/// Rows shorter than this are taken several at a time, one in each lane.
const SHORT_ROW: usize = 24;
/// The elements that are summed before the sum is put aside, to bound its rounding error.
const SUM_BLOCK: usize = 1024;

/// A vector of floats, with the two functions that softmax needs.
trait Real: Vector + Div<Output = Self> {
    /// The exponential, for arguments that are not positive.
    fn exponential() -> impl Fn(Self) -> Self;
    fn logarithm(self) -> Self;
}

impl Real for f32x4 {
    #[inline(always)]
    fn exponential() -> impl Fn(Self) -> Self {
        math::bounded_exp()
    }

    fn logarithm(self) -> Self {
        math::log()(self)
    }
}

impl Real for f64x4 {
    fn exponential() -> impl Fn(Self) -> Self {
        #[inline(never)]
        |x| Self::from_lanes(x.lanes().map(f64::exp))
    }

    fn logarithm(self) -> Self {
        Self::from_lanes(self.lanes().map(f64::ln))
    }
}

/// Runs [`Kernel::Softmax`](crate::backend::Kernel::Softmax).
pub fn run(log: bool, input: &Array, output: &Array) {
    let (source, target) = (map::contiguous_or_copied(input, output), Operand::new(output));
    let len = output.shape().last().copied().unwrap_or(1);
    parallel::split(output.layout.numel() / len, 8 * len, &|rows| {
        let rows_of = match (target.dtype, len < SHORT_ROW) {
            (DType::F32, true) => short_rows::<f32x4>,
            (DType::F32, false) => long_rows::<f32x4>,
            (_, true) => short_rows::<f64x4>,
            (_, false) => long_rows::<f64x4>,
        };
        // SAFETY: both are contiguous and of this dtype, and each task has rows of its own.
        unsafe { rows_of(source.element(rows.start * len), target.element(rows.start * len), rows.len(), len, log) }
    });
}

unsafe fn short_rows<V: Real>(source: *const u8, target: *mut u8, rows: usize, len: usize, log: bool) {
    let (source, target, exp) = (source.cast::<V::Scalar>(), target.cast::<V::Scalar>(), V::exponential());
    let mut columns = [MaybeUninit::<V>::uninit(); SHORT_ROW];
    let columns = &mut columns[..len];
    let mut row = 0;
    while row < rows {
        // The last few rows go one by one, each in all of the lanes.
        let (count, step) = if row + LANES <= rows { (LANES, len as isize) } else { (1, 0) };
        // SAFETY: the lanes lie in `count` rows from `row`, and the first loop sets every column.
        unsafe {
            let (from, to) = (source.add(row * len), target.add(row * len));
            let mut peak = V::filled(f64::NEG_INFINITY);
            for (i, column) in columns.iter_mut().enumerate() {
                peak = peak.loose_max(*column.write(V::gather(from.add(i), step)));
            }
            let mut sum = V::zeroed();
            for column in columns.iter_mut() {
                let shifted = column.assume_init() - peak;
                let weight = exp(shifted);
                sum = sum + weight;
                column.write(if log { shifted } else { weight });
            }
            let (scale, shift) = normaliser(sum, log);
            for (i, column) in columns.iter().enumerate() {
                column.assume_init().madd(scale, shift).scatter(to.add(i), step);
            }
        }
        row += count;
    }
}

unsafe fn long_rows<V: Real>(source: *const u8, target: *mut u8, rows: usize, len: usize, log: bool) {
    let (source, target, exp) = (source.cast::<V::Scalar>(), target.cast::<V::Scalar>(), V::exponential());
    // The last vector ends with the row, so it may overlap the one before. These weights count each element once.
    let (last, body) = (len - LANES, (len - 1) / LANES * LANES);
    let fresh = V::from_lanes(std::array::from_fn(|lane| Element::from_f64((last + lane >= body).into())));
    // SAFETY: every vector ends within its row. The last is read first and written last, so this can work in place.
    unsafe {
        // A peak may miss a NaN, which then reaches every element through the sum.
        let mut next_peak = fold_vectors(source, body, V::loose_max);
        for row in 0..rows {
            let (from, to) = (source.add(row * len), target.add(row * len));
            let (next, end) = (source.add((row + 1).min(rows - 1) * len), V::load(from.add(last)));
            let peak = next_peak.loose_max(end).across(V::loose_max);
            let end_weight = exp(end - peak);
            let mut sum = end_weight * fresh;
            next_peak = V::load(next);
            let mut i = 0;
            while i < body {
                let (stop, mut block_sum) = (body.min(i + SUM_BLOCK), V::zeroed());
                while i < stop {
                    // The next row comes in from memory while the exponentials of this one are worked out.
                    next_peak = next_peak.loose_max(V::load(next.add(i)));
                    let shifted = V::load(from.add(i)) - peak;
                    let weight = exp(shifted);
                    block_sum = block_sum + weight;
                    if log { shifted } else { weight }.store(to.add(i));
                    i += LANES;
                }
                sum = sum + block_sum;
            }
            let (scale, shift) = normaliser(sum.across(V::add), log);
            for i in 0..body / LANES {
                V::load(to.add(i * LANES)).madd(scale, shift).store(to.add(i * LANES));
            }
            if log { end - peak } else { end_weight }.madd(scale, shift).store(to.add(last));
        }
    }
}

/// The scale and shift that turn weights into probabilities, or with `log` turn shifted inputs into their logarithms.
#[inline(always)]
fn normaliser<V: Real>(sum: V, log: bool) -> (V, V) {
    let (zero, one) = (V::zeroed(), V::filled(1.0));
    if log { (one, zero - sum.logarithm()) } else { (one / sum, zero) }
}

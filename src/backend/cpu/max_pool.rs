//! Max pooling and its transpose.

use std::ops::{AddAssign, Range};

use super::operand::Operand;
use super::simd::{LANES, Vector, f32x4, i32x4, vector_starts};
use super::{map, parallel};
use crate::backend::Array;
use crate::layout::{DType, Element, Fault, Result, Window};

/// The rows and columns of the planes of `[n, c, h, w]`.
fn plane_size(array: &Array) -> [usize; 2] {
    [array.shape()[2], array.shape()[3]]
}

/// Runs [`Kernel::MaxPool`](crate::backend::Kernel::MaxPool).
pub fn pool(window: &Window, input: &Array, outputs: &[Array]) -> Result<()> {
    let input = map::dense(input)?;
    let pool = Pool {
        window: *window,
        image: plane_size(&input),
        pooled: plane_size(&outputs[0]),
        source: Operand::new(&input),
        values: Operand::new(&outputs[0]),
        positions: outputs.get(1).map(Operand::new),
    };
    let cost = (pool.pooled[0] * pool.pooled[1]).saturating_mul(window.size[0].saturating_mul(window.size[1]));
    // SAFETY: the arrays are contiguous, and each task has planes of its own.
    parallel::split(input.shape()[0] * input.shape()[1], cost, &|planes| unsafe { pool.run(planes) });
    Ok(())
}

struct Pool<'a> {
    window: Window,
    image: [usize; 2],
    pooled: [usize; 2],
    source: Operand<'a>,
    values: Operand<'a>,
    positions: Option<Operand<'a>>,
}

/// The taps of a window that fall within the image, along one side.
#[derive(Clone, Copy)]
struct Taps {
    first: usize,
    count: usize,
}

impl Pool<'_> {
    fn taps(&self, side: usize, output: usize) -> Taps {
        let Window { size, stride, padding, dilation } = &self.window;
        let (start, step) = (output * stride[side], dilation[side]);
        let skipped = padding[side].saturating_sub(start).div_ceil(step);
        let end = (self.image[side] + padding[side]).saturating_sub(start).div_ceil(step).min(size[side]);
        Taps { first: start + skipped * step - padding[side], count: end.saturating_sub(skipped) }
    }

    /// The output columns whose windows lie wholly within the image, if there are enough to fill a vector.
    fn vector_columns(&self) -> Range<usize> {
        let mut whole = (0..self.pooled[1]).filter(|&x| self.taps(1, x).count == self.window.size[1]);
        match (whole.next(), whole.next_back()) {
            (Some(first), Some(last)) if last + 1 - first >= LANES && self.source.dtype == DType::F32 => {
                first..last + 1
            }
            _ => 0..0,
        }
    }

    unsafe fn run(&self, planes: Range<usize>) {
        let vector_columns = self.vector_columns();
        let sides = |side: usize| (0..self.pooled[side]).map(|output| self.taps(side, output)).collect::<Vec<_>>();
        let (rows, columns) = (sides(0), sides(1));
        for plane in planes {
            let image = self.source.element::<u8>(plane * self.image[0] * self.image[1]);
            let first = plane * self.pooled[0] * self.pooled[1];
            // SAFETY: the taps lie within the plane, and the outputs within the pooled plane.
            unsafe {
                for x in (0..vector_columns.start).chain(vector_columns.end..self.pooled[1]) {
                    match self.source.dtype {
                        DType::F32 => self.pool_column::<f32>(image.cast(), &rows, columns[x], first + x),
                        _ => self.pool_column::<f64>(image.cast(), &rows, columns[x], first + x),
                    }
                }
                if !vector_columns.is_empty() {
                    let (image, left) = (image.cast::<f32>(), columns[vector_columns.start].first);
                    let (first, len) = (first + vector_columns.start, vector_columns.len());
                    // The common windows get loops that are unrolled across.
                    match (self.window.size[1], self.window.stride[1], self.window.dilation[1]) {
                        (2, 2, 1) => self.pool_vectors(image, &rows, left, first, len, [2, 2, 1]),
                        (3, 2, 1) => self.pool_vectors(image, &rows, left, first, len, [3, 2, 1]),
                        other => self.pool_vectors(image, &rows, left, first, len, other.into()),
                    }
                }
            }
        }
    }

    /// Pools one column of outputs, the first of which is at `first`.
    unsafe fn pool_column<T: Element>(&self, image: *const T, rows: &[Taps], across: Taps, first: usize) {
        let [row_step, column_step] = [self.window.dilation[0].wrapping_mul(self.image[1]), self.window.dilation[1]];
        for (y, down) in rows.iter().enumerate() {
            let corner = if down.count > 0 && across.count > 0 { down.first * self.image[1] + across.first } else { 0 };
            let (mut best, mut place) = (T::from_f64(f64::NEG_INFINITY), corner);
            // SAFETY: as in `run`.
            unsafe {
                for i in 0..down.count {
                    for j in 0..across.count {
                        let position = corner + i * row_step + j * column_step;
                        let value = *image.add(position);
                        let wins = (value > best) | value.to_f64().is_nan();
                        place = std::hint::select_unpredictable(wins, position, place);
                        best = *image.add(place);
                    }
                }
                let index = first + y * self.pooled[1];
                *self.values.element(index) = best;
                if let Some(positions) = &self.positions {
                    *positions.element(index) = place as i32;
                }
            }
        }
    }

    /// Pools `len` adjacent columns of outputs, from `first` on, whose first window starts at column `left`.
    #[inline(always)]
    unsafe fn pool_vectors(
        &self,
        image: *const f32,
        rows: &[Taps],
        left: usize,
        first: usize,
        len: usize,
        [size, stride, dilation]: [usize; 3],
    ) {
        let (width, row_step) = (self.image[1], self.window.dilation[0].wrapping_mul(self.image[1]));
        let (values, positions) = (self.values.element::<f32>(first), self.positions.map(|p| p.element::<i32>(first)));
        let [lowest] = map::math::constants(&[f32::NEG_INFINITY]);
        let spread = i32x4::from_lanes([0, 1, 2, 3]) * i32x4::splat(stride as i32);
        for (y, down) in rows.iter().enumerate() {
            let top = if down.count > 0 { down.first * width } else { 0 };
            for x in vector_starts(len) {
                let (corner, index) = (top + left + x * stride, y * self.pooled[1] + x);
                let taps = (0..down.count).map(|i| (0..size).map(move |j| corner + i * row_step + j * dilation));
                // SAFETY: as in `run`, for each of the lanes.
                unsafe {
                    let read = |position| match stride {
                        1 => f32x4::load(image.add(position)),
                        2 => every_other(image.add(position)),
                        _ => f32x4::gather(image.add(position), stride as isize),
                    };
                    let mut best = lowest;
                    if let Some(positions) = positions {
                        let mut place = i32x4::splat(corner as i32);
                        for row in taps {
                            for position in row {
                                let value = read(position);
                                place =
                                    (value.simd_gt(best) | value.is_nan()).select(i32x4::splat(position as i32), place);
                                best = best.maximum(value);
                            }
                        }
                        (place + spread).store(positions.add(index));
                    } else {
                        for row in taps {
                            best = row.fold(best, |best, position| best.maximum(read(position)));
                        }
                    }
                    best.store(values.add(index));
                }
            }
        }
    }
}

/// Elements 0, 2, 4 and 6 from `source`, without touching element 7.
#[inline(always)]
unsafe fn every_other(source: *const f32) -> f32x4 {
    // SAFETY: the caller has seven elements there.
    let (low, high) = unsafe { (f32x4::load(source).lanes(), f32x4::load(source.add(3)).lanes()) };
    f32x4::from_lanes([low[0], low[2], high[1], high[3]])
}

/// Runs [`Kernel::MaxUnpool`](crate::backend::Kernel::MaxUnpool).
pub fn unpool(values: &Array, positions: &Array, output: &Array) -> Result<()> {
    let (values, positions) = (map::dense(values)?, map::dense(positions)?);
    let [from, to] = [&values, output].map(|array| plane_size(array).iter().product::<usize>());
    let (values, positions, target) = (Operand::new(&values), Operand::new(&positions), Operand::new(output));
    Ok(parallel::try_split(output.layout.numel() / to, 8 * from + to, &|planes| {
        let unpool = if target.dtype == DType::F32 { unpool_plane::<f32> } else { unpool_plane::<f64> };
        planes.into_iter().try_for_each(|plane| {
            // SAFETY: the arrays are contiguous and of this dtype, and each task has planes of its own.
            unsafe {
                let positions = std::slice::from_raw_parts(positions.element(plane * from), from);
                unpool(values.element(plane * from), positions, target.element(plane * to), to)
            }
        })
    })?)
}

unsafe fn unpool_plane<T: Element + AddAssign>(
    values: *const u8,
    positions: &[i32],
    target: *mut u8,
    len: usize,
) -> parallel::Checked {
    // SAFETY: the caller has a value for each position, and `len` elements at `target`.
    let (values, target) = unsafe {
        target.cast::<T>().write_bytes(0, len);
        (
            std::slice::from_raw_parts(values.cast::<T>(), positions.len()),
            std::slice::from_raw_parts_mut(target.cast::<T>(), len),
        )
    };
    for (&value, &position) in values.iter().zip(positions) {
        *target.get_mut(position as usize).ok_or(Fault::IndexOutOfRange)? += value;
    }
    Ok(())
}

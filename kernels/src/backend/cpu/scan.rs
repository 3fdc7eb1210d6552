//! Running sums and products along one dim.

use super::operand::Operand;
use super::{map, parallel};
use crate::backend::Array;
use crate::layout::DType;

/// The lines that advance together, where they lie side by side.
const BAND: usize = 512;

/// Runs [`Kernel::Scan`](crate::backend::Kernel::Scan). As in PyTorch, a `float32` total is carried in `float64`.
pub fn run(product: bool, dim: usize, input: &Array, output: &Array) {
    let (source, target) = (map::contiguous_or_copied(input, output), Operand::new(output));
    let (len, step) = (output.shape()[dim], output.shape()[dim + 1..].iter().product::<usize>());
    let bands = step.div_ceil(BAND);
    parallel::split(output.layout.numel() / (len * step) * bands, 8 * len * step.min(BAND), &|tasks| {
        macro_rules! scan {
            ($element:ty, $start:expr, |$total:ident, $value:ident| $next:expr) => {
                for task in tasks {
                    let column = task % bands * BAND;
                    let first = task / bands * len * step + column;
                    let (from, to) = (source.element::<$element>(first), target.element::<$element>(first));
                    // SAFETY: both are contiguous and of this dtype, and each task has lines of its own.
                    let advance = |$total, i: usize| unsafe {
                        let $value = *from.add(i);
                        let next = $next;
                        *to.add(i) = next as $element;
                        next
                    };
                    if step == 1 {
                        (0..len).fold($start, advance);
                        continue;
                    }
                    let totals = &mut [$start; BAND][..BAND.min(step - column)];
                    for row in 0..len {
                        totals.iter_mut().enumerate().for_each(|(i, total)| *total = advance(*total, row * step + i));
                    }
                }
            };
        }
        match (target.dtype, product) {
            (DType::F32, false) => scan!(f32, 0.0, |total, value| f64::from(value) + total),
            (DType::F32, true) => scan!(f32, 1.0, |total, value| f64::from(value) * total),
            (DType::F64, false) => scan!(f64, 0.0, |total, value| value + total),
            (DType::F64, true) => scan!(f64, 1.0, |total, value| value * total),
            (_, false) => scan!(i32, 0, |total, value| value.wrapping_add(total)),
            (_, true) => scan!(i32, 1, |total, value| value.wrapping_mul(total)),
        }
    });
}

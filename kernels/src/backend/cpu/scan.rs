//! Running sums and products along rows.

use super::operand::Operand;
use super::{map, parallel};
use crate::backend::Array;
use crate::layout::DType;

/// Runs [`Kernel::Scan`](crate::backend::Kernel::Scan). As in PyTorch, a `float32` total is carried in `float64`.
pub fn run(product: bool, input: &Array, output: &Array) {
    let (source, target) = (map::contiguous_or_copied(input, output), Operand::new(output));
    let len = output.shape().last().copied().unwrap_or(1);
    parallel::split(output.layout.numel() / len, 8 * len, &|rows| {
        macro_rules! scan {
            ($element:ty, $start:expr, |$total:ident, $value:ident| $next:expr) => {
                for row in rows {
                    let (from, to) = (source.element::<$element>(row * len), target.element::<$element>(row * len));
                    let mut $total = $start;
                    for i in 0..len {
                        // SAFETY: both are contiguous and of this dtype, and each task has rows of its own.
                        unsafe {
                            let $value = *from.add(i);
                            $total = $next;
                            *to.add(i) = $total as $element;
                        }
                    }
                }
            };
        }
        match (target.dtype, product) {
            (DType::F32, false) => scan!(f32, 0.0, |total, value| total + f64::from(value)),
            (DType::F32, true) => scan!(f32, 1.0, |total, value| total * f64::from(value)),
            (DType::F64, false) => scan!(f64, 0.0, |total, value| total + value),
            (DType::F64, true) => scan!(f64, 1.0, |total, value| total * value),
            (_, false) => scan!(i32, 0, |total, value| value.wrapping_add(total)),
            (_, true) => scan!(i32, 1, |total, value| value.wrapping_mul(total)),
        }
    });
}

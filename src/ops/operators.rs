//! Rust's operators on tensors. Each gives a `Result`, since shapes may not fit.

use super::Operand;
use crate::graph::Tensor;
use crate::layout::Result;

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        operators!(@left $trait $method, Tensor, &Tensor);

        impl std::ops::$trait<&Tensor> for f64 {
            type Output = Result<Tensor>;

            fn $method(self, other: &Tensor) -> Result<Tensor> {
                Tensor::$method(&self.to_tensor(), other)
            }
        }
    )*};
    (@left $trait:ident $method:ident, $($left:ty),*) => {$(
        impl<T: Operand> std::ops::$trait<T> for $left {
            type Output = Result<Tensor>;

            fn $method(self, other: T) -> Result<Tensor> {
                Tensor::$method(&self, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl std::ops::Neg for &Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        Tensor::neg(self)
    }
}

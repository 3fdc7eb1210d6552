//! Activation functions.

use super::ops;
use crate::backend::Unary;
use crate::graph::{Op, Tensor, apply};
use crate::layout::Result;

#[ops]
impl Tensor {
    /// `max(x, 0)`.
    pub fn relu(&self) -> Result<Tensor> {
        self.signed(Unary::Relu)
    }

    /// `1 / (1 + exp(-x))`.
    pub fn sigmoid(&self) -> Result<Tensor> {
        self.float_unary(Unary::Sigmoid)
    }

    /// Exponentials, scaled to sum to one along `dim`.
    pub fn softmax_with(&self, #[option(-1)] dim: isize) -> Result<Tensor> {
        self.ensure_float()?;
        self.along_last(dim, |rows| apply(Op::Softmax { log: false }, &[rows]))
    }

    /// The logarithm of `softmax`, computed without overflow.
    pub fn log_softmax_with(&self, #[option(-1)] dim: isize) -> Result<Tensor> {
        self.ensure_float()?;
        self.along_last(dim, |rows| apply(Op::Softmax { log: true }, &[rows]))
    }
}

//! The ops of neural networks: layers as functions, and losses.

mod attention;
mod classify;
mod conv;
mod linear;
mod loss;
mod norm;
mod pool;
mod recurrent;
mod resize;
mod state;
mod window;

pub use conv::Padding;
pub use loss::{DivergenceReduction, LossReduction};
pub use resize::Interpolation;

use super::Declaration;
use crate::graph::Tensor;
use crate::layout::{Result, ensure};

pub(crate) const FAMILIES: &[&[Declaration]] = &[
    linear::OPS,
    conv::OPS,
    pool::OPS,
    resize::OPS,
    norm::OPS,
    attention::OPS,
    attention::INTERNAL,
    recurrent::INTERNAL,
    loss::OPS,
    classify::OPS,
    state::INTERNAL,
];

impl Tensor {
    /// Checks that this tensor, which the user knows as `role`, has `shape` and the dtype of `input`.
    fn ensure_fits(&self, shape: &[usize], input: &Tensor, role: &str) -> Result<()> {
        ensure!(self.shape() == shape, Shape, "expected the {role} to have shape {shape:?}, got {:?}", self.shape());
        self.ensure_dtype(input.dtype(), role)
    }

    /// This tensor, shaped to broadcast along `later` more dims at the end.
    fn before_dims(&self, later: usize) -> Result<Tensor> {
        self.reshaped(&[self.shape(), &vec![1; later]].concat())
    }
}

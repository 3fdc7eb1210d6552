//! Making tensors from data and from shapes.

use super::ops;
use crate::graph::{Op, Tensor, apply, default_device};
use crate::layout::{DType, Device, Result, checked_numel};

#[ops]
impl Tensor {
    /// A tensor full of `value`.
    pub fn full_with(
        shape: &[usize],
        value: f64,
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        checked_numel(shape)?;
        let constant = Tensor::constant(value, shape, dtype, device.unwrap_or_else(default_device));
        apply(Op::Copy, &[&constant])?.as_leaf(requires_grad)
    }

    /// A tensor of zeros.
    pub fn zeros_with(
        shape: &[usize],
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        Tensor::full_with(shape, 0.0, dtype, device, requires_grad)
    }
}

impl Tensor {
    /// Finishes a newly made tensor.
    pub(crate) fn as_leaf(&self, requires_grad: bool) -> Result<Tensor> {
        if requires_grad {
            self.set_requires_grad(true)?;
        }
        Ok(self.clone())
    }
}

//! The affine map of a dense layer.

use crate::graph::Tensor;
use crate::layout::{Result, ensure};
use crate::ops::ops;

#[ops]
impl Tensor {
    /// `input @ weightᵀ + bias`, from `[…, in]` and a weight of `[out, in]` to `[…, out]`.
    pub fn linear_with(&self, weight: &Tensor, #[option] bias: Option<&Tensor>) -> Result<Tensor> {
        ensure!(matches!(weight.ndim(), 1 | 2), Shape, "expected a weight of shape [out, in]");
        let (outputs, inputs) = weight.shape().split_at(weight.ndim() - 1);
        ensure!(self.shape().ends_with(inputs), Shape, "the weight expects an input of shape […, {}]", inputs[0]);
        weight.ensure_dtype(self.dtype(), "weight")?;
        if let Some(bias) = bias {
            // One value serves every output.
            let is_shared = bias.ndim() <= 1 && bias.numel() == 1;
            bias.ensure_fits(if is_shared { bias.shape() } else { outputs }, self, "bias")?;
        }
        self.matmul_plus(&weight.transpose(0, -1)?, bias)
    }
}

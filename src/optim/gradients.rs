//! Clearing and clipping the gradients of many parameters at once.

use crate::graph::{Tensor, default_device, no_grad, rewrite};
use crate::layout::{DType, Result, ensure};

/// Clears the gradient of each parameter.
pub fn zero_grad(parameters: &[Tensor]) -> Result<()> {
    // Setting a gradient would make a tensor that never had one count as a parameter.
    parameters.iter().filter(|p| p.parts().node.borrow().is_some()).try_for_each(|p| p.set_grad(None))
}

/// Scales the gradients in place so that their joint norm is at most `max_norm`, and returns that norm as it was.
///
/// `norm_type` is the norm's exponent, usually 2. Nothing is read back, so this works on the GPU and when compiled.
pub fn clip_grad_norm(parameters: &[Tensor], max_norm: f64, norm_type: f64) -> Result<Tensor> {
    ensure!(max_norm >= 0.0, Argument, "`maxNorm` must not be negative, got {max_norm}");
    ensure!(norm_type > 0.0, Argument, "`normType` must be positive, got {norm_type}");
    let grads: Vec<_> = parameters.iter().filter_map(Tensor::grad).filter(|grad| grad.numel() > 0).collect();
    let is_peak = norm_type == f64::INFINITY;
    no_grad(|| {
        let device = parameters.first().map_or_else(default_device, Tensor::device);
        let mut total = Tensor::constant(0.0, &[], DType::F32, device);
        for grad in &grads {
            total = if is_peak {
                total.maximum(grad.abs()?.max()?)?
            } else {
                total.add(if norm_type == 2.0 { grad.square()? } else { grad.abs()?.pow(norm_type)? }.sum()?)?
            };
        }
        let norm = if is_peak { total.copy()? } else { total.pow(norm_type.recip())? };
        let scale = (max_norm / &norm.add(1e-6)?)?.minimum(1)?;
        for grad in &grads {
            rewrite(&[grad], &[&scale.cast(grad.dtype())?], &|grad, scale| grad[0] = grad[0] * scale[0])?;
        }
        Ok(norm)
    })
}

//! Compares derivatives with finite differences.

use super::functional::Function;
use crate::graph::{Tensor, no_grad};
use crate::layout::{DType, Device, Result, ensure};

impl Tensor {
    /// Checks the Jacobian of `f` by each float input against central differences with step `eps`, in `float64`.
    ///
    /// If some inputs require a gradient, only those are checked. The error names the first entry that is off by more
    /// than `atol + rtol * |difference|`.
    pub fn gradcheck(f: Function, inputs: &[Tensor], eps: f64, atol: f64, rtol: f64) -> Result<()> {
        ensure!(eps > 0.0, Argument, "`eps` must be positive");
        let is_choosy = inputs.iter().any(Tensor::requires_grad);
        let is_checked = |input: &Tensor| input.dtype().is_float() && input.requires_grad() == is_choosy;
        ensure!(inputs.iter().any(is_checked), DType, "expected at least one float input");
        let widen =
            |input: &Tensor| input.detached().cast(if input.dtype().is_float() { DType::F64 } else { input.dtype() });
        let point = inputs.iter().map(widen).collect::<Result<Vec<_>>>()?;
        for (which, x) in point.iter().enumerate().filter(|(which, _)| is_checked(&inputs[*which])) {
            let along = |x: &[Tensor]| f(&[&point[..which], x, &point[which + 1..]].concat());
            let jacobian = no_grad(|| Tensor::jacobian(&along, std::slice::from_ref(x)))?[0].read()?;
            let positions = Tensor::indices(x.numel(), Device::Cpu).reshaped(x.shape())?;
            for column in 0..x.numel() {
                let step = positions.eq(column as i32)?.cast(DType::F64)?.mul(eps)?;
                // With a gradient required, since `f` may itself differentiate by its input.
                let at = |x: Tensor| along(&[x.requiring_grad()?])?.read();
                let (above, below) = (at(x.add(&step)?)?, at(x.sub(&step)?)?);
                let is_steady = above.len == below.len && above.len * x.numel() == jacobian.len;
                ensure!(is_steady, Shape, "the shape of the function's result changes with its input");
                for row in 0..above.len {
                    let (found, expected) =
                        (jacobian.get(row * x.numel() + column), (above.get(row) - below.get(row)) / (2.0 * eps));
                    ensure!(
                        (found - expected).abs() <= atol + rtol * expected.abs(),
                        Autodiff,
                        "the derivative of result element {row} by element {column} of input {which} is {found}, but \
                         finite differences give {expected}"
                    );
                }
            }
        }
        Ok(())
    }
}

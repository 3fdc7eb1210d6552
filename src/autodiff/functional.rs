//! Derivatives of functions.

use crate::graph::{Callback, Tensor, Value, is_grad_enabled, with_grad_enabled};
use crate::layout::{Result, bail, ensure};
use crate::ops::ops;

impl Tensor {
    /// The result of `f` at `primals`, and its derivative in the direction `tangents`.
    ///
    /// The gradient for a seed `v` is linear in `v`, so a second reverse pass, by `v`, transposes it.
    pub fn jvp(
        f: impl FnOnce(&[Tensor]) -> Result<Tensor>,
        primals: &[Tensor],
        tangents: &[Tensor],
    ) -> Result<(Tensor, Tensor)> {
        let (count, given) = (primals.len(), tangents.len());
        ensure!(count == given, Argument, "expected a tangent for each of {count} primals, got {given}");
        tangents.iter().zip(primals).try_for_each(|(tangent, primal)| tangent.ensure_like(primal, "tangent"))?;
        let nested = is_grad_enabled() && primals.iter().chain(tangents).any(Tensor::requires_grad);
        let (output, tangent) = with_grad_enabled(true, || {
            let inputs = primals.iter().map(differentiable).collect::<Result<Vec<_>>>()?;
            let output = f(&inputs)?;
            if !output.requires_grad() {
                return Ok((output, None));
            }
            let seed = [output.constant_like(0.0).requiring_grad()?];
            let seeds = [Some(seed[0].clone())];
            let grads = Tensor::gradients_with(std::slice::from_ref(&output), &inputs, Some(&seeds), None, true, true)?;
            let linear = grads.into_iter().zip(tangents).filter_map(|(grad, tangent)| {
                grad.filter(Tensor::requires_grad).map(|grad| (grad, Some(tangent.clone())))
            });
            let (grads, weights): (Vec<_>, Vec<_>) = linear.unzip();
            let tangent = Tensor::gradients_with(&grads, &seed, Some(&weights), Some(true), nested, true)?.remove(0);
            Ok::<_, crate::layout::Error>((output, tangent))
        })?;
        let tangent = tangent.map_or_else(|| output.constant_like(0.0).copy(), Ok)?;
        Ok((if nested { output } else { output.detached() }, tangent))
    }
}

/// A stand-in for `input` with a node of its own, so that gradients by it count only the function's use of it.
fn differentiable(input: &Tensor) -> Result<Tensor> {
    input.copy()?.requiring_grad()
}

/// Calls a function of the host from tensors to a tensor.
fn call(f: &Callback, inputs: &[Tensor]) -> Result<Tensor> {
    match f.call(inputs.iter().cloned().map(Value::Tensor).collect())? {
        Value::Tensor(output) => Ok(output),
        other => bail!(Argument, "the function must return a tensor, got {other}"),
    }
}

struct Host;

#[ops(internal)]
impl Host {
    fn jvp(f: &Callback, primals: &[Tensor], tangents: &[Tensor]) -> Result<(Tensor, Tensor)> {
        Tensor::jvp(|inputs| call(f, inputs), primals, tangents)
    }
}

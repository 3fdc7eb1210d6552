//! Derivatives of functions. A result has a history only if it depends on a tensor that requires a gradient.

use std::slice::from_ref;

use super::driver::ancestors;
use crate::graph::node::{Record, next_id};
use crate::graph::{Callback, Tensor, Value, is_grad_enabled, with_grad_enabled};
use crate::layout::{Result, bail, checked_numel, ensure};
use crate::ops::ops;

/// A function from tensors to a tensor.
pub(super) type Function<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

/// One recorded call of a function.
struct Evaluation {
    /// Stand-ins with nodes of their own, so that gradients by them count only the function's use of each argument.
    inputs: Vec<Tensor>,
    output: Tensor,
    /// Whether the caller may want to differentiate what comes of it.
    is_nested: bool,
}

impl Evaluation {
    fn new(f: Function, primals: &[Tensor], weights: &[Tensor]) -> Result<Self> {
        let first = next_id();
        let (inputs, output) = with_grad_enabled(true, || {
            let inputs = primals.iter().map(|primal| primal.copy()?.requiring_grad()).collect::<Result<Vec<_>>>()?;
            f(&inputs).map(|output| (inputs, output))
        })?;
        let reaches_outside = output.node().is_some_and(|root| {
            let is_outer = |record: &Record| record.sources().any(|source| source.id < first);
            root.id < first || ancestors(vec![root], first).iter().any(|node| node.record.borrow().iter().any(is_outer))
        });
        let is_nested = is_grad_enabled() && (reaches_outside || weights.iter().any(Tensor::requires_grad));
        Ok(Self { inputs, output, is_nested })
    }

    /// The gradient of each input for one seed.
    fn pull_back(&self, seed: &Tensor, create_graph: bool) -> Result<Vec<Tensor>> {
        gradients_or_zeros(from_ref(&self.output), from_ref(seed), &self.inputs, create_graph)
    }

    fn result(&self) -> Tensor {
        if self.is_nested { self.output.clone() } else { self.output.detached() }
    }
}

fn gradients_or_zeros(
    outputs: &[Tensor],
    seeds: &[Tensor],
    inputs: &[Tensor],
    create_graph: bool,
) -> Result<Vec<Tensor>> {
    let tracked = outputs.iter().zip(seeds).filter(|(output, _)| output.requires_grad());
    let (outputs, seeds): (Vec<_>, Vec<_>) = tracked.map(|(output, seed)| (output.clone(), Some(seed.clone()))).unzip();
    let gradients = Tensor::gradients_with(&outputs, inputs, Some(&seeds), Some(true), create_graph, true)?;
    gradients.into_iter().zip(inputs).map(|(gradient, input)| gradient.map_or_else(|| input.zeros_like(), Ok)).collect()
}

impl Tensor {
    /// The result of `f` at `primals`, and its derivative in the direction `tangents`.
    ///
    /// The gradient for a seed is linear in that seed, so a second reverse pass, by the seed, transposes it.
    pub fn jvp(f: Function, primals: &[Tensor], tangents: &[Tensor]) -> Result<(Tensor, Tensor)> {
        let (count, given) = (primals.len(), tangents.len());
        ensure!(count == given, Argument, "expected a tangent for each of {count} primals, got {given}");
        tangents.iter().zip(primals).try_for_each(|(tangent, primal)| tangent.ensure_like(primal, "tangent"))?;
        let call = Evaluation::new(f, primals, tangents)?;
        call.output.ensure_float()?;
        let seed = call.output.constant_like(0.0).requiring_grad()?;
        let gradients = call.pull_back(&seed, true)?;
        Ok((call.result(), gradients_or_zeros(&gradients, tangents, &[seed], call.is_nested)?.remove(0)))
    }

    /// The result of `f` at `primals`, and the gradient of each primal when that result is weighted by `cotangent`,
    /// which a result of one element can do without.
    pub fn vjp(f: Function, primals: &[Tensor], cotangent: Option<&Tensor>) -> Result<(Tensor, Vec<Tensor>)> {
        let call = Evaluation::new(f, primals, cotangent.map_or(&[], from_ref))?;
        let is_scalar = call.output.numel() == 1;
        ensure!(cotangent.is_some() || is_scalar, Argument, "a result with several elements needs a cotangent");
        let seed = cotangent.unwrap_or(&call.output.constant_like(1.0)).conform(call.output.dtype(), &call.output)?;
        seed.ensure_like(&call.output, "cotangent")?;
        Ok((call.result(), call.pull_back(&seed, call.is_nested)?))
    }

    /// For each input, the derivative of every element of the result by each of its own, with the result's dims first.
    pub fn jacobian(f: Function, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let call = Evaluation::new(f, inputs, &[])?;
        let output = &call.output;
        let shapes: Vec<_> = inputs.iter().map(|input| [output.shape(), input.shape()].concat()).collect();
        shapes.iter().try_for_each(|shape| checked_numel(shape).map(drop))?;
        // Allocated first, so that a Jacobian that is too large fails before any work.
        let blank = |input: &Tensor| {
            Tensor::zeros_with(&[output.numel(), input.numel()], input.dtype(), Some(input.device()), false)
        };
        let mut rows: Vec<_> =
            inputs.iter().map(|input| Ok(vec![blank(input)?.narrowed(0, 0, 0)?.copy()?])).collect::<Result<_>>()?;
        let positions = Tensor::indices(output.numel(), output.device()).reshaped(output.shape())?;
        for position in 0..output.numel() {
            let gradients = call.pull_back(&positions.eq(position as i32)?, call.is_nested)?;
            for (rows, gradient) in rows.iter_mut().zip(gradients) {
                rows.push(gradient.reshaped(&[1, gradient.numel()])?);
            }
        }
        rows.iter().zip(&shapes).map(|(rows, shape)| Tensor::cat(rows)?.reshaped(shape)).collect()
    }

    /// The second derivatives of a scalar function of one tensor, with that tensor's dims twice.
    pub fn hessian(f: Function, input: &Tensor) -> Result<Tensor> {
        let slope = |inputs: &[Tensor]| {
            let output = f(inputs)?;
            ensure!(output.numel() == 1, Shape, "the function must return one element, got shape {:?}", output.shape());
            Ok(gradients_or_zeros(from_ref(&output), &[output.constant_like(1.0)], inputs, true)?.remove(0))
        };
        Ok(Tensor::jacobian(&slope, from_ref(input))?.remove(0))
    }
}

/// A function of the host, as one from tensors to a tensor.
pub(super) fn of_host(f: &Callback) -> impl Fn(&[Tensor]) -> Result<Tensor> {
    |inputs| match f.call(inputs.iter().cloned().map(Value::Tensor).collect())? {
        Value::Tensor(output) => Ok(output),
        other => bail!(Argument, "the function must return a tensor, got {other}"),
    }
}

struct Host;

#[ops(internal)]
impl Host {
    fn jvp(f: &Callback, primals: &[Tensor], tangents: &[Tensor]) -> Result<(Tensor, Tensor)> {
        Tensor::jvp(&of_host(f), primals, tangents)
    }

    /// The result, and then the gradients.
    fn vjp(f: &Callback, primals: &[Tensor], cotangent: Option<&Tensor>) -> Result<Vec<Tensor>> {
        Tensor::vjp(&of_host(f), primals, cotangent).map(|(result, gradients)| [vec![result], gradients].concat())
    }

    fn jacobian(f: &Callback, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Tensor::jacobian(&of_host(f), inputs)
    }

    fn hessian(f: &Callback, input: &Tensor) -> Result<Tensor> {
        Tensor::hessian(&of_host(f), input)
    }

    fn gradcheck(
        f: &Callback,
        inputs: &[Tensor],
        #[option(1e-6)] eps: f64,
        #[option(1e-5)] atol: f64,
        #[option(1e-3)] rtol: f64,
    ) -> Result<()> {
        Tensor::gradcheck(&of_host(f), inputs, eps, atol, rtol)
    }
}

//! Ops that users define by a forward and a backward function.

use std::rc::Rc;

use super::site::Site;
use crate::graph::node::{Node, Record};
use crate::graph::{Callback, Op, Tensor, Value, is_grad_enabled, no_grad};
use crate::layout::{Result, bail, broadcast_shapes, ensure};
use crate::ops::declare::Outcome;
use crate::ops::ops;

impl Tensor {
    /// Applies an op whose derivative is `backward` rather than that of what `forward` does.
    ///
    /// `backward` gets the result's gradient, the inputs and the result, and returns a gradient for each input. If it is
    /// written in tensor ops, the op has derivatives of every order.
    pub fn custom_op(
        inputs: &[Tensor],
        forward: impl FnOnce(&[Tensor]) -> Result<Tensor>,
        backward: impl Fn(&Tensor, &[Tensor], &Tensor) -> Result<Vec<Option<Tensor>>> + 'static,
    ) -> Result<Tensor> {
        let rule = move |arguments: Vec<Value>| {
            let tensors = crate::ops::tensors_in(&arguments);
            let [grad, inputs @ .., output] = &tensors[..] else { unreachable!("`derive` passes these") };
            backward(grad, inputs, output).map(Outcome::into_value)
        };
        record(inputs, &no_grad(|| forward(inputs))?, Rc::new(rule))
    }
}

/// Gives `result`, which was computed from `inputs` out of autodiff's sight, a node with `rule` as its derivative.
fn record(inputs: &[Tensor], result: &Tensor, rule: Callback) -> Result<Tensor> {
    let inputs: Vec<_> = inputs.iter().collect();
    let mut output = Tensor::from(result.array());
    if is_grad_enabled() && output.dtype().is_float() && inputs.iter().any(|input| input.requires_grad()) {
        inputs.iter().try_for_each(|input| input.ensure_history_is_current())?;
        let record = Record { rule: Some(rule), ..Record::new(&Op::Custom, &inputs, &output) };
        output = output.with_node(Some(Node::new(Some(record))));
    }
    Ok(output)
}

/// Calls the user's rule, and checks that it gave a fitting gradient for each input.
pub fn derive(rule: &Callback, site: &Site) -> Result<Vec<Tensor>> {
    let count = site.record.inputs.len();
    let inputs: Vec<_> = (0..count).map(|input| site.input(input)).collect();
    let arguments = vec![site.grad.copy()?.into_value(), inputs.into_value(), site.output().into_value()];
    let gradients = match rule.call(arguments)? {
        Value::List(gradients) => gradients,
        single => vec![single],
    };
    let given = gradients.len();
    ensure!(
        given == count,
        Autodiff,
        "a custom `backward` must return {count} gradients, one for each input, got {given}"
    );
    let check = |(input, gradient): (usize, Value)| match gradient {
        Value::Null => Ok(site.zeros(input)),
        Value::Tensor(gradient) => {
            let (shape, actual) = (site.shape(input), gradient.shape());
            let fits = broadcast_shapes(shape, actual).is_ok_and(|common| *common == *actual);
            ensure!(fits, Shape, "a custom `backward` gave shape {actual:?} for input {input}, of shape {shape:?}");
            gradient.cast(site.edge(input).dtype)
        }
        other => bail!(Autodiff, "a custom `backward` must give a tensor or null for input {input}, got {other}"),
    };
    gradients.into_iter().enumerate().map(check).collect()
}

struct Host;

#[ops(internal)]
impl Host {
    fn define_op(forward: &Callback, backward: &Callback, inputs: &[Tensor]) -> Result<Tensor> {
        match no_grad(|| forward.call(inputs.iter().cloned().map(Value::Tensor).collect()))? {
            Value::Tensor(result) => record(inputs, &result, backward.clone()),
            other => bail!(Argument, "a custom `forward` must return a tensor, got {other}"),
        }
    }
}

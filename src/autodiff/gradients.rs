//! Asking for gradients: `backward`, `grad`, and hooks.

use std::rc::Rc;

use super::driver::Pass;
use crate::graph::node::Node;
use crate::graph::{Callback, Tensor, Value, set_grad_enabled, trace, with_grad_enabled};
use crate::layout::{Result, bail, ensure};
use crate::ops::declare::Outcome;
use crate::ops::ops;

#[ops(methods, unobserved)]
impl Tensor {
    /// Adds the gradient of this tensor to the `grad` of every leaf that it depends on.
    ///
    /// A tensor with several elements needs their weights as `gradient`. The pass frees the graph's saved values
    /// unless `retainGraph` is set. With `createGraph` the gradients can be differentiated in turn.
    pub fn backward_with(
        &self,
        #[option] gradient: Option<&Tensor>,
        #[option] retain_graph: Option<bool>,
        #[option(false)] create_graph: bool,
    ) -> Result<()> {
        let pass = Pass { targets: None, retain_graph: retain_graph.unwrap_or(create_graph), create_graph };
        pass.run(vec![root(self, gradient)?]).map(drop)
    }

    /// Has `backward` fill in the `grad` of this tensor, although it is not a leaf.
    pub fn retain_grad(&self) -> Result<()> {
        trace::before_change(self)?;
        self.cell().revise();
        self.tracked_node("the tensor")?.retains_grad.set(true);
        Ok(())
    }
}

#[ops(unobserved)]
impl Tensor {
    /// The gradient of the sum of `outputs` by each of `inputs`. It leaves every `grad` as it is.
    ///
    /// An output with several elements needs their weights in `gradOutputs`. An input that the outputs do not depend
    /// on is an error, or with `allowUnused` gives `null`.
    #[name = "grad"]
    #[returns = "Tensor[]"]
    pub fn gradients_with(
        outputs: &[Tensor],
        inputs: &[Tensor],
        #[option] grad_outputs: Option<&[Option<Tensor>]>,
        #[option] retain_graph: Option<bool>,
        #[option(false)] create_graph: bool,
        #[option(false)] allow_unused: bool,
    ) -> Result<Vec<Option<Tensor>>> {
        let (count, given) = (outputs.len(), grad_outputs.map_or(outputs.len(), <[_]>::len));
        ensure!(count == given, Argument, "expected one of `gradOutputs` for each of {count} outputs, got {given}");
        let seed = |i: usize| grad_outputs.and_then(|seeds| seeds[i].as_ref());
        let roots = outputs.iter().enumerate().map(|(i, output)| root(output, seed(i))).collect::<Result<_>>()?;
        let targets = inputs.iter().enumerate().map(|(i, input)| input.tracked_node(&format!("input {i}")));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let pass = Pass { targets: Some(&targets), retain_graph: retain_graph.unwrap_or(create_graph), create_graph };
        let finish = |(i, gradient): (usize, Option<Tensor>)| match gradient {
            Some(gradient) => with_grad_enabled(create_graph, || gradient.copy().map(Some)),
            None if allow_unused => Ok(None),
            None => bail!(
                Autodiff,
                "the outputs do not depend on input {i}, of shape {:?}. Pass `allowUnused: true` to get null for it",
                inputs[i].shape()
            ),
        };
        pass.run(roots)?.into_iter().enumerate().map(finish).collect()
    }
}

/// Where a pass starts: the node of `output`, and its gradient.
fn root(output: &Tensor, seed: Option<&Tensor>) -> Result<(Rc<Node>, Tensor)> {
    let node = output.tracked_node("the output")?;
    let Some(seed) = seed else {
        ensure!(output.numel() == 1, Shape, "an output with several elements needs a seed gradient, or `sum()` first");
        return Ok((node, output.constant_like(1.0)));
    };
    let seed = seed.conform(output.dtype(), output)?;
    seed.ensure_like(output, "seed gradient")?;
    Ok((node, seed))
}

/// Names a hook, for [`Tensor::remove_hook`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HookId(u32);

impl Tensor {
    /// Calls `hook` with this tensor's gradient in every backward pass. A tensor that it returns replaces that.
    pub fn register_hook(&self, hook: impl Fn(&Tensor) -> Result<Option<Tensor>> + 'static) -> Result<HookId> {
        self.add_hook(Rc::new(move |arguments: Vec<Value>| match &arguments[..] {
            [Value::Tensor(gradient)] => hook(gradient).map(Outcome::into_value),
            _ => unreachable!("a hook is given one gradient"),
        }))
    }

    /// Stops calling a hook.
    pub fn remove_hook(&self, hook: HookId) {
        self.own_node().hooks.borrow_mut().retain(|(id, _)| *id != hook.0);
        self.cell().revise();
    }

    fn add_hook(&self, hook: Callback) -> Result<HookId> {
        trace::forbid("register a hook")?;
        let node = self.tracked_node("the tensor")?;
        self.cell().revise();
        let id = self.cell().revision.get();
        node.hooks.borrow_mut().push((id, hook));
        Ok(HookId(id))
    }

    /// `role` is what the user knows this tensor as.
    fn tracked_node(&self, role: &str) -> Result<Rc<Node>> {
        self.ensure_not_escaped()?;
        self.ensure_history_is_current()?;
        match self.node() {
            Some(node) => Ok(node),
            None => bail!(
                Autodiff,
                "{role} does not require a gradient. Set `requiresGrad` on the leaves, and compute outside `noGrad`"
            ),
        }
    }
}

/// What the facade builds the autodiff properties of `Tensor` from.
struct Host;

#[ops(internal)]
impl Host {
    fn requires_grad(tensor: &Tensor) -> Result<bool> {
        Ok(tensor.requires_grad())
    }

    fn set_requires_grad(tensor: &Tensor, value: bool) -> Result<()> {
        tensor.set_requires_grad(value)
    }

    fn is_leaf(tensor: &Tensor) -> Result<bool> {
        Ok(tensor.is_leaf())
    }

    fn get_grad(tensor: &Tensor) -> Result<Option<Tensor>> {
        Ok(tensor.grad())
    }

    fn set_grad(tensor: &Tensor, value: Option<&Tensor>) -> Result<()> {
        tensor.set_grad(value.cloned())
    }

    fn register_hook(tensor: &Tensor, hook: &Callback) -> Result<usize> {
        Ok(tensor.add_hook(hook.clone())?.0 as usize)
    }

    fn remove_hook(tensor: &Tensor, id: usize) -> Result<()> {
        tensor.remove_hook(HookId(id as u32));
        Ok(())
    }

    /// Returns the old setting.
    fn set_grad_enabled(enabled: bool) -> Result<bool> {
        Ok(set_grad_enabled(enabled))
    }
}

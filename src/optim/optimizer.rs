//! An optimizer: a rule, the parameters that it moves, and its state.

use super::progress::Progress;
use super::{Rule, zero_grad};
use crate::graph::{Tensor, rewrite, trace};
use crate::layout::{Device, Result, ensure};

/// Moves parameters against their gradients, by a [`Rule`].
pub struct Optimizer {
    rule: Rule,
    parameters: Vec<Tensor>,
    state: Vec<Tensor>,
}

impl Optimizer {
    /// An optimizer that has taken no step. A parameter may be frozen, and is passed over while it has no gradient.
    pub fn new(rule: impl Into<Rule>, parameters: &[Tensor], lr: f64) -> Result<Self> {
        let rule = rule.into();
        Ok(Self { rule, parameters: parameters.to_vec(), state: rule.initial_state(parameters, lr)? })
    }

    /// Updates every parameter that has a gradient.
    pub fn step(&self) -> Result<()> {
        self.rule.step(&self.parameters, &self.state)
    }

    /// Clears the gradients.
    pub fn zero_grad(&self) -> Result<()> {
        zero_grad(&self.parameters)
    }

    /// The learning rate.
    pub fn lr(&self) -> Result<f64> {
        Progress(self.state[0].clone()).lr()
    }

    /// Changes the learning rate.
    pub fn set_lr(&self, lr: f64) -> Result<()> {
        Progress(self.state[0].clone()).set_lr(lr)
    }

    /// The tensors of [`Rule::initial_state`], as they are now. Writing saved values into them resumes a run.
    pub fn state(&self) -> &[Tensor] {
        &self.state
    }
}

impl Rule {
    /// The state before the first step.
    ///
    /// First comes a `float64` CPU tensor, with the learning rate and then each parameter's number of steps. Then, if
    /// the rule keeps [moments](Self::moment_names), each parameter has a tensor that stacks them.
    pub fn initial_state(&self, parameters: &[Tensor], lr: f64) -> Result<Vec<Tensor>> {
        trace::forbid("make an optimizer")?;
        self.validate()?;
        ensure!(!parameters.is_empty(), Argument, "there are no parameters to optimize");
        let (mut state, moments) = (vec![Progress::new(lr, parameters.len())?.0], self.moment_names().len());
        for (i, parameter) in parameters.iter().enumerate() {
            ensure!(parameter.is_leaf(), Autodiff, "parameter {i} was computed from other tensors; pass those instead");
            parameter.ensure_float()?;
            if moments > 0 {
                let shape = [&[moments], parameter.shape()].concat();
                state.push(Tensor::zeros_with(&shape, parameter.dtype(), Some(parameter.device()), false)?);
            }
        }
        Ok(state)
    }

    /// Updates every parameter that has a gradient, and the `state` that [`Self::initial_state`] made for them.
    pub fn step(&self, parameters: &[Tensor], state: &[Tensor]) -> Result<()> {
        let count = self.moment_names().len();
        let fits = state.len() == 1 + count.min(1) * parameters.len() && state[0].numel() == 1 + parameters.len();
        ensure!(fits, Argument, "the state belongs to another optimizer");
        let progress = Progress(state[0].clone());
        for (index, parameter) in parameters.iter().enumerate() {
            let Some(grad) = parameter.grad() else { continue };
            grad.ensure_like(parameter, "gradient")?;
            let moments = (0..count).map(|which| moment(&state[1 + index], which, parameter));
            let moments = moments.collect::<Result<Vec<_>>>()?;
            let targets: Vec<_> = [parameter].into_iter().chain(&moments).collect();
            let [a, b, c] = &progress.advance(index, parameter, *self)?;
            rewrite(&targets, &[&grad, a, b, c], &|targets, sources| {
                let (parameter, moments) = targets.split_at_mut(1);
                self.apply(&mut parameter[0], moments, sources[0], &sources[1..]);
            })?;
        }
        Ok(())
    }
}

/// One of the moments that `stack` holds. They follow a parameter whose module has moved since they were made.
fn moment(stack: &Tensor, which: usize, parameter: &Tensor) -> Result<Tensor> {
    let (dtype, device) = (parameter.dtype(), parameter.device());
    let fits = stack.shape().split_first().is_some_and(|(&count, shape)| which < count && shape == parameter.shape());
    ensure!(fits && stack.layout().is_contiguous(), Argument, "the state belongs to another optimizer");
    if (stack.dtype(), stack.device()) != (dtype, device) {
        let can_follow = stack.device() == Device::Cpu || device != Device::Cpu;
        ensure!(can_follow, Device, "the parameters have left the GPU, which holds the state; make a new optimizer");
        stack.replace_data(&stack.to_dtype(dtype)?.to_device(device)?)?;
    }
    let layout = stack.layout().slice(0, which, 1, 1).reshape(parameter.shape());
    Ok(stack.alias(layout.expect("a contiguous layout takes any shape")))
}

//! The optimizers as the facade calls them. It holds their state, and passes that in with the options at each step.

use super::progress::Progress;
use super::{Adam, RmsProp, Rule, Sgd};
use crate::graph::{Tensor, Value};
use crate::layout::{Result, bail};
use crate::ops::declare::Outcome;
use crate::ops::ops;

/// With a state, takes a step. Without one, returns the initial state and the names of the moments in it.
fn run(rule: Rule, parameters: &[Tensor], state: Option<&[Tensor]>, lr: f64) -> Result<Value> {
    let Some(state) = state else {
        let names = rule.moment_names().into_iter().map(|name| Value::String(name.into())).collect();
        return Ok(Value::List(vec![rule.initial_state(parameters, lr)?.into_value(), Value::List(names)]));
    };
    rule.step(parameters, state).map(Outcome::into_value)
}

/// Keeps the parameters' shapes, which say nothing about a bad option, out of error messages.
type List<'a> = &'a [Tensor];

struct Host;

#[ops(internal)]
impl Host {
    #[name = "SGD"]
    fn sgd(
        parameters: List<'_>,
        state: Option<List<'_>>,
        #[option(1e-3)] lr: f64,
        #[option(0.0)] momentum: f64,
        #[option(0.0)] dampening: f64,
        #[option(0.0)] weight_decay: f64,
        #[option(false)] nesterov: bool,
        #[option(false)] maximize: bool,
    ) -> Result<Value> {
        run(Sgd { momentum, dampening, weight_decay, nesterov, maximize }.into(), parameters, state, lr)
    }

    #[name = "Adam"]
    fn adam(
        parameters: List<'_>,
        state: Option<List<'_>>,
        #[option(1e-3)] lr: f64,
        #[option(&[0.9, 0.999])] betas: &[f64],
        #[option(1e-8)] eps: f64,
        #[option(0.0)] weight_decay: f64,
        #[option(false)] decoupled_weight_decay: bool,
        #[option(false)] amsgrad: bool,
        #[option(false)] maximize: bool,
    ) -> Result<Value> {
        let Ok(betas) = betas.try_into() else { bail!(Argument, "`betas` must be two numbers") };
        run(Adam { betas, eps, weight_decay, decoupled_weight_decay, amsgrad, maximize }.into(), parameters, state, lr)
    }

    #[name = "RMSprop"]
    fn rms_prop(
        parameters: List<'_>,
        state: Option<List<'_>>,
        #[option(1e-2)] lr: f64,
        #[option(0.99)] alpha: f64,
        #[option(1e-8)] eps: f64,
        #[option(0.0)] weight_decay: f64,
        #[option(0.0)] momentum: f64,
        #[option(false)] centered: bool,
        #[option(false)] maximize: bool,
    ) -> Result<Value> {
        run(RmsProp { alpha, eps, weight_decay, momentum, centered, maximize }.into(), parameters, state, lr)
    }

    /// The learning rate in the first tensor of a state, after setting it if one is given.
    #[name = "lr"]
    fn learning_rate(state: List<'_>, lr: Option<f64>) -> Result<f64> {
        let [progress] = state else { bail!(Argument, "expected the first tensor of an optimizer's state") };
        let progress = Progress(progress.clone());
        lr.map_or(Ok(()), |lr| progress.set_lr(lr))?;
        progress.lr()
    }

    fn zero_grad(parameters: List<'_>) -> Result<()> {
        super::zero_grad(parameters)
    }

    fn clip_grad_norm(parameters: List<'_>, max_norm: f64, #[option(2.0)] norm_type: f64) -> Result<Tensor> {
        super::clip_grad_norm(parameters, max_norm, norm_type)
    }
}

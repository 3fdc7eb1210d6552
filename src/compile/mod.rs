//! `compile`: traces a function once for each signature, fuses its kernels, and replays them.

mod cache;
mod expression;
mod fuse;
mod interface;
mod labels;
mod plan;
mod results;
mod simplify;
mod summary;
mod uses;

use std::rc::Rc;

pub use summary::KernelSummary;

use crate::graph::observer::is_observed;
use crate::graph::{Callback, Tensor, Value, trace};
use crate::layout::{DType, Device, Result, bail};
use crate::ops::declare::Outcome;
use crate::ops::{ops, tensors_in};
use cache::{Key, Prepared};

pub(crate) const FAMILIES: &[&[crate::ops::Declaration]] = &[INTERNAL];

/// What a compiled function returns: its tensors, and whatever the host needs to put them back in their places.
pub(crate) struct Returned {
    pub tensors: Vec<Tensor>,
    pub shape: Option<Callback>,
}

type Body<'a> = &'a dyn Fn(&[Tensor]) -> Result<Returned>;

/// A function that is traced once for each signature, and then replayed as fused kernels.
///
/// A call gives what the function would: results, writes to tensors, gradients and random state. Plain Rust in the
/// function runs only while it is traced.
///
/// ```
/// use gradlens::{Compiled, Tensor};
///
/// let swish = Compiled::new(|inputs| Ok(vec![inputs[0].mul(inputs[0].sigmoid()?)?]));
/// let x = Tensor::from_slice(&[0.0f32, 100.0], &[2])?;
/// assert_eq!(swish.call(&[x.clone()])?[0].to_vec::<f32>()?, [0.0, 100.0]);
/// assert_eq!(swish.plan(&[x])?.len(), 1);
/// # Ok::<(), gradlens::Error>(())
/// ```
pub struct Compiled<F> {
    id: usize,
    function: F,
}

impl<F: Fn(&[Tensor]) -> Result<Vec<Tensor>>> Compiled<F> {
    /// Wraps `function`. Nothing is traced until the first call.
    pub fn new(function: F) -> Self {
        Self { id: cache::new_function(), function }
    }

    /// Calls the function.
    pub fn call(&self, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(call(Key { function: self.id, rest: "" }, arguments, &|arguments| self.body(arguments))?.tensors)
    }

    /// The kernels that a call with these arguments runs.
    pub fn plan(&self, arguments: &[Tensor]) -> Result<Vec<KernelSummary>> {
        summarise(Key { function: self.id, rest: "" }, arguments, &|arguments| self.body(arguments))
    }

    fn body(&self, arguments: &[Tensor]) -> Result<Returned> {
        Ok(Returned { tensors: (self.function)(arguments)?, shape: None })
    }
}

impl<F> Drop for Compiled<F> {
    fn drop(&mut self) {
        cache::forget(self.id);
    }
}

fn call(key: Key, arguments: &[Tensor], body: Body) -> Result<Returned> {
    // An observer, which an outer trace also has, wants to see each op.
    if is_observed() || arguments.iter().any(|argument| argument.ensure_history_is_current().is_err()) {
        return body(arguments);
    }
    match cache::prepare(key, arguments, body)? {
        Prepared::Plan(plan) => plan.run(arguments),
        Prepared::Eager(_) => body(arguments),
    }
}

fn summarise(key: Key, arguments: &[Tensor], body: Body) -> Result<Vec<KernelSummary>> {
    trace::forbid("ask for a plan")?;
    match cache::prepare(key, arguments, body)? {
        Prepared::Plan(plan) => Ok(plan.summary()),
        Prepared::Eager(obstacle) => bail!(Trace, "with these arguments the function runs eagerly, because {obstacle}"),
    }
}

/// What the facade builds `compile` from. Its `body` returns one tensor, or a list of them and then a function.
struct Host;

#[ops(internal)]
impl Host {
    fn new_compiled() -> Result<usize> {
        Ok(cache::new_function())
    }

    fn forget_compiled(id: usize) -> Result<()> {
        cache::forget(id);
        Ok(())
    }

    #[returns = "Tensor | [Tensor[], (tensors: Tensor[]) => unknown]"]
    #[name = "compile"]
    fn call_compiled(id: usize, rest: &str, body: &Callback, #[rest] tensors: &[Tensor]) -> Result<Value> {
        let Returned { mut tensors, shape } =
            call(Key { function: id, rest }, tensors, &|tensors| host_body(body, tensors))?;
        Ok(match shape {
            Some(shape) => Value::List(vec![tensors.into_value(), Value::Function(shape)]),
            None => tensors.pop().into_value(),
        })
    }

    #[name = "plan"]
    fn plan_compiled(id: usize, rest: &str, body: &Callback, #[rest] tensors: &[Tensor]) -> Result<Value> {
        let kernels = summarise(Key { function: id, rest }, tensors, &|tensors| host_body(body, tensors))?;
        Ok(Value::List(kernels.into_iter().map(KernelSummary::into_value).collect()))
    }

    fn is_tracing() -> Result<bool> {
        Ok(trace::is_open())
    }

    fn guard_trace(guard: &Callback) -> Result<()> {
        trace::add_guard(guard.clone());
        Ok(())
    }

    /// Has each replay call `effect` at this point.
    fn defer_in_trace(effect: &Callback) -> Result<()> {
        let effect = effect.clone();
        trace::call_host(Rc::new(move || effect.call(Vec::new()).map(|_| Vec::new())), 0, DType::F64, Device::Cpu);
        Ok(())
    }
}

fn host_body(body: &Callback, tensors: &[Tensor]) -> Result<Returned> {
    let result = body.call(tensors.iter().cloned().map(Value::Tensor).collect())?;
    let last = if let Value::List(items) = &result { items.last() } else { None };
    let shape = if let Some(Value::Function(shape)) = last { Some(shape.clone()) } else { None };
    Ok(Returned { tensors: tensors_in(&result), shape })
}

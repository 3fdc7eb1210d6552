//! Lets a tool watch what the engine does. With no observer, each event costs one test.

use std::cell::RefCell;
use std::rc::Rc;

use super::node::Node;
use super::{Op, Tensor};
use crate::layout::Result;

/// Hears of ops, writes and gradients as they happen. An error that it returns fails the op.
///
/// Ops that an observer runs itself are not reported.
#[allow(unused_variables)]
pub trait Observer {
    /// A user-level op begins. Those of its formula nest inside it.
    fn enter(&self, op: &'static str, operands: &[Tensor]) {}

    /// The innermost user-level op ends, with no results if it failed.
    fn leave(&self, op: &'static str, results: Option<&[Tensor]>) -> Result<()> {
        Ok(())
    }

    /// A primitive op has been applied.
    fn applied(&self, op: &Op, inputs: &[&Tensor], output: &Tensor) -> Result<()> {
        Ok(())
    }

    /// `targets` have been written in place, with values computed from `sources`.
    fn wrote(&self, targets: &[&Tensor], sources: &[&Tensor]) -> Result<()> {
        Ok(())
    }

    /// A backward pass begins (`true`) or ends. The ops in between belong to derivative rules.
    fn backward(&self, running: bool) {}

    /// All contributions to the gradient of `node` have arrived. Its rules run next.
    fn gradient(&self, node: &Rc<Node>, gradient: &Tensor) -> Result<()> {
        Ok(())
    }

    /// The rule of `node`, which reads as `formula`, has sent `contribution` to one of its inputs.
    fn contributed(&self, node: &Rc<Node>, input: usize, formula: &'static str, contribution: &Tensor) -> Result<()> {
        Ok(())
    }
}

thread_local! {
    static OBSERVERS: RefCell<Vec<Rc<dyn Observer>>> = const { RefCell::new(Vec::new()) };
}

/// Runs `f` with `observer` listening, beside any that already are.
pub fn observe<T>(observer: Rc<dyn Observer>, f: impl FnOnce() -> T) -> T {
    OBSERVERS.with_borrow_mut(|observers| observers.push(observer));
    let result = f();
    OBSERVERS.with_borrow_mut(Vec::pop);
    result
}

#[inline]
pub fn is_observed() -> bool {
    OBSERVERS.with_borrow(|observers| !observers.is_empty())
}

/// Tells every observer of an event.
#[inline]
pub fn notify(event: impl Fn(&dyn Observer) -> Result<()>) -> Result<()> {
    if is_observed() { notify_all(&event) } else { Ok(()) }
}

#[cold]
fn notify_all(event: &dyn Fn(&dyn Observer) -> Result<()>) -> Result<()> {
    let observers = OBSERVERS.take();
    // All hear of it even if one objects, so that their `enter` and `leave` stay paired.
    let mut outcome = Ok(());
    for observer in &observers {
        outcome = outcome.and(event(&**observer));
    }
    OBSERVERS.set(observers);
    outcome
}

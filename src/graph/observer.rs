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
    fn enter(&self, op: &'static str, operands: &[Tensor]) -> Result<()>;

    /// The innermost user-level op ends, with no results if it failed.
    fn leave(&self, results: Option<&[Tensor]>) -> Result<()>;

    /// A primitive op has been applied.
    fn applied(&self, op: &Op, inputs: &[&Tensor], output: &Tensor) -> Result<()>;

    /// `targets` have been written in place, with values computed from `sources`, or if `copied` those of the one.
    fn wrote(&self, targets: &[&Tensor], sources: &[&Tensor], copied: bool) -> Result<()> {
        Ok(())
    }

    /// A backward pass begins (`true`) or ends. The ops in between belong to derivative rules.
    fn backward(&self, running: bool) -> Result<()>;

    /// The pass starts from `node`, with `seed` as its gradient.
    fn seeded(&self, node: &Node, seed: &Tensor) -> Result<()> {
        Ok(())
    }

    /// All contributions to the gradient of `node` have arrived. Its rules run next.
    fn gradient(&self, node: &Node, gradient: &Tensor) -> Result<()>;

    /// The rule of the latest such node, which reads as `formula`, has sent `contribution` to one of its inputs.
    fn contributed(&self, input: usize, formula: &'static str, contribution: &Tensor) -> Result<()> {
        Ok(())
    }
}

thread_local! {
    static OBSERVER: RefCell<Option<Rc<dyn Observer>>> = const { RefCell::new(None) };
}

/// Replaces the observer, and returns the old one.
pub fn set_observer(observer: Option<Rc<dyn Observer>>) -> Option<Rc<dyn Observer>> {
    OBSERVER.replace(observer)
}

#[inline]
pub fn is_observed() -> bool {
    OBSERVER.with_borrow(Option::is_some)
}

/// Tells the observer of an event.
#[inline]
pub fn notify(event: impl Fn(&dyn Observer) -> Result<()>) -> Result<()> {
    if is_observed() { report(&event) } else { Ok(()) }
}

#[cold]
fn report(event: &dyn Fn(&dyn Observer) -> Result<()>) -> Result<()> {
    let observer = set_observer(None);
    let outcome = observer.as_deref().map_or(Ok(()), event);
    set_observer(observer);
    outcome
}

//! What happens around the body of every op: errors get its name, and observers hear of it.

use crate::graph::observer::{is_observed, notify};
use crate::graph::{Tensor, Value};
use crate::layout::{Error, Result};

/// An argument or result that may hold tensors.
pub(crate) trait Tensors {
    /// Appends them.
    fn collect(&self, _found: &mut Vec<Tensor>) {}
}

impl Tensors for Tensor {
    fn collect(&self, found: &mut Vec<Tensor>) {
        found.push(self.clone());
    }
}

impl<T: Tensors + ?Sized> Tensors for &T {
    fn collect(&self, found: &mut Vec<Tensor>) {
        (**self).collect(found);
    }
}

impl<T: Tensors> Tensors for [T] {
    fn collect(&self, found: &mut Vec<Tensor>) {
        self.iter().for_each(|item| item.collect(found));
    }
}

impl<T: Tensors> Tensors for Vec<T> {
    fn collect(&self, found: &mut Vec<Tensor>) {
        self.as_slice().collect(found);
    }
}

impl<T: Tensors> Tensors for Option<T> {
    fn collect(&self, found: &mut Vec<Tensor>) {
        self.as_slice().collect(found);
    }
}

impl Tensors for (Tensor, Tensor) {
    fn collect(&self, found: &mut Vec<Tensor>) {
        found.extend([self.0.clone(), self.1.clone()]);
    }
}

impl Tensors for Value {
    fn collect(&self, found: &mut Vec<Tensor>) {
        match self {
            Self::Tensor(tensor) => tensor.collect(found),
            Self::List(items) => items.collect(found),
            _ => {}
        }
    }
}

impl Tensors for () {}
impl Tensors for bool {}
impl Tensors for f64 {}
impl Tensors for usize {}
impl Tensors for String {}

/// An op that is running.
pub(crate) struct Call<'a> {
    op: &'static str,
    operands: &'a [&'a dyn Tensors],
    /// False for what runs other ops on the user's behalf, such as `backward` or a compiled function.
    is_op: bool,
    observed: bool,
    /// Why the observer will not let it run.
    objection: Option<Error>,
}

impl<'a> Call<'a> {
    #[inline(never)]
    pub fn enter(op: &'static str, operands: &'a [&'a dyn Tensors], is_op: bool) -> Self {
        let observed = is_op && is_observed();
        let objection =
            if observed { notify(|observer| observer.enter(op, &tensors_in(&operands))).err() } else { None };
        Self { op, operands, is_op, observed, objection }
    }

    #[inline]
    pub fn run<T: Tensors>(mut self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = self.objection.take().map_or_else(body, Err);
        self.leave(result)
    }

    #[inline(never)]
    fn leave<T: Tensors>(&self, result: Result<T>) -> Result<T> {
        let verdict = if self.observed { self.report(result.as_ref().ok().map(|value| value as _)) } else { Ok(()) };
        result.map_err(|error| self.blame(error)).and_then(|value| verdict.map(|()| value))
    }

    #[cold]
    fn report(&self, result: Option<&dyn Tensors>) -> Result<()> {
        let results = result.map(tensors_in);
        notify(|observer| observer.leave(results.as_deref()))
    }

    #[cold]
    fn blame(&self, error: Error) -> Error {
        if !self.is_op && error.op().is_some() {
            return error;
        }
        let operands = tensors_in(&self.operands);
        error.in_op(self.op, operands.iter().filter(|t| !t.is_number()).map(|t| t.shape().to_vec()).collect())
    }
}

pub(crate) fn tensors_in(holder: &dyn Tensors) -> Vec<Tensor> {
    let mut found = Vec::new();
    holder.collect(&mut found);
    found
}

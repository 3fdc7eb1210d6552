//! Tracing: while a trace is open, kernels are written down instead of run, over buffers that are only placeholders.
//!
//! Everything above the kernels works as it always does (views, autodiff, writes, optimizers), so the kernels of a
//! trace are exactly those of the eager run. State from outside is swapped for placeholders when it is first touched,
//! and put back when the trace closes.

mod outside;
mod program;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

pub use outside::{
    GradAccess, Input, Membership, OuterNode, Provenance, before_change, before_pass, touch, touch_grad,
};
pub use program::{Action, HostFunction, Label, Operand, Program, Slot, Source, Step};

use super::node::{self, Node};
use super::{Callback, Tensor, tensor};
use crate::backend::{Array, Buffer, Kernel, Storage};
use crate::layout::{DType, Device, Result, bail, ensure};

thread_local! {
    /// The id of the open trace, or 0.
    static OPEN: Cell<u32> = const { Cell::new(0) };
    static LAST_ID: Cell<u32> = const { Cell::new(0) };
    static TRACE: RefCell<Option<Trace>> = const { RefCell::new(None) };
}

/// What a function did while it was traced.
#[derive(Default)]
pub struct Trace {
    pub program: Program,
    /// The data from outside that it touched.
    pub inputs: Vec<Input>,
    /// The `grad`s from outside that it touched.
    pub grads: Vec<GradAccess>,
    /// Conditions on the host's state, under which it would do the same again.
    pub guards: Vec<Callback>,
    /// Whether it ran a backward pass.
    pub differentiates: bool,
    /// Why replaying its kernels would not do all that it does.
    pub obstacle: Option<&'static str>,
    /// For each argument that is not pinned, the node that stands in for it, and its own if it has one.
    stand_ins: Vec<(usize, Rc<Node>, Option<Rc<Node>>)>,
    /// Nodes and families from these on were made in the trace.
    first_node: u64,
    last_outer_family: u32,
    constants: HashMap<(u64, DType, bool), usize>,
    label: Label,
}

#[inline]
pub fn is_open() -> bool {
    OPEN.get() != 0
}

fn with<T>(f: impl FnOnce(&mut Trace) -> T) -> T {
    TRACE.with_borrow_mut(|trace| f(trace.as_mut().expect("a trace is open")))
}

/// Calls `body` in a new trace, with a stand-in for each argument that is not `pinned`.
///
/// `finish` sees the trace and the outcome while the outside state is still as the function left it.
pub fn record<T, R>(
    arguments: &[Tensor],
    pinned: &[bool],
    body: impl FnOnce(&[Tensor]) -> T,
    finish: impl FnOnce(&mut Trace, T) -> R,
) -> R {
    LAST_ID.set(LAST_ID.get().checked_add(1).unwrap_or(1));
    let mut trace = Trace::default();
    let stand_in =
        |(i, argument): (usize, &Tensor)| if pinned[i] { argument.clone() } else { trace.stand_in(i, argument) };
    let stand_ins: Vec<_> = arguments.iter().enumerate().map(stand_in).collect();
    (trace.first_node, trace.last_outer_family) = (node::next_id(), tensor::last_family());
    TRACE.set(Some(trace));
    OPEN.set(LAST_ID.get());
    let outcome = body(&stand_ins);
    OPEN.set(0);
    let mut trace = TRACE.take().expect("traces do not nest");
    let result = finish(&mut trace, outcome);
    trace.restore();
    result
}

/// Refuses a placeholder that has outlived its trace.
#[inline]
pub fn ensure_not_escaped(buffer: &Buffer) -> Result<()> {
    match buffer.storage {
        Storage::Traced { trace, .. } if trace != OPEN.get() => escaped(),
        _ => Ok(()),
    }
}

#[cold]
fn escaped() -> Result<()> {
    bail!(Trace, "this tensor was made while a function was being compiled, and has no values. Return it from there")
}

/// Refuses to do `what` in a trace.
pub fn forbid(what: &str) -> Result<()> {
    ensure!(!is_open(), Trace, "cannot {what} inside a compiled function; do it outside");
    Ok(())
}

/// Abandons the trace, so that the function runs eagerly instead.
pub fn give_up(obstacle: &'static str) -> Result<()> {
    with(|trace| trace.obstacle = Some(obstacle));
    bail!(Trace, "{obstacle}")
}

/// Says which op the next launches belong to.
pub fn set_label(label: Label) {
    with(|trace| trace.label = label);
}

/// The number of steps so far.
pub fn position() -> usize {
    with(|trace| trace.program.steps.len())
}

/// Has the trace be used again only while `guard` returns true.
pub fn add_guard(guard: Callback) {
    with(|trace| trace.guards.push(guard));
}

/// A placeholder for a kernel to fill.
pub fn allocate(dtype: DType, len: usize, device: Device) -> Buffer {
    with(|trace| trace.placeholder(dtype, len, device, Source::Computed))
}

/// Writes down a launch.
pub fn launch(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) {
    with(|trace| {
        let [inputs, outputs] =
            [inputs, outputs].map(|arrays| arrays.iter().map(|array| trace.operand(array)).collect());
        trace.push(Action::Kernel(kernel.clone()), inputs, outputs);
    });
}

/// Writes down a call of the host, and returns placeholders for the `count` constants that it gives.
pub fn call_host(function: HostFunction, count: usize, dtype: DType, device: Device) -> Vec<Array> {
    with(|trace| {
        let scalars: Vec<_> =
            (0..count).map(|_| Array::whole(trace.placeholder(dtype, 1, device, Source::Host), &[])).collect();
        let outputs = scalars.iter().map(|scalar| trace.operand(scalar)).collect();
        trace.push(Action::Host(function), Vec::new(), outputs);
        scalars
    })
}

impl Trace {
    fn placeholder(&mut self, dtype: DType, len: usize, device: Device, source: Source) -> Buffer {
        let slot = self.program.add_slot(Slot { dtype, len, device, source }) as u32;
        Buffer { dtype, device, len, storage: Storage::Traced { trace: LAST_ID.get(), slot } }
    }

    /// The slot of a placeholder. Any other buffer was made in the trace, and becomes part of the program.
    fn slot_of(&mut self, buffer: &Rc<Buffer>) -> usize {
        let Buffer { dtype, device, len, .. } = **buffer;
        let mut literal =
            || self.program.add_slot(Slot { dtype, len, device, source: Source::Literal(buffer.clone()) });
        match buffer.storage {
            Storage::Traced { slot, .. } => slot as usize,
            Storage::Constant(value) => {
                *self.constants.entry((value.to_bits(), dtype, device == Device::Cpu)).or_insert_with(literal)
            }
            _ => literal(),
        }
    }

    fn operand(&mut self, array: &Array) -> Operand {
        // A dim of size 1 is never stepped along. One stride for it lets equal operands compare equal.
        let layout = array.layout.expand(array.shape());
        Operand { slot: self.slot_of(&array.buffer), layout }
    }

    fn push(&mut self, action: Action, inputs: Vec<Operand>, outputs: Vec<Operand>) {
        let origins = vec![(self.program.steps.len(), self.label)];
        self.program.steps.push(Some(Step { action, inputs, outputs, origins, folded: false }));
    }
}

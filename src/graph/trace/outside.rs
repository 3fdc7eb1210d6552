//! How a trace meets state from outside it: arguments, captured tensors, and their `grad`s.

use std::rc::Rc;

use super::{LAST_ID, OPEN, Source, Trace, give_up, is_open, with};
use crate::backend::{Array, Buffer, Storage};
use crate::graph::Tensor;
use crate::graph::cell::DataCell;
use crate::graph::node::Node;
use crate::layout::Result;

/// What a cell is to the trace with this id.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Membership {
    trace: u32,
    is_input: bool,
}

impl Membership {
    /// That of a cell made now.
    pub fn local() -> Self {
        Self { trace: OPEN.get(), is_input: false }
    }
}

/// Data from outside.
pub struct Input {
    /// The cell that the function saw.
    pub cell: Rc<DataCell>,
    pub provenance: Provenance,
    /// The slot that held its data at first.
    pub slot: usize,
    /// The buffer and version to put back.
    original: Option<(Rc<Buffer>, u64)>,
}

impl Input {
    /// Whether the function has written to it.
    pub fn is_changed(&self) -> bool {
        self.cell.version.get() != self.original.as_ref().map_or(0, |(_, version)| *version)
    }
}

#[derive(Clone)]
pub enum Provenance {
    Argument(usize),
    Grad(OuterNode),
    Captured,
}

/// A node from outside.
#[derive(Clone)]
pub enum OuterNode {
    Argument(usize),
    Captured(Rc<Node>),
}

/// The use of a `grad` from outside.
pub struct GradAccess {
    /// The node that the function saw.
    pub node: Rc<Node>,
    pub outer: OuterNode,
    /// Whether there was a gradient, if the function looked before it set one.
    pub found: Option<bool>,
    pub is_set: bool,
    original: Option<Tensor>,
}

/// Notes that the function depends on `cell`.
#[inline]
pub fn touch(cell: &Rc<DataCell>) {
    if is_open() && cell.membership.get().trace != OPEN.get() {
        capture(cell);
    }
}

#[cold]
fn capture(cell: &Rc<DataCell>) {
    let buffer = cell.buffer.borrow().clone();
    // One that escaped from another trace stays as it is, to be refused.
    if !matches!(buffer.storage, Storage::Traced { .. }) {
        with(|trace| {
            cell.buffer.replace(Rc::new(trace.placeholder(buffer.dtype, buffer.len, buffer.device, Source::Captured)));
            trace.add_input(cell, Provenance::Captured, Some((buffer, cell.version.get())));
        });
    }
}

/// Notes that the function reads or sets the `grad` of `node`.
#[inline]
pub fn touch_grad(node: &Rc<Node>, is_set: bool) {
    if is_open() {
        with(|trace| trace.touch_grad(node, is_set));
    }
}

/// Comes before a change to the role of `tensor` in autodiff, which a replay would not make.
pub fn before_change(tensor: &Tensor) -> Result<()> {
    let is_local = || {
        tensor.cell().membership.get() == Membership::local()
            || tensor.parts().lineage.get().family > with(|trace| trace.last_outer_family)
    };
    if is_open() && !is_local() {
        give_up("it changes the history or `requiresGrad` of a tensor from outside")
    } else {
        Ok(())
    }
}

/// Comes before a backward pass through `nodes`.
pub fn before_pass<'a>(nodes: impl Iterator<Item = &'a Rc<Node>>) -> Result<()> {
    let leaves_the_trace = |trace: &mut Trace| {
        trace.differentiates = true;
        nodes
            .map(|node| trace.real_node(node).unwrap_or(node))
            .any(|node| node.id < trace.first_node && !node.is_plain_leaf())
    };
    if is_open() && with(leaves_the_trace) {
        give_up("its backward pass reaches a hook, or ops from outside")
    } else {
        Ok(())
    }
}

impl Trace {
    /// What the function gets in place of an argument: contiguous, and a leaf.
    pub(super) fn stand_in(&mut self, index: usize, argument: &Tensor) -> Tensor {
        let stand_in = self.passed(argument, Provenance::Argument(index));
        let node = Node::new(None);
        node.retains_grad.set(argument.requires_grad());
        self.stand_ins.push((index, node.clone(), argument.parts().node.borrow().clone()));
        stand_in.with_node(Some(node))
    }

    fn passed(&mut self, model: &Tensor, provenance: Provenance) -> Tensor {
        let buffer = self.placeholder(model.dtype(), model.numel(), model.device(), Source::Passed);
        let tensor = Tensor::from(Array::whole(buffer, model.shape()));
        self.add_input(tensor.cell(), provenance, None);
        tensor
    }

    /// Adds the input that the newest slot holds.
    fn add_input(&mut self, cell: &Rc<DataCell>, provenance: Provenance, original: Option<(Rc<Buffer>, u64)>) {
        cell.membership.set(Membership { trace: LAST_ID.get(), is_input: true });
        self.inputs.push(Input { cell: cell.clone(), provenance, slot: self.program.slots.len() - 1, original });
    }

    fn real_node(&self, node: &Rc<Node>) -> Option<&Rc<Node>> {
        self.stand_ins.iter().find(|(_, stand_in, _)| Rc::ptr_eq(stand_in, node)).and_then(|(_, _, real)| real.as_ref())
    }

    /// How a replay finds `node`, unless the trace made it.
    pub fn outer(&self, node: &Rc<Node>) -> Option<OuterNode> {
        match self.stand_ins.iter().find(|(_, stand_in, _)| Rc::ptr_eq(stand_in, node)) {
            Some((index, ..)) => Some(OuterNode::Argument(*index)),
            None => (node.id < self.first_node).then(|| OuterNode::Captured(node.clone())),
        }
    }

    #[cold]
    fn touch_grad(&mut self, node: &Rc<Node>, is_set: bool) {
        let Some(outer) = self.outer(node) else { return };
        if let Some(access) = self.grads.iter_mut().find(|access| Rc::ptr_eq(&access.node, node)) {
            access.is_set |= is_set;
            return;
        }
        let current = self.real_node(node).unwrap_or(node).grad.borrow().clone().filter(|_| !is_set);
        let stand_in = current.as_ref().map(|grad| self.passed(grad, Provenance::Grad(outer.clone())));
        let found = (!is_set).then_some(current.is_some());
        self.grads.push(GradAccess { node: node.clone(), outer, found, is_set, original: node.grad.replace(stand_in) });
    }

    /// Puts back all that was swapped for placeholders.
    pub(super) fn restore(self) {
        for input in self.inputs {
            if let Some((buffer, version)) = input.original {
                input.cell.buffer.replace(buffer);
                input.cell.version.set(version);
            }
        }
        for access in self.grads {
            access.node.grad.replace(access.original);
        }
    }
}

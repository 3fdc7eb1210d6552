//! What a plan takes from outside, and the conditions under which it does what its function would.

use std::rc::Rc;

use super::Returned;
use super::results::Results;
use crate::backend::{Array, Buffer};
use crate::graph::cell::DataCell;
use crate::graph::node::Node;
use crate::graph::trace::{OuterNode, Provenance, Trace};
use crate::graph::{Callback, Tensor, Value, exec};
use crate::layout::{DType, Device, Layout, Result};

pub struct Interface {
    pub inputs: Vec<Input>,
    /// Arguments that have to be these very tensors.
    pinned: Vec<(usize, Tensor)>,
    /// Whether each of these nodes has to have a `grad`, or must not.
    grads: Vec<(OuterNode, bool)>,
    guards: Vec<Callback>,
    /// Whether it matters which arguments are one tensor to autodiff.
    uses_gradients: bool,
}

/// Data from outside.
pub struct Input {
    pub source: Origin,
    pub slot: usize,
    /// Whether kernels write into its buffer.
    written: bool,
    /// Whether it is written in any way.
    pub changed: bool,
    /// Whether a result is a view of it.
    aliased: bool,
}

pub enum Origin {
    Argument(usize),
    Grad(OuterNode),
    /// With what was true of it at the time.
    Captured(Rc<DataCell>, (DType, Device, usize, u32)),
}

fn state_of(cell: &DataCell) -> (DType, Device, usize, u32) {
    let buffer = cell.buffer.borrow();
    (buffer.dtype, buffer.device, buffer.len, cell.revision.get())
}

impl OuterNode {
    pub(super) fn grad(&self, arguments: &[Tensor]) -> Option<Tensor> {
        match self {
            Self::Argument(index) => arguments[*index].grad(),
            Self::Captured(node) => node.grad(),
        }
    }

    /// It gives a node to an argument that has none, which makes that count as a parameter.
    pub(super) fn resolve(&self, arguments: &[Tensor]) -> Rc<Node> {
        match self {
            Self::Argument(index) => arguments[*index].own_node(),
            Self::Captured(node) => node.clone(),
        }
    }
}

impl Interface {
    /// Reads the interface, and the results if the function gave any, from a trace that is about to close.
    pub fn new(
        trace: &Trace,
        arguments: &[Tensor],
        pinned: &[bool],
        returned: Result<Returned>,
    ) -> (Self, Result<Results>) {
        let results = returned.map(|returned| Results::new(trace, returned));
        let mut written = vec![false; trace.program.slots.len()];
        trace.program.steps().flat_map(|(_, step)| &step.outputs).for_each(|output| written[output.slot] = true);
        let inputs = trace.inputs.iter().enumerate().map(|(index, input)| Input {
            source: match &input.provenance {
                Provenance::Argument(index) => Origin::Argument(*index),
                Provenance::Grad(node) => Origin::Grad(node.clone()),
                Provenance::Captured => {
                    let slot = &trace.program.slots[input.slot];
                    Origin::Captured(input.cell.clone(), (slot.dtype, slot.device, slot.len, input.cell.revision.get()))
                }
            },
            slot: input.slot,
            written: written[input.slot],
            changed: input.is_changed(),
            aliased: results.as_ref().is_ok_and(|results| results.aliases(index)),
        });
        let interface = Self {
            inputs: inputs.collect(),
            pinned: arguments.iter().cloned().enumerate().filter(|(index, _)| pinned[*index]).collect(),
            grads: trace.grads.iter().filter_map(|access| Some((access.outer.clone(), access.found?))).collect(),
            guards: trace.guards.clone(),
            uses_gradients: trace.differentiates || !trace.grads.is_empty() || results.is_err(),
        };
        (interface, results)
    }

    /// Whether the plan holds for a call whose signature it has.
    pub fn fits(&self, arguments: &[Tensor]) -> Result<bool> {
        let is_unchanged =
            |input: &Input| !matches!(&input.source, Origin::Captured(cell, state) if state_of(cell) != *state);
        let fits = self.pinned.iter().all(|(index, tensor)| arguments[*index].is(tensor))
            && self.grads.iter().all(|(node, found)| node.grad(arguments).is_some() == *found)
            && self.inputs.iter().all(is_unchanged)
            && self.conflict(arguments).is_none();
        let holds =
            |guard: &Callback| Ok::<_, crate::layout::Error>(matches!(guard.call(Vec::new())?, Value::Bool(true)));
        self.guards.iter().try_fold(fits, |fits, guard| Ok(fits && holds(guard)?))
    }

    /// Finds an input for which a separate, contiguous stand-in makes a difference, and gives its argument if it is one.
    pub fn conflict(&self, arguments: &[Tensor]) -> Option<Option<usize>> {
        let cells: Vec<_> = self.inputs.iter().map(|input| input.cell(arguments)).collect();
        self.inputs.iter().enumerate().find_map(|(index, input)| {
            let tensor = input.passed(arguments)?;
            let argument = if let Origin::Argument(argument) = input.source { Some(argument) } else { None };
            let is_copied = (input.changed || input.aliased) && !tensor.array().is_whole();
            let has_history = argument.is_none() && tensor.requires_grad();
            let matters = input.changed || (self.uses_gradients && tensor.requires_grad());
            let is_shared = self.inputs.iter().zip(&cells).enumerate().any(|(other_index, (other, cell))| {
                other_index != index && Rc::ptr_eq(cell, tensor.cell()) && (matters || other.changed)
            });
            (is_copied || has_history || is_shared).then_some(argument)
        })
    }
}

impl Input {
    /// The tensor that takes its place in this call, unless it is captured.
    pub fn passed(&self, arguments: &[Tensor]) -> Option<Tensor> {
        match &self.source {
            Origin::Argument(index) => Some(arguments[*index].clone()),
            Origin::Grad(node) => node.grad(arguments),
            Origin::Captured(..) => None,
        }
    }

    pub fn cell(&self, arguments: &[Tensor]) -> Rc<DataCell> {
        match &self.source {
            Origin::Captured(cell, _) => cell.clone(),
            _ => self.passed(arguments).expect("the plan fits, so the gradient is there").cell().clone(),
        }
    }

    /// The buffer for its slot.
    pub fn bind(&self, arguments: &[Tensor]) -> Result<Rc<Buffer>> {
        let cell = self.cell(arguments);
        if self.written {
            cell.make_writable()?;
        }
        let array = self.passed(arguments).map_or_else(
            || {
                let buffer = cell.read();
                Array { layout: Layout::contiguous(&[buffer.len]), buffer }
            },
            |tensor| tensor.array(),
        );
        Ok(exec::dense(array)?.buffer)
    }
}

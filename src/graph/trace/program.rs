//! A traced function as a list of kernels over numbered buffers.

use std::rc::Rc;

use crate::backend::{Buffer, Kernel};
use crate::layout::{DType, Device, Layout, Result};

#[derive(Default)]
pub struct Program {
    pub slots: Vec<Slot>,
    /// A pass that removes a step leaves a gap, so that positions keep their meaning.
    pub steps: Vec<Option<Step>>,
}

/// A buffer of the program.
pub struct Slot {
    pub dtype: DType,
    pub len: usize,
    pub device: Device,
    pub source: Source,
}

/// Where a slot gets its buffer.
pub enum Source {
    /// It is allocated for the first step that writes it.
    Computed,
    /// From the argument or `grad` that is passed on each run.
    Passed,
    /// From a tensor that the function reaches by itself, such as a parameter.
    Captured,
    /// The same on every run.
    Literal(Rc<Buffer>),
    /// A constant that an [`Action::Host`] gives.
    Host,
}

/// Some of a slot's elements.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Operand {
    pub slot: usize,
    pub layout: Layout,
}

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// The traced steps that it does the work of, by position.
    pub origins: Vec<(usize, Label)>,
    /// Whether its result is kept from run to run, until a captured tensor that it depends on changes.
    pub folded: bool,
}

#[derive(Clone)]
pub enum Action {
    Kernel(Kernel),
    Host(HostFunction),
}

/// Reads or advances state on the host, and gives a number for each output of its step.
pub type HostFunction = Rc<dyn Fn() -> Result<Vec<f64>>>;

/// The op that a step belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Label {
    pub op: Option<&'static str>,
    pub backward: bool,
}

impl Program {
    pub fn add_slot(&mut self, slot: Slot) -> usize {
        self.slots.push(slot);
        self.slots.len() - 1
    }

    /// The steps that remain, with their positions.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, &Step)> {
        self.steps.iter().enumerate().filter_map(|(position, step)| Some((position, step.as_ref()?)))
    }
}

impl Slot {
    /// Whether a kernel reads it from memory.
    pub fn has_memory(&self) -> bool {
        match &self.source {
            Source::Literal(buffer) => !buffer.is_virtual(),
            Source::Host => false,
            _ => true,
        }
    }
}

impl Step {
    pub fn kernel(&self) -> Option<&Kernel> {
        if let Action::Kernel(kernel) = &self.action { Some(kernel) } else { None }
    }

    pub fn reads(&self, slot: usize) -> bool {
        self.inputs.iter().any(|input| input.slot == slot)
    }
}

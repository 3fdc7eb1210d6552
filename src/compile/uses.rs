//! Which steps write and read each slot, and so which steps may move.

use crate::graph::trace::{Program, Source, Step};

pub struct Uses<'a> {
    /// Positions, in order.
    writers: Vec<Vec<usize>>,
    /// Positions, in order. It may also hold steps that have since gone or stopped reading.
    readers: Vec<Vec<usize>>,
    /// Whether the slot outlives the program.
    pub kept: &'a [bool],
}

impl<'a> Uses<'a> {
    pub fn new(program: &Program, kept: &'a [bool]) -> Self {
        let mut uses = Self { writers: vec![Vec::new(); kept.len()], readers: vec![Vec::new(); kept.len()], kept };
        program.steps().for_each(|(position, step)| uses.note(position, step));
        uses
    }

    /// Takes in a step that is new at `position`.
    pub fn note(&mut self, position: usize, step: &Step) {
        for (lists, operands) in [(&mut self.readers, &step.inputs), (&mut self.writers, &step.outputs)] {
            for operand in operands {
                if let Err(place) = lists[operand.slot].binary_search(&position) {
                    lists[operand.slot].insert(place, position);
                }
            }
        }
    }

    /// Removes the step at `position` from the program.
    pub fn remove(&mut self, program: &mut Program, position: usize) {
        for output in program.steps[position].take().iter().flat_map(|step| &step.outputs) {
            self.writers[output.slot].retain(|&writer| writer != position);
        }
    }

    /// The steps that read `slot`, in order.
    pub fn readers(&self, program: &Program, slot: usize) -> Vec<usize> {
        let mut readers = self.readers[slot].clone();
        readers.retain(|&position| program.steps[position].as_ref().is_some_and(|step| step.reads(slot)));
        readers
    }

    /// How many times `slot` is written before `position`.
    pub fn generation(&self, slot: usize, position: usize) -> usize {
        self.writers[slot].partition_point(|&writer| writer < position)
    }

    /// Whether the step is a kernel whose only effect is to fill fresh buffers that nothing else writes.
    pub fn is_pure(&self, program: &Program, step: &Step) -> bool {
        step.kernel().is_some()
            && step.outputs.iter().all(|output| {
                let slot = &program.slots[output.slot];
                let is_whole = output.layout.numel() == slot.len && output.layout.is_contiguous();
                matches!(slot.source, Source::Computed) && is_whole && self.writers[output.slot].len() == 1
            })
    }

    /// Whether the step at `from` would read the same values just before `to`.
    pub fn can_sink(&self, step: &Step, from: usize, to: usize) -> bool {
        step.inputs.iter().all(|input| self.generation(input.slot, from) == self.generation(input.slot, to))
    }
}

//! Passes that remove work: repeated steps, unused steps, and steps whose result seldom changes.

use std::collections::HashMap;

use super::uses::Uses;
use crate::backend::Kernel;
use crate::graph::trace::{Program, Source};

/// Has readers of a step use an earlier one that computes the same.
pub fn merge_duplicates(program: &mut Program, kept: &[bool]) {
    let uses = Uses::new(program, kept);
    let mut replacement: Vec<_> = (0..program.slots.len()).collect();
    let mut seen = HashMap::new();
    for position in 0..program.steps.len() {
        let Some(step) = &mut program.steps[position] else { continue };
        step.inputs.iter_mut().for_each(|input| input.slot = replacement[input.slot]);
        let Some(step) = program.steps[position].as_ref().filter(|step| uses.is_pure(program, step)) else { continue };
        let inputs: Vec<_> =
            step.inputs.iter().map(|input| (input.clone(), uses.generation(input.slot, position))).collect();
        let results = step.outputs.iter().map(|output| (output.layout.clone(), program.slots[output.slot].device));
        let slots = || step.outputs.iter().map(|output| output.slot);
        let key = (step.kernel().cloned(), inputs, results.collect::<Vec<_>>());
        let earlier = seen.entry(key).or_insert_with(|| slots().collect::<Vec<_>>());
        slots().zip(earlier).for_each(|(slot, earlier)| replacement[slot] = *earlier);
    }
}

/// Removes kernels whose results nothing reads.
pub fn drop_dead_steps(program: &mut Program, kept: &[bool]) {
    let is_outer = program.slots.iter().map(|slot| matches!(slot.source, Source::Passed | Source::Captured));
    let mut live: Vec<_> = is_outer.zip(kept).map(|(is_outer, &kept)| is_outer || kept).collect();
    for entry in program.steps.iter_mut().rev() {
        entry.take_if(|step| step.kernel().is_some() && !step.outputs.iter().any(|output| live[output.slot]));
        entry.iter().flat_map(|step| &step.inputs).for_each(|input| live[input.slot] = true);
    }
}

/// Marks the steps that depend only on literals and on captured tensors that the program does not change.
///
/// An elementwise step that reads no memory, such as a mask made from indices, is left to be fused instead.
pub fn fold_constants(program: &mut Program, kept: &[bool], changed: &[bool]) {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    enum Stability {
        Formula,
        Fixed,
        Varying,
    }
    let uses = Uses::new(program, kept);
    let initial = program.slots.iter().zip(changed).map(|(slot, changed)| match slot.source {
        Source::Literal(_) if !slot.has_memory() => Stability::Formula,
        Source::Literal(_) => Stability::Fixed,
        Source::Captured if !changed => Stability::Fixed,
        _ => Stability::Varying,
    });
    let mut stability: Vec<_> = initial.collect();
    for position in 0..program.steps.len() {
        let Some(step) = program.steps[position].as_ref().filter(|step| uses.is_pure(program, step)) else { continue };
        let least = if let Some(Kernel::Map(_)) = step.kernel() { Stability::Formula } else { Stability::Fixed };
        let result = step.inputs.iter().map(|input| stability[input.slot]).fold(least, Ord::max);
        step.outputs.iter().for_each(|output| stability[output.slot] = result);
    }
    // What a folded step reads has to be folded too.
    let mut is_wanted = vec![false; stability.len()];
    for step in program.steps.iter_mut().rev().flatten() {
        let is_fixed = step.outputs.first().is_some_and(|output| stability[output.slot] == Stability::Fixed);
        step.folded = is_fixed || step.outputs.iter().any(|output| is_wanted[output.slot]);
        step.inputs.iter().for_each(|input| is_wanted[input.slot] |= step.folded);
    }
}

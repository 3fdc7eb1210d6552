//! Passes that join steps, so that intermediate values stay in registers or cache.
//!
//! They match on primitives, not on names. So conv + bias + batch norm + residual + relu, matmul + bias + activation
//! and all their sub-chains are one pattern: a product followed by elementwise steps.

use super::expression::Formula;
use super::uses::Uses;
use crate::graph::trace::{Operand, Program, Step};
use crate::layout::{Device, Layout};

/// How far ahead a step looks for another to share a kernel with.
const HORIZON: usize = 64;

/// Moves each elementwise step that alone reads a matmul or convolution into that kernel's epilogue.
pub fn into_epilogues(program: &mut Program, kept: &[bool]) {
    let mut uses = Uses::new(program, kept);
    // The joined step takes the later position, where this loop meets it again.
    for position in 0..program.steps.len() {
        if let Some((reader, step)) = extend_epilogue(program, &uses, position) {
            uses.remove(program, position);
            put(program, &mut uses, reader, step);
        }
    }
}

fn extend_epilogue(program: &Program, uses: &Uses, position: usize) -> Option<(usize, Step)> {
    let product = program.steps[position].as_ref().filter(|step| step.is_product() && uses.is_pure(program, step))?;
    let result = &product.outputs[0];
    let [reader] = uses.readers(program, result.slot)[..] else { return None };
    let map = program.steps[reader].as_ref().filter(|step| step.is_map() && uses.is_pure(program, step))?;
    let [output] = &map.outputs[..] else { return None };
    let fits = !uses.kept[result.slot]
        && product.folded == map.folded
        && uses.can_sink(product, position, reader)
        && output.layout.numel() == result.layout.numel()
        && program.slots[output.slot].dtype == program.slots[result.slot].dtype;
    let tail = Formula::of(map, program).filter(|_| fits)?.reshaped(&result.layout.shape)?;
    if tail.loads.iter().any(|load| load.slot == result.slot && load != result) {
        return None;
    }
    let mut formula = Formula::default();
    formula.load(result, program);
    let so_far = formula.append(&Formula::of(product, program)?, &[], program)[0];
    formula.expr.outputs = formula.append(&tail, &[(result.clone(), so_far)], program).into();
    let outputs = vec![Operand { slot: output.slot, layout: result.layout.clone() }];
    Some((reader, formula.install(Step { outputs, origins: origins(product, map), ..product.clone() }, program)?))
}

/// Computes each elementwise step where it is read: in another such step, a reduction or an epilogue.
///
/// Later steps go first, so that a value which forks and meets again has one reader by its turn.
pub fn into_consumers(program: &mut Program, kept: &[bool]) {
    let mut uses = Uses::new(program, kept);
    for position in (0..program.steps.len()).rev() {
        let Some(readers) = inline_everywhere(program, &uses, position) else { continue };
        uses.remove(program, position);
        for (reader, step) in readers {
            put(program, &mut uses, reader, step);
        }
    }
}

/// Each reader of the step at `position`, rewritten to compute it, if that is possible and worth it for all.
fn inline_everywhere(program: &Program, uses: &Uses, position: usize) -> Option<Vec<(usize, Step)>> {
    let producer = program.steps[position].as_ref().filter(|step| step.is_map() && uses.is_pure(program, step))?;
    let [result] = &producer.outputs[..] else { return None };
    let formula = Formula::of(producer, program).filter(|_| !uses.kept[result.slot])?;
    let readers = uses.readers(program, result.slot);

    // On a GPU, arithmetic is far cheaper than a dispatch.
    let is_cheap = formula.is_cheap() || program.slots[result.slot].device == Device::WebGpu;
    let streams =
        formula.loads.iter().filter(|load| program.slots[load.slot].has_memory() && !load.layout.is_broadcast());
    let may_repeat = is_cheap && streams.count() <= 1;
    if readers.len() > 1 && !may_repeat {
        return None;
    }
    let rewrite = |reader: usize| {
        let consumer = program.steps[reader].as_ref()?;
        let mut views: Vec<_> = consumer.inputs.iter().filter(|input| input.slot == result.slot).collect();
        views.dedup();
        let repeats =
            views.iter().map(|view| view.layout.numel()).fold(0, usize::saturating_add) > result.layout.numel();
        // An epilogue is fastest with values such as batch norm's scale ready-made.
        let is_worth_it = !repeats || (!consumer.is_product() && (is_cheap || result.layout.numel() == 1));
        let is_allowed = producer.folded == consumer.folded && uses.can_sink(producer, position, reader);
        if !(is_worth_it && is_allowed) {
            return None;
        }
        let reshaped = || inline(program, producer, &reshaped_map(program, consumer, &result.layout)?);
        Some((reader, inline(program, producer, consumer).or_else(reshaped)?))
    };
    readers.into_iter().map(rewrite).collect()
}

fn inline(program: &Program, producer: &Step, consumer: &Step) -> Option<Step> {
    let (source, target) = (Formula::of(producer, program)?, Formula::of(consumer, program)?);
    let slot = producer.outputs[0].slot;
    let mut formula = Formula::default();
    if consumer.is_product() {
        consumer.inputs[..2].iter().all(|factor| factor.slot != slot).then_some(())?;
        formula.load(&target.loads[0], program);
    }
    let mut known = Vec::new();
    for view in target.loads.iter().filter(|load| load.slot == slot) {
        let seen = source.seen_through(&view.layout).filter(|seen| !overwrites(consumer, seen))?;
        known.push((view.clone(), formula.append(&seen, &[], program)[0]));
    }
    formula.expr.outputs = formula.append(&target, &known, program).into();
    formula.install(Step { origins: origins(producer, consumer), ..consumer.clone() }, program)
}

/// Has each elementwise step whose result is needed anyway share a kernel with a later one that uses the same data.
pub fn side_by_side(program: &mut Program, kept: &[bool]) {
    let mut uses = Uses::new(program, kept);
    for position in 0..program.steps.len() {
        if let Some((partner, step)) = find_partner(program, &uses, position) {
            uses.remove(program, position);
            put(program, &mut uses, partner, step);
        }
    }
}

fn find_partner(program: &Program, uses: &Uses, position: usize) -> Option<(usize, Step)> {
    let first = program.steps[position].as_ref().filter(|step| step.is_map() && uses.is_pure(program, step))?;
    let is_result = |operand: &Operand| first.outputs.iter().any(|output| output.slot == operand.slot);
    let is_shared = |operand: &Operand| program.slots[operand.slot].has_memory() && first.reads(operand.slot);
    let on_gpu = program.slots[first.outputs[0].slot].device == Device::WebGpu;
    let later = program.steps.iter().enumerate().skip(position + 1).take(16 * HORIZON);
    for (partner, second) in later.filter_map(|(partner, step)| Some((partner, step.as_ref()?))).take(HORIZON) {
        let reads_result = second.inputs.iter().any(is_result);
        let is_worth_it = reads_result || on_gpu || second.inputs.iter().any(is_shared);
        if is_worth_it
            && first.folded == second.folded
            && uses.can_sink(first, position, partner)
            && let Some(step) = join(program, first, second)
        {
            return Some((partner, step));
        }
        if reads_result {
            break;
        }
    }
    None
}

/// One step with the outputs of both.
fn join(program: &Program, first: &Step, second: &Step) -> Option<Step> {
    let device = |step: &Step| program.slots[step.outputs[0].slot].device;
    let second = reshaped_map(program, second, &first.outputs[0].layout).filter(|s| device(s) == device(first))?;
    let (head, tail) = (Formula::of(first, program)?, Formula::of(&second, program)?);
    let reads_elsewhere =
        |load: &Operand| first.outputs.iter().any(|output| output.slot == load.slot && output != load);
    if overwrites(&second, &head) || tail.loads.iter().any(reads_elsewhere) {
        return None;
    }
    let mut formula = Formula::default();
    let results = formula.append(&head, &[], program);
    let known: Vec<_> = first.outputs.iter().cloned().zip(results.iter().copied()).collect();
    formula.expr.outputs = results.into_iter().chain(formula.append(&tail, &known, program)).collect();
    let outputs = first.outputs.iter().chain(&second.outputs).cloned().collect();
    formula.install(Step { outputs, origins: origins(first, &second), ..second }, program)
}

/// An elementwise step over the shape of `model`, if it has as many elements and strides can express that.
fn reshaped_map(program: &Program, step: &Step, model: &Layout) -> Option<Step> {
    (step.is_map() && step.outputs[0].layout.numel() == model.numel()).then_some(())?;
    let outputs = Formula { loads: step.outputs.clone(), ..Formula::default() }.reshaped(&model.shape)?.loads;
    Some(Step { inputs: Formula::of(step, program)?.reshaped(&model.shape)?.loads, outputs, ..step.clone() })
}

/// Whether `step` could write an element before `formula`, computed inside it, has read that.
fn overwrites(step: &Step, formula: &Formula) -> bool {
    formula.loads.iter().any(|load| step.outputs.iter().any(|output| output.slot == load.slot && output != load))
}

fn origins(first: &Step, second: &Step) -> Vec<(usize, crate::graph::trace::Label)> {
    let mut origins = second.origins.clone();
    for &origin in &first.origins {
        if let Err(place) = origins.binary_search_by_key(&origin.0, |(position, _)| *position) {
            origins.insert(place, origin);
        }
    }
    origins
}

fn put(program: &mut Program, uses: &mut Uses, position: usize, step: Step) {
    uses.note(position, &step);
    program.steps[position] = Some(step);
}

//! An optimised program, and its replay.

use std::cell::RefCell;
use std::rc::Rc;

use super::interface::{Interface, Origin};
use super::results::Results;
use super::summary::KernelSummary;
use super::{Returned, fuse, simplify};
use crate::backend::{self, Array, Buffer, recipe};
use crate::graph::trace::{Action, Operand, Program, Slot, Source, Step};
use crate::graph::{Tensor, exec};
use crate::layout::Result;

/// The buffer of each slot that has one at the moment.
type Buffers = Vec<Option<Rc<Buffer>>>;

pub struct Plan {
    pub interface: Interface,
    results: Results,
    slots: Vec<Slot>,
    /// What runs only when a captured tensor has changed, and what runs on every call.
    folded: Vec<Task>,
    tasks: Vec<Task>,
    /// The inputs that folded steps read.
    folded_inputs: Vec<usize>,
    /// The versions of those inputs, and the literals with what was folded from them.
    memo: RefCell<Option<(Vec<u64>, Buffers)>>,
    /// A training step leaves none: its own update would void them.
    leaves_recipes: bool,
}

struct Task {
    step: Step,
    /// The slots that nothing needs after it. Their memory goes to the next allocation, while it is still in cache.
    last_uses: Vec<usize>,
}

impl Plan {
    pub fn new(mut program: Program, interface: Interface, results: Results) -> Self {
        let mut kept = vec![false; program.slots.len()];
        results.kept_slots().for_each(|slot| kept[slot] = true);

        let mut changed = vec![false; program.slots.len()];
        interface.inputs.iter().for_each(|input| changed[input.slot] = input.changed);

        simplify::merge_duplicates(&mut program, &kept);
        simplify::drop_dead_steps(&mut program, &kept);
        simplify::fold_constants(&mut program, &kept, &changed);
        fuse::into_epilogues(&mut program, &kept);
        fuse::into_consumers(&mut program, &kept);
        // An activation that reads its input twice, such as GELU, has only now become one step.
        fuse::into_epilogues(&mut program, &kept);
        fuse::side_by_side(&mut program, &kept);

        let (folded, tasks): (Vec<_>, Vec<_>) = program.steps.into_iter().flatten().partition(|step| step.folded);
        let mut is_read = vec![false; kept.len()];
        folded.iter().flat_map(|step| &step.inputs).for_each(|input| is_read[input.slot] = true);
        let folded_inputs = (0..interface.inputs.len()).filter(|&i| is_read[interface.inputs[i].slot]).collect();
        let tasks = with_last_uses(tasks, &mut kept);
        let folded = with_last_uses(folded, &mut kept);
        let leaves_recipes = !interface.inputs.iter().any(|input| input.changed);
        let (slots, memo) = (program.slots, RefCell::default());
        Self { interface, results, slots, folded, tasks, folded_inputs, leaves_recipes, memo }
    }

    pub fn run(&self, arguments: &[Tensor]) -> Result<Returned> {
        let mut buffers = self.constants(arguments)?;
        for input in &self.interface.inputs {
            buffers[input.slot] = Some(input.bind(arguments)?);
        }
        self.execute(&self.tasks, &mut buffers)?;
        Ok(self.results.instantiate(&self.interface.inputs, arguments, &buffers))
    }

    /// The literals and the folded results, which are computed again if what they came from has changed.
    fn constants(&self, arguments: &[Tensor]) -> Result<Buffers> {
        let inputs = || self.folded_inputs.iter().map(|&index| &self.interface.inputs[index]);
        let versions: Vec<_> = inputs().map(|input| input.cell(arguments).version.get()).collect();
        if let Some((_, buffers)) = self.memo.borrow().as_ref().filter(|(known, _)| *known == versions) {
            return Ok(buffers.clone());
        }
        self.memo.take();
        let literal =
            |slot: &Slot| if let Source::Literal(buffer) = &slot.source { Some(buffer.clone()) } else { None };
        let mut buffers: Buffers = self.slots.iter().map(literal).collect();
        for input in inputs() {
            buffers[input.slot] = Some(input.bind(arguments)?);
        }
        self.execute(&self.folded, &mut buffers)?;
        // Holding on to these would make the next write to them copy.
        inputs().for_each(|input| buffers[input.slot] = None);
        self.memo.replace(Some((versions, buffers.clone())));
        Ok(buffers)
    }

    fn execute(&self, tasks: &[Task], buffers: &mut Buffers) -> Result<()> {
        let mut arrays = Vec::new();
        for Task { step, last_uses } in tasks {
            match &step.action {
                Action::Host(function) => {
                    for (output, value) in step.outputs.iter().zip(function()?) {
                        let Slot { dtype, device, .. } = self.slots[output.slot];
                        buffers[output.slot] = Some(exec::constant(value, dtype, device).buffer);
                    }
                }
                Action::Kernel(kernel) => {
                    let blame = |error| KernelSummary::blame(step, error);
                    for operand in step.inputs.iter().chain(&step.outputs) {
                        arrays.push(self.array(operand, buffers).map_err(blame)?);
                    }
                    let (inputs, outputs) = arrays.split_at(step.inputs.len());
                    backend::launch(kernel, inputs, outputs).map_err(blame)?;
                    if self.leaves_recipes {
                        recipe::remember(kernel, inputs, outputs);
                    }
                    arrays.clear();
                }
            }
            last_uses.iter().for_each(|&slot| buffers[slot] = None);
        }
        Ok(())
    }

    /// The operand's array. A slot is allocated when it is first written.
    fn array(&self, operand: &Operand, buffers: &mut Buffers) -> Result<Array> {
        let Slot { dtype, len, device, .. } = self.slots[operand.slot];
        let buffer = match &mut buffers[operand.slot] {
            Some(buffer) => buffer,
            empty => empty.insert(Rc::new(backend::allocate(dtype, len, device)?)),
        };
        Ok(Array { buffer: buffer.clone(), layout: operand.layout.clone() })
    }

    /// The kernels that each call runs.
    pub fn summary(&self) -> Vec<KernelSummary> {
        self.tasks.iter().filter_map(|task| KernelSummary::of(&task.step)).collect()
    }

    /// The size of the tensors that the plan keeps alive.
    pub fn captured_bytes(&self) -> u64 {
        let captured = self.interface.inputs.iter().filter(|input| matches!(input.source, Origin::Captured(..)));
        captured.map(|input| &self.slots[input.slot]).map(|slot| slot.len as u64 * slot.dtype.width() as u64).sum()
    }
}

/// `needed` says which slots are needed after the steps, and on return, which are needed before or after them.
fn with_last_uses(steps: Vec<Step>, needed: &mut [bool]) -> Vec<Task> {
    let task = |step: Step| {
        let slots = step.inputs.iter().chain(&step.outputs).map(|operand| operand.slot);
        Task { last_uses: slots.filter(|&slot| !std::mem::replace(&mut needed[slot], true)).collect(), step }
    };
    let mut tasks: Vec<_> = steps.into_iter().rev().map(task).collect();
    tasks.reverse();
    tasks
}

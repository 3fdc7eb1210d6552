//! The learning rate and the step counts. They stay in main memory, where a compiled step reads them on every run.

use std::rc::Rc;

use super::Rule;
use crate::backend::Storage;
use crate::graph::{Tensor, exec};
use crate::layout::{DType, Device, Result, bail, ensure};

/// A `float64` CPU tensor that holds the learning rate, and then each parameter's number of steps.
#[derive(Clone)]
pub struct Progress(pub Tensor);

impl Progress {
    pub fn new(lr: f64, parameters: usize) -> Result<Self> {
        let progress = Self(Tensor::from_slice_on(&vec![0.0; 1 + parameters], &[1 + parameters], Device::Cpu)?);
        progress.set_lr(lr)?;
        Ok(progress)
    }

    pub fn lr(&self) -> Result<f64> {
        self.change(0, &|lr| lr)
    }

    pub fn set_lr(&self, lr: f64) -> Result<()> {
        ensure!((0.0..f64::INFINITY).contains(&lr), Argument, "`lr` must be finite and not negative, got {lr}");
        self.change(0, &|_| lr).map(drop)
    }

    /// Counts a step of `parameter`, which is number `index`, and returns the rule's numbers for that step.
    pub fn advance(&self, index: usize, parameter: &Tensor, rule: Rule) -> Result<[Tensor; 3]> {
        let progress = self.clone();
        let produce = move || Ok(rule.numbers(progress.lr()?, progress.change(1 + index, &|steps| steps + 1.0)?));
        Ok(exec::host_scalars(parameter.dtype(), parameter.device(), produce)?.map(Tensor::from))
    }

    /// Replaces one number and returns the new one. It launches no kernel, which a trace would record.
    fn change(&self, index: usize, f: &dyn Fn(f64) -> f64) -> Result<f64> {
        let cell = self.0.cell();
        let mut buffer = cell.buffer.borrow_mut();
        if let (Storage::Cpu(memory), 2..) = (&buffer.storage, Rc::strong_count(&buffer) + Rc::weak_count(&buffer)) {
            // Whoever shares the buffer, such as a checkpoint, keeps the old numbers. A recipe's weak hold counts too.
            *buffer = Tensor::from_slice_on::<f64>(memory.as_slice(), &[buffer.len], Device::Cpu)?
                .cell()
                .buffer
                .borrow()
                .clone();
        }
        let is_valid = buffer.dtype == DType::F64 && index < buffer.len;
        let (Some(Storage::Cpu(memory)), true) = (Rc::get_mut(&mut buffer).map(|buffer| &mut buffer.storage), is_valid)
        else {
            bail!(Trace, "an optimizer has to be made, and its state loaded, outside `compile`")
        };
        let number = &mut memory.as_mut_slice()[index];
        *number = f(*number);
        cell.version.set(cell.version.get() + 1);
        Ok(*number)
    }
}

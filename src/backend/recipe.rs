//! Lets a large result remember how it was computed, so that it can be dropped and computed again.
//!
//! Most results in an eager program are dead when they go cold, and copying one to JavaScript's heap costs more than
//! the kernel that made it. A recipe holds its inputs weakly, so it keeps nothing alive and makes no write copy.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the bindings follow recipes"))]

use std::rc::{Rc, Weak};

use super::{Array, Buffer, ConvPass, Kernel, Storage, cpu};
use crate::layout::Layout;

/// Smaller results are copied in about the time that writing a recipe takes.
pub const MIN_BYTES: usize = 4 << 10;
/// A product with a longer sum behind each element takes too long to repeat.
const MAX_TERMS: usize = 600;
/// The most that a frozen result may keep alive, in multiples of its own size.
const MAX_BURDEN: usize = 6;

struct Note {
    kernel: Kernel,
    inputs: Vec<(Ingredient, Layout)>,
    output: Layout,
    /// The bytes that it would keep alive, plus a share for each kernel, which bounds the length of a chain.
    burden: usize,
}

enum Ingredient {
    Virtual(Rc<Buffer>),
    /// With the number of writes that it had seen.
    Stored(Weak<Buffer>, u32),
}

/// A launch that gives a buffer's contents.
pub struct Recipe {
    pub kernel: Kernel,
    pub inputs: Vec<Array>,
    pub output: Layout,
}

fn memory_of(buffer: &Buffer) -> Option<&cpu::Memory> {
    if let Storage::Cpu(memory) = &buffer.storage { Some(memory) } else { None }
}

fn with_note<T>(buffer: &Buffer, f: impl FnOnce(&Note) -> Option<T>) -> Option<T> {
    f(memory_of(buffer)?.origin.borrow().as_ref()?.downcast_ref()?)
}

/// Comes after a launch whose result the host may get. Only JavaScript freezes tensors.
#[inline]
pub fn remember(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) {
    if cfg!(target_arch = "wasm32")
        && let [output] = outputs
        && output.buffer.len >= MIN_BYTES / 4
        && let Some(memory) = memory_of(&output.buffer)
    {
        memory.origin.replace(note(kernel, inputs, output).map(|note| Box::new(note) as _));
    }
}

#[inline(never)]
fn note(kernel: &Kernel, inputs: &[Array], output: &Array) -> Option<Note> {
    let terms = match kernel {
        Kernel::Map(_) | Kernel::Softmax { .. } => 0,
        Kernel::Matmul { .. } => *inputs[0].shape().last()?,
        Kernel::Conv { pass: ConvPass::Forward, .. } => inputs[1].shape()[1..].iter().product(),
        _ => return None,
    };
    let bytes = |buffer: &Buffer| buffer.len * buffer.dtype.width();
    let mut burden = bytes(&output.buffer) / 4;
    let mut ingredients = Vec::new();
    for Array { buffer, layout } in inputs {
        let ingredient = match memory_of(buffer) {
            Some(_) if Rc::ptr_eq(buffer, &output.buffer) => return None,
            Some(memory) => {
                burden = burden.saturating_add(with_note(buffer, |note| Some(note.burden)).unwrap_or(bytes(buffer)));
                Ingredient::Stored(Rc::downgrade(buffer), memory.writes())
            }
            None => Ingredient::Virtual(buffer.clone()),
        };
        ingredients.push((ingredient, layout.clone()));
    }
    let is_worth_it = terms <= MAX_TERMS && burden / MAX_BURDEN <= bytes(&output.buffer) && output.is_whole();
    is_worth_it.then(|| Note { kernel: kernel.clone(), inputs: ingredients, output: output.layout.clone(), burden })
}

/// The recipe of a buffer, if its inputs are still in memory and have not been written since.
pub fn of(buffer: &Buffer) -> Option<Recipe> {
    let fetch = |(ingredient, layout): &(Ingredient, Layout)| {
        let buffer = match ingredient {
            Ingredient::Virtual(buffer) => buffer.clone(),
            Ingredient::Stored(buffer, writes) => {
                buffer.upgrade().filter(|b| memory_of(b).map(cpu::Memory::writes) == Some(*writes))?
            }
        };
        Some(Array { buffer, layout: layout.clone() })
    };
    with_note(buffer, |note| {
        let inputs = note.inputs.iter().map(fetch).collect::<Option<_>>()?;
        Some(Recipe { kernel: note.kernel.clone(), inputs, output: note.output.clone() })
    })
}

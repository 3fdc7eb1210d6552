//! Lets a result remember how it was computed, so that it can be dropped and computed again.
//!
//! Most results in an eager program are dead when they go cold. Copying one to JavaScript's heap costs more than the
//! kernel that made it, and so does taking a new GPU buffer while the old one waits for the collector.
//!
//! A note holds large inputs weakly, so it neither keeps them alive nor makes a write copy them. Where one is gone,
//! the note that it had stands in for it.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the bindings follow recipes"))]

use std::rc::{Rc, Weak};

use super::{Array, Buffer, ConvPass, History, Kernel, Storage, history};
use crate::layout::{DType, Device, Layout, Result};

/// Smaller results are copied in about the time that writing a recipe takes. No GPU buffer counts as smaller.
pub const MIN_BYTES: usize = 4 << 10;
/// A product with a longer sum behind each element takes too long to repeat.
const MAX_TERMS: usize = 600;
/// The most that a frozen result may keep alive, in multiples of its own size.
const MAX_BURDEN: usize = 6;

/// The launches that fill a buffer, from inputs of the kind `I`.
pub struct Recipe<I = Ingredient> {
    pub dtype: DType,
    pub device: Device,
    pub len: usize,
    pub launches: Vec<Launch<I>>,
}

pub struct Launch<I> {
    pub kernel: Kernel,
    pub inputs: Vec<(I, Layout)>,
    pub output: Layout,
}

pub enum Ingredient {
    Ready(Rc<Buffer>),
    Remade(Recipe),
}

impl Recipe {
    /// Computes the buffer again.
    pub fn follow(self) -> Result<Buffer> {
        let buffer = Rc::new(super::allocate(self.dtype, self.len, self.device)?);
        for Launch { kernel, inputs, output } in self.launches {
            let mut arrays = Vec::new();
            for (ingredient, layout) in inputs {
                let buffer = match ingredient {
                    Ingredient::Ready(buffer) => buffer,
                    Ingredient::Remade(recipe) => Rc::new(recipe.follow()?),
                };
                arrays.push(Array { buffer, layout });
            }
            super::launch(&kernel, &arrays, &[Array { buffer: buffer.clone(), layout: output }])?;
        }
        Ok(Rc::into_inner(buffer).expect("a kernel keeps no operand"))
    }
}

/// What a buffer remembers of its making.
struct Note {
    recipe: Recipe<Source>,
    /// The bytes that it would keep alive, plus a share for each kernel, which bounds the length of a chain.
    burden: usize,
}

/// An input as it was at the launch.
struct Source {
    buffer: Weak<Buffer>,
    writes: Option<u32>,
    note: Option<Rc<Note>>,
    /// Keeps the buffer alive, if it is small and has no note.
    _kept: Option<Rc<Buffer>>,
}

impl Note {
    fn of(buffer: &Buffer) -> Option<Rc<Self>> {
        history(buffer)?.note.borrow().clone()?.downcast().ok()
    }

    /// The recipe, if every input is as it was or can be made again.
    fn recipe(&self) -> Option<Recipe> {
        let mut launches = Vec::new();
        for launch in &self.recipe.launches {
            let mut inputs = Vec::new();
            for (source, layout) in &launch.inputs {
                let ingredient = match source.buffer.upgrade() {
                    Some(buffer) if writes_of(&buffer) == source.writes => Ingredient::Ready(buffer),
                    _ => Ingredient::Remade(source.note.as_ref()?.recipe()?),
                };
                inputs.push((ingredient, layout.clone()));
            }
            launches.push(Launch { kernel: launch.kernel.clone(), inputs, output: launch.output.clone() });
        }
        let Recipe { dtype, device, len, .. } = self.recipe;
        Some(Recipe { dtype, device, len, launches })
    }
}

fn writes_of(buffer: &Buffer) -> Option<u32> {
    history(buffer).map(History::writes)
}

fn bytes_of(buffer: &Buffer) -> usize {
    match buffer.storage {
        Storage::Cpu(_) => buffer.len * buffer.dtype.width(),
        Storage::Gpu(_) => buffer.len.saturating_mul(buffer.dtype.width()).max(MIN_BYTES),
        _ => 0,
    }
}

/// Whether a result is worth a note. Only JavaScript freezes tensors.
#[inline]
fn is_wanted(buffer: &Buffer) -> bool {
    cfg!(target_arch = "wasm32") && bytes_of(buffer) >= MIN_BYTES
}

/// Comes after a launch whose result may reach the host, or go into one that does.
#[inline]
pub fn remember(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) {
    if let [output] = outputs
        && is_wanted(&output.buffer)
        && output.is_whole()
    {
        write_note(kernel, &[(inputs, output)]);
    }
}

/// Comes after launches of `kernel`, each with its inputs and output, that have filled one buffer between them.
pub fn remember_parts(kernel: &Kernel, parts: &[(&[Array], &Array)]) {
    if parts.first().is_some_and(|(_, output)| is_wanted(&output.buffer)) {
        write_note(kernel, parts);
    }
}

#[inline(never)]
fn write_note(kernel: &Kernel, parts: &[(&[Array], &Array)]) -> Option<()> {
    let (first_inputs, Array { buffer: result, .. }) = parts[0];
    let terms = match kernel {
        Kernel::Map(_) | Kernel::Softmax { .. } | Kernel::Scan { .. } | Kernel::Gather { .. } => 0,
        Kernel::MaxPool(window) => window.size[0].saturating_mul(window.size[1]),
        Kernel::Matmul { .. } => *first_inputs[0].shape().last()?,
        Kernel::Conv { pass: ConvPass::Forward, .. } => first_inputs[1].shape()[1..].iter().product(),
        _ => return None,
    };
    // The GPU reports a fault later, and would report it again.
    if terms > MAX_TERMS || (result.device != Device::Cpu && can_fault(kernel)) {
        return None;
    }
    let size = bytes_of(result);
    let mut burden = (size / 4).max(parts.len().saturating_mul(MIN_BYTES / 4));
    // A write copies an input that is kept, and on the GPU that would add dispatches to every training step.
    let small = if result.device == Device::Cpu { size / 2 } else { 0 };
    let mut launches = Vec::new();
    for (inputs, output) in parts {
        let mut sources = Vec::new();
        for Array { buffer, layout } in *inputs {
            let note = Note::of(buffer);
            burden = burden.saturating_add(note.as_ref().map_or(bytes_of(buffer), |note| note.burden));
            if burden / MAX_BURDEN > size {
                return None;
            }
            let _kept = (note.is_none() && bytes_of(buffer) <= small).then(|| buffer.clone());
            let source = Source { buffer: Rc::downgrade(buffer), writes: writes_of(buffer), note, _kept };
            sources.push((source, layout.clone()));
        }
        launches.push(Launch { kernel: kernel.clone(), inputs: sources, output: output.layout.clone() });
    }
    // A result that is among its own ingredients, however far back, would keep itself alive.
    if Rc::weak_count(result) > 0 {
        return None;
    }
    let recipe = Recipe { dtype: result.dtype, device: result.device, len: result.len, launches };
    history(result)?.note.replace(Some(Rc::new(Note { recipe, burden })));
    Some(())
}

fn can_fault(kernel: &Kernel) -> bool {
    match kernel {
        Kernel::Map(expr) | Kernel::Matmul { epilogue: Some(expr) } | Kernel::Conv { epilogue: Some(expr), .. } => {
            expr.can_fault()
        }
        _ => matches!(kernel, Kernel::Gather { .. }),
    }
}

/// The recipe of a buffer, if it has one that can still be followed.
pub fn of(buffer: &Buffer) -> Option<Recipe> {
    Note::of(buffer)?.recipe()
}

//! The quick way through a small map whose operands are contiguous or uniform: no planning and no allocation.

use std::mem::MaybeUninit;

use super::step::Step;
use super::sweep::{Stream, UNIFORM_BYTES};
use crate::backend::cpu::operand::{Operand, Origin};
use crate::backend::cpu::parallel::Checked;
use crate::backend::cpu::patch::Patch;
use crate::backend::cpu::simd::f32x4;
use crate::backend::{Array, Expr, Instr};

/// Above this, planning costs next to nothing, and it may find work for other threads.
const MAX_LEN: usize = 1 << 15;
const MAX_INSTRUCTIONS: usize = 128;
/// The elements of all intermediate results together. More would fall out of the L1 cache.
const MAX_INTERMEDIATES: usize = 4096;
const SCRATCH_BYTES: usize = MAX_INTERMEDIATES * size_of::<f64>() + MAX_INSTRUCTIONS * UNIFORM_BYTES;

/// Evaluates `expr` one whole instruction after another, or returns `None`, having written nothing, if it is too large
/// or an operand is strided.
#[inline]
pub fn evaluate(expr: &Expr, inputs: &[Array], outputs: &[Array], len: usize) -> Option<Checked> {
    let (code, results) = (&expr.code[..], &expr.outputs[..]);
    // Only the last instruction writes an output before the end, so that any input may be an output too.
    let last = code.len() - 1;
    let direct = results.iter().position(|&reg| usize::from(reg) == last);
    let intermediates = (code.len() - inputs.len()).saturating_sub(direct.is_some().into());
    let moves_an_input =
        results.len() > 1 && results.iter().any(|&reg| matches!(code[usize::from(reg)].0, Instr::Load(_)));
    let small = len <= MAX_LEN && code.len() <= MAX_INSTRUCTIONS && intermediates * len <= MAX_INTERMEDIATES;
    if !small || moves_an_input || !outputs.iter().all(|output| output.layout.is_contiguous()) {
        return None;
    }

    let mut scratch = MaybeUninit::<[f32x4; SCRATCH_BYTES / size_of::<f32x4>()]>::uninit();
    let mut free = scratch.as_mut_ptr().cast::<u8>();
    let mut take = |bytes: usize, uniform| {
        let stream = Stream::new(free, uniform);
        free = free.wrapping_add(bytes.next_multiple_of(size_of::<f32x4>()));
        stream
    };
    let mut streams = [MaybeUninit::<Stream>::uninit(); MAX_INSTRUCTIONS];
    // SAFETY: an instruction reads only earlier streams, which are set. The limits above keep `take` within the
    // scratch space, and operands that are used in place are contiguous.
    unsafe {
        for (reg, &(instr, dtype)) in code.iter().enumerate() {
            let stream = if let Instr::Load(input) = instr {
                let array = &inputs[usize::from(input)];
                let input = Operand::new(array);
                if input.origin == Origin::Index {
                    return None;
                } else if input.strides.iter().all(|&stride| stride == 0) {
                    let stream = take(UNIFORM_BYTES, true);
                    stream.set(input.element(0), dtype.width());
                    stream
                } else {
                    array.layout.is_contiguous().then(|| Stream::new(input.element(0), false))?
                }
            } else {
                let step = Step::new(code, reg)?;
                let operands = step.operands.map(|operand| streams[usize::from(operand)].assume_init());
                let stream = match direct {
                    Some(output) if reg == last => Stream::new(Operand::new(&outputs[output]).element(0), false),
                    _ if operands.iter().all(|operand| operand.is_uniform()) => take(UNIFORM_BYTES, true),
                    _ => take(len * dtype.width(), false),
                };
                if let Err(fault) = step.run(operands, stream, len) {
                    return Some(Err(fault));
                }
                stream
            };
            streams[reg].write(stream);
        }
        for (&reg, output) in results.iter().zip(outputs) {
            let (stream, target) = (streams[usize::from(reg)].assume_init(), Operand::new(output).element(0));
            if stream.start != target {
                stream.patch(len).copy_to(Patch::packed(target, len), [1, len], output.dtype());
            }
        }
    }
    Some(Ok(()))
}

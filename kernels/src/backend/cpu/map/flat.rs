//! The quick way through a small map: one whole instruction after another, with no planning and no allocation.

use std::mem::MaybeUninit;

use super::step::Step;
use super::sweep::{Stream, UNIFORM_BYTES};
use crate::backend::cpu::operand::{Operand, encode};
use crate::backend::cpu::parallel::Checked;
use crate::backend::cpu::patch::Patch;
use crate::backend::cpu::simd::f32x4;
use crate::backend::{Array, Expr, Instr, Storage};
use crate::layout::Layout;

/// Above this, planning costs next to nothing, and it may find work for other threads.
const MAX_LEN: usize = 1 << 15;
const MAX_INSTRUCTIONS: usize = 128;
/// The elements of all intermediate results together, and of one copied input. More would leave the nearest caches.
const MAX_INTERMEDIATES: usize = 14 * 1024;
const MAX_COPIED: usize = 2048;
const SCRATCH_BYTES: usize = 64 * 1024;

/// Evaluates `expr`, or returns `None`, having written no output, if it is too large or its operands too irregular.
#[inline]
pub fn evaluate(expr: &Expr, inputs: &[Array], outputs: &[Array]) -> Option<Checked> {
    let (code, results) = (&expr.code[..], &expr.outputs[..]);
    let len = packed_len(&outputs[0].layout).filter(|len| (1..=MAX_LEN).contains(len))?;
    if code.len() > MAX_INSTRUCTIONS || (code.len() - inputs.len()).saturating_sub(1) * len > MAX_INTERMEDIATES {
        return None;
    }
    // Only the last instruction may write an output before the end, so that any input can be an output too.
    let ends_in_output = results.len() == 1 && usize::from(results[0]) == code.len() - 1;
    if results.len() > 1 && !can_store_in_turn(expr, outputs) {
        return None;
    }

    let mut memory = MaybeUninit::<[f32x4; SCRATCH_BYTES / size_of::<f32x4>()]>::uninit();
    let mut scratch = Scratch { start: memory.as_mut_ptr().cast(), used: 0 };
    let mut streams = [MaybeUninit::<Stream>::uninit(); MAX_INSTRUCTIONS];
    // SAFETY: an instruction reads only earlier streams, which are set, and each of which is uniform or holds `len`
    // elements. So do the outputs.
    unsafe {
        for (reg, &(instr, dtype)) in code.iter().enumerate() {
            let stream = if let Instr::Load(input) = instr {
                let input = &inputs[usize::from(input)];
                match &input.buffer.storage {
                    Storage::Constant(value) => {
                        let stream = scratch.uniform()?;
                        stream.set(std::ptr::from_ref(&encode(*value, dtype)).cast(), dtype.width());
                        stream
                    }
                    Storage::Cpu(_) if packed_len(&input.layout).is_some() => in_place(input),
                    _ => copied(input, len, &mut scratch)?,
                }
            } else {
                let step = Step::new(code, reg)?;
                let operands = step.operands.map(|operand| streams.get_unchecked(usize::from(operand)).assume_init());
                if ends_in_output && reg == code.len() - 1 {
                    return Some(step.run(operands, in_place(&outputs[0]), len));
                }
                let uniform = operands[0].is_uniform() & operands[1].is_uniform() & operands[2].is_uniform();
                let stream = if uniform { scratch.uniform()? } else { scratch.take(len * dtype.width(), false)? };
                if let Err(fault) = step.run(operands, stream, len) {
                    return Some(Err(fault));
                }
                stream
            };
            streams[reg].write(stream);
        }
        for (&reg, output) in results.iter().zip(outputs) {
            let source = streams[usize::from(reg)].assume_init().patch(len);
            source.copy_to(in_place(output).patch(len), [1, len], output.dtype());
        }
    }
    Some(Ok(()))
}

/// The number of elements, if they are adjacent and in order.
#[inline(always)]
fn packed_len(layout: &Layout) -> Option<usize> {
    match (&layout.shape[..], &layout.strides[..]) {
        ([], _) => Some(1),
        (&[len], [1]) => Some(len),
        (&[rows, columns], &[step, 1]) if step == columns as isize => Some(rows * columns),
        _ => packed_len_of_any_rank(layout),
    }
}

#[inline(never)]
fn packed_len_of_any_rank(layout: &Layout) -> Option<usize> {
    layout.dims().try_rfold(1, |len, (size, stride)| (size == 1 || stride == len as isize).then_some(len * size))
}

/// Whether several outputs are all contiguous, and none is given an input, which an earlier one may have overwritten.
#[inline(never)]
fn can_store_in_turn(expr: &Expr, outputs: &[Array]) -> bool {
    expr.outputs.iter().all(|&reg| !matches!(expr.code[usize::from(reg)].0, Instr::Load(_)))
        && outputs.iter().all(|output| packed_len(&output.layout).is_some())
}

#[inline(always)]
fn in_place(array: &Array) -> Stream {
    Stream::new(array.memory().as_ptr::<u8>().wrapping_add(array.layout.offset * array.dtype().width()), false)
}

/// A copy of an input that is one repeated element, or that is small and has at most two dims.
#[inline(never)]
fn copied(array: &Array, len: usize, scratch: &mut Scratch) -> Option<Stream> {
    let input = Operand::new(array);
    let (size, steps) = match (array.shape(), input.strides) {
        _ if input.strides.iter().all(|&stride| stride == 0) => ([1, 1], [0, 0]),
        _ if len > MAX_COPIED => return None,
        (&[columns], &[across]) => ([1, columns], [0, across]),
        (&[rows, columns], &[down, across]) => ([rows, columns], [down, across]),
        _ => return None,
    };
    let width = input.dtype.width();
    let stream = if steps == [0, 0] { scratch.uniform()? } else { scratch.take(len * width, false)? };
    // SAFETY: the size and steps are the input's own, and the stream has room for that many elements.
    unsafe {
        input.read(input.offset, steps, size, Patch::packed(stream.start, size[1]));
        if stream.is_uniform() {
            stream.set(stream.start, width);
        }
    }
    Some(stream)
}

/// Hands out parts of [`SCRATCH_BYTES`] of memory.
struct Scratch {
    start: *mut u8,
    used: usize,
}

impl Scratch {
    #[inline(always)]
    fn take(&mut self, bytes: usize, uniform: bool) -> Option<Stream> {
        let stream = Stream::new(self.start.wrapping_add(self.used), uniform);
        self.used += bytes.next_multiple_of(size_of::<f32x4>());
        (self.used <= SCRATCH_BYTES).then_some(stream)
    }

    #[inline(always)]
    fn uniform(&mut self) -> Option<Stream> {
        self.take(UNIFORM_BYTES, true)
    }
}

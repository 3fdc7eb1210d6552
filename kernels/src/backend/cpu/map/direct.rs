//! One `float32` instruction straight from memory to memory, for callers to whom building a launch costs too much.

use super::step::Step;
use super::sweep::{STRIDE, Stream};
use crate::backend::Instr;
use crate::backend::cpu::simd::{LANES, f32x4};
use crate::layout::DType;

/// An operand of [`map_directly`].
#[derive(Clone, Copy)]
pub enum Elements {
    /// Adjacent elements.
    From(*const f32),
    /// One number for all.
    Repeated(f32),
}

/// Applies a unary `instr` to `a`, or a binary one to `a` and `b`, in registers 0 and 1. Its result is `float32`.
///
/// # Safety
/// Each pointer has `len` elements, and `result` overlaps no operand.
pub unsafe fn map_directly(instr: Instr, a: Elements, b: Elements, result: *mut f32, len: usize) {
    let code = [(Instr::Load(0), DType::F32), (Instr::Load(1), DType::F32), (instr, DType::F32)];
    let Some(step) = Step::new(&code, 2) else { return };
    let mut uniforms = [[f32x4::ZERO; STRIDE / LANES]; 2];
    let [for_a, for_b] = &mut uniforms;
    let stream = |elements, uniform: &mut [f32x4; STRIDE / LANES]| match elements {
        Elements::From(start) => Stream::new(start.cast_mut().cast(), false),
        Elements::Repeated(number) => {
            *uniform = [f32x4::splat(number); STRIDE / LANES];
            Stream::new(uniform.as_mut_ptr().cast(), true)
        }
    };
    let (a, b) = (stream(a, for_a), stream(b, for_b));
    // SAFETY: the caller's promise. A unary function ignores `b`.
    let outcome = unsafe { step.run([a, b, a], Stream::new(result.cast(), false), len) };
    debug_assert!(outcome.is_ok(), "a function has no check to fail");
}

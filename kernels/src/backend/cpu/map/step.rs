//! One instruction, ready to run on a block of elements.

use super::functions;
use super::sweep::{Loop, Run, Stream};
use crate::backend::cpu::parallel::Checked;
use crate::backend::{Instr, Reg};
use crate::layout::{DType, Fault};

/// An instruction other than a load.
pub struct Step {
    function: Loop,
    /// The registers read. Where there are fewer than three, the first repeats.
    pub operands: [Reg; 3],
    /// The fault to report if the third operand is false anywhere.
    guard: Option<Fault>,
    /// The bytes in an element of the result.
    width: u8,
}

impl Step {
    /// The step for instruction `reg` of `code`, unless that is a load.
    #[inline(always)]
    pub fn new(code: &[(Instr, DType)], reg: usize) -> Option<Self> {
        let (instr, dtype) = code[reg];
        let operands = match instr {
            Instr::Load(_) => return None,
            Instr::Unary(_, a) | Instr::Cast(a) => [a, a, a],
            Instr::Binary(_, a, b) => [a, b, a],
            Instr::Select(condition, a, b) => [condition, a, b],
            Instr::Require(_, condition, a) => [a, a, condition],
        };
        let function = functions::choose(instr, code[usize::from(operands[0])].1, dtype);
        let guard = if let Instr::Require(fault, ..) = instr { Some(fault) } else { None };
        Some(Self { function, operands, guard, width: dtype.width() as u8 })
    }

    /// Computes `len` elements, or just one if `result` is uniform.
    ///
    /// # Safety
    /// The streams are those of this step's registers, and hold `len` elements unless they are uniform.
    #[inline(always)]
    pub unsafe fn run(&self, operands: [Stream; 3], result: Stream, len: usize) -> Checked {
        let len = if result.is_uniform() { 1 } else { len };
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(fault) = self.guard
                && !all_true(operands[2], len)
            {
                return Err(fault);
            }
            (self.function)(&Run { function: self.function, result: result.start, operands, len });
            if result.is_uniform() {
                result.set(result.start, self.width.into());
            }
        }
        Ok(())
    }
}

#[inline(never)]
unsafe fn all_true(conditions: Stream, len: usize) -> bool {
    // SAFETY: as in `Step::run`.
    let conditions =
        unsafe { std::slice::from_raw_parts(conditions.at::<i32>(0), if conditions.is_uniform() { 1 } else { len }) };
    conditions.iter().fold(1, |all, condition| all & condition) == 1
}

//! Elementwise expressions: what the CPU evaluates block by block and the GPU prints as WGSL.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::layout::{DType, Fault};

/// A function of one element, as PyTorch defines it.
///
/// `Neg`, `Abs`, `Sign` and `Relu` also take `int32`; the rest take floats. `IsNan` and `IsInf` give `bool`.
/// `Round` ties to even, `Sign` of NaN is 0, and `Relu` keeps NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is the function of that name")]
#[rustfmt::skip]
pub enum Unary {
    Neg, Abs, Sign, Relu, Floor, Ceil, Round, Trunc, IsNan, IsInf,
    Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Sigmoid, Erf,
    Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh,
}

/// A function of two elements of one dtype, as PyTorch defines it.
///
/// Integers wrap. On them `Div` truncates, `Div` and `Fmod` by zero give 0, and a negative power is 0 unless the base
/// is ±1. `Max` and `Min` keep NaN. `Atan2` takes floats only. Comparisons give `bool`, and they, `Max` (or) and
/// `Min` (and) are all that `bool` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is the function of that name")]
#[rustfmt::skip]
pub enum Binary {
    Add, Sub, Mul, Div, Fmod, Pow, Atan2, Max, Min, Eq, Ne, Lt, Le,
}

impl Unary {
    /// The dtype of the result for an operand of `dtype`.
    pub fn result(self, dtype: DType) -> DType {
        if matches!(self, Self::IsNan | Self::IsInf) { DType::Bool } else { dtype }
    }
}

impl Binary {
    /// The dtype of the result for operands of `dtype`.
    pub fn result(self, dtype: DType) -> DType {
        if matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le) { DType::Bool } else { dtype }
    }
}

/// Names the result of an instruction by its position in [`Expr::code`].
pub type Reg = u16;

/// One step of an [`Expr`]. It reads only earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Instr {
    /// The element of the input at this position. Numbers are inputs too, so code never depends on their values.
    Load(u16),
    /// A function of one operand.
    Unary(Unary, Reg),
    /// A function of two operands.
    Binary(Binary, Reg, Reg),
    /// The second operand where the `bool` first is true, and the third elsewhere.
    Select(Reg, Reg, Reg),
    /// Converts to the instruction's dtype. To `int32` it truncates and saturates; to `bool` it tests for nonzero.
    Cast(Reg),
    /// The second operand, and a fault if the `bool` first is false anywhere.
    Require(Fault, Reg, Reg),
}

impl Instr {
    /// The instruction with each register that it reads replaced.
    pub fn map_operands(self, mut f: impl FnMut(Reg) -> Reg) -> Self {
        match self {
            Self::Load(_) => self,
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Select(condition, a, b) => Self::Select(f(condition), f(a), f(b)),
            Self::Cast(a) => Self::Cast(f(a)),
            Self::Require(fault, condition, a) => Self::Require(fault, f(condition), f(a)),
        }
    }
}

/// Straight-line code from one element of each input to one element of each output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expr {
    /// Each instruction, with the dtype of its result. Every input is loaded exactly once.
    pub code: SmallVec<(Instr, DType), 4>,
    /// The register that each output receives.
    pub outputs: SmallVec<Reg, 4>,
}

impl Expr {
    /// Whether it checks its data.
    pub fn can_fault(&self) -> bool {
        self.code.iter().any(|(instr, _)| matches!(instr, Instr::Require(..)))
    }

    /// The expression whose one output is its one input.
    pub fn identity(dtype: DType) -> Self {
        let mut expr = Self::default();
        let input = expr.push(Instr::Load(0), dtype);
        expr.returning(input)
    }

    /// Appends an instruction.
    pub fn push(&mut self, instr: Instr, dtype: DType) -> Reg {
        self.code.push((instr, dtype));
        (self.code.len() - 1) as Reg
    }

    /// Appends a unary function.
    pub fn unary(&mut self, op: Unary, a: Reg) -> Reg {
        self.push(Instr::Unary(op, a), op.result(self.dtype(a)))
    }

    /// Appends a binary function.
    pub fn binary(&mut self, op: Binary, a: Reg, b: Reg) -> Reg {
        self.push(Instr::Binary(op, a, b), op.result(self.dtype(a)))
    }

    /// Adds an output.
    pub fn returning(mut self, output: Reg) -> Self {
        self.outputs.push(output);
        self
    }

    /// The dtype of a register.
    pub fn dtype(&self, reg: Reg) -> DType {
        self.code[usize::from(reg)].1
    }
}

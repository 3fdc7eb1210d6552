//! Elementwise formulas that read as arithmetic and take one pass over memory.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::exec::{self, Arrays};
use super::observer::is_observed;
use super::{Op, Tensor, apply, is_grad_enabled, update};
use crate::backend::{Array, Binary, Expr, Instr, Kernel, Reg, Unary};
use crate::layout::{DType, Device, Fault, Result, Shape, broadcast_shapes};

/// Evaluates a formula over operands that broadcast. Terms that meet must have one dtype.
///
/// It runs as one kernel, unless autodiff or an observer has to see each step.
#[inline]
pub fn fuse<const N: usize>(
    operands: [&Tensor; N],
    write: impl for<'a> FnOnce([Term<'a>; N]) -> Term<'a>,
) -> Result<Tensor> {
    let formula = Formula::over(&operands);
    let result = write(std::array::from_fn(|i| Term { formula: &formula, reg: i as Reg })).reg;
    formula.evaluate(&operands, result)
}

/// Evaluates a formula in place, in one kernel and unknown to autodiff. `write` gets the terms of the `targets`, which
/// it replaces with their new values, and those of the `sources`.
pub fn rewrite(
    targets: &[&Tensor],
    sources: &[&Tensor],
    write: &dyn for<'a> Fn(&mut [Term<'a>], &[Term<'a>]),
) -> Result<()> {
    let operands = [targets, sources].concat();
    let formula = Formula::over(&operands);
    let mut terms: Vec<_> = (0..operands.len()).map(|i| Term { formula: &formula, reg: i as Reg }).collect();
    let (results, inputs) = terms.split_at_mut(targets.len());
    write(results, inputs);
    let expr = results.iter().fold(formula.expr.take(), |expr, result| expr.returning(result.reg));
    // The operands' arrays are dropped here, since a buffer that is held is copied before a write.
    let numbers: Vec<Tensor> = formula.arrays.take().into_iter().skip(operands.len()).map(Tensor::from).collect();
    update(expr, &operands.into_iter().chain(&numbers).collect::<Vec<_>>(), targets)
}

/// An expression that is being written, and the arrays that it loads: first the operands, then the numbers.
pub(super) struct Formula {
    expr: RefCell<Expr>,
    arrays: RefCell<Arrays>,
    device: Device,
}

impl Formula {
    pub fn over(operands: &[&Tensor]) -> Self {
        let formula = Self { expr: RefCell::default(), arrays: RefCell::default(), device: operands[0].device() };
        for operand in operands {
            formula.load(operand.array());
        }
        formula
    }

    pub fn operand(&self, index: Reg) -> Term<'_> {
        Term { formula: self, reg: index }
    }

    fn load(&self, array: Array) -> Term<'_> {
        let mut arrays = self.arrays.borrow_mut();
        let term = self.push(Instr::Load(arrays.len() as u16), array.dtype());
        arrays.push(array);
        term
    }

    #[inline(never)]
    fn push(&self, instr: Instr, dtype: DType) -> Term<'_> {
        Term { formula: self, reg: self.expr.borrow_mut().push(instr, dtype) }
    }

    fn evaluate(&self, operands: &[&Tensor], result: Reg) -> Result<Tensor> {
        // `apply` has the errors for a stale history and for mixed devices.
        let needs_apply = |operand: &&Tensor| {
            operand.device() != self.device
                || is_grad_enabled() && (operand.requires_grad() || operand.ensure_history_is_current().is_err())
        };
        if is_observed() || operands.iter().any(needs_apply) {
            self.step_by_step(operands, result)
        } else {
            self.launch(result).map(Tensor::from)
        }
    }

    /// Computes a register in one kernel.
    pub fn launch(&self, result: Reg) -> Result<Array> {
        let (expr, mut arrays) = (self.expr.take(), self.arrays.take());
        let shape = arrays.iter().try_fold(Shape::new(), |shape, array| broadcast_shapes(&shape, array.shape()))?;
        for array in &mut arrays {
            array.layout = array.layout.expand(&shape);
        }
        let dtype = expr.dtype(result);
        exec::compute(&Kernel::Map(expr.returning(result)), &arrays, &shape, dtype)
    }

    fn step_by_step(&self, operands: &[&Tensor], result: Reg) -> Result<Tensor> {
        let (expr, arrays) = (self.expr.take(), self.arrays.take());
        let mut values: Vec<Tensor> = Vec::new();
        for (instr, dtype) in expr.code {
            let run = |op, regs: &[Reg]| {
                apply(op, &regs.iter().map(|&reg| &values[usize::from(reg)]).collect::<SmallVec<_, 3>>())
            };
            let value = match instr {
                Instr::Load(i) => match operands.get(usize::from(i)) {
                    Some(&operand) => operand.clone(),
                    None => arrays[usize::from(i)].clone().into(),
                },
                Instr::Unary(op, a) => run(Op::Unary(op), &[a])?,
                Instr::Binary(op, a, b) => run(Op::Binary(op), &[a, b])?,
                Instr::Select(condition, a, b) => run(Op::Select, &[condition, a, b])?,
                Instr::Cast(a) => run(Op::Cast(dtype), &[a])?,
                Instr::Require(fault, condition, a) => run(Op::Require(fault), &[condition, a])?,
            };
            values.push(value);
        }
        Ok(values.swap_remove(result.into()))
    }
}

/// A value within a formula.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    formula: &'a Formula,
    pub(super) reg: Reg,
}

/// A term, or a number that takes the dtype of the term that it meets.
pub trait Factor<'a> {
    fn beside(self, peer: Term<'a>) -> Term<'a>;
}

impl<'a> Factor<'a> for Term<'a> {
    fn beside(self, _: Term<'a>) -> Term<'a> {
        self
    }
}

impl<'a> Factor<'a> for f64 {
    #[inline(never)]
    fn beside(self, peer: Term<'a>) -> Term<'a> {
        peer.formula.load(exec::constant(self, peer.dtype(), peer.formula.device))
    }
}

macro_rules! functions {
    (unary: $($unary:ident $unary_op:ident),*; binary: $($binary:ident $binary_op:ident),*) => {
        $(pub fn $unary(self) -> Self {
            self.unary(Unary::$unary_op)
        })*
        $(pub fn $binary(self, other: impl Factor<'a>) -> Self {
            self.binary(Binary::$binary_op, other.beside(self))
        })*
    };
}

impl<'a> Term<'a> {
    functions! {
        unary: abs Abs, cos Cos, cosh Cosh, erf Erf, exp Exp, expm1 Expm1, is_inf IsInf, is_nan IsNan, log Log,
            log1p Log1p, round Round, rsqrt Rsqrt, sigmoid Sigmoid, sign Sign, sin Sin, sinh Sinh, sqrt Sqrt, trunc Trunc;
        binary: eq Eq, ne Ne, lt Lt, le Le, fmod Fmod, pow Pow, max Max, min Min, or Max, and Min
    }

    pub fn gt(self, other: impl Factor<'a>) -> Self {
        other.beside(self).lt(self)
    }

    pub fn ge(self, other: impl Factor<'a>) -> Self {
        other.beside(self).le(self)
    }

    /// This term where `condition` is true, and `other` elsewhere.
    pub fn only_if(self, condition: Self, other: impl Factor<'a>) -> Self {
        self.formula.push(Instr::Select(condition.reg, self.reg, other.beside(self).reg), self.dtype())
    }

    /// This term, but `other` where `condition` is true.
    pub fn unless(self, condition: Self, other: impl Factor<'a>) -> Self {
        other.beside(self).only_if(condition, self)
    }

    /// This term, and a fault if `condition` is false anywhere.
    pub fn requiring(self, condition: Self, fault: Fault) -> Self {
        self.formula.push(Instr::Require(fault, condition.reg, self.reg), self.dtype())
    }

    pub fn cast(self, dtype: DType) -> Self {
        if self.dtype() == dtype { self } else { self.formula.push(Instr::Cast(self.reg), dtype) }
    }

    #[inline(never)]
    pub fn unary(self, op: Unary) -> Self {
        self.formula.push(Instr::Unary(op, self.reg), op.result(self.dtype()))
    }

    #[inline(never)]
    pub fn binary(self, op: Binary, other: Self) -> Self {
        self.formula.push(Instr::Binary(op, self.reg, other.reg), op.result(self.dtype()))
    }

    fn dtype(self) -> DType {
        self.formula.expr.borrow().dtype(self.reg)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<'a, T: Factor<'a>> std::ops::$trait<T> for Term<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$trait, other.beside(self))
            }
        }

        impl<'a> std::ops::$trait<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $method(self, other: Term<'a>) -> Term<'a> {
                self.beside(other).binary(Binary::$trait, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl std::ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

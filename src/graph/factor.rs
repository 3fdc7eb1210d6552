//! The forward computations that go through an LU factorisation.

use serde::{Deserialize, Serialize};

use super::formula::{Formula, Term};
use super::{Tensor, exec};
use crate::backend::{Array, Expr, Kernel, Reduction, Unary};
use crate::layout::{DType, Fault, Layout, Result};

/// What is wanted of a determinant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Determinant {
    Value,
    Sign,
    LogAbs,
}

/// The factors, the order of the rows, and the sign of that order.
fn lu(matrices: &Tensor) -> Result<[Array; 3]> {
    let (shape, dtype, device) = (matrices.shape(), matrices.dtype(), matrices.device());
    let allocate = |dims_less: usize, dtype| exec::allocate(&shape[..shape.len() - dims_less], dtype, device);
    let outputs = [allocate(0, dtype)?, allocate(1, DType::I32)?, allocate(2, dtype)?];
    exec::launch(&Kernel::Lu, &[exec::stored(matrices.array())?], &outputs)?;
    Ok(outputs)
}

/// One kernel, unknown to autodiff and to observers.
fn map(a: Array, b: Array, write: &dyn for<'a> Fn(Term<'a>, Term<'a>) -> Term<'a>) -> Result<Array> {
    let formula = Formula::over(&[&a.into(), &b.into()]);
    formula.launch(write(formula.operand(0), formula.operand(1)).reg)
}

pub fn determinant(matrices: &Tensor, part: Determinant) -> Result<Array> {
    let [factors, _, parity] = lu(matrices)?;
    let pivots = factors.view(factors.layout.diagonal());
    let mut expr = Expr::identity(pivots.dtype());
    let (functions, op): (&[Unary], _) = match part {
        Determinant::Value => (&[], Reduction::Prod),
        Determinant::Sign => (&[Unary::Sign], Reduction::Prod),
        Determinant::LogAbs => (&[Unary::Abs, Unary::Log], Reduction::Sum),
    };
    expr.outputs[0] = functions.iter().fold(0, |reg, &function| expr.unary(function, reg));
    let total = exec::compute(&Kernel::Reduce { op, expr, dims: 1 }, &[pivots], parity.shape(), parity.dtype())?;
    if part == Determinant::LogAbs { Ok(total) } else { map(total, parity, &|total, parity| total * parity) }
}

/// Solves `a x = b`. If `checked`, a singular matrix is a fault; otherwise it gives infinities.
pub fn solve(a: &Tensor, b: &Tensor, checked: bool) -> Result<Array> {
    let [factors, mut rows, _] = lu(a)?;
    if checked {
        let pivots = factors.view(factors.layout.diagonal());
        rows = map(pivots, rows, &|pivot, row| row.requiring(pivot.ne(0.0), Fault::Singular))?;
    }
    let (shape, dtype) = (b.shape(), b.dtype());
    let column = Layout::contiguous(&[rows.shape(), &[1]].concat());
    let index = rows.view(column.expand(shape));
    let mut x =
        exec::compute(&Kernel::Gather { dim: shape.len() - 2 }, &[exec::stored(b.array())?, index], shape, dtype)?;
    for upper in [false, true] {
        x = exec::compute(&Kernel::SolveTriangular { upper, unit: !upper }, &[factors.clone(), x], shape, dtype)?;
    }
    Ok(x)
}

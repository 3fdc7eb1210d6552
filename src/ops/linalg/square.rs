//! Determinants, inverses and factorisations of square matrices. Leading dims are batches.

use crate::graph::{Determinant, Op, Tensor, apply};
use crate::layout::{Result, broadcast_shapes, ensure};
use crate::ops::ops;

#[ops]
impl Tensor {
    /// The determinant.
    pub fn det(&self) -> Result<Tensor> {
        // The general rule divides by the matrix, and so finds no slope at 0.
        if self.side()? == 1 {
            self.sum_with(Some(&[-2, -1]), false)
        } else {
            apply(Op::Det(Determinant::Value), &[self])
        }
    }

    /// The determinant's sign, and the logarithm of its absolute value.
    pub fn slogdet(&self) -> Result<(Tensor, Tensor)> {
        self.side()?;
        Ok((apply(Op::Det(Determinant::Sign), &[self])?, apply(Op::Det(Determinant::LogAbs), &[self])?))
    }

    /// The inverse. A singular matrix is an error.
    pub fn inv(&self) -> Result<Tensor> {
        self.side()?;
        self.inverse(true)
    }

    /// The `x` for which `input @ x` is `other`, a matrix or a vector. A singular matrix is an error.
    pub fn solve(&self, other: &Tensor) -> Result<Tensor> {
        let n = self.side()?;
        other.ensure_dtype(self.dtype(), "right-hand side")?;
        let is_vector = other.ndim() == 1 || other.shape() == &self.shape()[..self.ndim() - 1];
        let columns = if is_vector { other.unsqueeze(&[-1])? } else { other.clone() };
        let (batch, sides) = columns.shape().split_at(columns.ndim().saturating_sub(2));
        ensure!(sides.first() == Some(&n), Shape, "expected a right-hand side with {n} rows");
        let batch = broadcast_shapes(&self.shape()[..self.ndim() - 2], batch)?;
        let batched = |matrices: &Tensor, sides: &[usize]| matrices.expanded(&[&batch, sides].concat());
        let x = apply(Op::Solve { checked: true }, &[&batched(self, &[n, n])?, &batched(&columns, sides)?])?;
        if is_vector { x.squeeze_with(Some(&[-1])) } else { Ok(x) }
    }

    /// The lower triangular `l` for which `l @ lᵀ` is the input, or with `upper` its transpose. A matrix that is not
    /// positive definite is an error.
    pub fn cholesky_with(&self, #[option(false)] upper: bool) -> Result<Tensor> {
        self.side()?;
        if upper { apply(Op::Cholesky, &[&self.mt()?])?.mt() } else { apply(Op::Cholesky, &[self]) }
    }
}

impl Tensor {
    /// The side of these square float matrices.
    fn side(&self) -> Result<usize> {
        self.ensure_float()?;
        ensure!(matches!(self.shape(), [.., rows, columns] if rows == columns), Shape, "expected square matrices");
        Ok(self.shape()[self.ndim() - 1])
    }

    /// Unless it is `checked`, a singular matrix gives infinities.
    pub(crate) fn inverse(&self, checked: bool) -> Result<Tensor> {
        let n = self.shape()[self.ndim() - 1];
        let [rows, columns] = Tensor::grid(n, n, self.device())?;
        apply(Op::Solve { checked }, &[self, &rows.eq(columns)?.cast(self.dtype())?.expanded(self.shape())?])
    }
}

//! Matrix products.

use super::ops;
use crate::graph::{Op, Tensor, apply};
use crate::layout::{Result, Shape, broadcast_shapes, ensure};

#[ops]
impl Tensor {
    /// The matrix product. Leading dims broadcast, and a vector counts as a row on the left or a column on the right.
    pub fn matmul(&self, other: &Tensor) -> Result<Tensor> {
        self.matmul_plus(other, None)
    }
}

impl Tensor {
    /// [`Self::matmul`], adding in the same kernel a `bias` that broadcasts along the last dim of the product.
    pub(crate) fn matmul_plus(&self, other: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        ensure!(self.ndim() > 0 && other.ndim() > 0, Shape, "expected vectors or matrices, got a scalar");
        self.ensure_not_bool()?;
        other.ensure_dtype(self.dtype(), "second operand")?;
        let (a_batch, rows, k) = match self.shape() {
            [batch @ .., m, k] => (batch, Some(*m), *k),
            vector => (&[][..], None, vector[0]),
        };
        let (b_batch, inner, columns) = match other.shape() {
            [batch @ .., k, n] => (batch, *k, Some(*n)),
            vector => (&[][..], vector[0], None),
        };
        ensure!(k == inner, Shape, "the inner sizes differ: {k} columns against {inner} rows");
        let (m, n) = (rows.unwrap_or(1), columns.unwrap_or(1));
        let batch = broadcast_shapes(a_batch, b_batch)?;
        let matrices = |batch: &[usize], rows, columns| batch.iter().copied().chain([rows, columns]).collect::<Shape>();

        let (a, b) = if b_batch.is_empty() {
            // One tall product is faster than a batch, and its gradient for `other` needs no sum over the batch.
            (self.reshaped(&[a_batch.iter().product::<usize>() * m, k])?, other.reshaped(&[k, n])?)
        } else {
            (self.expanded(&matrices(&batch, m, k))?, other.expanded(&matrices(&batch, k, n))?)
        };
        let product = match bias {
            Some(bias) => apply(Op::Matmul, &[&a, &b, bias])?,
            None => apply(Op::Matmul, &[&a, &b])?,
        };
        product.reshaped(&batch.into_iter().chain(rows).chain(columns).collect::<Shape>())
    }
}

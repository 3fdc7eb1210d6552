//! Products of matrices and vectors.

use crate::graph::{Op, Tensor, apply};
use crate::layout::{DType, Result, Shape, broadcast_shapes, ensure};
use crate::ops::operand::promoted;
use crate::ops::ops;

#[ops]
impl Tensor {
    /// The matrix product. Leading dims broadcast, and a vector counts as a row on the left or a column on the right.
    pub fn matmul(&self, other: &Tensor) -> Result<Tensor> {
        self.matmul_plus(other, None)
    }

    /// The inner product of two vectors.
    pub fn dot(&self, other: &Tensor) -> Result<Tensor> {
        ensure!(self.ndim() == 1 && other.ndim() == 1, Shape, "expected two vectors");
        self.matmul(other)
    }

    /// The matrix of all products of an element of `input` and one of `vec2`.
    pub fn outer(&self, vec2: &Tensor) -> Result<Tensor> {
        ensure!(self.ndim() == 1 && vec2.ndim() == 1, Shape, "expected two vectors");
        self.unsqueeze(&[1])?.mul(vec2)
    }

    /// `beta * input + alpha * (mat1 @ mat2)`. If `beta` is 0, not even a NaN in `input` counts.
    pub fn addmm_with(
        &self,
        mat1: &Tensor,
        mat2: &Tensor,
        #[option(1.0)] beta: f64,
        #[option(1.0)] alpha: f64,
    ) -> Result<Tensor> {
        ensure!(mat1.ndim() == 2 && mat2.ndim() == 2, Shape, "expected two matrices to multiply");
        let [input, _] = promoted([self, mat1], DType::Bool)?;
        let zeros = Tensor::constant(0.0, &[mat1.shape()[0], mat2.shape()[1]], mat1.dtype(), mat1.device());
        input.ensure_dtype(mat1.dtype(), "input")?;
        input.broadcast_into(&zeros)?;
        if (alpha, beta) == (1.0, 1.0) {
            return mat1.matmul_plus(mat2, Some(&input));
        }
        let scaled =
            if beta == 0.0 { Tensor::select_where(&zeros.ne(0)?, input, 0)? } else { zeros.add_with(input, beta)? };
        scaled.add_with(mat1.matmul(mat2)?, alpha)
    }

    /// The sum of a matrix's diagonal.
    pub fn trace(&self) -> Result<Tensor> {
        ensure!(self.ndim() == 2, Shape, "expected a matrix");
        self.diagonal()?.sum()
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

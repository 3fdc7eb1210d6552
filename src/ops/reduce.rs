//! Reductions over dims.

use super::ops;
use crate::backend::Reduction;
use crate::graph::{Op, Tensor, apply};
use crate::layout::{DType, Result, Shape, ensure, resolve_dim, resolve_dims};

#[ops]
impl Tensor {
    /// The sum over `dim`, or over everything.
    pub fn sum_with(&self, #[option] dim: Option<&[isize]>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.cast(self.dtype().max(DType::I32))?.reduce(Reduction::Sum, self.reduced_dims(dim)?, keepdim)
    }

    /// The mean over `dim`, or over everything.
    pub fn mean_with(&self, #[option] dim: Option<&[isize]>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.ensure_float()?;
        let dims = self.reduced_dims(dim)?;
        let count = self.count(&dims);
        self.reduce(Reduction::Sum, dims, keepdim)?.div(count as f64)
    }

    /// The largest value over `dim`, or over everything. Equal values share the gradient.
    pub fn max_with(&self, #[option] dim: Option<&[isize]>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.reduce(Reduction::Max, self.reduced_dims(dim)?, keepdim)
    }

    /// The smallest value over `dim`, or over everything. Equal values share the gradient.
    pub fn min_with(&self, #[option] dim: Option<&[isize]>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.reduce(Reduction::Min, self.reduced_dims(dim)?, keepdim)
    }

    /// The product over `dim`, or over everything.
    pub fn prod_with(&self, #[option] dim: Option<&[isize]>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.cast(self.dtype().max(DType::I32))?.reduce(Reduction::Prod, self.reduced_dims(dim)?, keepdim)
    }

    /// The index of the first largest value along `dim`, or in the flattened tensor.
    pub fn argmax_with(&self, #[option] dim: Option<isize>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.reduce(Reduction::ArgMax, self.reduced_dims(Some(dim.as_slice()))?, keepdim)
    }

    /// The index of the first smallest value along `dim`, or in the flattened tensor.
    pub fn argmin_with(&self, #[option] dim: Option<isize>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.reduce(Reduction::ArgMin, self.reduced_dims(Some(dim.as_slice()))?, keepdim)
    }

    /// Whether any element over `dim`, or over everything, is nonzero.
    pub fn any_with(&self, #[option] dim: Option<&[isize]>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.quantified(Reduction::Max, dim, keepdim)
    }

    /// Whether all elements over `dim`, or over everything, are nonzero.
    pub fn all_with(&self, #[option] dim: Option<&[isize]>, #[option(false)] keepdim: bool) -> Result<Tensor> {
        self.quantified(Reduction::Min, dim, keepdim)
    }

    /// The running sum along `dim`.
    pub fn cumsum(&self, dim: isize) -> Result<Tensor> {
        match resolve_dim(dim, self.ndim())? {
            _ if self.ndim() == 0 => self.along_last(dim, |row| row.scanned(false, 0)),
            dim => self.scanned(false, dim),
        }
    }

    /// The running product along `dim`.
    pub fn cumprod(&self, dim: isize) -> Result<Tensor> {
        self.along_last(dim, |rows| rows.scanned(true, rows.ndim() - 1))
    }
}

impl Tensor {
    /// The dims that a `dim` option names, in ascending order. No dims, or an empty list, means all of them.
    pub(crate) fn reduced_dims(&self, dims: Option<&[isize]>) -> Result<Shape> {
        let named = resolve_dims(dims.unwrap_or_default(), self.ndim())?;
        Ok((0..self.ndim()).filter(|dim| named.is_empty() || named.contains(dim)).collect())
    }

    /// The number of elements that a reduction over `dims` combines.
    pub(crate) fn count(&self, dims: &[usize]) -> usize {
        dims.iter().map(|&dim| self.shape()[dim]).product()
    }

    pub(crate) fn reduce(&self, op: Reduction, dims: Shape, keepdim: bool) -> Result<Tensor> {
        let has_identity = matches!(op, Reduction::Sum | Reduction::Prod);
        ensure!(has_identity || self.count(&dims) > 0, Shape, "an empty dim has no element to choose");
        apply(Op::Reduce { op, dims, keepdim }, &[self])
    }

    /// `any` is the largest truth value and `all` the smallest. As in PyTorch, for these an empty list means no dims.
    fn quantified(&self, op: Reduction, dim: Option<&[isize]>, keepdim: bool) -> Result<Tensor> {
        let dims = if matches!(dim, Some([])) { Shape::new() } else { self.reduced_dims(dim)? };
        if self.count(&dims) > 0 {
            return self.cast(DType::Bool)?.reduce(op, dims, keepdim);
        }
        // Of no elements, the sum is 0 and the product 1.
        let op = if op == Reduction::Max { Reduction::Sum } else { Reduction::Prod };
        self.cast(DType::I32)?.reduce(op, dims, keepdim)?.cast(DType::Bool)
    }

    /// Undoes broadcasting from `shape`, by summing over the dims that it added or stretched.
    pub(crate) fn sum_to(&self, shape: &[usize]) -> Result<Tensor> {
        if self.shape() == shape {
            return Ok(self.clone());
        }
        let added = self.ndim() - shape.len();
        let dims = (0..self.ndim()).filter(|&dim| self.shape()[dim] != 1 && (dim < added || shape[dim - added] == 1));
        let dims: Shape = dims.collect();
        if dims.is_empty() { self.reshaped(shape) } else { self.reduce(Reduction::Sum, dims, false)?.reshaped(shape) }
    }

    pub(crate) fn scanned(&self, product: bool, dim: usize) -> Result<Tensor> {
        apply(Op::Scan { product, dim }, &[&self.cast(self.dtype().max(DType::I32))?])
    }
}

//! Ops that rearrange a tensor's elements and share them with it.

use super::ops;
use crate::graph::{Op, Span, Tensor, View, apply};
use crate::layout::{Result, Shape, checked_numel, ensure, resolve_dim, resolve_dims};

#[ops]
impl Tensor {
    /// The same elements in another shape. One size may be -1, to be worked out.
    pub fn reshape(&self, #[spread] shape: &[isize]) -> Result<Tensor> {
        let unknown = shape.iter().filter(|&&size| size == -1).count();
        ensure!(unknown <= 1 && shape.iter().all(|&size| size >= -1), Shape, "{shape:?} is not a shape");
        let mut sizes: Shape = shape.iter().map(|size| size.unsigned_abs()).collect();
        let known = checked_numel(&sizes)?;
        if let Some(dim) = shape.iter().position(|&size| size == -1) {
            ensure!(known > 0, Shape, "the -1 in {shape:?} could be any size");
            sizes[dim] = self.numel() / known;
        }
        let fits = sizes.iter().product::<usize>() == self.numel();
        ensure!(fits, Shape, "{} elements do not fill the shape {shape:?}", self.numel());
        self.view(View::Reshape(sizes))
    }

    /// Reorders the dims.
    pub fn permute(&self, #[spread] dims: &[isize]) -> Result<Tensor> {
        ensure!(dims.len() == self.ndim(), Shape, "expected {} dims, got {dims:?}", self.ndim());
        self.view(View::Permute(resolve_dims(dims, self.ndim())?))
    }

    /// Swaps two dims.
    pub fn transpose(&self, dim0: isize, dim1: isize) -> Result<Tensor> {
        let (dim0, dim1) = (resolve_dim(dim0, self.ndim())?, resolve_dim(dim1, self.ndim())?);
        let swap = |dim| {
            if dim == dim0 {
                dim1
            } else if dim == dim1 {
                dim0
            } else {
                dim
            }
        };
        self.view(View::Permute((0..self.ndim()).map(swap).collect()))
    }

    /// Repeats dims of size 1, and adds dims in front, without copying. A size of -1 keeps the dim as it is.
    pub fn expand(&self, #[spread] size: &[isize]) -> Result<Tensor> {
        ensure!(size.len() >= self.ndim(), Shape, "cannot expand to {size:?}, which has fewer dims");
        let added = size.len() - self.ndim();
        let mut shape = Shape::new();
        for (dim, &wanted) in size.iter().enumerate() {
            let old = dim.checked_sub(added).map(|dim| self.shape()[dim]);
            let new = if wanted == -1 { old } else { usize::try_from(wanted).ok() };
            let fits = new.is_some() && (old == new || old.is_none_or(|old| old == 1));
            ensure!(fits, Shape, "cannot expand to {size:?}; only a dim of size 1 can grow");
            shape.extend(new);
        }
        self.view(View::Expand(shape))
    }
}

/// Views for formulas, whose arguments are known to be valid.
impl Tensor {
    pub(crate) fn view(&self, view: View) -> Result<Tensor> {
        apply(Op::View(view), &[self])
    }

    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Tensor> {
        if self.shape() == shape { Ok(self.clone()) } else { self.view(View::Reshape(shape.into())) }
    }

    pub(crate) fn expanded(&self, shape: &[usize]) -> Result<Tensor> {
        if self.shape() == shape { Ok(self.clone()) } else { self.view(View::Expand(shape.into())) }
    }

    /// `len` indices of `dim`, from `start`.
    pub(crate) fn narrowed(&self, dim: usize, start: usize, len: usize) -> Result<Tensor> {
        self.view(View::Slice(vec![Span { dim, start, len, step: 1 }]))
    }

    /// With `dim` running backwards.
    pub(crate) fn reversed(&self, dim: usize) -> Result<Tensor> {
        let len = self.shape()[dim];
        self.view(View::Slice(vec![Span { dim, start: len.saturating_sub(1), len, step: -1 }]))
    }

    /// The parts, which share a dtype and their other sizes, end to end along `dim`.
    pub(crate) fn joined(parts: &[&Tensor], dim: usize) -> Result<Tensor> {
        let mut starts = Shape::from_slice(&[0]);
        for part in parts {
            starts.push(starts[starts.len() - 1].saturating_add(part.shape()[dim]));
        }
        apply(Op::Cat { dim, starts }, parts)
    }

    /// With the last two dims swapped.
    pub(crate) fn mt(&self) -> Result<Tensor> {
        self.transpose(-2, -1)
    }

    /// Applies `f`, which works along the last dim and keeps the rank, along `dim`. A scalar counts as one row.
    pub(crate) fn along_last(&self, dim: isize, f: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        match self.ndim().checked_sub(resolve_dim(dim, self.ndim())? + 1) {
            None => f(&self.reshaped(&[1])?)?.reshaped(&[]),
            Some(0) => f(self),
            Some(_) => f(&self.transpose(dim, -1)?)?.transpose(dim, -1)?.contiguous(),
        }
    }
}

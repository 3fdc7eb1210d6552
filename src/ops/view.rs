//! Ops that rearrange a tensor's elements and share them with it.

use super::ops;
use crate::graph::{Op, Span, Tensor, View, apply};
use crate::layout::{MAX_RANK, Result, Shape, broadcast_shapes, checked_numel, ensure, resolve_dim, resolve_dims};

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

    /// `reshape`, but an error where that would have to copy.
    #[name = "view"]
    pub fn view_as(&self, #[spread] shape: &[isize]) -> Result<Tensor> {
        let reshaped = self.reshape(shape)?;
        let shares = self.layout().reshape(reshaped.shape()).is_some();
        ensure!(shares, Shape, "the elements do not lie in the order of {shape:?}; use `reshape`, which copies");
        Ok(reshaped)
    }

    /// Merges the dims from `startDim` to `endDim` into one.
    pub fn flatten_with(&self, #[optional(0)] start_dim: isize, #[optional(-1)] end_dim: isize) -> Result<Tensor> {
        let (start, end) = (resolve_dim(start_dim, self.ndim())?, resolve_dim(end_dim, self.ndim())?);
        ensure!(start <= end, Shape, "`startDim` {start_dim} comes after `endDim` {end_dim}");
        let (head, tail) = self.shape().split_at((end + 1).min(self.ndim()));
        let mut shape = Shape::from(&head[..start]);
        shape.push(head[start..].iter().product());
        shape.extend(tail);
        self.view(View::Reshape(shape))
    }

    /// Drops the dims of size 1, or those of them that `dim` names.
    pub fn squeeze_with(&self, #[option] dim: Option<&[isize]>) -> Result<Tensor> {
        let named = resolve_dims(dim.unwrap_or_default(), self.ndim())?;
        let stays = |&i: &usize| self.shape()[i] != 1 || dim.is_some() && !named.contains(&i);
        self.view(View::Reshape((0..self.ndim()).filter(stays).map(|i| self.shape()[i]).collect()))
    }

    /// Adds a dim of size 1 at each position that `dim` names in the result.
    pub fn unsqueeze(&self, #[spread] dim: &[isize]) -> Result<Tensor> {
        let rank = self.ndim() + dim.len();
        ensure!(rank <= MAX_RANK, Shape, "a tensor has at most {MAX_RANK} dims, got {rank}");
        let (added, mut sizes) = (resolve_dims(dim, rank)?, self.shape().iter().copied());
        let size_at = |i| if added.contains(&i) { Some(1) } else { sizes.next() };
        self.view(View::Reshape((0..rank).filter_map(size_at).collect()))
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

    /// The transpose of a matrix. A vector or a scalar stays as it is.
    pub fn t(&self) -> Result<Tensor> {
        ensure!(self.ndim() <= 2, Shape, "expected at most 2 dims, got {}; use `transpose`", self.ndim());
        self.transpose(0, -1)
    }

    /// Moves the dims `source` to the positions `destination`. The others keep their order.
    pub fn movedim(&self, source: &[isize], destination: &[isize]) -> Result<Tensor> {
        ensure!(source.len() == destination.len(), Shape, "cannot move the dims {source:?} to {destination:?}");
        let (source, destination) = (resolve_dims(source, self.ndim())?, resolve_dims(destination, self.ndim())?);
        let mut others = (0..self.ndim()).filter(|dim| !source.contains(dim));
        let dim_at = |at| destination.iter().position(|&to| to == at).map(|i| source[i]).or_else(|| others.next());
        self.view(View::Permute((0..self.ndim()).filter_map(dim_at).collect()))
    }

    /// A view of the diagonal of `dim1` and `dim2`, or of the one `offset` places above it, as the last dim.
    pub fn diagonal_with(
        &self,
        #[optional(0)] offset: isize,
        #[optional(0)] dim1: isize,
        #[optional(1)] dim2: isize,
    ) -> Result<Tensor> {
        let matrices = self.movedim(&[dim1, dim2], &[-2, -1])?;
        let dims = [(self.ndim() - 2, offset.min(0).unsigned_abs()), (self.ndim() - 1, offset.max(0) as usize)];
        let [rows, columns] = dims.map(|(dim, start)| matrices.shape()[dim].saturating_sub(start));
        let len = rows.min(columns);
        let spans = dims.map(|(dim, start)| Span { dim, start: if len == 0 { 0 } else { start }, len, step: 1 });
        matrices.view(View::Slice(spans.into()))?.view(View::Diagonal)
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

    /// The shape that tensors of these shapes broadcast to.
    pub fn broadcast_shapes(#[rest] shapes: &[Vec<usize>]) -> Result<Vec<usize>> {
        Ok(shapes.iter().try_fold(Shape::new(), |all, shape| broadcast_shapes(&all, shape))?.to_vec())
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
        let mut starts = Shape::from(&[0]);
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

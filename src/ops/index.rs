//! Reading and writing elements by index.

use super::{Operand, ops};
use crate::graph::{Op, Span, Tensor, View, apply, fuse};
use crate::layout::{DType, Fault, Result, Shape, checked_numel, ensure, resolve_dim};

#[ops]
impl Tensor {
    /// The elements that `index` names along `dim`. The result has the shape of `index`.
    pub fn gather(&self, dim: isize, index: &Tensor) -> Result<Tensor> {
        let dim = resolve_dim(dim, self.ndim())?;
        let (source, picks) = (self.at_least_1d()?, index.as_index_of(self)?.at_least_1d()?);
        if index.numel() == 0 {
            return source.flatten()?.narrowed(0, 0, 0)?.copy()?.reshaped(index.shape());
        }
        apply(Op::Gather { dim }, &[&source.trimmed_to(&picks, Some(dim))?, &picks])?.reshaped(index.shape())
    }

    /// The positions of `dim` that the vector `index` lists.
    pub fn index_select(&self, dim: isize, index: &Tensor) -> Result<Tensor> {
        let dim = resolve_dim(dim, self.ndim())?;
        ensure!(index.ndim() <= 1, Shape, "expected an index with one dim, got {}; use `take`", index.ndim());
        let picked = self.at_least_1d()?.picked(dim, &index.as_index_of(self)?.at_least_1d()?)?;
        if self.ndim() == 0 { picked.reshape(&[]) } else { Ok(picked) }
    }

    /// The positions of `dim`, or the elements of the flattened tensor, that `index` names. Its dims take the place of
    /// `dim`, and negative indices count from the end.
    pub fn take_with(&self, index: &Tensor, #[option] dim: Option<isize>) -> Result<Tensor> {
        let source = if dim.is_some() { self.clone() } else { self.flatten()? };
        let dim = source.existing_dim(dim.unwrap_or(0))?;
        source.picked(dim, &index.as_index_of(self)?.counted_from_start(source.shape()[dim])?)
    }

    /// A copy with each element of `src` added at the position along `dim` that `index` gives for it.
    pub fn scatter_add(&self, dim: isize, index: &Tensor, src: impl Operand) -> Result<Tensor> {
        let dim = resolve_dim(dim, self.ndim())?;
        let (base, places) = (self.at_least_1d()?, index.as_index_of(self)?.at_least_1d()?);
        let dtype = self.dtype().max(DType::I32);
        let values = if src.is_number() {
            src.conform(dtype, self)?.expanded(places.shape())?
        } else {
            src.ensure_dtype(self.dtype(), "source")?;
            src.cast(dtype)?.at_least_1d()?
        };
        if index.numel() == 0 {
            return self.copy();
        }
        let corner = base.trimmed_to(&places, Some(dim))?;
        let scatter = Op::ScatterAdd { dim, size: base.shape()[dim] };
        let mut sums = apply(scatter, &[&values.trimmed_to(&places, None)?, &places])?;
        if corner.shape() != base.shape() {
            let spans = corner.shape().iter().enumerate().map(|(dim, &len)| Span { dim, start: 0, len, step: 1 });
            sums = sums.placed_in(base.shape(), spans.collect(), 0.0)?;
        }
        base.add(sums)?.cast(self.dtype())?.reshaped(self.shape())
    }

    /// For each integer, a row with a 1 at that position. Without `numClasses`, the rows end at the largest integer, and
    /// `input` has to be on the CPU and outside `compile`.
    pub fn one_hot_with(&self, #[optional(-1)] num_classes: isize) -> Result<Tensor> {
        self.ensure_dtype(DType::I32, "input")?;
        ensure!(num_classes == -1 || num_classes > 0, Argument, "`numClasses` must be positive, got {num_classes}");
        let classes = match usize::try_from(num_classes) {
            Ok(classes) => classes,
            Err(_) => self.max()?.read_for_shape("input")?.get(0) as usize + 1,
        };
        let labels = fuse([self], |[i]| i.requiring(i.ge(0.0).and(i.lt(classes as f64)), Fault::IndexOutOfRange))?;
        let positions = Tensor::indices(checked_numel(&[classes])?, self.device());
        fuse([&labels.unsqueeze(&[-1])?, &positions], |[label, position]| label.eq(position).cast(DType::I32))
    }

    /// The row of `weight` for each index in `input`. The row `paddingIdx` gets no gradient.
    pub fn embedding_with(&self, weight: &Tensor, #[option] padding_idx: Option<isize>) -> Result<Tensor> {
        ensure!(weight.ndim() == 2, Shape, "expected a weight with 2 dims, got {}", weight.ndim());
        let (index, count) = (self.as_index_of(weight)?, weight.shape()[0] as isize);
        let rows = weight.picked(0, &index)?;
        let Some(padding) = padding_idx else { return Ok(rows) };
        ensure!((-count..count).contains(&padding), Argument, "`paddingIdx` {padding} is not one of {count} rows");
        if !rows.requires_grad() {
            return Ok(rows);
        }
        let is_padding = index.eq(padding.rem_euclid(count) as i32)?.unsqueeze(&[-1])?;
        Tensor::select_where(&is_padding, rows.detached(), &rows)
    }

    /// Without the positions of `dim` that `index` lists, which has to be on the CPU and outside `compile`.
    pub fn index_exclude(&self, dim: isize, index: &Tensor) -> Result<Tensor> {
        let dim = self.existing_dim(dim)?;
        let size = self.shape()[dim];
        index.ensure_dtype(DType::I32, "index")?;
        let places = index.flatten()?.counted_from_start(size)?;
        let hits = apply(Op::ScatterAdd { dim: 0, size }, &[&places.constant_like(1.0), &places])?;
        self.kept(dim, &hits.logical_not()?, "index")
    }

    /// The values of `a` that are not in `b`, sorted and each once. Both have to be on the CPU and outside `compile`.
    pub fn setdiff1d(a: &Tensor, b: &Tensor) -> Result<Tensor> {
        // Sorting is stable, so a value of `b` comes before its equals in `a`.
        let (values, origins) = Tensor::cat(&[b.flatten()?, a.flatten()?])?.detached().sort()?;
        let is_new =
            values.ne(values.roll(&[1])?)?.logical_or(Tensor::indices(values.numel(), values.device()).eq(0)?)?;
        let wanted = is_new.logical_and(origins.ge(b.numel() as i32)?)?;
        a.flatten()?.picked(0, &origins.kept(0, &wanted, "a")?.sub(b.numel() as i32)?)
    }
}

impl Tensor {
    pub(crate) fn at_least_1d(&self) -> Result<Tensor> {
        if self.ndim() == 0 { self.reshaped(&[1]) } else { Ok(self.clone()) }
    }

    /// This operand as an index into `source`.
    fn as_index_of(&self, source: &Tensor) -> Result<Tensor> {
        self.ensure_dtype(DType::I32, "index")?;
        self.conform(DType::I32, source)
    }

    /// These indices into a dim of `size`, with the negative ones counted from its end.
    fn counted_from_start(&self, size: usize) -> Result<Tensor> {
        fuse([self], |[i]| i.unless(i.lt(0.0), i + size as f64))
    }

    /// The positions of `dim` that `index` names. Its dims take the place of `dim`.
    pub(crate) fn picked(&self, dim: usize, index: &Tensor) -> Result<Tensor> {
        let (mut lone, mut all): (Shape, _) = (smallvec::from_elem(1, self.ndim()), self.layout().shape.clone());
        (lone[dim], all[dim]) = (index.numel(), index.numel());
        let picked = apply(Op::Gather { dim }, &[self, &index.reshaped(&lone)?.expanded(&all)?])?;
        picked.reshaped(&[&self.shape()[..dim], index.shape(), &self.shape()[dim + 1..]].concat())
    }

    /// The positions of `dim` where the vector `mask`, which was computed from the user's `role`, is true.
    fn kept(&self, dim: usize, mask: &Tensor, role: &str) -> Result<Tensor> {
        let mask = mask.read_for_shape(role)?;
        let mask: &[i32] = bytemuck::cast_slice(mask.bytes());
        let positions = || (0..).zip(mask).filter(|(_, keep)| **keep != 0).map(|(position, _)| position);
        self.picked(dim, &self.positions(positions().count(), positions())?)
    }

    /// The corner of this tensor that `index` covers, in every dim but `except`.
    fn trimmed_to(&self, index: &Tensor, except: Option<usize>) -> Result<Tensor> {
        ensure!(
            index.ndim() == self.ndim(),
            Shape,
            "expected an index with {} dims, got {}",
            self.ndim(),
            index.ndim()
        );
        let mut spans = Vec::new();
        for (dim, (&size, &len)) in self.shape().iter().zip(index.shape()).enumerate() {
            if Some(dim) != except && len != size {
                ensure!(len < size, Shape, "the index has size {len} in dim {dim}, where at most {size} fits");
                spans.push(Span { dim, start: 0, len, step: 1 });
            }
        }
        if spans.is_empty() { Ok(self.clone()) } else { self.view(View::Slice(spans)) }
    }
}

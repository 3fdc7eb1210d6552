//! Joining tensors along a dim, and cutting one into parts.

use super::declare::Param;
use super::ops;
use crate::graph::{Tensor, Value};
use crate::layout::{DType, Device, Result, ensure};

/// Each part is a tensor of its own, whose bookkeeping takes memory even if it has no elements.
const MAX_PARTS: usize = 1 << 20;

#[ops]
impl Tensor {
    /// The tensors end to end along `dim`. Their other sizes must match.
    pub fn cat_with(tensors: &[Tensor], #[option(0)] dim: isize) -> Result<Tensor> {
        ensure!(!tensors.is_empty(), Argument, "expected at least one tensor");
        // As in PyTorch, an empty vector goes with any shape, so that a loop can start from one.
        let counts = |tensor: &&Tensor| tensor.shape() != [0];
        let model = tensors.iter().find(counts).unwrap_or(&tensors[0]);
        let dim = model.existing_dim(dim)?;
        let dtype = tensors.iter().map(Tensor::dtype).fold(DType::Bool, DType::max);
        let mut parts = Vec::new();
        for tensor in tensors {
            let mut shape = model.layout().shape.clone();
            shape[dim] = if counts(&tensor) { tensor.shape().get(dim).copied().unwrap_or(0) } else { 0 };
            ensure!(!counts(&tensor) || *tensor.shape() == *shape, Shape, "the shapes may differ in dim {dim} only");
            parts.push(tensor.cast(dtype)?.reshaped(&shape)?);
        }
        Tensor::joined(&parts.iter().collect::<Vec<_>>(), dim)
    }

    /// Tensors of one shape, side by side along a new `dim`.
    pub fn stack_with(tensors: &[Tensor], #[option(0)] dim: isize) -> Result<Tensor> {
        ensure!(tensors.iter().all(|tensor| tensor.shape() == tensors[0].shape()), Shape, "the shapes must be equal");
        let parts = tensors.iter().map(|tensor| tensor.unsqueeze(&[dim])).collect::<Result<Vec<_>>>()?;
        Tensor::cat_with(&parts, dim)
    }

    /// Views of consecutive parts of `dim`: of one size, but for the last, or of the sizes in an array.
    #[name = "split"]
    fn split_in_either_form(
        &self,
        split_size_or_sections: Sections<'_>,
        #[option(0)] dim: isize,
    ) -> Result<Vec<Tensor>> {
        match split_size_or_sections {
            Sections::Every(size) => self.split(size, dim),
            Sections::Listed(sizes) => self.split_with_sizes(sizes, dim),
        }
    }

    /// Views of at most `chunks` consecutive parts of `dim`, of one size but for the last.
    pub fn chunk_with(&self, chunks: usize, #[option(0)] dim: isize) -> Result<Vec<Tensor>> {
        ensure!(chunks > 0, Argument, "`chunks` must be at least 1");
        match self.shape()[self.existing_dim(dim)?] {
            0 => self.split_with_sizes(&vec![0; checked_parts(chunks)?], dim),
            size => self.split(size.div_ceil(chunks), dim),
        }
    }

    /// A view of each position of `dim`, without that dim.
    pub fn unbind_with(&self, #[option(0)] dim: isize) -> Result<Vec<Tensor>> {
        let sizes = vec![1; checked_parts(self.shape()[self.existing_dim(dim)?])?];
        self.split_with_sizes(&sizes, dim)?.iter().map(|part| part.squeeze_with(Some(&[dim]))).collect()
    }
}

impl Tensor {
    /// Views of consecutive parts of `dim`, which have one size but for the last.
    pub fn split(&self, size: usize, dim: isize) -> Result<Vec<Tensor>> {
        let total = self.shape()[self.existing_dim(dim)?];
        ensure!(size > 0 || total == 0, Argument, "parts of size 0 cannot fill a dim of size {total}");
        let count = checked_parts(total.div_ceil(size.max(1)).max(1))?;
        self.split_with_sizes(&(0..count).map(|i| size.min(total - i * size)).collect::<Vec<_>>(), dim)
    }

    /// Views of consecutive parts of `dim`, which have these sizes.
    pub fn split_with_sizes(&self, sizes: &[usize], dim: isize) -> Result<Vec<Tensor>> {
        let dim = self.existing_dim(dim)?;
        let (total, sum) = (self.shape()[dim], sizes.iter().fold(0, |sum: usize, &size| sum.saturating_add(size)));
        ensure!(sum == total, Shape, "the sizes add up to {sum}, but dim {dim} has size {total}");
        let mut parts = Vec::with_capacity(checked_parts(sizes.len())?);
        self.cut(sizes, dim, &mut parts)?;
        Ok(parts)
    }

    /// A view's gradient is as large as its base, so many parts of one base would take quadratic time to differentiate.
    /// They are therefore cut from a few groups, and those from a few larger ones.
    fn cut(&self, sizes: &[usize], dim: usize, parts: &mut Vec<Tensor>) -> Result<()> {
        const GROUPS: usize = 4;
        let mut start = 0;
        for group in sizes.chunks(if self.requires_grad() { sizes.len().div_ceil(GROUPS).max(1) } else { 1 }) {
            let part = self.narrowed(dim, start, group.iter().sum())?;
            start += part.shape()[dim];
            if group.len() == 1 { parts.push(part) } else { part.cut(group, dim, parts)? }
        }
        Ok(())
    }
}

fn checked_parts(count: usize) -> Result<usize> {
    ensure!(count <= MAX_PARTS, Argument, "a tensor is cut into at most {MAX_PARTS} parts, got {count}");
    Ok(count)
}

/// JavaScript's second argument of `split`, where `3` and `[3]` differ.
enum Sections<'a> {
    Every(usize),
    Listed(&'a [usize]),
}

impl<'a> Param<'a> for Sections<'a> {
    /// The sizes, and whether they were one bare number.
    type Held = (Vec<usize>, bool);
    const EXPECTED: &'static str = <&[usize]>::EXPECTED;

    fn hold(value: &mut Value, device: Device) -> Result<Option<Self::Held>> {
        Ok(<&[usize]>::hold(value, device)?.map(|sizes| (sizes, matches!(value, Value::Number(_)))))
    }

    fn lend((sizes, is_bare): &'a Self::Held) -> Self {
        if *is_bare { Self::Every(sizes[0]) } else { Self::Listed(sizes) }
    }

    fn typescript() -> String {
        <&[usize]>::typescript()
    }
}

//! Ops that copy a tensor's elements into a new arrangement: repeated, reversed, rotated, padded or cut to a triangle.

use super::create::ensure_fits;
use super::declare::choices;
use super::{Operand, ops};
use crate::backend::cpu;
use crate::graph::{Op, Span, Tensor, View, apply, fuse};
use crate::layout::{DType, Result, Shape, bail, checked_numel, ensure, resolve_dims};

/// What `pad` puts beyond the edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PadMode {
    /// One value.
    Constant,
    /// The mirror image, without the edge itself.
    Reflect,
    /// The edge.
    Replicate,
    /// The other end.
    Circular,
}

choices!(PadMode { Constant = "constant", Reflect = "reflect", Replicate = "replicate", Circular = "circular" });

#[ops]
impl Tensor {
    /// Repeats the whole tensor along its last dims, as often as `dims` says for each.
    pub fn tile(&self, #[spread] dims: &[usize]) -> Result<Tensor> {
        let rank = self.ndim().max(dims.len());
        let from_end = |sizes: &[usize], dim: usize| (dim + sizes.len()).checked_sub(rank).map_or(1, |dim| sizes[dim]);
        let (mut apart, mut repeated, mut shape) = (Shape::new(), Shape::new(), Shape::new());
        for (copies, size) in (0..rank).map(|dim| (from_end(dims, dim), from_end(self.shape(), dim))) {
            // Dims of size 1 are left out, to stay within the limit on dims.
            for (before, after) in [(1, copies), (size, size)].into_iter().filter(|&(_, after)| after != 1) {
                apart.push(before);
                repeated.push(after);
            }
            shape.push(copies.saturating_mul(size));
        }
        checked_numel(&shape)?;
        self.reshaped(&apart)?.expanded(&repeated)?.copy()?.reshaped(&shape)
    }

    /// `tile`, with a count for every dim.
    pub fn repeat(&self, #[spread] repeats: &[usize]) -> Result<Tensor> {
        ensure!(repeats.len() >= self.ndim(), Shape, "expected a count for each of {} dims", self.ndim());
        self.tile(repeats)
    }

    /// Repeats each position of `dim`, or each element of the flattened tensor. `repeats` is a number, or a tensor with
    /// a count for each position, which has to be on the CPU and outside `compile`.
    pub fn repeat_interleave_with(&self, repeats: impl Operand, #[option] dim: Option<isize>) -> Result<Tensor> {
        let source = if dim.is_some() { self.clone() } else { self.flatten()? };
        let dim = source.existing_dim(dim.unwrap_or(0))?;
        let size = source.shape()[dim];
        repeats.ensure_dtype(DType::I32, "repeats")?;
        ensure!(repeats.ndim() <= 1 && [1, size].contains(&repeats.numel()), Shape, "expected 1 or {size} repeats");
        let counts = repeats.read_for_shape("repeats")?;
        let counts: &[i32] = bytemuck::cast_slice(counts.bytes());
        ensure!(counts.iter().all(|&count| count >= 0), Argument, "`repeats` cannot be negative");
        if let [count] = *counts {
            let (mut shape, mut repeated) = (source.layout().shape.clone(), source.layout().shape.clone());
            repeated.insert(dim + 1, count as usize);
            shape[dim] = size.saturating_mul(count as usize);
            return source.unsqueeze(&[dim as isize + 1])?.expanded(&repeated)?.copy()?.reshaped(&shape);
        }
        let len = checked_numel(&[counts.iter().fold(0, |sum: usize, &count| sum.saturating_add(count as usize))])?;
        let positions = (0..).zip(counts).flat_map(|(position, &count)| std::iter::repeat_n(position, count as usize));
        source.picked(dim, &source.positions(len, positions)?)
    }

    /// Reverses the order along `dims`.
    pub fn flip(&self, #[spread] dims: &[isize]) -> Result<Tensor> {
        let dims = resolve_dims(dims, self.ndim())?;
        let flipped = dims.into_iter().try_fold(self.at_least_1d()?, |tensor, dim| tensor.reversed(dim))?;
        flipped.copy()?.reshaped(self.shape())
    }

    /// Moves elements `shifts` places along `dims`, or along the flattened tensor. Those that leave come in again.
    pub fn roll_with(&self, shifts: &[isize], #[optional] dims: Option<&[isize]>) -> Result<Tensor> {
        let (mut rolled, dims) = match dims {
            None | Some([]) => (self.flatten()?, &[0][..]),
            Some(dims) => (self.clone(), dims),
        };
        ensure!(shifts.len() == dims.len(), Argument, "expected {} shifts, got {}", dims.len(), shifts.len());
        for (&shift, &dim) in shifts.iter().zip(dims) {
            let dim = rolled.existing_dim(dim)?;
            let size = rolled.shape()[dim];
            let shift = shift.rem_euclid(size.max(1) as isize) as usize;
            let (tail, head) = (rolled.narrowed(dim, size - shift, shift)?, rolled.narrowed(dim, 0, size - shift)?);
            rolled = Tensor::joined(&[&tail, &head], dim)?;
        }
        rolled.reshaped(self.shape())
    }

    /// Pads the last dims. `pad` is `[left, right, top, bottom, …]`, from the last dim backwards, and a negative entry
    /// crops.
    pub fn pad_with(
        &self,
        pad: &[isize],
        #[optional(PadMode::Constant)] mode: PadMode,
        #[optional(0.0)] value: f64,
    ) -> Result<Tensor> {
        let (pairs, unpaired) = pad.as_chunks::<2>();
        ensure!(unpaired.is_empty() && pairs.len() <= self.ndim(), Argument, "expected two pads per dim, got {pad:?}");
        ensure!(mode == PadMode::Constant || value == 0.0, Argument, "`value` is for the mode \"constant\" only");
        let mut edges = (0..self.ndim()).rev().zip(pairs.iter().copied());
        if mode != PadMode::Constant {
            return edges.try_fold(self.clone(), |tensor, (dim, pads)| tensor.extended(dim, pads, mode))?.copy();
        }
        ensure_fits(value, self.dtype())?;
        let (mut inner, mut shape, mut spans) = (self.clone(), self.layout().shape.clone(), Vec::new());
        for (dim, pads) in edges {
            inner = inner.cropped(dim, pads)?;
            let ([before, after], len) = (pads.map(|pad| pad.max(0) as usize), inner.shape()[dim]);
            shape[dim] = len.saturating_add(before).saturating_add(after);
            spans.push(Span { dim, start: before, len, step: 1 });
        }
        inner.placed_in(&shape, spans, value)
    }

    /// The lower triangle of each matrix, up to `diagonal` places above the main diagonal, and zeros elsewhere.
    pub fn tril_with(&self, #[optional(0)] diagonal: isize) -> Result<Tensor> {
        self.banded(f64::from(i32::MIN), diagonal as f64)
    }

    /// The upper triangle of each matrix, from `diagonal` places above the main diagonal, and zeros elsewhere.
    pub fn triu_with(&self, #[optional(0)] diagonal: isize) -> Result<Tensor> {
        self.banded(diagonal as f64, f64::from(i32::MAX))
    }

    /// The matrix with a vector on a diagonal, or a copy of a matrix's diagonal.
    pub fn diag_with(&self, #[optional(0)] diagonal: isize) -> Result<Tensor> {
        ensure!(matches!(self.ndim(), 1 | 2), Shape, "expected 1 or 2 dims, got {}", self.ndim());
        let &[len] = self.shape() else { return self.diagonal_with(diagonal, 0, 1)?.copy() };
        checked_numel(&[len.saturating_add(diagonal.unsigned_abs()); 2])?;
        let zeros = Tensor::constant(0.0, &[len, len], self.dtype(), self.device());
        let square = apply(Op::Overwrite(View::Diagonal), &[&zeros, self])?;
        let (above, below) = (diagonal.max(0), (-diagonal).max(0));
        if diagonal == 0 { Ok(square) } else { square.pad(&[above, below, below, above]) }
    }
}

impl Tensor {
    /// A tensor of `shape` that is this one within `spans`, and `value` around them.
    pub(super) fn placed_in(&self, shape: &[usize], spans: Vec<Span>, value: f64) -> Result<Tensor> {
        checked_numel(shape)?;
        apply(Op::Overwrite(View::Slice(spans)), &[&Tensor::constant(value, shape, self.dtype(), self.device()), self])
    }

    /// An index of `len` positions for this tensor, on its device.
    pub(super) fn positions(&self, len: usize, positions: impl Iterator<Item = i32>) -> Result<Tensor> {
        let mut memory = cpu::Memory::allocate(DType::I32, len)?;
        memory.as_mut_slice().iter_mut().zip(positions).for_each(|(slot, position)| *slot = position);
        Tensor::from_memory(memory, DType::I32, &[len], self.device())
    }

    /// Without what the negative ones of `pads` take from each end of `dim`.
    fn cropped(&self, dim: usize, pads: [isize; 2]) -> Result<Tensor> {
        let ([before, after], size) = (pads.map(|pad| pad.min(0).unsigned_abs()), self.shape()[dim]);
        let cut = before.saturating_add(after);
        ensure!(cut <= size, Shape, "cannot crop {cut} from a dim of size {size}");
        if cut == 0 { Ok(self.clone()) } else { self.narrowed(dim, before, size - cut) }
    }

    /// Padded along `dim` with its own elements.
    fn extended(&self, dim: usize, pads: [isize; 2], mode: PadMode) -> Result<Tensor> {
        // PyTorch wraps around what is left after cropping, but mirrors and replicates before it crops.
        let (early, late) = if mode == PadMode::Circular { (pads, [0; 2]) } else { ([0; 2], pads) };
        let inner = self.cropped(dim, early)?;
        let ([before, after], size) = (pads.map(|pad| pad.max(0) as usize), inner.shape()[dim]);
        let fits = match mode {
            PadMode::Reflect => before.max(after) < size,
            PadMode::Circular => before.max(after) <= size,
            _ => size > 0,
        };
        ensure!(fits, Shape, "a dim of size {size} is too short for the pads {:?} in this mode", &pads[..]);
        let margin = |len: usize, at_end: bool| match mode {
            PadMode::Reflect => inner.narrowed(dim, if at_end { size - 1 - len } else { 1 }, len)?.reversed(dim),
            PadMode::Circular => inner.narrowed(dim, if at_end { 0 } else { size - len }, len),
            _ => {
                let mut shape = inner.layout().shape.clone();
                shape[dim] = len;
                inner.narrowed(dim, if at_end { size - 1 } else { 0 }, 1)?.expanded(&shape)
            }
        };
        Tensor::joined(&[&margin(before, false)?, &inner, &margin(after, true)?], dim)?.cropped(dim, late)
    }

    /// The diagonals from `lowest` to `highest`, and zeros elsewhere.
    fn banded(&self, lowest: f64, highest: f64) -> Result<Tensor> {
        let &[.., rows, columns] = self.shape() else { bail!(Shape, "expected matrices, got {} dims", self.ndim()) };
        let [rows, columns] = Tensor::grid(rows, columns, self.device())?;
        let inside = fuse([&rows, &columns], |[row, column]| {
            let diagonal = column - row;
            diagonal.ge(lowest).and(diagonal.le(highest))
        })?;
        Tensor::select_where(&inside, self, self.constant_like(0.0))
    }
}

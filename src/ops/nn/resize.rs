//! Resizing images, one dim at a time, by interpolating or averaging.

use crate::backend::{Reduction, cpu};
use crate::graph::{Tensor, Value, fuse};
use crate::layout::{DType, Device, Result, Shape, bail, checked_numel, ensure};
use crate::ops::declare::{Param, choices};
use crate::ops::ops;

/// How `interpolate` finds values between elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The element at or before the position.
    Nearest,
    /// Linearly, in one spatial dim.
    Linear,
    /// Linearly, in two.
    Bilinear,
    /// Linearly, in three.
    Trilinear,
}

choices!(Interpolation { Nearest = "nearest", Linear = "linear", Bilinear = "bilinear", Trilinear = "trilinear" });

impl Param<'_> for [Option<usize>; 2] {
    type Held = Self;
    const EXPECTED: &'static str = "a size, or two of which either may be null";

    fn hold(value: &mut Value, device: Device) -> Result<Option<Self>> {
        let Value::List(items) = value else { return Ok(usize::hold(value, device)?.map(|size| [Some(size); 2])) };
        let [height, width] = &mut items[..] else { return Ok(None) };
        Ok(Option::<usize>::hold(height, device)?.zip(Option::<usize>::hold(width, device)?).map(Self::from))
    }

    fn lend(held: &Self) -> Self {
        *held
    }

    fn typescript() -> String {
        "number | readonly (number | null)[]".into()
    }
}

#[ops]
impl Tensor {
    /// Averages windows whose sizes are chosen to give `outputSize`. A size of `null` keeps the input's.
    pub fn adaptive_avg_pool2d(&self, output_size: [Option<usize>; 2]) -> Result<Tensor> {
        self.as_images(2, &|images| {
            let &[n, c, h, w] = images.shape() else { unreachable!("images have four dims") };
            let (height, width) = (output_size[0].unwrap_or(h), output_size[1].unwrap_or(w));
            checked_numel(&[n, c, height, width])?;
            if h.is_multiple_of(height) && w.is_multiple_of(width) {
                return images.reshaped(&[n, c, height, h / height, width, w / width])?.mean_with(Some(&[3, 5]), false);
            }
            images.averaged(2, height)?.averaged(3, width)
        })
    }

    /// Resizes the dims after `[batch, channels]`, to `size` or by `scaleFactor`.
    pub fn interpolate_with(
        &self,
        #[option] size: Option<&[usize]>,
        #[option] scale_factor: Option<&[f64]>,
        #[option(Interpolation::Nearest)] mode: Interpolation,
        #[option(false)] align_corners: bool,
    ) -> Result<Tensor> {
        self.ensure_float()?;
        let is_nearest = mode == Interpolation::Nearest;
        let dims = if is_nearest { self.ndim().clamp(3, 5) - 2 } else { mode as usize };
        ensure!(self.ndim() == dims + 2, Shape, "expected [batch, channels] and {dims} more dims for this mode");
        ensure!(!self.shape()[1..].contains(&0), Shape, "only the batch dim of the input may be empty");
        ensure!(!(is_nearest && align_corners), Argument, "`alignCorners` needs a linear mode");
        let given = match (size, scale_factor) {
            (Some(sizes), None) => sizes.len(),
            (None, Some(factors)) => factors.len(),
            _ => bail!(Argument, "expected either `size` or `scaleFactor`"),
        };
        ensure!(given == 1 || given == dims, Argument, "expected one size or factor, or {dims}, got {given}");

        let factor = |dim: usize| scale_factor.map(|factors| factors[(dim - 2) % given]);
        let mut shape = Shape::from(self.shape());
        for dim in 2..self.ndim() {
            let scaled = (shape[dim] as f64 * factor(dim).unwrap_or(1.0)) as usize;
            shape[dim] = size.map_or(scaled, |sizes| sizes[(dim - 2) % given]);
            ensure!(shape[dim] > 0, Shape, "the result would have no elements along dim {dim}");
        }
        checked_numel(&shape)?;
        // Shrinking first keeps every step no larger than the input or the result.
        let mut result = self.clone();
        for grows in [false, true] {
            for dim in (2..self.ndim()).rev().filter(|&dim| (shape[dim] > self.shape()[dim]) == grows) {
                let (from, to) = (self.shape()[dim] as f64, shape[dim] as f64);
                let step = match factor(dim) {
                    _ if align_corners => (from - 1.0) / (to - 1.0).max(1.0),
                    Some(factor) => 1.0 / factor,
                    None => from / to,
                };
                result = match mode {
                    Interpolation::Nearest => result.nearest(dim, shape[dim], step)?,
                    _ => result.blended(dim, shape[dim], step, if align_corners { 0.0 } else { 0.5 })?,
                };
            }
        }
        if result.is(self) { self.copy() } else { Ok(result) }
    }
}

impl Tensor {
    /// `len` elements of `dim`, taken `step` apart.
    fn nearest(&self, dim: usize, len: usize, step: f64) -> Result<Tensor> {
        let from = self.shape()[dim];
        // Which element a position falls on depends on rounding, so it is rounded as PyTorch rounds it.
        let step = if [from, 2 * from].contains(&len) { from as f64 / len as f64 } else { step };
        let step = if self.dtype() == DType::F32 { f64::from(step as f32) } else { step };
        let source = |i: usize| ((i as f64 * step) as f32 as usize).min(from - 1);
        let copies = len / from;
        if len.is_multiple_of(from) && (0..len).all(|i| source(i) == i / copies) {
            let repeated = self.reshaped(&self.with_sizes(dim, &[from, 1]))?;
            return repeated.expanded(&self.with_sizes(dim, &[from, copies]))?.reshaped(&self.with_sizes(dim, &[len]));
        }
        self.sampled(dim, len, &source)
    }

    /// `len` values along `dim`, `step` apart, each between two elements. An element lies `centre` into its cell.
    fn blended(&self, dim: usize, len: usize, step: f64, centre: f64) -> Result<Tensor> {
        let last = self.shape()[dim] - 1;
        if len == last + 1 {
            return Ok(self.clone());
        }
        let position = |i: usize| ((i as f64 + centre) * step - centre).clamp(0.0, last as f64);
        let before = self.sampled(dim, len, &|i| position(i) as usize)?;
        let after = self.sampled(dim, len, &|i| (position(i) as usize + 1).min(last))?;
        let share = self.table_along(dim, &[len], self.dtype(), &|i| position(i).fract())?;
        fuse([&before, &after, &share], |[before, after, share]| before * (1.0 - share) + after * share)
    }

    /// The means of `len` runs that together cover `dim`, and may overlap.
    fn averaged(&self, dim: usize, len: usize) -> Result<Tensor> {
        let from = self.shape()[dim] as u64;
        let start = |i: usize| (i as u64 * from / len as u64) as usize;
        let taps = |i: usize| ((i as u64 + 1) * from).div_ceil(len as u64) as usize - start(i);
        let most = self.shape()[dim].div_ceil(len.max(1)) + 1;
        let source = |i: usize| start(i / most) + (i % most).min(taps(i / most) - 1);
        let runs = self.sampled(dim, checked_numel(&[len, most])?, &source)?;
        let is_spare = |i: usize| f64::from(i % most >= taps(i / most));
        let spare = self.table_along(dim, &[len, most], DType::Bool, &is_spare)?;
        let runs = runs.reshaped(&self.with_sizes(dim, &[len, most]))?.masked_fill(&spare, 0)?;
        let sums = runs.reduce(Reduction::Sum, Shape::from(&[dim + 1]), false)?;
        sums.div(self.table_along(dim, &[len], self.dtype(), &|i| taps(i) as f64)?)
    }

    /// `len` elements of `dim`, of which number `i` is the one at `source(i)`.
    fn sampled(&self, dim: usize, len: usize, source: &dyn Fn(usize) -> usize) -> Result<Tensor> {
        self.picked(dim, &table(&[len], DType::I32, self.device(), &|i| source(i) as f64)?)
    }

    /// This tensor's shape, with `sizes` in place of `dim`.
    fn with_sizes(&self, dim: usize, sizes: &[usize]) -> Vec<usize> {
        [&self.shape()[..dim], sizes, &self.shape()[dim + 1..]].concat()
    }

    /// A [`table`] that broadcasts along the dims after `dim`.
    fn table_along(&self, dim: usize, shape: &[usize], dtype: DType, entry: &dyn Fn(usize) -> f64) -> Result<Tensor> {
        table(shape, dtype, self.device(), entry)?.before_dims(self.ndim() - dim - 1)
    }
}

/// A tensor that depends on shapes alone. The host works out its entries, since the GPU has no `float64`.
pub(super) fn table(shape: &[usize], dtype: DType, device: Device, entry: &dyn Fn(usize) -> f64) -> Result<Tensor> {
    let len = checked_numel(shape)?;
    let mut memory = cpu::Memory::allocate(dtype, len)?;
    for i in 0..len {
        let value = entry(i);
        match dtype {
            DType::F64 => memory.as_mut_slice()[i] = value,
            DType::F32 => memory.as_mut_slice()[i] = value as f32,
            DType::I32 | DType::Bool => memory.as_mut_slice()[i] = value as i32,
        }
    }
    Tensor::from_memory(memory, dtype, shape, device)
}

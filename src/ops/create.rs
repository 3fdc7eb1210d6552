//! Making tensors from shapes and ranges.

use super::declare::integer;
use super::ops;
use crate::graph::{Tensor, default_device, exec, fuse};
use crate::layout::{DType, Device, MAX_ELEMENTS, Result, checked_numel, ensure};

#[ops]
impl Tensor {
    /// A tensor full of `value`.
    pub fn full_with(
        shape: &[usize],
        value: f64,
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        checked_numel(shape)?;
        ensure_fits(value, dtype)?;
        Tensor::constant(value, shape, dtype, device.unwrap_or_else(default_device)).copy()?.as_leaf(requires_grad)
    }

    /// A tensor of zeros.
    pub fn zeros_with(
        #[spread] shape: &[usize],
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        Tensor::full_with(shape, 0.0, dtype, device, requires_grad)
    }

    /// A tensor of ones.
    pub fn ones_with(
        #[spread] shape: &[usize],
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        Tensor::full_with(shape, 1.0, dtype, device, requires_grad)
    }

    /// A tensor to be written to. It starts as zeros.
    pub fn empty_with(
        #[spread] shape: &[usize],
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        Tensor::full_with(shape, 0.0, dtype, device, requires_grad)
    }

    /// A tensor full of `value`, with the shape, dtype and device of `input`.
    pub fn full_like_with(
        &self,
        value: f64,
        #[option] dtype: Option<DType>,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        let (dtype, device) = (dtype.unwrap_or(self.dtype()), device.or(Some(self.device())));
        Tensor::full_with(self.shape(), value, dtype, device, requires_grad)
    }

    /// Zeros with the shape, dtype and device of `input`.
    pub fn zeros_like_with(
        &self,
        #[option] dtype: Option<DType>,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        self.full_like_with(0.0, dtype, device, requires_grad)
    }

    /// Ones with the shape, dtype and device of `input`.
    pub fn ones_like_with(
        &self,
        #[option] dtype: Option<DType>,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        self.full_like_with(1.0, dtype, device, requires_grad)
    }

    /// The identity matrix, with `n` rows and `m` columns, or square.
    pub fn eye_with(
        n: usize,
        #[optional] m: Option<usize>,
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        let [rows, columns] = Tensor::grid(n, m.unwrap_or(n), device.unwrap_or_else(default_device))?;
        fuse([&rows, &columns], |[row, column]| row.eq(column).cast(dtype))?.as_leaf(requires_grad)
    }

    /// The numbers from `start` up to, but without, `end`. `arange(n)` counts from 0 to `n - 1`.
    /// Whole arguments give `int32`, unless a gradient is required.
    pub fn arange_with(
        start: f64,
        #[optional] end: Option<f64>,
        #[optional(1.0)] step: f64,
        #[option] dtype: Option<DType>,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        let (start, end) = end.map_or((0.0, start), |end| (start, end));
        let len = ((end - start) / step).ceil();
        let leads_there = step.is_finite() && (end - start) * step.signum() >= 0.0 && len.is_finite();
        ensure!(leads_there, Argument, "steps of {step} do not lead from {start} to {end}");
        ensure!(len <= MAX_ELEMENTS as f64, Shape, "a tensor has at most {MAX_ELEMENTS} elements, got {len}");
        let is_whole = [start, end, step].into_iter().all(|number| integer(number).is_some());
        let dtype = dtype.unwrap_or(if is_whole && !requires_grad { DType::I32 } else { DType::F32 });
        ensure!(dtype != DType::Bool, DType, "expected a dtype of numbers, got bool");
        ensure!(is_whole || dtype.is_float(), Argument, "int32 needs a whole start, end and step that fit in it");
        let indices = Tensor::indices(len as usize, device.unwrap_or_else(default_device));
        let working = if is_whole { DType::I32 } else { widest_float(indices.device()) };
        fuse([&indices], |[i]| (i.cast(working) * step + start).cast(dtype))?.as_leaf(requires_grad)
    }

    /// `steps` evenly spaced numbers from `start` to `end`.
    pub fn linspace_with(
        start: f64,
        end: f64,
        steps: usize,
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        spaced(start, end, steps, device)?.cast(dtype)?.as_leaf(requires_grad)
    }

    /// `base` to the powers of `linspace(start, end, steps)`.
    pub fn logspace_with(
        start: f64,
        end: f64,
        steps: usize,
        #[optional(10.0)] base: f64,
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        let exponents = spaced(start, end, steps, device)?;
        exponents.constant_like(base).pow(exponents)?.cast(dtype)?.as_leaf(requires_grad)
    }
}

impl Tensor {
    /// Finishes a newly made tensor.
    pub(crate) fn as_leaf(&self, requires_grad: bool) -> Result<Tensor> {
        if requires_grad {
            self.set_requires_grad(true)?;
        }
        Ok(self.clone())
    }

    /// The integers below `len`, which take no memory, for use inside formulas.
    pub(crate) fn indices(len: usize, device: Device) -> Tensor {
        exec::indices(len, device).into()
    }

    /// The row and the column of each element of a matrix, as two tensors that broadcast to it.
    pub(crate) fn grid(rows: usize, columns: usize, device: Device) -> Result<[Tensor; 2]> {
        Ok([Tensor::indices(rows, device).reshaped(&[rows, 1])?, Tensor::indices(columns, device)])
    }
}

/// Refuses a number that an integer tensor could only hold as a very different one.
pub(super) fn ensure_fits(value: f64, dtype: DType) -> Result<()> {
    ensure!(dtype != DType::I32 || integer(value.trunc()).is_some(), Argument, "{value} does not fit in int32");
    Ok(())
}

fn widest_float(device: Device) -> DType {
    if device == Device::Cpu { DType::F64 } else { DType::F32 }
}

/// Each half counts from its own end, so that both ends are exact.
fn spaced(start: f64, end: f64, steps: usize, device: Option<Device>) -> Result<Tensor> {
    let indices = Tensor::indices(checked_numel(&[steps])?, device.unwrap_or_else(default_device));
    let last = steps.saturating_sub(1) as f64;
    let step = (end - start) / last.max(1.0);
    fuse([&indices], |[i]| {
        let i = i.cast(widest_float(indices.device()));
        (start + i * step).only_if(i.le(last / 2.0), end - (last - i) * step)
    })
}

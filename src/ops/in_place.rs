//! Ops that write to their first operand, and so to every view of it. Each returns that operand.

use super::slice::Region;
use super::{Index, Operand, Rounding, ops};
use crate::graph::{Tensor, View, fuse, is_grad_enabled};
use crate::layout::{DType, Result, ensure};

#[ops]
impl Tensor {
    /// `add`, in place.
    pub fn add_with_(&self, other: impl Operand, #[option(1.0)] alpha: f64) -> Result<Tensor> {
        self.receive(self.add_with(other, alpha)?)
    }

    /// `sub`, in place.
    pub fn sub_with_(&self, other: impl Operand, #[option(1.0)] alpha: f64) -> Result<Tensor> {
        self.receive(self.sub_with(other, alpha)?)
    }

    /// `mul`, in place.
    pub fn mul_(&self, other: impl Operand) -> Result<Tensor> {
        self.receive(self.mul(other)?)
    }

    /// `div`, in place.
    pub fn div_with_(&self, other: impl Operand, #[option] rounding_mode: Option<Rounding>) -> Result<Tensor> {
        self.receive(self.div_with(other, rounding_mode)?)
    }

    /// `clamp`, in place.
    pub fn clamp_with_(&self, #[optional] min: Option<&Tensor>, #[optional] max: Option<&Tensor>) -> Result<Tensor> {
        self.receive(self.clamp_with(min, max)?)
    }

    /// `maskedFill`, in place.
    pub fn masked_fill_(&self, mask: &Tensor, value: impl Operand) -> Result<Tensor> {
        self.receive(self.masked_fill(mask, value)?)
    }

    /// Writes the values of `src`, which is broadcast, converted, and uploaded if it is on the CPU.
    pub fn copy_(&self, src: impl Operand) -> Result<Tensor> {
        if src.is_number() {
            return self.set_slice_(src, &[]);
        }
        self.set_slice_(src.cast(self.dtype())?.to_device(self.device())?, &[])
    }

    /// Writes `value` to every element.
    pub fn fill_(&self, value: impl Operand) -> Result<Tensor> {
        ensure!(value.ndim() == 0, Shape, "expected one value, got {} dims; use `copy_`", value.ndim());
        self.copy_(value)
    }

    /// Writes zeros.
    pub fn zero_(&self) -> Result<Tensor> {
        self.copy_(0)
    }

    /// `setSlice`, in place. Unless a gradient is recorded, it takes only as long as the slice is large.
    pub fn set_slice_(&self, value: impl Operand, #[rest] index: &[Index]) -> Result<Tensor> {
        if is_grad_enabled() && (self.requires_grad() || value.requires_grad()) {
            return self.receive(self.set_slice(value, index)?);
        }
        self.ensure_writable()?;
        let Region { spans, shape } = self.region(index)?;
        let target = if spans.is_empty() { self.clone() } else { self.view(View::Slice(spans))?.reshaped(&shape)? };
        target.assign(&value.broadcast_into(&target)?)?;
        Ok(self.clone())
    }

    /// Writes uniform draws from `[from, to)`.
    pub fn uniform_with_(&self, #[optional(0.0)] from: f64, #[optional(1.0)] to: f64) -> Result<Tensor> {
        ensure!(from <= to && (to - from).is_finite(), Argument, "{from} to {to} is not a finite range");
        self.copy_(fuse([&self.rand_like()?], |[u]| {
            let draw = u * (to - from) + from;
            // Rounding can carry the largest draws up to `to`.
            draw.only_if(draw.lt(to), from)
        })?)
    }

    /// Writes normal draws.
    pub fn normal_with_(&self, #[optional(0.0)] mean: f64, #[optional(1.0)] std: f64) -> Result<Tensor> {
        self.copy_(Tensor::normal_with(mean, std, Some(self.shape()), Some(self.dtype()), Some(self.device()), false)?)
    }

    /// Writes 1 with probability `p`, which is 0.5 unless it is given, and otherwise 0.
    pub fn bernoulli_with_(&self, #[optional] p: Option<&Tensor>) -> Result<Tensor> {
        let even = Tensor::number(0.5, DType::F32);
        let p = p.unwrap_or(&even);
        let model = Tensor::constant(0.0, self.shape(), p.dtype().to_float(), self.device());
        self.copy_(p.broadcast_into(&model)?.bernoulli()?)
    }
}

impl Tensor {
    /// Takes on the result of an op on this tensor.
    fn receive(&self, result: Tensor) -> Result<Tensor> {
        self.ensure_writable()?;
        let (shape, dtype) = (result.shape(), result.dtype());
        ensure!(shape == self.shape(), Shape, "the result has shape {shape:?}, and cannot be written in place");
        ensure!(dtype.min(DType::F32) <= self.dtype(), DType, "cannot write a {dtype} result to {}", self.dtype());
        self.assign(&result.cast(self.dtype())?)?;
        Ok(self.clone())
    }

    fn ensure_writable(&self) -> Result<()> {
        ensure!(!self.is_number(), Argument, "expected a tensor to write to, got a number");
        Ok(())
    }
}

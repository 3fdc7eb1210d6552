//! Comparisons, logic, and choosing elements by a condition.

use super::operand::{promoted, result_type};
use super::{Operand, ops};
use crate::backend::{Binary, Unary};
use crate::graph::{Curve, Op, Tensor, apply, fuse};
use crate::layout::{DType, Result, bail};

#[ops]
impl Tensor {
    /// Whether elements are equal.
    pub fn eq(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Eq, other, DType::Bool)
    }

    /// Whether elements differ.
    pub fn ne(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Ne, other, DType::Bool)
    }

    /// Whether `input < other`.
    pub fn lt(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Lt, other, DType::Bool)
    }

    /// Whether `input <= other`.
    pub fn le(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Le, other, DType::Bool)
    }

    /// Whether `input > other`.
    pub fn gt(&self, other: impl Operand) -> Result<Tensor> {
        other.binary(Binary::Lt, self, DType::Bool)
    }

    /// Whether `input >= other`.
    pub fn ge(&self, other: impl Operand) -> Result<Tensor> {
        other.binary(Binary::Le, self, DType::Bool)
    }

    /// Whether both elements are nonzero.
    pub fn logical_and(&self, other: impl Operand) -> Result<Tensor> {
        self.conform(DType::Bool, other)?.binary(Binary::Min, &other.conform(DType::Bool, self)?, DType::Bool)
    }

    /// Whether either element is nonzero.
    pub fn logical_or(&self, other: impl Operand) -> Result<Tensor> {
        self.conform(DType::Bool, other)?.binary(Binary::Max, &other.conform(DType::Bool, self)?, DType::Bool)
    }

    /// Whether elements are zero.
    pub fn logical_not(&self) -> Result<Tensor> {
        self.eq(self.constant_like(0.0))
    }

    /// Whether elements are NaN.
    pub fn isnan(&self) -> Result<Tensor> {
        self.float_unary(Unary::IsNan)
    }

    /// Whether elements are infinite.
    pub fn isinf(&self) -> Result<Tensor> {
        self.float_unary(Unary::IsInf)
    }

    /// Whether elements are neither NaN nor infinite.
    pub fn isfinite(&self) -> Result<Tensor> {
        fuse([&self.cast(self.dtype().to_float())?], |[x]| x.is_nan().or(x.is_inf()).eq(0.0))
    }

    /// Whether two CPU tensors have the same shape and the same elements.
    pub fn equal(&self, other: impl Operand) -> Result<bool> {
        Ok(self.shape() == other.shape() && self.eq(other)?.all()?.item()? != 0.0)
    }

    /// Whether `|input - other| <= atol + rtol * |other|` everywhere, for CPU tensors that broadcast.
    pub fn allclose_with(
        &self,
        other: impl Operand,
        #[option(1e-5)] rtol: f64,
        #[option(1e-8)] atol: f64,
        #[option(false)] equal_nan: bool,
    ) -> Result<bool> {
        let [a, b] = promoted([self, other], DType::Bool)?;
        let float = if a.dtype().is_float() { a.dtype() } else { DType::F64 };
        let close = fuse([&a.detached(), &b.detached()], |[a, b]| {
            let (a, b) = (a.cast(float), b.cast(float));
            let near = (a - b).abs().le(b.abs() * rtol + atol).unless(b.is_inf(), 0.0).or(a.eq(b));
            if equal_nan { near.or(a.is_nan().and(b.is_nan())) } else { near }
        })?;
        Ok(close.all()?.item()? != 0.0)
    }

    /// The larger of each pair. Equal elements share the gradient.
    pub fn maximum(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Max, other, DType::Bool)
    }

    /// The smaller of each pair. Equal elements share the gradient.
    pub fn minimum(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Min, other, DType::Bool)
    }

    /// Limits elements to the range from `min` to `max`, which are numbers or tensors. One of them may be left out.
    pub fn clamp_with(&self, #[optional] min: Option<&Tensor>, #[optional] max: Option<&Tensor>) -> Result<Tensor> {
        let Some(given) = min.or(max) else { bail!(Argument, "expected `min`, `max` or both") };
        let [x, low, high] = promoted([self, min.unwrap_or(given), max.unwrap_or(given)], DType::I32)?;
        let number = |bound: Option<&Tensor>, open| match bound {
            Some(bound) => bound.as_constant().filter(|_| bound.is_number()),
            None => Some(open),
        };
        if let (Some(min), Some(max)) = (number(min, f64::NEG_INFINITY), number(max, f64::INFINITY)) {
            return x.clamp_between(min, max);
        }
        let low = if min.is_some() { low } else { x.constant_like(f64::NEG_INFINITY) };
        let high = if max.is_some() { high } else { x.constant_like(f64::INFINITY) };
        let value = fuse([&x.detached(), &low.detached(), &high.detached()], |[x, low, high]| x.max(low).min(high))?;
        if ![&x, &low, &high].into_iter().any(Tensor::requires_grad) {
            return Ok(value);
        }
        // The same value, taken from the operand that PyTorch gives the gradient to. No tie shares it.
        fuse([&value, &x, &low, &high], |[value, x, low, high]| {
            let value = value.unless(x.lt(low).and(low.lt(high)), low).unless(x.gt(high).or(high.lt(low)), high);
            value.unless(x.ge(low).and(x.le(high)), x)
        })
    }

    /// `input` where `condition` is true, and `other` elsewhere.
    #[name = "where"]
    pub fn select_where(condition: &Tensor, input: impl Operand, other: impl Operand) -> Result<Tensor> {
        condition.ensure_dtype(DType::Bool, "condition")?;
        let dtype = result_type(&[input, other]);
        let peer = [condition, input].into_iter().find(|operand| !operand.is_number()).unwrap_or(other);
        let condition = condition.conform(DType::Bool, peer)?;
        apply(Op::Select, &[&condition, &input.conform(dtype, peer)?, &other.conform(dtype, peer)?])
    }

    /// A copy with `value` wherever `mask` is true.
    pub fn masked_fill(&self, mask: &Tensor, value: impl Operand) -> Result<Tensor> {
        mask.ensure_dtype(DType::Bool, "mask")?;
        Tensor::select_where(mask, value.conform(self.dtype(), self)?, self)
    }
}

impl Tensor {
    /// `clamp` with numbers that this tensor's dtype can hold.
    pub(crate) fn clamp_between(&self, min: f64, max: f64) -> Result<Tensor> {
        apply(Op::Curve(Curve::Clamp { min, max, closed: true }), &[self])
    }
}

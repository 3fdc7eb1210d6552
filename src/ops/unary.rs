//! Functions of each element.

use std::f64::consts::{LN_2, LN_10};

use super::ops;
use crate::backend::Unary;
use crate::graph::{Curve, Op, Tensor, apply, fuse};
use crate::layout::{DType, Result};

#[ops]
impl Tensor {
    /// The negative.
    pub fn neg(&self) -> Result<Tensor> {
        self.signed(Unary::Neg)
    }

    /// The absolute value.
    pub fn abs(&self) -> Result<Tensor> {
        self.signed(Unary::Abs)
    }

    /// -1, 0 or 1.
    pub fn sign(&self) -> Result<Tensor> {
        if self.dtype() == DType::Bool { self.copy() } else { self.signed(Unary::Sign) }
    }

    /// Rounds down.
    pub fn floor(&self) -> Result<Tensor> {
        self.rounded(Unary::Floor)
    }

    /// Rounds up.
    pub fn ceil(&self) -> Result<Tensor> {
        self.rounded(Unary::Ceil)
    }

    /// Rounds to the nearest integer, and halves to the even one.
    pub fn round(&self) -> Result<Tensor> {
        self.rounded(Unary::Round)
    }

    /// Rounds towards zero.
    pub fn trunc(&self) -> Result<Tensor> {
        self.rounded(Unary::Trunc)
    }

    /// The fractional part, with the sign of `input`.
    pub fn frac(&self) -> Result<Tensor> {
        self.ensure_float()?;
        fuse([self], |[x]| x - x.trunc())
    }

    /// `1 / x`.
    pub fn reciprocal(&self) -> Result<Tensor> {
        1.0 / self
    }

    /// The square.
    pub fn square(&self) -> Result<Tensor> {
        apply(Op::Curve(Curve::Square), &[&self.cast(self.dtype().max(DType::I32))?])
    }

    /// The square root.
    pub fn sqrt(&self) -> Result<Tensor> {
        self.float_unary(Unary::Sqrt)
    }

    /// One over the square root.
    pub fn rsqrt(&self) -> Result<Tensor> {
        self.float_unary(Unary::Rsqrt)
    }

    /// The exponential.
    pub fn exp(&self) -> Result<Tensor> {
        self.float_unary(Unary::Exp)
    }

    /// `exp(x) - 1`, accurate for small `x`.
    pub fn expm1(&self) -> Result<Tensor> {
        self.float_unary(Unary::Expm1)
    }

    /// The natural logarithm.
    pub fn log(&self) -> Result<Tensor> {
        self.float_unary(Unary::Log)
    }

    /// The logarithm to base 2.
    pub fn log2(&self) -> Result<Tensor> {
        self.log_over(LN_2)
    }

    /// The logarithm to base 10.
    pub fn log10(&self) -> Result<Tensor> {
        self.log_over(LN_10)
    }

    /// `log(1 + x)`, accurate for small `x`.
    pub fn log1p(&self) -> Result<Tensor> {
        self.float_unary(Unary::Log1p)
    }

    /// The error function.
    pub fn erf(&self) -> Result<Tensor> {
        self.float_unary(Unary::Erf)
    }

    /// The sine.
    pub fn sin(&self) -> Result<Tensor> {
        self.float_unary(Unary::Sin)
    }

    /// The cosine.
    pub fn cos(&self) -> Result<Tensor> {
        self.float_unary(Unary::Cos)
    }

    /// The tangent.
    pub fn tan(&self) -> Result<Tensor> {
        self.float_unary(Unary::Tan)
    }

    /// The inverse sine.
    pub fn asin(&self) -> Result<Tensor> {
        self.float_unary(Unary::Asin)
    }

    /// The inverse cosine.
    pub fn acos(&self) -> Result<Tensor> {
        self.float_unary(Unary::Acos)
    }

    /// The inverse tangent.
    pub fn atan(&self) -> Result<Tensor> {
        self.float_unary(Unary::Atan)
    }

    /// The hyperbolic sine.
    pub fn sinh(&self) -> Result<Tensor> {
        self.float_unary(Unary::Sinh)
    }

    /// The hyperbolic cosine.
    pub fn cosh(&self) -> Result<Tensor> {
        self.float_unary(Unary::Cosh)
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Result<Tensor> {
        self.float_unary(Unary::Tanh)
    }
}

impl Tensor {
    /// Applies a function that keeps integers as integers.
    pub(super) fn signed(&self, op: Unary) -> Result<Tensor> {
        self.ensure_not_bool()?;
        apply(Op::Unary(op), &[self])
    }

    /// The logarithm to the base whose natural logarithm is given. A result within rounding error of a whole number is
    /// made whole, so that the floor of `log10(1e9)` is 9.
    fn log_over(&self, ln_base: f64) -> Result<Tensor> {
        let epsilon = if self.dtype() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let rough = fuse([self], |[x]| x.cast(self.dtype().to_float()).log() / ln_base)?;
        fuse([&rough, &rough.detached()], |[rough, y]| {
            let gap = y.round() - y;
            rough + gap.only_if(gap.abs().le(y.abs() * (2.0 * epsilon)), 0.0)
        })
    }

    fn rounded(&self, op: Unary) -> Result<Tensor> {
        self.ensure_not_bool()?;
        apply(if self.dtype().is_float() { Op::Unary(op) } else { Op::Copy }, &[self])
    }
}

//! Arithmetic on pairs of elements, with broadcasting and type promotion.

use super::declare::{choices, integer};
use super::operand::result_type;
use super::{Operand, ops};
use crate::backend::Binary;
use crate::graph::{Op, Tensor, apply};
use crate::layout::{DType, Fault, Result, ensure};

/// How `div` rounds its quotient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Towards zero.
    Trunc,
    /// Down.
    Floor,
}

choices!(Rounding { Trunc = "trunc", Floor = "floor" });

#[ops]
impl Tensor {
    /// `input + alpha * other`.
    pub fn add_with(&self, other: impl Operand, #[option(1.0)] alpha: f64) -> Result<Tensor> {
        let both_bool = self.dtype() == DType::Bool && other.dtype() == DType::Bool;
        self.scaled_sum(if both_bool { Binary::Max } else { Binary::Add }, other, alpha)
    }

    /// `input - alpha * other`.
    pub fn sub_with(&self, other: impl Operand, #[option(1.0)] alpha: f64) -> Result<Tensor> {
        self.ensure_not_bool()?;
        other.ensure_not_bool()?;
        self.scaled_sum(Binary::Sub, other, alpha)
    }

    /// The product.
    pub fn mul(&self, other: impl Operand) -> Result<Tensor> {
        let both_bool = self.dtype() == DType::Bool && other.dtype() == DType::Bool;
        self.binary(if both_bool { Binary::Min } else { Binary::Mul }, other, DType::Bool)
    }

    /// The quotient. It is a float unless it is rounded and both operands are integers.
    pub fn div_with(&self, other: impl Operand, #[option] rounding_mode: Option<Rounding>) -> Result<Tensor> {
        let Some(rounding) = rounding_mode else { return self.binary(Binary::Div, other, DType::F32) };
        let dtype = result_type(&[self, other]);
        if dtype.is_float() {
            let quotient = self.div(other)?;
            return if rounding == Rounding::Floor { quotient.floor() } else { quotient.trunc() };
        }
        let divisor = other.conform(DType::I32, self)?.nonzero_divisor()?;
        let truncated = self.binary(Binary::Div, &divisor, DType::I32)?;
        if rounding == Rounding::Trunc {
            return Ok(truncated);
        }
        let rounded_up = self.binary(Binary::Fmod, &divisor, DType::I32)?.opposes(&divisor)?;
        truncated.sub(rounded_up.cast(DType::I32)?)
    }

    /// `input` to the power `exponent`.
    pub fn pow(&self, exponent: impl Operand) -> Result<Tensor> {
        let dtype = result_type(&[self, exponent]).max(DType::I32);
        let number = exponent.as_constant().filter(|_| exponent.is_number());
        let is_negative = number.is_some_and(|number| number < 0.0);
        ensure!(dtype.is_float() || !is_negative, Argument, "integers cannot be raised to a negative power");
        match number {
            Some(2.0) => self.cast(dtype)?.square(),
            _ => self.binary(Binary::Pow, exponent, dtype),
        }
    }
}

impl Tensor {
    fn scaled_sum(&self, op: Binary, other: &Tensor, alpha: f64) -> Result<Tensor> {
        if alpha == 1.0 {
            return self.binary(op, other, DType::Bool);
        }
        let dtype = result_type(&[self, other]);
        ensure!(
            dtype.is_float() || integer(alpha).is_some(),
            Argument,
            "`alpha` must be whole for {dtype}, got {alpha}"
        );
        let other = other.conform(dtype, self)?;
        self.conform(dtype, &other)?.binary(op, &other.mul(Tensor::constant(alpha, &[], dtype, other.device()))?, dtype)
    }

    /// These integers, and a fault if any is zero.
    fn nonzero_divisor(&self) -> Result<Tensor> {
        apply(Op::Require(Fault::DivisionByZero), &[&self.ne(0)?, self])
    }

    /// Whether this remainder is nonzero and of the other sign than `divisor`.
    fn opposes(&self, divisor: &Tensor) -> Result<Tensor> {
        self.ne(0)?.logical_and(self.lt(0)?.ne(divisor.lt(0)?)?)
    }
}

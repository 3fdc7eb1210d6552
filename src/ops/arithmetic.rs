//! Arithmetic on pairs of elements, with broadcasting and type promotion.

use super::declare::{choices, integer};
use super::operand::{promoted, result_type};
use super::{Operand, ops};
use crate::backend::Binary;
use crate::graph::{Curve, Op, Tensor, Term, apply, fuse};
use crate::layout::{DType, Fault, Result, bail, ensure};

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
        let [a, b] = promoted([self, other], DType::I32)?;
        match (a.dtype().is_float(), rounding) {
            (true, Rounding::Trunc) => fuse([&a, &b], |[a, b]| (a / b).trunc()),
            // Flooring a rounded quotient would make 1 / 0.1 come to 10, which is more than fits.
            (true, Rounding::Floor) => fuse([&a, &b], |[a, b]| {
                let remainder = a.fmod(b);
                let quotient = (a - remainder) / b;
                quotient.unless(opposes(remainder, b), quotient - 1.0).unless(b.eq(0.0), a / b).round()
            }),
            (false, Rounding::Trunc) => fuse([&a, &b], |[a, b]| a / nonzero(b)),
            (false, Rounding::Floor) => {
                fuse([&a, &b], |[a, b]| a / nonzero(b) - opposes(a.fmod(b), b).cast(DType::I32))
            }
        }
    }

    /// The remainder of a division that rounds down, which has the sign of `other`.
    pub fn remainder(&self, other: impl Operand) -> Result<Tensor> {
        let [a, b] = promoted([self, other], DType::I32)?;
        let is_float = a.dtype().is_float();
        fuse([&a, &b], |[a, b]| {
            let truncated = a.fmod(if is_float { b } else { nonzero(b) });
            truncated.unless(opposes(truncated, b), truncated + b)
        })
    }

    /// `input` to the power `exponent`.
    pub fn pow(&self, exponent: impl Operand) -> Result<Tensor> {
        let dtype = result_type(&[self, exponent]).max(DType::I32);
        let number = exponent.as_constant().filter(|_| exponent.is_number());
        let is_negative = number.is_some_and(|number| number < 0.0);
        ensure!(dtype.is_float() || !is_negative, Argument, "integers cannot be raised to a negative power");
        // The common powers have quicker forms, which PyTorch uses too.
        match number {
            Some(2.0) => self.cast(dtype)?.square(),
            Some(3.0) => apply(Op::Curve(Curve::Cube), &[&self.cast(dtype)?]),
            Some(0.5) => self.sqrt(),
            Some(-0.5) => self.rsqrt(),
            Some(-1.0) => self.reciprocal(),
            _ => self.binary(Binary::Pow, exponent, dtype),
        }
    }

    /// The angle of the point whose `y` is `input` and whose `x` is `other`.
    pub fn atan2(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Atan2, other, DType::F32)
    }

    /// The point that lies the share `weight` of the way from `input` to `end`.
    pub fn lerp(&self, end: impl Operand, weight: impl Operand) -> Result<Tensor> {
        let [start, end, weight] = promoted([self, end, weight], DType::F32)?;
        // Each half counts from its own end, so that both ends are exact.
        fuse([&start, &end, &weight], |[start, end, weight]| {
            let distance = end - start;
            (start + weight * distance).only_if(weight.lt(0.5), end - (1.0 - weight) * distance)
        })
    }

    /// The sum of several tensors, which broadcast.
    pub fn add_n(tensors: &[Tensor]) -> Result<Tensor> {
        match tensors {
            [] => bail!(Argument, "expected at least one tensor"),
            [only] => only.copy(),
            [first, rest @ ..] => rest.iter().try_fold(first.clone(), |sum, tensor| Tensor::add(&sum, tensor)),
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
        let [a, b] = promoted([self, other], DType::I32)?;
        fuse([&a, &b], |[a, b]| a.binary(op, b * alpha).cast(dtype))
    }
}

/// Whether a remainder is nonzero and of the other sign than its divisor.
fn opposes<'a>(remainder: Term<'a>, divisor: Term<'a>) -> Term<'a> {
    remainder.ne(0.0).and(remainder.lt(0.0).ne(divisor.lt(0.0)))
}

fn nonzero(divisor: Term<'_>) -> Term<'_> {
    divisor.requiring(divisor.ne(0.0), Fault::DivisionByZero)
}

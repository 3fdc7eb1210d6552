//! Activation functions.

use super::declare::choices;
use super::ops;
use crate::backend::Unary;
use crate::graph::{Curve, Op, Tensor, apply};
use crate::layout::{Result, ensure};

/// How `gelu` computes the normal distribution function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approximation {
    /// Exactly, with `erf`.
    None,
    /// With `tanh`, as GPT-2 does.
    Tanh,
}

choices!(Approximation { None = "none", Tanh = "tanh" });

#[ops]
impl Tensor {
    /// `max(x, 0)`.
    pub fn relu(&self) -> Result<Tensor> {
        self.signed(Unary::Relu)
    }

    /// `x` limited to the range from 0 to 6.
    pub fn relu6(&self) -> Result<Tensor> {
        self.hardtanh_with(0.0, 6.0)
    }

    /// `x` limited to a range. Unlike that of `clamp`, its gradient is 0 at the bounds.
    pub fn hardtanh_with(&self, #[optional(-1.0)] min_val: f64, #[optional(1.0)] max_val: f64) -> Result<Tensor> {
        self.ensure_not_bool()?;
        ensure!(min_val <= max_val, Argument, "`minVal` must be at most `maxVal`, got {min_val} and {max_val}");
        apply(Op::Curve(Curve::Clamp { min: min_val, max: max_val, closed: false }), &[self])
    }

    /// `x` above 0, and `negativeSlope * x` elsewhere.
    pub fn leaky_relu_with(&self, #[optional(0.01)] negative_slope: f64) -> Result<Tensor> {
        self.curve(Curve::LeakyRelu { slope: negative_slope })
    }

    /// `x` above 0, and `alpha * (exp(x) - 1)` elsewhere.
    pub fn elu_with(&self, #[optional(1.0)] alpha: f64) -> Result<Tensor> {
        self.curve(Curve::Elu { alpha })
    }

    /// `x` times the standard normal distribution function of `x`.
    pub fn gelu_with(&self, #[option(Approximation::None)] approximate: Approximation) -> Result<Tensor> {
        self.curve(if approximate == Approximation::Tanh { Curve::GeluTanh } else { Curve::Gelu })
    }

    /// `x * sigmoid(x)`.
    pub fn silu(&self) -> Result<Tensor> {
        self.curve(Curve::Silu)
    }

    /// `log(1 + exp(beta * x)) / beta`, and `x` itself where `beta * x` is above `threshold`.
    pub fn softplus_with(&self, #[option(1.0)] beta: f64, #[option(20.0)] threshold: f64) -> Result<Tensor> {
        self.curve(Curve::Softplus { beta, threshold })
    }

    /// The logarithm of `sigmoid`, computed without overflow.
    pub fn log_sigmoid(&self) -> Result<Tensor> {
        self.curve(Curve::LogSigmoid)
    }

    /// `1 / (1 + exp(-x))`.
    pub fn sigmoid(&self) -> Result<Tensor> {
        self.float_unary(Unary::Sigmoid)
    }

    /// Exponentials, scaled to sum to one along `dim`.
    pub fn softmax_with(&self, #[option(-1)] dim: isize) -> Result<Tensor> {
        self.ensure_float()?;
        self.along_last(dim, |rows| apply(Op::Softmax { log: false }, &[rows]))
    }

    /// The logarithm of `softmax`, computed without overflow.
    pub fn log_softmax_with(&self, #[option(-1)] dim: isize) -> Result<Tensor> {
        self.ensure_float()?;
        self.along_last(dim, |rows| apply(Op::Softmax { log: true }, &[rows]))
    }
}

impl Tensor {
    fn curve(&self, curve: Curve) -> Result<Tensor> {
        self.ensure_float()?;
        apply(Op::Curve(curve), &[self])
    }
}

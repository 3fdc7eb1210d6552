//! Functions of one element that are formulas with a derivative of their own, so that each pass is one kernel.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use serde::{Deserialize, Serialize};

use super::formula::Term;

/// `tanh(u) + 1` is `2 · sigmoid(2u)`, which keeps its accuracy in the negative tail. This is the 2 · √(2/π) of `2u`.
const GELU_SCALE: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const GELU_CUBIC: f64 = 0.044715;

/// A function of one element, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Curve {
    Square,
    Cube,
    Gelu,
    GeluTanh,
    Silu,
    LogSigmoid,
    LeakyRelu {
        slope: f64,
    },
    Elu {
        alpha: f64,
    },
    Softplus {
        beta: f64,
        threshold: f64,
    },
    /// The gradient passes at the bounds themselves if `closed`.
    Clamp {
        min: f64,
        max: f64,
        closed: bool,
    },
}

impl Curve {
    /// The function at `x`.
    pub fn value(self, x: Term<'_>) -> Term<'_> {
        match self {
            Self::Square => x * x,
            Self::Cube => x * x * x,
            Self::Gelu => x * normal_cdf(x),
            Self::GeluTanh => x * gelu_gate(x),
            Self::Silu => x * x.sigmoid(),
            Self::LogSigmoid => x.min(0.0) - (-x.abs()).exp().log1p(),
            Self::LeakyRelu { slope } => x.only_if(x.gt(0.0), x * slope),
            Self::Elu { alpha } => x.only_if(x.gt(0.0), x.expm1() * alpha),
            Self::Softplus { beta, threshold } => {
                let z = x * beta;
                x.only_if(z.gt(threshold), (z.max(0.0) + (-z.abs()).exp().log1p()) / beta)
            }
            Self::Clamp { min, max, .. } => x.max(min).min(max),
        }
    }

    /// The gradient of `x`, given that of the result. Higher derivatives come from differentiating this.
    pub fn gradient<'a>(self, g: Term<'a>, x: Term<'a>) -> Term<'a> {
        match self {
            Self::Square => g * (x + x),
            Self::Cube => g * (x * x * 3.0),
            Self::Gelu => g * (normal_cdf(x) + x * (x * x * -0.5).exp() * (GELU_SCALE / 4.0)),
            Self::GeluTanh => {
                // The gate is flat long before its own slope overflows.
                let (gate, x) = (gelu_gate(x), x.max(-100.0).min(100.0));
                g * gate * (1.0 + x * (1.0 - gate) * (x * x * (3.0 * GELU_CUBIC * GELU_SCALE) + GELU_SCALE))
            }
            Self::Silu => {
                let gate = x.sigmoid();
                g * gate * (1.0 + x * (1.0 - gate))
            }
            Self::LogSigmoid => g * (-x).sigmoid(),
            Self::LeakyRelu { slope } => g.only_if(x.gt(0.0), g * slope),
            Self::Elu { alpha } => g.only_if(x.gt(0.0), g * x.unless(x.ge(0.0), 0.0).exp() * alpha),
            Self::Softplus { beta, threshold } => {
                let z = x * beta;
                g.only_if(z.gt(threshold), g * z.sigmoid())
            }
            Self::Clamp { min, max, closed: true } => g.only_if(x.ge(min).and(x.le(max)), 0.0),
            Self::Clamp { min, max, closed: false } => g.unless(x.le(min).or(x.ge(max)), 0.0),
        }
    }

    /// [`Self::gradient`] for people to read, as the other derivative rules are written.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Square => "{g} · 2 · {a}",
            Self::Cube => "{g} · 3 · {a}²",
            Self::Gelu | Self::GeluTanh => "{g} · (Φ({a}) + {a} · φ({a}))",
            Self::Silu => "{g} · σ({a}) · (1 + {a} · (1 − σ({a})))",
            Self::LogSigmoid => "{g} · σ(−{a})",
            Self::LeakyRelu { .. } => "{g} where {a} > 0, and {g} · slope elsewhere",
            Self::Elu { .. } => "{g} where {a} > 0, and {g} · α · exp({a}) elsewhere",
            Self::Softplus { .. } => "{g} · σ(β · {a})",
            Self::Clamp { .. } => "{g} where {a} is within the bounds",
        }
    }
}

fn normal_cdf(x: Term<'_>) -> Term<'_> {
    (x * FRAC_1_SQRT_2).erf() * 0.5 + 0.5
}

fn gelu_gate(x: Term<'_>) -> Term<'_> {
    (x * (x * x * (GELU_CUBIC * GELU_SCALE) + GELU_SCALE)).sigmoid()
}

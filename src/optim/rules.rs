//! The update rules, with PyTorch's options and arithmetic.

use crate::graph::Term;
use crate::layout::{Result, ensure};

/// Gradient descent, optionally with momentum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sgd {
    /// The share of the velocity that a step keeps.
    pub momentum: f64,
    /// The share of the gradient that is withheld from the velocity.
    pub dampening: f64,
    /// The multiple of the parameter that is added to its gradient.
    pub weight_decay: f64,
    /// Whether to look one step ahead.
    pub nesterov: bool,
    /// Whether to climb.
    pub maximize: bool,
}

/// Adam (Kingma and Ba, 2015), and with `decoupled_weight_decay` AdamW (Loshchilov and Hutter, 2019).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adam {
    /// The shares of the two moments that a step keeps.
    pub betas: [f64; 2],
    /// Added to the denominator.
    pub eps: f64,
    /// The multiple of the parameter that is added to its gradient.
    pub weight_decay: f64,
    /// Whether the decay shrinks the parameter directly instead.
    pub decoupled_weight_decay: bool,
    /// Whether to divide by the largest second moment so far.
    pub amsgrad: bool,
    /// Whether to climb.
    pub maximize: bool,
}

impl Default for Adam {
    fn default() -> Self {
        let betas = [0.9, 0.999];
        Self { betas, eps: 1e-8, weight_decay: 0.0, decoupled_weight_decay: false, amsgrad: false, maximize: false }
    }
}

/// RMSprop, which divides the gradient by the root of its running mean square.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RmsProp {
    /// The share of the mean square that a step keeps.
    pub alpha: f64,
    /// Added to the denominator.
    pub eps: f64,
    /// The multiple of the parameter that is added to its gradient.
    pub weight_decay: f64,
    /// The share of the velocity that a step keeps.
    pub momentum: f64,
    /// Whether to use the variance in place of the mean square.
    pub centered: bool,
    /// Whether to climb.
    pub maximize: bool,
}

impl Default for RmsProp {
    fn default() -> Self {
        Self { alpha: 0.99, eps: 1e-8, weight_decay: 0.0, momentum: 0.0, centered: false, maximize: false }
    }
}

/// Any of the rules. Each converts into it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the rule of that name")]
pub enum Rule {
    Sgd(Sgd),
    Adam(Adam),
    RmsProp(RmsProp),
}

macro_rules! conversions {
    ($($rule:ident),*) => {$(
        impl From<$rule> for Rule {
            fn from(rule: $rule) -> Self {
                Self::$rule(rule)
            }
        }
    )*};
}

conversions!(Sgd, Adam, RmsProp);

impl Rule {
    /// PyTorch's names for the running values that the rule keeps for each parameter, in the order that it uses them.
    pub fn moment_names(&self) -> Vec<&'static str> {
        let candidates: &[_] = match *self {
            Self::Sgd(rule) => &[("momentum_buffer", rule.momentum > 0.0)],
            Self::Adam(rule) => &[("exp_avg", true), ("exp_avg_sq", true), ("max_exp_avg_sq", rule.amsgrad)],
            Self::RmsProp(rule) => {
                &[("square_avg", true), ("grad_avg", rule.centered), ("momentum_buffer", rule.momentum > 0.0)]
            }
        };
        candidates.iter().filter(|(_, is_kept)| *is_kept).map(|(name, _)| *name).collect()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let options: &[_] = match *self {
            Self::Sgd(Sgd { momentum, dampening, weight_decay, nesterov, .. }) => {
                let can_look_ahead = momentum > 0.0 && dampening == 0.0;
                ensure!(!nesterov || can_look_ahead, Argument, "`nesterov` needs a `momentum` and no `dampening`");
                &[("momentum", momentum), ("dampening", dampening), ("weightDecay", weight_decay)]
            }
            Self::Adam(Adam { betas, eps, weight_decay, .. }) => {
                ensure!(betas.iter().all(|&beta| beta < 1.0), Argument, "`betas` must be less than 1");
                &[("betas", betas[0]), ("betas", betas[1]), ("eps", eps), ("weightDecay", weight_decay)]
            }
            Self::RmsProp(RmsProp { alpha, eps, weight_decay, momentum, .. }) => {
                &[("alpha", alpha), ("eps", eps), ("weightDecay", weight_decay), ("momentum", momentum)]
            }
        };
        for (name, value) in options {
            ensure!(
                (0.0..f64::INFINITY).contains(value),
                Argument,
                "`{name}` must be finite and not negative, got {value}"
            );
        }
        Ok(())
    }

    /// The numbers that change from step to step, from the learning rate and the step's number, counted from 1.
    pub(super) fn numbers(&self, lr: f64, step: f64) -> [f64; 3] {
        match *self {
            // The first step's velocity is the whole gradient.
            Self::Sgd(rule) => [lr, if step > 1.0 { 1.0 - rule.dampening } else { 1.0 }, 0.0],
            Self::Adam(Adam { betas: [beta1, beta2], eps, weight_decay, .. }) => {
                // Both bias corrections are folded into the rate and `eps`, so that they cost nothing for each element.
                let correction = (1.0 - beta2.powf(step)).sqrt();
                [lr * correction / (1.0 - beta1.powf(step)), eps * correction, 1.0 - lr * weight_decay]
            }
            Self::RmsProp(_) => [lr, 0.0, 0.0],
        }
    }

    /// Moves a parameter and its moments by one step, given its gradient `g` and this step's [`Self::numbers`].
    pub(super) fn apply<'a>(&self, p: &mut Term<'a>, moments: &mut [Term<'a>], g: Term<'a>, numbers: &[Term<'a>]) {
        let slope = |weight_decay: f64, maximize: bool| {
            let g = if maximize { -g } else { g };
            if weight_decay > 0.0 { g + *p * weight_decay } else { g }
        };
        let direction = match *self {
            Self::Sgd(rule) => rule.direction(slope(rule.weight_decay, rule.maximize), moments, numbers[1]),
            Self::Adam(rule) if rule.decoupled_weight_decay => {
                let direction = rule.direction(slope(0.0, rule.maximize), moments, numbers[1]);
                *p = *p * numbers[2];
                direction
            }
            Self::Adam(rule) => rule.direction(slope(rule.weight_decay, rule.maximize), moments, numbers[1]),
            Self::RmsProp(rule) => rule.direction(slope(rule.weight_decay, rule.maximize), moments),
        };
        *p = *p - direction * numbers[0];
    }
}

impl Sgd {
    fn direction<'a>(self, g: Term<'a>, moments: &mut [Term<'a>], share: Term<'a>) -> Term<'a> {
        let [velocity] = moments else { return g };
        *velocity = *velocity * self.momentum + if self.dampening > 0.0 { g * share } else { g };
        if self.nesterov { g + *velocity * self.momentum } else { *velocity }
    }
}

impl Adam {
    fn direction<'a>(self, g: Term<'a>, moments: &mut [Term<'a>], eps: Term<'a>) -> Term<'a> {
        moments[0] = running_mean(moments[0], g, self.betas[0]);
        moments[1] = running_mean(moments[1], g * g, self.betas[1]);
        if self.amsgrad {
            moments[2] = moments[2].max(moments[1]);
        }
        moments[0] / (moments[moments.len() - 1].sqrt() + eps)
    }
}

impl RmsProp {
    fn direction<'a>(self, g: Term<'a>, moments: &mut [Term<'a>]) -> Term<'a> {
        moments[0] = running_mean(moments[0], g * g, self.alpha);
        let mut spread = moments[0];
        if self.centered {
            moments[1] = running_mean(moments[1], g, self.alpha);
            spread = spread - moments[1] * moments[1];
        }
        let direction = g / (spread.sqrt() + self.eps);
        let (true, [.., velocity]) = (self.momentum > 0.0, moments) else { return direction };
        *velocity = *velocity * self.momentum + direction;
        *velocity
    }
}

fn running_mean<'a>(mean: Term<'a>, value: Term<'a>, kept: f64) -> Term<'a> {
    mean * kept + value * (1.0 - kept)
}

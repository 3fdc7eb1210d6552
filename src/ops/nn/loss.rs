//! Losses that compare a prediction with a target element by element.

use crate::graph::{Tensor, fuse};
use crate::layout::{Fault, Result, broadcast_shapes, ensure};
use crate::ops::declare::choices;
use crate::ops::ops;

/// How a loss combines its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossReduction {
    /// Their mean.
    Mean,
    /// Their sum.
    Sum,
    /// It returns them all.
    None,
}

choices!(LossReduction { Mean = "mean", Sum = "sum", None = "none" });

/// How `kl_div` combines its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DivergenceReduction {
    /// Their mean.
    Mean,
    /// Their sum divided by the batch size, which is the divergence as mathematics defines it.
    BatchMean,
    /// Their sum.
    Sum,
    /// It returns them all.
    None,
}

choices!(DivergenceReduction { Mean = "mean", BatchMean = "batchmean", Sum = "sum", None = "none" });

impl LossReduction {
    pub(super) fn of(self, terms: Tensor) -> Result<Tensor> {
        match self {
            Self::Mean => terms.mean(),
            Self::Sum => terms.sum(),
            Self::None => Ok(terms),
        }
    }
}

#[ops]
impl Tensor {
    /// The squared error.
    pub fn mse_loss_with(
        &self,
        target: &Tensor,
        #[option(LossReduction::Mean)] reduction: LossReduction,
    ) -> Result<Tensor> {
        reduction.of(self.error(target)?.square()?)
    }

    /// The absolute error.
    pub fn l1_loss_with(
        &self,
        target: &Tensor,
        #[option(LossReduction::Mean)] reduction: LossReduction,
    ) -> Result<Tensor> {
        reduction.of(self.error(target)?.abs()?)
    }

    /// Half the squared error, continued as a straight line where the error passes `delta`.
    pub fn huber_loss_with(
        &self,
        target: &Tensor,
        #[option(LossReduction::Mean)] reduction: LossReduction,
        #[option(1.0)] delta: f64,
    ) -> Result<Tensor> {
        ensure!(delta > 0.0, Argument, "`delta` must be positive, got {delta}");
        let error = self.error(target)?;
        let size = error.abs()?;
        let slope = Tensor::select_where(&size.lt(delta)?, &error, error.sign()?.mul(delta)?)?;
        reduction.of(slope.mul(error.sub(slope.mul(0.5)?)?)?)
    }

    /// The cross-entropy between probabilities and targets from 0 to 1. A logarithm counts as -100 at the least.
    pub fn binary_cross_entropy_with(
        &self,
        target: &Tensor,
        #[option] weight: Option<&Tensor>,
        #[option(LossReduction::Mean)] reduction: LossReduction,
    ) -> Result<Tensor> {
        let [input, target] = [self, &self.paired(target)?].map(Tensor::probabilities);
        let (input, target) = (input?, target?);
        let misses = target.sub(1)?.mul((1.0 - &input)?.bounded_log()?)?;
        reduction.of(misses.sub(target.mul(input.bounded_log()?)?)?.weighted(weight, "weight")?)
    }

    /// `binaryCrossEntropy` of the sigmoid of `input`, without overflow. `posWeight` scales the terms of positives.
    pub fn binary_cross_entropy_with_logits_with(
        &self,
        target: &Tensor,
        #[option] weight: Option<&Tensor>,
        #[option(LossReduction::Mean)] reduction: LossReduction,
        #[option] pos_weight: Option<&Tensor>,
    ) -> Result<Tensor> {
        let target = self.paired(target)?;
        let positives = target.mul(self.log_sigmoid()?)?.weighted(pos_weight, "posWeight")?;
        let negatives = target.sub(1)?.mul(self.neg()?.log_sigmoid()?)?;
        reduction.of(negatives.sub(positives)?.weighted(weight, "weight")?)
    }

    /// The Kullback-Leibler divergence of log-probabilities from target probabilities, or from their logarithms.
    pub fn kl_div_with(
        &self,
        target: &Tensor,
        #[option(DivergenceReduction::Mean)] reduction: DivergenceReduction,
        #[option(false)] log_target: bool,
    ) -> Result<Tensor> {
        self.ensure_float()?;
        let terms = if log_target {
            target.exp()?.mul(target.sub(self)?)?
        } else {
            target.mul(target.masked_fill(&target.eq(0)?, 1)?.log()?.sub(self)?)?
        };
        match reduction {
            DivergenceReduction::Mean => terms.mean(),
            DivergenceReduction::BatchMean => terms.sum()?.div(*self.shape().first().unwrap_or(&1) as f64),
            DivergenceReduction::Sum => terms.sum(),
            DivergenceReduction::None => Ok(terms),
        }
    }
}

impl Tensor {
    fn error(&self, target: &Tensor) -> Result<Tensor> {
        let error = self.sub(target)?;
        error.ensure_float()?;
        Ok(error)
    }

    /// `target` in this input's dtype. It must have this input's shape.
    pub(super) fn paired(&self, target: &Tensor) -> Result<Tensor> {
        self.ensure_float()?;
        ensure!(self.shape() == target.shape(), Shape, "expected a target of the input's shape");
        target.conform(self.dtype(), self)
    }

    /// These terms times `weight`, which must not enlarge them.
    fn weighted(self, weight: Option<&Tensor>, role: &str) -> Result<Tensor> {
        let Some(weight) = weight else { return Ok(self) };
        let fits = broadcast_shapes(self.shape(), weight.shape()).is_ok_and(|both| &both[..] == self.shape());
        ensure!(fits, Shape, "expected `{role}` to broadcast to {:?}, got {:?}", self.shape(), weight.shape());
        self.mul(weight.conform(self.dtype(), &self)?)
    }

    /// These values, and a fault if any lies outside 0 to 1.
    fn probabilities(&self) -> Result<Tensor> {
        fuse([self], |[p]| p.requiring(p.ge(0.0).and(p.le(1.0)), Fault::BadProbability))
    }

    /// The logarithm, with PyTorch's bounds on its value and on its slope.
    fn bounded_log(&self) -> Result<Tensor> {
        let (is_tiny, fixed) = (self.lt(1e-12)?, self.detached());
        let line = self.sub(&fixed)?.mul(1e12)?.add(fixed.log()?.maximum(-100)?)?;
        Tensor::select_where(&is_tiny, line, self.masked_fill(&is_tiny, 1)?.log()?)
    }
}

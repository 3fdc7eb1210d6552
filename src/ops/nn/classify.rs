//! Losses over classes.

use super::LossReduction;
use crate::backend::Reduction;
use crate::graph::{Op, Tensor, apply, fuse};
use crate::layout::{DType, Error, ErrorKind, Fault, Result, Shape, ensure};
use crate::ops::ops;

#[ops]
impl Tensor {
    /// The cross-entropy between logits of `[batch, classes, …]` and `int32` labels of `[batch, …]`, or probabilities
    /// shaped as the logits. `weight` has a value for each class.
    pub fn cross_entropy_with(
        &self,
        target: &Tensor,
        #[option] weight: Option<&Tensor>,
        #[option(-100)] ignore_index: isize,
        #[option(LossReduction::Mean)] reduction: LossReduction,
        #[option(0.0)] label_smoothing: f64,
    ) -> Result<Tensor> {
        let is_share = (0.0..=1.0).contains(&label_smoothing);
        ensure!(is_share, Argument, "`labelSmoothing` must be from 0 to 1, got {label_smoothing}");
        let classes = Classes::of(self, weight)?;
        let log_probs = || self.log_softmax_with(classes.dim as isize);
        if target.shape() != self.shape() || !target.dtype().is_float() {
            let labels = Labels::new(&classes, self, target, ignore_index)?;
            let is_plain = weight.is_none() && reduction == LossReduction::Mean && label_smoothing == 0.0;
            if is_plain && self.numel() > 0 {
                return labels.mean_cross_entropy(self);
            }
            return labels.loss(&log_probs()?, reduction, label_smoothing);
        }
        ensure!(ignore_index < 0, Argument, "`ignoreIndex` needs labels, not probabilities");
        let mut target = self.paired(target)?;
        if label_smoothing > 0.0 {
            target = target.mul(1.0 - label_smoothing)?.add(label_smoothing / classes.count as f64)?;
        }
        reduction.of(classes.sum(&classes.weighted(&log_probs()?.mul(target)?)?, false)?.neg()?)
    }

    /// The negative log-probability of each label: `crossEntropy` without its `logSoftmax`.
    pub fn nll_loss_with(
        &self,
        target: &Tensor,
        #[option] weight: Option<&Tensor>,
        #[option(-100)] ignore_index: isize,
        #[option(LossReduction::Mean)] reduction: LossReduction,
    ) -> Result<Tensor> {
        Labels::new(&Classes::of(self, weight)?, self, target, ignore_index)?.loss(self, reduction, 0.0)
    }
}

/// The dim of an input that runs over classes.
struct Classes {
    dim: usize,
    count: usize,
    /// Shaped to broadcast to the input.
    weight: Option<Tensor>,
}

impl Classes {
    fn of(input: &Tensor, weight: Option<&Tensor>) -> Result<Self> {
        input.ensure_float()?;
        ensure!(input.ndim() > 0, Shape, "expected an input of shape [batch, classes, …], or [classes]");
        let dim = usize::from(input.ndim() > 1);
        let count = input.shape()[dim];
        ensure!(count > 0, Shape, "there are no classes");
        let weight = weight.map(|weight| {
            let weight = weight.conform(input.dtype(), input)?;
            weight.ensure_fits(&[count], input, "weight")?;
            weight.before_dims(input.ndim() - dim - 1)
        });
        Ok(Self { dim, count, weight: weight.transpose()? })
    }

    fn weighted(&self, values: &Tensor) -> Result<Tensor> {
        self.weight.as_ref().map_or_else(|| Ok(values.clone()), |weight| values.mul(weight))
    }

    fn sum(&self, values: &Tensor, keepdim: bool) -> Result<Tensor> {
        values.reduce(Reduction::Sum, Shape::from(&[self.dim]), keepdim)
    }
}

/// Labels with a class dim of size 1.
struct Labels<'a> {
    classes: &'a Classes,
    values: Tensor,
    ignored: i32,
}

impl<'a> Labels<'a> {
    fn new(classes: &'a Classes, input: &Tensor, target: &Tensor, ignore_index: isize) -> Result<Self> {
        let mut shape = Shape::from(input.shape());
        shape.remove(classes.dim);
        let (expected, dtype) = (&shape[..], target.dtype());
        ensure!(target.shape() == expected, Shape, "expected labels of shape {expected:?}, got {:?}", target.shape());
        ensure!(dtype == DType::I32, DType, "expected int32 labels, got {dtype}; convert them with `to(\"int32\")`");
        shape.insert(classes.dim, 1);
        let values = target.conform(DType::I32, input)?.reshaped(&shape)?;
        Ok(Self { classes, values, ignored: ignore_index as i32 })
    }

    /// 1 for a label that counts and 0 for one that is ignored, in `dtype`. Any other is a fault.
    fn counted(&self, dtype: DType) -> Result<Tensor> {
        let (ignored, last) = (f64::from(self.ignored), self.classes.count - 1);
        let counted = fuse([&self.values], |[label]| {
            let is_valid = label.ge(0.0).and(label.le(last as f64)).or(label.eq(ignored));
            label.ne(ignored).cast(dtype).requiring(is_valid, Fault::IndexOutOfRange)
        });
        counted.map_err(|error| match error.kind() {
            ErrorKind::Data => Error::new(error.kind(), format_args!("a label is out of the range 0 to {last}")),
            _ => error,
        })
    }

    /// The commonest case, whose gradient takes one kernel.
    fn mean_cross_entropy(&self, logits: &Tensor) -> Result<Tensor> {
        let [rows, labels] = [logits, &self.values].map(|tensor| tensor.transpose(self.classes.dim as isize, -1));
        apply(Op::CrossEntropy { ignored: self.ignored }, &[&rows?, &labels?, &self.counted(logits.dtype())?.sum()?])
    }

    fn loss(&self, log_probs: &Tensor, reduction: LossReduction, smoothing: f64) -> Result<Tensor> {
        let (classes, counted) = (self.classes, self.counted(DType::Bool)?);
        let index = Tensor::select_where(&counted, &self.values, 0)?;
        let pick = |values: &Tensor| apply(Op::Gather { dim: classes.dim }, &[values, &index]);
        let weights = classes.weight.as_ref().map(|weight| pick(&weight.expanded(log_probs.shape())?));
        let weights = weights.unwrap_or_else(|| Ok(Tensor::constant(1.0, &[], log_probs.dtype(), index.device())))?;
        let mut terms = pick(log_probs)?.mul(weights.mul(smoothing - 1.0)?)?;
        if smoothing > 0.0 {
            let spread = classes.sum(&classes.weighted(log_probs)?, true)?;
            terms = terms.sub(spread.mul(smoothing / classes.count as f64)?)?;
        }
        let terms = Tensor::select_where(&counted, terms, 0)?;
        match reduction {
            LossReduction::None => {
                terms.reshaped(&[&index.shape()[..classes.dim], &index.shape()[classes.dim + 1..]].concat())
            }
            LossReduction::Sum => terms.sum(),
            LossReduction::Mean => terms.sum()?.div(Tensor::select_where(&counted, weights, 0)?.sum()?),
        }
    }
}

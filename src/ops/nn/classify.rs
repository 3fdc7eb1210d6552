//! Losses over classes.

use super::LossReduction;
use crate::backend::Reduction;
use crate::graph::{Op, Tensor, apply, fuse};
use crate::layout::{DType, Error, ErrorKind, Fault, Result, Shape, ensure};
use crate::ops::ops;

/// Up to this many classes, comparing each with the label beats a gather, since it fuses with what follows.
const FEW_CLASSES: usize = 128;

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
        let log_probs = self.log_softmax_with(classes.dim as isize)?;
        if target.shape() != self.shape() || !target.dtype().is_float() {
            return classes.labelled(&log_probs, target, ignore_index, reduction, label_smoothing);
        }
        ensure!(ignore_index < 0, Argument, "`ignoreIndex` needs labels, not probabilities");
        let mut target = self.paired(target)?;
        if label_smoothing > 0.0 {
            target = target.mul(1.0 - label_smoothing)?.add(label_smoothing / classes.count as f64)?;
        }
        reduction.of(classes.sum(&classes.weighted(&log_probs.mul(target)?)?, false)?.neg()?)
    }

    /// The negative log-probability of each label: `crossEntropy` without its `logSoftmax`.
    pub fn nll_loss_with(
        &self,
        target: &Tensor,
        #[option] weight: Option<&Tensor>,
        #[option(-100)] ignore_index: isize,
        #[option(LossReduction::Mean)] reduction: LossReduction,
    ) -> Result<Tensor> {
        Classes::of(self, weight)?.labelled(self, target, ignore_index, reduction, 0.0)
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
        values.reduce(Reduction::Sum, Shape::from_slice(&[self.dim]), keepdim)
    }

    fn labelled(
        &self,
        log_probs: &Tensor,
        target: &Tensor,
        ignore_index: isize,
        reduction: LossReduction,
        smoothing: f64,
    ) -> Result<Tensor> {
        let labels = Labels::new(self, log_probs, target, ignore_index)?;
        let mut terms = labels.pick(&self.weighted(log_probs)?)?;
        if smoothing > 0.0 {
            let spread = self.sum(&self.weighted(log_probs)?, true)?.mul(smoothing / self.count as f64)?;
            terms = self.sum(&terms, true)?.mul(1.0 - smoothing)?.add(spread.masked_fill(&labels.values.lt(0)?, 0)?)?;
        }
        match reduction {
            LossReduction::None => self.sum(&terms, false)?.neg(),
            LossReduction::Sum => terms.neg()?.sum(),
            LossReduction::Mean if terms.numel() == 0 => terms.mean(),
            LossReduction::Mean => {
                let weights = match &self.weight {
                    Some(weight) => labels.pick(&weight.expanded(log_probs.shape())?)?,
                    None => fuse([&labels.values], |[label]| label.ge(0.0).cast(log_probs.dtype()))?,
                };
                // Dividing before the sum leaves no kernel to run after it.
                terms.mul((-1.0 / &weights.sum()?)?)?.sum()
            }
        }
    }
}

/// Labels that have been checked, with a class dim of size 1.
struct Labels<'a> {
    classes: &'a Classes,
    /// -1 where ignored.
    values: Tensor,
}

impl<'a> Labels<'a> {
    fn new(classes: &'a Classes, input: &Tensor, target: &Tensor, ignore_index: isize) -> Result<Self> {
        let mut shape = Shape::from_slice(input.shape());
        shape.remove(classes.dim);
        let (expected, dtype) = (&shape[..], target.dtype());
        ensure!(target.shape() == expected, Shape, "expected labels of shape {expected:?}, got {:?}", target.shape());
        ensure!(dtype == DType::I32, DType, "expected int32 labels, got {dtype}; convert them with `to(\"int32\")`");
        shape.insert(classes.dim, 1);
        let target = target.conform(DType::I32, input)?.reshaped(&shape)?;

        let values = fuse([&target], |[label]| {
            let (is_ignored, is_class) =
                (label.eq(ignore_index as f64), label.ge(0.0).and(label.lt(classes.count as f64)));
            label.unless(is_ignored, -1.0).requiring(is_class.or(is_ignored), Fault::IndexOutOfRange)
        });
        let values = values.map_err(|error| match error.kind() {
            ErrorKind::Data => Error::new(error.kind(), format_args!("a label is outside 0 to {}", classes.count - 1)),
            _ => error,
        })?;
        Ok(Self { classes, values })
    }

    /// Terms whose sum over the class dim is the element of `values` at each label, or 0 where that is ignored.
    fn pick(&self, values: &Tensor) -> Result<Tensor> {
        let Classes { dim, count, .. } = *self.classes;
        if count > FEW_CLASSES {
            return apply(Op::Gather { dim }, &[values, &self.values.relu()?])?.masked_fill(&self.values.lt(0)?, 0);
        }
        let classes = Tensor::indices(count, values.device()).before_dims(values.ndim() - dim - 1)?;
        Tensor::select_where(&classes.eq(&self.values)?, values, 0)
    }
}

//! Normalisation to zero mean and unit variance: over the batch, a layer, or groups of channels.

use crate::backend::Reduction;
use crate::graph::{Tensor, fuse, no_grad};
use crate::layout::{Result, Shape, bail, ensure};
use crate::ops::ops;

#[ops]
impl Tensor {
    /// Normalises each channel of `[batch, channels, …]` by the running statistics.
    ///
    /// With `training` it uses the batch's own instead, and moves the running ones, if any, towards them in place.
    pub fn batch_norm_with(
        &self,
        running_mean: Option<&Tensor>,
        running_var: Option<&Tensor>,
        #[option] weight: Option<&Tensor>,
        #[option] bias: Option<&Tensor>,
        #[option(false)] training: bool,
        #[option(0.1)] momentum: f64,
        #[option(1e-5)] eps: f64,
    ) -> Result<Tensor> {
        self.ensure_float()?;
        if self.shape() == [0] {
            return self.copy();
        }
        self.ensure_has_channels()?;
        let [weight, bias] = [self.per_channel(weight, "weight")?, self.per_channel(bias, "bias")?];
        let running =
            [self.per_channel(running_mean, "running mean")?, self.per_channel(running_var, "running variance")?];
        if !training {
            let [Some(mean), Some(variance)] = running else {
                bail!(Argument, "expected a running mean and a running variance, or `training: true`")
            };
            // Two numbers for each channel, which `compile` can fold into a convolution.
            let scale = scaled(variance.add(eps)?.rsqrt()?, weight)?;
            let shift = shifted(mean.mul(&scale)?.neg()?, bias)?;
            return fuse([self, &scale, &shift], |[x, scale, shift]| x * scale + shift);
        }

        let dims: Shape = (0..self.ndim()).filter(|&dim| dim != 1).collect();
        let count = self.count(&dims) as f64;
        ensure!(count != 1.0, Shape, "training needs more than one value for each channel");
        let is_paired = running_mean.is_some() == running_var.is_some();
        ensure!(is_paired, Argument, "expected both running statistics or neither");
        let moments = Moments::of(self, dims)?;
        let result = shifted(moments.centred.mul(scaled(moments.inverse_deviation(eps)?, weight)?)?, bias)?;
        if let (Some(mean), Some(variance), true) = (running_mean, running_var, count > 0.0) {
            let blend = |running: &Tensor, batch: &Tensor, correction: f64| {
                fuse([running, &batch.reshaped(running.shape())?], |[old, new]| {
                    old * (1.0 - momentum) + new * (momentum * correction)
                })
            };
            no_grad(|| {
                let new_mean = blend(mean, &moments.mean, 1.0)?;
                variance.assign(&blend(variance, &moments.variance, count / (count - 1.0))?)?;
                mean.assign(&new_mean)
            })?;
        }
        Ok(result)
    }

    /// Normalises over the last dims, which have `normalizedShape`, as do `weight` and `bias`.
    pub fn layer_norm_with(
        &self,
        normalized_shape: &[usize],
        #[option] weight: Option<&Tensor>,
        #[option] bias: Option<&Tensor>,
        #[option(1e-5)] eps: f64,
    ) -> Result<Tensor> {
        self.ensure_float()?;
        let fits = !normalized_shape.is_empty() && self.shape().ends_with(normalized_shape);
        ensure!(fits, Shape, "expected the last dims of the input to be {normalized_shape:?}, and at least one");
        for (operand, role) in [(weight, "weight"), (bias, "bias")] {
            operand.map_or(Ok(()), |operand| operand.ensure_fits(normalized_shape, self, role))?;
        }
        let moments = Moments::of(self, (self.ndim() - normalized_shape.len()..self.ndim()).collect())?;
        shifted(scaled(moments.centred.mul(moments.inverse_deviation(eps)?)?, weight.cloned())?, bias.cloned())
    }

    /// Normalises each sample of `[batch, channels, …]` within `numGroups` groups of channels.
    pub fn group_norm_with(
        &self,
        num_groups: usize,
        #[option] weight: Option<&Tensor>,
        #[option] bias: Option<&Tensor>,
        #[option(1e-5)] eps: f64,
    ) -> Result<Tensor> {
        self.ensure_float()?;
        self.ensure_has_channels()?;
        let (batch, channels) = (self.shape()[0], self.shape()[1]);
        let divides = num_groups > 0 && channels.is_multiple_of(num_groups);
        ensure!(divides, Shape, "{channels} channels do not make {num_groups} equal groups");
        let shape = [batch, num_groups, channels / num_groups, self.shape()[2..].iter().product()];
        let weight = self.per_channel(weight, "weight")?.map(|weight| weight.reshaped(&[shape[1], shape[2], 1]));
        let moments = Moments::of(&self.reshaped(&shape)?, Shape::from(&[2, 3]))?;
        let result = moments.centred.mul(scaled(moments.inverse_deviation(eps)?, weight.transpose()?)?)?;
        shifted(result.reshaped(self.shape())?, self.per_channel(bias, "bias")?)
    }
}

/// A tensor's statistics over some dims, which they keep with size 1.
struct Moments {
    mean: Tensor,
    /// The tensor less its mean.
    centred: Tensor,
    /// With no correction for bias.
    variance: Tensor,
}

impl Moments {
    fn of(input: &Tensor, dims: Shape) -> Result<Self> {
        // An empty input gets statistics of zero, which keep NaN out of the weight's gradient.
        let count = input.count(&dims).max(1) as f64;
        let average = |values: &Tensor| values.reduce(Reduction::Sum, dims.clone(), true)?.div(count);
        let mean = average(input)?;
        // Subtracting would negate the gradient before it is summed, which takes one more pass over it.
        let centred = input.add(mean.neg()?)?;
        Ok(Self { variance: average(&centred.square()?)?, mean, centred })
    }

    fn inverse_deviation(&self, eps: f64) -> Result<Tensor> {
        self.variance.add(eps)?.rsqrt()
    }
}

fn scaled(values: Tensor, weight: Option<Tensor>) -> Result<Tensor> {
    if let Some(weight) = weight { values.mul(weight) } else { Ok(values) }
}

fn shifted(values: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    if let Some(bias) = bias { values.add(bias) } else { Ok(values) }
}

impl Tensor {
    fn ensure_has_channels(&self) -> Result<()> {
        ensure!(self.ndim() >= 2, Shape, "expected an input of shape [batch, channels, …]");
        Ok(())
    }

    /// An operand with a value for each of this input's channels, shaped to broadcast.
    fn per_channel(&self, operand: Option<&Tensor>, role: &str) -> Result<Option<Tensor>> {
        let Some(operand) = operand else { return Ok(None) };
        operand.ensure_fits(&self.shape()[1..2], self, role)?;
        operand.before_dims(self.ndim() - 2).map(Some)
    }
}

//! Convolution and its transpose.

use crate::backend::ConvPass;
use crate::graph::{Op, Tensor, Value, apply};
use crate::layout::{Device, Edge, Result, Window, ensure};
use crate::ops::declare::Param;
use crate::ops::ops;

/// The zeros around the input of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// None.
    Valid,
    /// Enough to keep the input's size. An odd one goes at the end.
    Same,
    /// This many on each side, along the height and the width. In one dim, the two are equal.
    Zeros([usize; 2]),
}

impl Param<'_> for Padding {
    type Held = Self;
    const EXPECTED: &'static str = "one or two integers that are not negative, \"same\" or \"valid\"";

    fn hold(value: &mut Value, device: Device) -> Result<Option<Self>> {
        Ok(match value {
            Value::String(text) if &**text == "valid" => Some(Self::Valid),
            Value::String(text) if &**text == "same" => Some(Self::Same),
            _ => <[usize; 2]>::hold(value, device)?.map(Self::Zeros),
        })
    }

    fn lend(held: &Self) -> Self {
        *held
    }

    fn typescript() -> String {
        "Numbers | \"same\" | \"valid\"".into()
    }
}

#[ops]
impl Tensor {
    /// Slides a weight of `[out, in / groups, size]` along `[batch, in, length]`.
    pub fn conv1d_with(
        &self,
        weight: &Tensor,
        #[option] bias: Option<&Tensor>,
        #[option(&[1])] stride: &[usize],
        #[option(Padding::Valid)] padding: Padding,
        #[option(&[1])] dilation: &[usize],
        #[option(1)] groups: usize,
    ) -> Result<Tensor> {
        ensure!(weight.ndim() == 3, Shape, "expected a weight of shape [out, in / groups, size]");
        let is_pair = matches!(padding, Padding::Zeros([first, second]) if first != second);
        let are_single = stride.len() == 1 && dilation.len() == 1 && !is_pair;
        ensure!(are_single, Argument, "`stride`, `padding` and `dilation` take one integer each");
        let padding = if let Padding::Zeros([_, zeros]) = padding { Padding::Zeros([0, zeros]) } else { padding };
        let weight = weight.reshaped(&[weight.shape()[0], weight.shape()[1], 1, weight.shape()[2]])?;
        self.as_images(1, &|images| images.convolve(&weight, bias, [1, stride[0]], padding, [1, dilation[0]], groups))
    }

    /// Slides a weight of `[out, in / groups, height, width]` over `[batch, in, height, width]`.
    pub fn conv2d_with(
        &self,
        weight: &Tensor,
        #[option] bias: Option<&Tensor>,
        #[option([1, 1])] stride: [usize; 2],
        #[option(Padding::Valid)] padding: Padding,
        #[option([1, 1])] dilation: [usize; 2],
        #[option(1)] groups: usize,
    ) -> Result<Tensor> {
        ensure!(weight.ndim() == 4, Shape, "expected a weight of shape [out, in / groups, height, width]");
        self.as_images(2, &|images| images.convolve(weight, bias, stride, padding, dilation, groups))
    }

    /// The transpose of `conv2d`, with a weight of `[in, out / groups, height, width]`. A stride enlarges the image.
    pub fn conv_transpose2d_with(
        &self,
        weight: &Tensor,
        #[option] bias: Option<&Tensor>,
        #[option([1, 1])] stride: [usize; 2],
        #[option([0, 0])] padding: [usize; 2],
        #[option([0, 0])] output_padding: [usize; 2],
        #[option(1)] groups: usize,
        #[option([1, 1])] dilation: [usize; 2],
    ) -> Result<Tensor> {
        ensure!(weight.ndim() == 4, Shape, "expected a weight of shape [in, out / groups, height, width]");
        self.as_images(2, &|images| {
            weight.ensure_groups(groups)?;
            images.ensure_channels(weight.shape()[0])?;
            let mut window = Window { size: weight.plane(), stride, padding, dilation };
            window.ensure_positive()?;
            let mut size = [0; 2];
            for axis in 0..2 {
                let extra = output_padding[axis];
                let is_small = extra < stride[axis].max(dilation[axis]);
                ensure!(
                    is_small,
                    Argument,
                    "`outputPadding` must be less than the stride or the dilation, got {extra}"
                );
                let steps = (images.plane()[axis] - 1) as f64 * stride[axis] as f64;
                let len = steps + window.reach(axis) as f64 + extra as f64 - 2.0 * padding[axis] as f64;
                ensure!(len >= 1.0, Shape, "a padding of {} leaves no output", padding[axis]);
                size[axis] = len as usize;
            }
            window.place(size, Edge::Inside)?;
            let shape = [images.shape()[0], weight.shape()[1] * groups, size[0], size[1]];
            images.slide(ConvPass::InputGrad, weight, bias, window, groups, shape)
        })
    }
}

impl Tensor {
    fn convolve(
        &self,
        weight: &Tensor,
        bias: Option<&Tensor>,
        stride: [usize; 2],
        padding: Padding,
        dilation: [usize; 2],
        groups: usize,
    ) -> Result<Tensor> {
        weight.ensure_groups(groups)?;
        self.ensure_channels(weight.shape()[1] * groups)?;
        let mut window = Window { size: weight.plane(), stride, padding: [0, 0], dilation };
        window.ensure_positive()?;
        let [height, width] = if padding == Padding::Same {
            ensure!(stride == [1, 1], Argument, "\"same\" padding needs a stride of 1");
            let total = [0, 1].map(|axis| usize::try_from(window.reach(axis) - 1).unwrap_or(usize::MAX));
            window.padding = total.map(|total| total / 2);
            window.place([0, 1].map(|axis| self.plane()[axis] + total[axis] % 2), Edge::Inside)?
        } else {
            if let Padding::Zeros(zeros) = padding {
                window.padding = zeros;
            }
            window.place(self.plane(), Edge::Inside)?
        };
        self.slide(ConvPass::Forward, weight, bias, window, groups, [self.shape()[0], weight.shape()[0], height, width])
    }

    /// Runs one pass of a convolution over these images, whose result has `shape`.
    pub(super) fn slide(
        &self,
        pass: ConvPass,
        weight: &Tensor,
        bias: Option<&Tensor>,
        window: Window,
        groups: usize,
        shape: [usize; 4],
    ) -> Result<Tensor> {
        weight.ensure_dtype(self.dtype(), "weight")?;
        let op = Op::Conv { pass, window, groups, shape: shape.into() };
        let Some(bias) = bias else { return apply(op, &[self, weight]) };
        bias.ensure_fits(&shape[1..2], self, "bias")?;
        apply(op, &[self, weight, &bias.before_dims(2)?])
    }

    fn ensure_groups(&self, groups: usize) -> Result<()> {
        let filters = self.shape()[0];
        ensure!(self.numel() > 0, Shape, "the weight is empty");
        ensure!(
            filters.is_multiple_of(groups),
            Shape,
            "the weight's {filters} filters do not make {groups} equal groups"
        );
        Ok(())
    }

    fn ensure_channels(&self, expected: usize) -> Result<()> {
        let channels = self.shape()[1];
        ensure!(channels == expected, Shape, "the weight expects {expected} input channels, got {channels}");
        Ok(())
    }
}

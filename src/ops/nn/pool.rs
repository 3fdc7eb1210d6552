//! Pooling over windows of a fixed size.

use super::resize::table;
use crate::backend::ConvPass;
use crate::graph::{Op, Tensor, apply};
use crate::layout::{Edge, Result, Window, bail, ensure};
use crate::ops::ops;

#[ops]
impl Tensor {
    /// The largest element of each window, or the first of equals. The stride is `kernelSize` unless given.
    pub fn max_pool2d_with(
        &self,
        kernel_size: [usize; 2],
        #[option(&[])] stride: &[usize],
        #[option([0, 0])] padding: [usize; 2],
        #[option([1, 1])] dilation: [usize; 2],
        #[option(false)] ceil_mode: bool,
    ) -> Result<Tensor> {
        self.as_images(2, &|images| {
            let mut window = Window { size: kernel_size, stride: stride_or(stride, kernel_size)?, padding, dilation };
            let shape = images.pooled_shape(&mut window, ceil_mode)?.into();
            apply(Op::MaxPool { window, shape }, &[images])
        })
    }

    /// The mean of each window. The stride is `kernelSize` unless given.
    pub fn avg_pool2d_with(
        &self,
        kernel_size: [usize; 2],
        #[option(&[])] stride: &[usize],
        #[option([0, 0])] padding: [usize; 2],
        #[option(false)] ceil_mode: bool,
        #[option(true)] count_include_pad: bool,
        #[option] divisor_override: Option<isize>,
    ) -> Result<Tensor> {
        ensure!(divisor_override != Some(0), Argument, "`divisorOverride` must not be 0");
        self.as_images(2, &|images| {
            let stride = stride_or(stride, kernel_size)?;
            let mut window = Window { size: kernel_size, stride, padding, dilation: [1, 1] };
            let shape @ [n, c, height, width] = images.pooled_shape(&mut window, ceil_mode)?;
            let size = images.plane();
            let taps = |axis: usize, output: usize| {
                let skipped = if count_include_pad { 0 } else { padding[axis] };
                let (start, limit) = (output * window.stride[axis], size[axis] + 2 * padding[axis] - skipped);
                ((start + kernel_size[axis]).min(limit) - start.max(skipped)) as f64
            };
            let is_whole =
                |axis: usize| [0, shape[2 + axis] - 1].map(|o| taps(axis, o)) == [kernel_size[axis] as f64; 2];
            let divisor = divisor_override.map(|divisor| divisor as f64);
            let divisor = divisor.or((is_whole(0) && is_whole(1)).then(|| taps(0, 0) * taps(1, 0)));

            let weight = Tensor::constant(1.0 / divisor.unwrap_or(1.0), &[], self.dtype(), self.device());
            let weight = weight.expanded(&[1, 1, kernel_size[0], kernel_size[1]])?;
            let planes = images.reshaped(&[n * c, 1, size[0], size[1]])?;
            let pooled = planes.slide(ConvPass::Forward, &weight, None, window, 1, [n * c, 1, height, width])?;
            let pooled = pooled.reshaped(&shape)?;
            if divisor.is_some() {
                return Ok(pooled);
            }
            pooled.div(table(&shape[2..], self.dtype(), self.device(), &|i| taps(0, i / width) * taps(1, i % width))?)
        })
    }
}

fn stride_or(stride: &[usize], kernel_size: [usize; 2]) -> Result<[usize; 2]> {
    Ok(match *stride {
        [] => kernel_size,
        [both] => [both; 2],
        [down, across] => [down, across],
        _ => bail!(Argument, "`stride` must be one or two integers, got {stride:?}"),
    })
}

impl Tensor {
    fn pooled_shape(&self, window: &mut Window, ceil_mode: bool) -> Result<[usize; 4]> {
        for (padding, size) in window.padding.into_iter().zip(window.size) {
            ensure!(padding <= size / 2, Argument, "the padding must be at most half the kernel size, got {padding}");
        }
        let [height, width] = window.place(self.plane(), if ceil_mode { Edge::Overhanging } else { Edge::Inside })?;
        Ok([self.shape()[0], self.shape()[1], height, width])
    }
}

//! What convolution and pooling share: images with or without a batch dim, and where a window fits in them.

use crate::graph::Tensor;
use crate::layout::{MAX_ELEMENTS, Result, Window, bail, checked_numel, ensure};

/// How the last window along a dim may lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edge {
    /// Within the padding.
    Inside,
    /// Partly past the padding, if it starts before the input ends.
    Overhanging,
}

impl Window {
    /// The distance that the taps cover along `axis`.
    pub(super) fn reach(&self, axis: usize) -> u64 {
        (self.size[axis] as u64 - 1).saturating_mul(self.dilation[axis] as u64).saturating_add(1)
    }

    pub(super) fn ensure_positive(&self) -> Result<()> {
        for (name, pair) in [("kernel size", self.size), ("stride", self.stride), ("dilation", self.dilation)] {
            ensure!(!pair.contains(&0), Argument, "the {name} must be at least 1, got 0");
        }
        Ok(())
    }

    /// How many windows fit in an image of `size`. Steps that are never taken shrink, so that no kernel overflows.
    pub(super) fn place(&mut self, size: [usize; 2], edge: Edge) -> Result<[usize; 2]> {
        self.ensure_positive()?;
        let padded = [0, 1].map(|axis| size[axis].saturating_add(self.padding[axis].saturating_mul(2)));
        ensure!(checked_numel(&padded).is_ok(), Shape, "a padded image has at most {MAX_ELEMENTS} elements");
        let mut counts = [0; 2];
        for axis in 0..2 {
            let (reach, stride, padded) = (self.reach(axis), self.stride[axis] as u64, padded[axis]);
            let overhang = if edge == Edge::Overhanging { stride - 1 } else { 0 };
            let room = (padded as u64).saturating_add(overhang).checked_sub(reach);
            let Some(room) = room.filter(|_| reach <= MAX_ELEMENTS as u64) else {
                bail!(
                    Shape,
                    "a window that spans {reach} does not fit in an input that spans {padded} with its padding"
                )
            };
            let last = room / stride;
            let starts_outside = overhang > 0 && last * stride >= (size[axis] + self.padding[axis]) as u64;
            counts[axis] = last as usize + usize::from(!starts_outside);
            self.stride[axis] = self.stride[axis].min(padded);
            if self.size[axis] == 1 {
                self.dilation[axis] = 1;
            }
        }
        Ok(counts)
    }
}

impl Tensor {
    /// Applies `f`, which maps `[n, c, h, w]` to another such, to an input with `dims` (1 or 2) spatial dims and
    /// perhaps no batch dim. A signal is an image of height 1.
    pub(super) fn as_images(&self, dims: usize, f: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        self.ensure_float()?;
        let names = if dims == 1 { "length" } else { "height, width" };
        let is_batch = self.ndim() == dims + 2;
        let fits = is_batch || self.ndim() == dims + 1;
        ensure!(fits, Shape, "expected an input of shape [batch, channels, {names}], or [channels, {names}]");
        let present = || (0..4).filter(|&dim| [is_batch, true, dims == 2, true][dim]);
        let mut shape = [1; 4];
        present().zip(self.shape()).for_each(|(dim, &size)| shape[dim] = size);
        ensure!(!shape[1..].contains(&0), Shape, "only the batch dim of the input may be empty");
        let result = f(&self.reshaped(&shape)?)?;
        result.reshaped(&present().map(|dim| result.shape()[dim]).collect::<Vec<_>>())
    }

    /// The height and width of `[n, c, h, w]`.
    pub(super) fn plane(&self) -> [usize; 2] {
        [self.shape()[2], self.shape()[3]]
    }
}

//! The geometry of a window that slides over an image.

use serde::{Deserialize, Serialize};

use super::{MAX_ELEMENTS, Result, bail, checked_numel, ensure};

/// A sliding window, for convolution and pooling. Each pair is height, then width.
///
/// Tap `k` of output `o` reads the input at `o * stride + k * dilation - padding`. Kernels take the sizes of the input
/// and output from their operands and skip taps that fall outside the input, on either side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The number of taps.
    pub size: [usize; 2],
    /// The distance between outputs.
    pub stride: [usize; 2],
    /// How far the first window starts before the input.
    pub padding: [usize; 2],
    /// The distance between taps.
    pub dilation: [usize; 2],
}

/// How the last window along a dim may lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    /// Within the padding.
    Inside,
    /// Partly past the padding, if it starts before the input ends.
    Overhanging,
}

impl Window {
    /// The distance that the taps cover along `axis`.
    pub fn reach(&self, axis: usize) -> u64 {
        (self.size[axis] as u64 - 1).saturating_mul(self.dilation[axis] as u64).saturating_add(1)
    }

    /// Refuses a size, stride or dilation of 0.
    pub fn ensure_positive(&self) -> Result<()> {
        for (name, pair) in [("kernel size", self.size), ("stride", self.stride), ("dilation", self.dilation)] {
            ensure!(!pair.contains(&0), Argument, "the {name} must be at least 1, got 0");
        }
        Ok(())
    }

    /// How many windows fit in an image of `size`. Steps that are never taken shrink, so that no kernel overflows.
    pub fn place(&mut self, size: [usize; 2], edge: Edge) -> Result<[usize; 2]> {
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

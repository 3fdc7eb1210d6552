//! The geometry of a window that slides over an image.

use serde::{Deserialize, Serialize};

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

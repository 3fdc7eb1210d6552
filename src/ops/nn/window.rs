//! What convolution and pooling share: images with or without a batch dim.

use crate::graph::Tensor;
use crate::layout::{Result, ensure};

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

//! Ordering elements along a dim. NaN counts as the largest value, and equal elements keep their order.

use super::ops;
use crate::backend::Reduction;
use crate::graph::{Op, Tensor, apply};
use crate::layout::{Result, ensure, resolve_dim};

#[ops]
impl Tensor {
    /// The indices that sort along `dim`. Equal elements keep their order.
    pub fn argsort_with(&self, #[option(-1)] dim: isize, #[option(false)] descending: bool) -> Result<Tensor> {
        self.along_last(dim, |rows| apply(Op::Argsort { descending, count: rows.shape()[rows.ndim() - 1] }, &[rows]))
    }

    /// The sorted values and their indices. Equal elements keep their order.
    pub fn sort_with(&self, #[option(-1)] dim: isize, #[option(false)] descending: bool) -> Result<(Tensor, Tensor)> {
        let indices = self.argsort_with(dim, descending)?;
        Ok((self.gather(dim, &indices)?, indices))
    }

    /// The `k` largest, or smallest, values along `dim` in order, and their indices.
    pub fn topk_with(
        &self,
        k: usize,
        #[option(-1)] dim: isize,
        #[option(true)] largest: bool,
    ) -> Result<(Tensor, Tensor)> {
        let axis = resolve_dim(dim, self.ndim())?;
        let size = self.shape().get(axis).copied().unwrap_or(1);
        ensure!(k <= size, Argument, "`k` must be at most {size}, got {k}");
        let indices = if self.ndim() == 0 {
            self.argsort()?
        } else if k == 1 && largest {
            self.reduce(Reduction::ArgMax, [axis][..].into(), true)?
        } else {
            self.along_last(dim, |rows| apply(Op::Argsort { descending: largest, count: k }, &[rows]))?
        };
        Ok((self.gather(dim, &indices)?, indices))
    }
}

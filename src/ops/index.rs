//! Reading and writing elements by index.

use super::ops;
use crate::graph::{Op, Span, Tensor, View, apply};
use crate::layout::{DType, Result, ensure, resolve_dim};

#[ops]
impl Tensor {
    /// The elements that `index` names along `dim`. The result has the shape of `index`.
    pub fn gather(&self, dim: isize, index: &Tensor) -> Result<Tensor> {
        let dim = resolve_dim(dim, self.ndim())?;
        index.ensure_dtype(DType::I32, "index")?;
        let (source, picks) = (self.at_least_1d()?, index.conform(DType::I32, self)?.at_least_1d()?);
        apply(Op::Gather { dim }, &[&source.trimmed_to(&picks, Some(dim))?, &picks])?.reshaped(index.shape())
    }
}

impl Tensor {
    pub(crate) fn at_least_1d(&self) -> Result<Tensor> {
        if self.ndim() == 0 { self.reshaped(&[1]) } else { Ok(self.clone()) }
    }

    /// The corner of this tensor that `index` covers, in every dim but `except`.
    fn trimmed_to(&self, index: &Tensor, except: Option<usize>) -> Result<Tensor> {
        ensure!(
            index.ndim() == self.ndim(),
            Shape,
            "expected an index with {} dims, got {}",
            self.ndim(),
            index.ndim()
        );
        let mut spans = Vec::new();
        for (dim, (&size, &len)) in self.shape().iter().zip(index.shape()).enumerate() {
            if Some(dim) != except && len != size {
                ensure!(len < size, Shape, "the index has size {len} in dim {dim}, where at most {size} fits");
                spans.push(Span { dim, start: 0, len, step: 1 });
            }
        }
        if spans.is_empty() { Ok(self.clone()) } else { self.view(View::Slice(spans)) }
    }
}

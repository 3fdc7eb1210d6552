//! Measures of spread and size: formulas over the plain reductions.

use super::ops;
use crate::backend::Reduction;
use crate::graph::{Tensor, fuse};
use crate::layout::Result;

#[ops]
impl Tensor {
    /// The variance over `dim`, or over everything. The divisor is the count less `correction`.
    pub fn var_with(
        &self,
        #[option] dim: Option<&[isize]>,
        #[option(1.0)] correction: f64,
        #[option(false)] keepdim: bool,
    ) -> Result<Tensor> {
        let freedom = self.count(&self.reduced_dims(dim)?) as f64 - correction;
        self.sub(self.mean_with(dim, true)?)?.square()?.sum_with(dim, keepdim)?.div(freedom.max(0.0))
    }

    /// The square root of `var`.
    pub fn std_with(
        &self,
        #[option] dim: Option<&[isize]>,
        #[option(1.0)] correction: f64,
        #[option(false)] keepdim: bool,
    ) -> Result<Tensor> {
        self.var_with(dim, correction, keepdim)?.flat_at_zero(0.0, Tensor::sqrt)
    }

    /// `log(sum(exp(x)))` over `dim`, computed without overflow.
    pub fn logsumexp_with(&self, dim: &[isize], #[option(false)] keepdim: bool) -> Result<Tensor> {
        let (x, dims) = (self.cast(self.dtype().to_float())?, self.reduced_dims(Some(dim))?);
        if self.numel() == 0 {
            return x.reduce(Reduction::Sum, dims, keepdim)?.log();
        }
        let largest = x.detached().reduce(Reduction::Max, dims.clone(), true)?;
        let shift = fuse([&largest], |[largest]| largest.unless(largest.is_inf(), 0.0))?;
        let sums = fuse([&x, &shift], |[x, shift]| (x - shift).exp())?.reduce(Reduction::Sum, dims, keepdim)?;
        fuse([&sums, &shift.reshaped(sums.shape())?], |[sum, shift]| sum.log() + shift)
    }

    /// The `p`-norm of the vectors along `dim`, or of everything. `p` may be 0, negative or infinite.
    pub fn norm_with(
        &self,
        #[option(2.0)] p: f64,
        #[option] dim: Option<&[isize]>,
        #[option(false)] keepdim: bool,
    ) -> Result<Tensor> {
        self.ensure_float()?;
        let sum = |terms: Tensor| terms.sum_with(dim, keepdim);
        match p {
            0.0 => sum(self.sign()?.abs()?.masked_fill(&self.isnan()?, 1)?),
            1.0 => sum(self.abs()?),
            2.0 => sum(self.square()?)?.flat_at_zero(0.0, Tensor::sqrt),
            f64::INFINITY => self.abs()?.max_with(dim, keepdim),
            f64::NEG_INFINITY => self.abs()?.min_with(dim, keepdim),
            _ => {
                let at_zero = if p < 0.0 { f64::INFINITY } else { 0.0 };
                sum(self.abs()?.flat_at_zero(at_zero, |x| x.pow(p))?)?.flat_at_zero(at_zero, |sum| sum.pow(1.0 / p))
            }
        }
    }

    /// Divides the vectors along `dim` by their `p`-norm, or by `eps` if that is larger.
    pub fn normalize_with(
        &self,
        #[option(2.0)] p: f64,
        #[option(&[1])] dim: &[isize],
        #[option(1e-12)] eps: f64,
    ) -> Result<Tensor> {
        self.div(self.norm_with(p, Some(dim), true)?.clamp_between(eps, f64::INFINITY)?)
    }
}

impl Tensor {
    /// `f` of this tensor, which is `at_zero` at 0. There its gradient is 0, as PyTorch has it, rather than infinite.
    fn flat_at_zero(&self, at_zero: f64, f: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        if !self.requires_grad() {
            return f(self);
        }
        let is_zero = self.eq(0)?;
        f(&self.masked_fill(&is_zero, 1)?)?.masked_fill(&is_zero, at_zero)
    }
}

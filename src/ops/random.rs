//! Seeded random numbers. Each draw takes the next key of one sequence, from which either device computes the same bits.

use std::cell::Cell;
use std::f64::consts::TAU;

use super::operand::result_type;
use super::{Operand, ops};
use crate::backend::Kernel;
use crate::graph::{Tensor, default_device, exec, fuse};
use crate::layout::{DType, Device, Fault, Result, Shape, bail, broadcast_shapes, ensure};

/// Past this, a float64 no longer holds every integer.
const MAX_SEED: f64 = (1u64 << 53) as f64;
/// How many values [`random_bits`] can take.
const BIT_PATTERNS: f64 = (1u64 << 31) as f64;

thread_local! {
    static STATE: Cell<u64> = Cell::new(first_state());
}

#[cfg(not(target_arch = "wasm32"))]
fn first_state() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}

/// WebAssembly has no entropy of its own, so the bindings seed it.
#[cfg(target_arch = "wasm32")]
fn first_state() -> u64 {
    0
}

/// SplitMix64 (Steele, Lea and Flood, "Fast splittable pseudorandom number generators", 2014).
fn next_key() -> [f64; 2] {
    STATE.set(STATE.get().wrapping_add(0x9E37_79B9_7F4A_7C15));
    let mut key = STATE.get();
    key = (key ^ key >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    key = (key ^ key >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    key ^= key >> 31;
    [(key >> 32) as u32, key as u32].map(f64::from)
}

#[ops]
impl Tensor {
    /// Restarts the random numbers, so that the same calls give the same draws on either device.
    pub fn manual_seed(seed: f64) -> Result<()> {
        ensure!(seed == seed.trunc() && seed.abs() <= MAX_SEED, Argument, "`seed` must be an integer, got {seed}");
        // As a host scalar, so that a compiled function seeds again on every call.
        let [] = exec::host_scalars(DType::F64, default_device(), move || {
            STATE.set(seed as i64 as u64);
            Ok([])
        })?;
        Ok(())
    }

    /// Uniform draws from `[0, 1)`.
    pub fn rand_with(
        #[spread] shape: &[usize],
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        ensure!(dtype.is_float(), DType, "expected float32 or float64, got {dtype}");
        uniform(shape, device.unwrap_or_else(default_device))?.cast(dtype)?.as_leaf(requires_grad)
    }

    /// Draws from the standard normal distribution.
    pub fn randn_with(
        #[spread] shape: &[usize],
        #[option(DType::F32)] dtype: DType,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        let (u, v) = (Tensor::rand_with(shape, dtype, device, false)?, Tensor::rand_with(shape, dtype, device, false)?);
        // The Box–Muller transform, with the angle centred on 0, where a GPU's cosine is most accurate.
        fuse([&u, &v], |[u, v]| ((-u).log1p() * -2.0).sqrt() * ((v - 0.5) * TAU).cos())?.as_leaf(requires_grad)
    }

    /// `rand` with the shape, dtype and device of `input`.
    pub fn rand_like(&self) -> Result<Tensor> {
        Tensor::rand_with(self.shape(), self.dtype(), Some(self.device()), false)
    }

    /// `randn` with the shape, dtype and device of `input`.
    pub fn randn_like(&self) -> Result<Tensor> {
        Tensor::randn_with(self.shape(), self.dtype(), Some(self.device()), false)
    }

    /// Uniform integers from `low` up to, but without, `high`. `randint(high, size)` starts from 0.
    #[name = "randint"]
    fn randint_in_either_form(
        low: isize,
        high: &[isize],
        #[optional] size: Option<&[usize]>,
        #[option(DType::I32)] dtype: DType,
        #[option] device: Option<Device>,
    ) -> Result<Tensor> {
        let device = device.unwrap_or_else(default_device);
        let as_shape: Option<Shape> = high.iter().map(|&size| size.try_into().ok()).collect();
        match (high, size, as_shape) {
            (&[high], Some(shape), _) => Tensor::randint(low, high, shape, device)?.cast(dtype),
            (_, None, Some(shape)) => Tensor::randint(0, low, &shape, device)?.cast(dtype),
            _ => bail!(Argument, "expected `(high, size)` or `(low, high, size)`"),
        }
    }

    /// The integers below `n`, in a random order.
    pub fn randperm_with(
        n: usize,
        #[option(DType::I32)] dtype: DType,
        #[option] device: Option<Device>,
    ) -> Result<Tensor> {
        random_bits(&[n], device.unwrap_or_else(default_device))?.argsort()?.cast(dtype)
    }

    /// Normal draws of shape `size`, or of the shape that `mean` and `std` broadcast to. They have no gradient.
    pub fn normal_with(
        mean: impl Operand,
        std: impl Operand,
        #[optional] size: Option<&[usize]>,
        #[option] dtype: Option<DType>,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
    ) -> Result<Tensor> {
        let device = [mean, std].into_iter().find(|operand| !operand.is_number()).map(Tensor::device).or(device);
        let dtype = dtype.unwrap_or(result_type(&[mean, std]).to_float());
        let shape = broadcast_shapes(mean.shape(), std.shape())?;
        let noise = Tensor::randn_with(size.unwrap_or(&shape), dtype, device, false)?;
        let is_negative = std.as_constant().is_some_and(|std| std < 0.0);
        ensure!(!is_negative, Argument, "{}", Fault::NegativeDeviation.message());
        let (mean, std) = (mean.broadcast_into(&noise)?.detached(), std.broadcast_into(&noise)?.detached());
        fuse([&noise, &mean, &std], |[z, mean, std]| (z * std + mean).requiring(std.ge(0.0), Fault::NegativeDeviation))?
            .as_leaf(requires_grad)
    }

    /// For each element, 1 with that probability and otherwise 0.
    pub fn bernoulli(&self) -> Result<Tensor> {
        self.ensure_float()?;
        let (draws, dtype) = (uniform(self.shape(), self.device())?, self.dtype());
        fuse([&draws, &self.detached()], |[u, p]| {
            u.cast(dtype).lt(p).cast(dtype).requiring(p.ge(0.0).and(p.le(1.0)), Fault::BadProbability)
        })
    }

    /// Draws `numSamples` indices from each row of weights. Without `replacement`, none is drawn twice.
    pub fn multinomial_with(&self, num_samples: usize, #[optional(false)] replacement: bool) -> Result<Tensor> {
        self.ensure_float()?;
        ensure!(matches!(self.ndim(), 1 | 2), Shape, "expected 1 or 2 dims, got {}", self.ndim());
        let categories = self.shape()[self.ndim() - 1];
        let needed = if replacement { 1 } else { num_samples };
        ensure!(num_samples > 0 && needed <= categories, Argument, "cannot draw {num_samples} of {categories}");
        let weights = self.detached();
        let possible = weights.gt(0)?.sum_with(Some(&[-1]), true)?;
        let weights = fuse([&weights, &possible], |[w, possible]| {
            w.requiring(w.ge(0.0).unless(w.is_inf(), 0.0).and(possible.ge(needed as f64)), Fault::BadProbability)
        })?;
        if replacement && num_samples > 1 {
            return draw_with_replacement(&weights, num_samples);
        }
        // The first to ring among exponential clocks that run at these rates.
        let speeds =
            fuse([&weights, &weights.rand_like()?], |[w, u]| (w / (1e-9 - (-u).log1p())).only_if(w.gt(0.0), -1.0))?;
        Ok(speeds.topk(num_samples)?.1)
    }

    /// While `training`, zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`.
    pub fn dropout_with(&self, #[optional(0.5)] p: f64, #[optional(true)] training: bool) -> Result<Tensor> {
        ensure!((0.0..=1.0).contains(&p), Argument, "`p` must be from 0 to 1, got {p}");
        if !training || p == 0.0 {
            return Ok(self.clone());
        }
        self.ensure_float()?;
        let scale = if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 };
        self.mul(fuse([&uniform(self.shape(), self.device())?], |[u]| u.ge(p).cast(self.dtype()) * scale)?)
    }
}

impl Tensor {
    /// Uniform integers from `low` up to, but without, `high`.
    pub fn randint(low: isize, high: isize, shape: &[usize], device: Device) -> Result<Tensor> {
        let range = high as f64 - low as f64;
        let fits = (1.0..BIT_PATTERNS).contains(&range) && i32::try_from(low).and(i32::try_from(high)).is_ok();
        ensure!(fits, Argument, "`high` must be above `low`, by less than 2^31; got {low} and {high}");
        // Patterns past the last whole multiple of the range would favour small results, so they are drawn again.
        let surplus = BIT_PATTERNS % range;
        let mut bits = random_bits(shape, device)?;
        let mut share_left = surplus / BIT_PATTERNS;
        while share_left > 1e-6 {
            let again = random_bits(shape, device)?;
            bits = fuse([&bits, &again], |[bits, again]| bits.only_if(bits.lt(BIT_PATTERNS - surplus), again))?;
            share_left *= surplus / BIT_PATTERNS;
        }
        fuse([&bits], |[bits]| bits.fmod(range) + low as f64)
    }
}

/// `float32` draws from `[0, 1)`, with 24 random bits each.
fn uniform(shape: &[usize], device: Device) -> Result<Tensor> {
    let key = exec::host_scalars(DType::F64, device, || Ok(next_key()))?;
    exec::compute(&Kernel::Random, &key, shape, DType::F32).map(Tensor::from)
}

/// Integers with 31 random bits each.
fn random_bits(shape: &[usize], device: Device) -> Result<Tensor> {
    fuse([&uniform(shape, device)?, &uniform(shape, device)?], |[high, low]| {
        (high * 32768.0).cast(DType::I32) * 65536.0 + (low * 65536.0).cast(DType::I32)
    })
}

/// Finds uniform draws among the running sums of the weights, by a binary search of all of them at once.
fn draw_with_replacement(weights: &Tensor, count: usize) -> Result<Tensor> {
    let (dim, sums) = (weights.ndim() - 1, weights.cumsum(-1)?);
    let last = weights.shape()[dim] - 1;
    let shape: Shape = weights.shape()[..dim].iter().copied().chain([count]).collect();
    let targets = uniform(&shape, weights.device())?.mul(sums.narrowed(dim, last, 1)?)?;
    let mut found = Tensor::constant(0.0, &shape, DType::I32, weights.device()).copy()?;
    for bit in (0..usize::BITS - last.leading_zeros()).rev() {
        let probes = fuse([&found], |[found]| (found + f64::from((1 << bit) - 1)).min((last - 1) as f64))?;
        let passed = sums.gather(-1, &probes)?.le(&targets)?;
        found = fuse([&found, &probes, &passed], |[found, probe, passed]| (probe + 1.0).only_if(passed, found))?;
    }
    Ok(found)
}

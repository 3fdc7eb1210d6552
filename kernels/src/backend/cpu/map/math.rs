//! Vectorised `float32` functions, each with a relative error under 1e-6.
//!
//! Each function here returns a closure that holds its constants, to be made once outside a loop. The polynomials are
//! minimax fits for relative error on the intervals that are given, lowest power first.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, LOG2_E};

use bytemuck::cast;

use crate::backend::cpu::simd::{Vector, constants, f32x4, i32x4};

/// Adding this to a float under 2²² rounds it to a whole number, which then sits in the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;
const MANTISSA_BITS: u32 = 23;
const MAX_ANGLE: f32 = 8192.0;
/// ln 2 as the sum of two floats, the first so short that its product with any exponent is exact.
const LN_2_PARTS: [f32; 2] = [0.693_145_75, 1.428_606_8e-6];

#[inline(always)]
fn polynomial<const N: usize>(x: f32x4, coefficients: &[f32x4; N]) -> f32x4 {
    let mut sum = coefficients[N - 1];
    for i in (0..N - 1).rev() {
        sum = sum.madd(x, coefficients[i]);
    }
    sum
}

/// The power of two whose biased exponent is in the low bits of `exponent`.
#[inline(always)]
fn power_of_two(exponent: i32x4) -> f32x4 {
    cast(exponent << MANTISSA_BITS)
}

/// `x` times 2ᵏ, from `k + 254`. It goes in two halves, so that subnormals and infinity come about by rounding.
#[inline(always)]
fn times_power_of_two(x: f32x4, exponent: i32x4) -> f32x4 {
    let half: i32x4 = exponent >> 1;
    x * power_of_two(half) * power_of_two(exponent - half)
}

/// Splits `x` into `k ln 2 + r` with `|r| ≤ ln 2 / 2`, giving `k + BIAS` in the low bits of a word, and `r`.
#[inline(always)]
fn split_by_ln_2<const BIAS: u8>() -> impl Fn(f32x4) -> (i32x4, f32x4) {
    let [log2_e, rounder, high, low] = constants![LOG2_E, ROUNDER + BIAS as f32, -LN_2_PARTS[0], -LN_2_PARTS[1]];
    #[inline(always)]
    move |x| {
        let rounded = x.madd(log2_e, rounder);
        let k = rounded - rounder;
        (cast(rounded), k.madd(low, k.madd(high, x)))
    }
}

/// eʳ for `|r| ≤ ln 2 / 2`.
#[inline(always)]
fn exp_series() -> [f32x4; 6] {
    constants![1.0, 0.999_999_7, 0.499_991_48, 0.166_676_37, 0.041_898_098, 0.008_290_283]
}

#[inline(always)]
pub fn exp() -> impl Fn(f32x4) -> f32x4 {
    let (split, series, [least, most]) = (split_by_ln_2::<254>(), exp_series(), constants![-105.0, 89.0]);
    #[inline(always)]
    move |x| {
        let (k, r) = split(x.loose_max(least).loose_min(most));
        times_power_of_two(polynomial(r, &series), k).or_nan(x)
    }
}

/// A quicker `exp` for arguments up to 88, which gives 0 where the result would be subnormal.
#[inline(always)]
pub fn bounded_exp() -> impl Fn(f32x4) -> f32x4 {
    let (split, series, [least]) = (split_by_ln_2::<127>(), exp_series(), constants![-87.5]);
    #[inline(always)]
    move |x| {
        let (k, r) = split(x);
        (polynomial(r, &series) * power_of_two(k)) & !x.simd_lt(least)
    }
}

#[inline(always)]
pub fn sigmoid() -> impl Fn(f32x4) -> f32x4 {
    let (exp, [zero, one, least]) = (bounded_exp(), constants![0.0, 1.0, -88.0]);
    #[inline(always)]
    move |x| (one / (one + exp(zero - x))) & !x.simd_lt(least)
}

#[inline(always)]
pub fn expm1() -> impl Fn(f32x4) -> f32x4 {
    let (split, [least, most, half]) = (split_by_ln_2::<126>(), constants![-20.0, 89.0, 0.5]);
    // (eʳ - 1 - r) / r² for |r| ≤ ln 2 / 2.
    let series = constants![0.499_999_97, 0.166_665_43, 0.041_667_2, 0.008_366_538, 0.001_388_251_8];
    #[inline(always)]
    move |x| {
        let (k, r) = split(x.loose_max(least).loose_min(most));
        // Half of 2ᵏ is finite wherever the result is.
        let scale = power_of_two(k);
        let halved = polynomial(r, &series).madd(r * r, r).madd(scale, scale - half);
        (halved + halved).or_nan(x)
    }
}

/// `sinh` or `cosh`, by way of `e^(|x|/2)`, which does not overflow before they do.
#[inline(always)]
pub fn hyperbolic<const SINE: bool>() -> impl Fn(f32x4) -> f32x4 {
    let (expm1, [half, one, most]) = (expm1(), constants![0.5, 1.0, 50.0]);
    #[inline(always)]
    move |x| {
        let excess = expm1((x.abs() * half).loose_min(most).or_nan(x));
        let root = excess + one;
        let twice_sinh = excess + excess / root;
        if SINE {
            (twice_sinh * half * (root + one / root)).copysign(x)
        } else {
            (twice_sinh * half).madd(twice_sinh, one)
        }
    }
}

/// Splits the logarithm of a positive, finite `x` into `k ln 2 + r` with `|r| ≤ ln 2 / 2`.
#[inline(always)]
fn split_logarithm() -> impl Fn(f32x4) -> (f32x4, f32x4) {
    let [one, least_normal, lift, lift_exponent, root_half] =
        constants![1.0, f32::MIN_POSITIVE, 8_388_608.0, MANTISSA_BITS as f32, FRAC_1_SQRT_2];
    // (ln(1 + f) - f) / f² for 1 + f from √½ to √2.
    let series = constants![
        -0.499_999_9,
        0.333_339_5,
        -0.250_017_64,
        0.199_620_25,
        -0.165_702_64,
        0.149_182_63,
        -0.143_096_2,
        0.087_367_18,
    ];
    #[inline(always)]
    move |x| {
        let subnormal = x.simd_lt(least_normal);
        let bits: i32x4 = cast(subnormal.select(x * lift, x));
        let k: i32x4 = (bits - cast::<_, i32x4>(root_half)) >> MANTISSA_BITS;
        let f = cast::<i32x4, f32x4>(bits - (k << MANTISSA_BITS)) - one;
        (k.round_float() - (subnormal & lift_exponent), polynomial(f, &series).madd(f * f, f))
    }
}

#[inline(always)]
pub fn log() -> impl Fn(f32x4) -> f32x4 {
    let split = split_logarithm();
    let [ln_2, zero, infinity, minus_infinity] = constants![LN_2, 0.0, f32::INFINITY, f32::NEG_INFINITY];
    #[inline(always)]
    move |x| {
        let (k, r) = split(x);
        let y = k.madd(ln_2, r);
        // A mask that is true has the bits of a NaN.
        x.simd_lt(infinity).select(x.simd_eq(zero).select(minus_infinity, y | x.simd_lt(zero)), x)
    }
}

#[inline(always)]
pub fn log1p() -> impl Fn(f32x4) -> f32x4 {
    let (log, [one]) = (log(), constants![1.0]);
    #[inline(always)]
    move |x| {
        let sum = one + x;
        // What the sum rounded away, times the slope. It is NaN where the logarithm is infinite.
        let lost = (x - (sum - one)) / sum;
        log(sum) + (lost & lost.simd_eq(lost))
    }
}

/// `x` to the power `y`. Whole exponents go by multiplication, so that a result which can be exact is.
#[inline(always)]
pub fn power() -> impl Fn(f32x4, f32x4) -> f32x4 {
    let (split, exp) = (split_logarithm(), bounded_exp());
    let [ln_2, rounder, zero, infinity, limit, least, most, top_bits] =
        constants![LN_2, ROUNDER, 0.0, f32::INFINITY, 8.0, -250.0, 250.0, f32::from_bits(!0xFFF)];
    let exact = |x: f64, y: f64| if y.abs() <= 64.0 && y == y.trunc() { x.powi(y as i32) } else { x.powf(y) };
    #[inline(always)]
    move |x, y| {
        let ordinary = x.simd_gt(zero) & x.simd_lt(infinity) & y.abs().simd_le(limit) & y.simd_ne(y.trunc());
        if ordinary.none() {
            return by_lane(x, y, exact);
        }
        let (k, r) = split(x);
        // The whole part of `y k` is taken out exactly, so that no large number is rounded before the exponential.
        let y_high = y & top_bits;
        let whole = (y_high * k).round_ties_even();
        let fraction = (y - y_high).madd(k, y_high * k - whole);
        let exponent = cast::<_, i32x4>(whole.loose_max(least).loose_min(most) + rounder) + 254;
        let value = times_power_of_two(exp(fraction.madd(ln_2, y * r)), exponent);
        if ordinary.all() { value } else { ordinary.select(value, by_lane(x, y, exact)) }
    }
}

/// `x · p(x²) / q(x²)`, held within ±1, for a fit that has passed 1 by the time `x` reaches `bounds[1]`.
#[inline(always)]
fn saturating<const N: usize>(p: [f32x4; N], q: [f32x4; N], bounds: [f32x4; 2]) -> impl Fn(f32x4) -> f32x4 {
    let [minus_one] = constants![-1.0];
    #[inline(always)]
    move |x| {
        let held = x.loose_max(bounds[0]).loose_min(bounds[1]);
        let square = held * held;
        (polynomial(square, &p) * held / polynomial(square, &q)).loose_max(minus_one).loose_min(q[0]).or_nan(x)
    }
}

#[inline(always)]
pub fn tanh() -> impl Fn(f32x4) -> f32x4 {
    // Fitted up to 9, from where the function rounds to 1.
    let p = constants![1.0, 0.133_810_27, 0.003_495_589_4, 2.060_910_3e-5, 1.335_468_9e-8];
    let q = constants![1.0, 0.467_143_42, 0.025_876_988, 0.000_328_563_68, 7.776_57e-7];
    saturating(p, q, constants![-12.0, 12.0])
}

#[inline(always)]
pub fn erf() -> impl Fn(f32x4) -> f32x4 {
    // Fitted up to 4, from where the function rounds to 1.
    let p = constants![FRAC_2_SQRT_PI, 0.193_546_2, 0.053_101_91, 0.003_883_396, 0.000_284_567_53, 1.986_779_8e-6];
    let q = constants![1.0, 0.504_858_43, 0.115_350_48, 0.015_207_355, 0.001_185_584_6, 3.742_023_5e-5];
    saturating(p, q, constants![-5.0, 5.0])
}

/// The sine and the cosine.
#[inline(always)]
fn circle() -> impl Fn(f32x4) -> (f32x4, f32x4) {
    let [quarters_per_radian, rounder, one] = constants![FRAC_2_PI, ROUNDER, 1.0];
    // -π / 2 in parts so short that, for arguments up to `MAX_ANGLE`, all but the last multiply exactly.
    let minus_quarter =
        constants![-3.140_625 / 2.0, -9.670_257_6e-4 / 2.0, -6.277_114e-7 / 2.0, -1.215_420_1e-10 / 2.0];
    // (sin r / r - 1) / r² and (cos r - 1) / r², in r², for |r| ≤ π / 4.
    let sine_series = constants![-0.166_666_54, 0.008_332_149, -0.000_195_136_2];
    let cosine_series = constants![-0.499_998_84, 0.041_655_663, -0.001_359_031_7];
    #[inline(always)]
    move |x| {
        let rounded = x.madd(quarters_per_radian, rounder);
        let quarters = rounded - rounder;
        let r = minus_quarter.iter().fold(x, |r, &part| quarters.madd(part, r));
        let square = r * r;
        let sine = polynomial(square, &sine_series).madd(square * r, r);
        let cosine = polynomial(square, &cosine_series).madd(square, one);
        // An odd number of quarter turns exchanges the two, and each half turn changes both signs.
        let quarters: i32x4 = cast(rounded);
        let (odd, half_turn): (i32x4, i32x4) = (quarters << 31, quarters >> 1 << 31);
        let exchange: i32x4 = odd >> 31;
        (
            exchange.select(cosine, sine) ^ cast::<_, f32x4>(half_turn),
            exchange.select(sine, cosine) ^ cast::<_, f32x4>(half_turn ^ odd),
        )
    }
}

/// The function that `of` makes from the sine and the cosine, and that `exact` computes for large arguments.
#[inline(always)]
pub fn circular(of: impl Fn(f32x4, f32x4) -> f32x4, exact: fn(f64, f64) -> f64) -> impl Fn(f32x4) -> f32x4 {
    let (circle, [limit]) = (circle(), constants![MAX_ANGLE]);
    #[inline(always)]
    move |x| {
        let ((sine, cosine), far) = (circle(x), x.abs().simd_gt(limit));
        if far.any() { far.select(by_lane(x, x, exact), of(sine, cosine)) } else { of(sine, cosine) }
    }
}

/// The slow way, for rare arguments.
#[cold]
#[inline(never)]
fn by_lane(x: f32x4, y: f32x4, function: fn(f64, f64) -> f64) -> f32x4 {
    f32x4::from_lanes(std::array::from_fn(|lane| function(x.lanes()[lane].into(), y.lanes()[lane].into()) as f32))
}

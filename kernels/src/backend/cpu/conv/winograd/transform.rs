//! The three linear maps of Winograd's F(4×4, 3×3), on vectors of channels.
//!
//! They evaluate and interpolate polynomials at 0, ±√½, ±√2 and ∞. These points round a quarter as badly as the usual
//! 0, ±1, ±2 and ∞.

use std::array::from_fn;
use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use crate::backend::cpu::simd::{Vector, f32x4};

/// The side of a tile of the result.
pub const TILE: usize = 4;

/// The side of the square of the image that a tile reads, and of its spectrum.
pub const SPAN: usize = 6;

/// `a * factor + b`.
#[inline(always)]
fn scaled(a: f32x4, factor: f32, b: f32x4) -> f32x4 {
    a.madd(f32x4::splat(factor), b)
}

/// The spectrum of six pixels.
#[inline(always)]
pub fn of_pixels([d0, d1, d2, d3, d4, d5]: [f32x4; SPAN]) -> [f32x4; SPAN] {
    let (near_even, near_odd) = (scaled(d2, -2.0, d4), scaled(d1, -2.0, d3) * FRAC_1_SQRT_2);
    let (far_even, far_odd) = (scaled(d2, -0.5, d4), scaled(d1, -0.5, d3) * SQRT_2);
    let (zero, infinity) = (scaled(d2, -2.5, d0 + d4), scaled(d3, -2.5, d1 + d5));
    [zero, near_even + near_odd, near_even - near_odd, far_even + far_odd, far_even - far_odd, infinity]
}

/// The spectrum of three taps.
#[inline(always)]
pub fn of_taps([g0, g1, g2]: [f32x4; 3]) -> [f32x4; SPAN] {
    let (near_even, near_odd) = (scaled(g2, 0.5, g0) * (-1.0 / 1.5), g1 * (-FRAC_1_SQRT_2 / 1.5));
    let (far_even, far_odd) = (scaled(g2, 2.0, g0) * (1.0 / 6.0), g1 * (SQRT_2 / 6.0));
    [g0, near_even + near_odd, near_even - near_odd, far_even + far_odd, far_even - far_odd, g2]
}

/// The four outputs whose spectrum is the product of those two.
#[inline(always)]
pub fn to_pixels([m0, m1, m2, m3, m4, m5]: [f32x4; SPAN]) -> [f32x4; TILE] {
    let (near_even, near_odd) = (m1 + m2, (m1 - m2) * FRAC_1_SQRT_2);
    let (far_even, far_odd) = (m3 + m4, (m3 - m4) * SQRT_2);
    [
        m0 + near_even + far_even,
        near_odd + far_odd,
        scaled(near_even, 0.5, far_even + far_even),
        scaled(near_odd, 0.5, scaled(far_odd, 2.0, m5)),
    ]
}

/// Applies `map` to the rows of a square that `read` gives, then to its columns, and hands each element to `write`.
#[inline(always)]
pub fn square<const FROM: usize, const TO: usize>(
    map: impl Fn([f32x4; FROM]) -> [f32x4; TO],
    read: impl Fn(usize, usize) -> f32x4,
    mut write: impl FnMut(usize, usize, f32x4),
) {
    let mut rows = [[f32x4::ZERO; TO]; FROM];
    for (y, row) in rows.iter_mut().enumerate() {
        *row = map(from_fn(|x| read(y, x)));
    }
    for x in 0..TO {
        for (y, value) in map(rows.each_ref().map(|row| row[x])).into_iter().enumerate() {
            write(y, x, value);
        }
    }
}

//! Vectors of four numbers, so that a kernel is written once for every dtype and instruction set.

use std::ops::{Add, Mul, Sub};

pub use wide::{f32x4, f64x4, i32x4};

use crate::layout::Element;

/// The numbers in a vector. It is the same for every dtype, so a `float64` vector takes two registers.
pub const LANES: usize = 4;

/// Where vectors start that cover `len` elements, at least [`LANES`] of them. The last may overlap the one before.
#[inline(always)]
pub fn vector_starts(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(LANES)).map(move |vector| (vector * LANES).min(len - LANES))
}

/// An array of `float32` vectors that the optimiser cannot see through, each filled with one of the given numbers.
///
/// V8 rebuilds a literal vector at each use, even within a loop, whereas these stay in registers.
macro_rules! constants {
    ($($value:expr),+ $(,)?) => {
        *std::hint::black_box(&const { [$(wide::f32x4::splat($value)),+] })
    };
}

pub(super) use constants;

/// Reads elements 0, 2, 4 and 6.
///
/// # Safety
/// Seven elements are readable at `source`.
#[inline(always)]
pub unsafe fn every_other(source: *const f32) -> f32x4 {
    // SAFETY: the caller's promise.
    let (low, high) = unsafe { (f32x4::load(source), f32x4::load(source.add(3))) };
    #[cfg(target_feature = "simd128")]
    return bytemuck::cast(std::arch::wasm32::i32x4_shuffle::<0, 2, 5, 7>(bytemuck::cast(low), bytemuck::cast(high)));
    #[cfg(not(target_feature = "simd128"))]
    f32x4::from_lanes([low.lanes()[0], low.lanes()[2], high.lanes()[1], high.lanes()[3]])
}

/// An element type that has a vector type.
pub trait Number: Element {
    /// [`LANES`] of these numbers.
    type Vector: Vector<Scalar = Self>;
}

/// [`LANES`] numbers of one type. Integer arithmetic wraps.
pub trait Vector: bytemuck::Pod + Send + Sync + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// The type of one lane.
    type Scalar: Element;

    /// `value` in every lane.
    fn splat(value: Self::Scalar) -> Self;

    /// `self * factor + addend`, rounded once or twice, whichever is faster.
    #[inline(always)]
    fn madd(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    /// `value`, converted, in every lane.
    #[inline(always)]
    fn filled(value: f64) -> Self {
        Self::splat(Element::from_f64(value))
    }

    /// The greater of each pair of lanes. Where one is NaN, it may be either.
    ///
    /// This is one instruction on x86, where WebAssembly's `max` is eight. Nothing more can be promised of it: with
    /// relaxed SIMD on, LLVM 22 turns even `pmax` into `relaxed_max`, which treats NaN as the processor does.
    fn loose_max(self, other: Self) -> Self;

    /// As [`Self::loose_max`], for the lesser.
    fn loose_min(self, other: Self) -> Self;

    /// `self`, or NaN where `other` is NaN.
    fn or_nan(self, other: Self) -> Self;

    /// `self`, raised to a `floor` that is not NaN. A NaN stays.
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        self.loose_max(floor).or_nan(self)
    }

    /// All ones where `self` is greater than `other` or is NaN, and zero elsewhere.
    #[inline(always)]
    fn beats(self, other: Self) -> i32x4 {
        let (lanes, others) = (self.lanes(), other.lanes());
        i32x4::from_lanes(std::array::from_fn(|i| -i32::from(lanes[i] > others[i] || lanes[i].to_f64().is_nan())))
    }

    /// The greater of each pair of lanes, or NaN if either is.
    #[inline(always)]
    fn maximum(self, other: Self) -> Self {
        self.loose_max(other).or_nan(self).or_nan(other)
    }

    /// The lesser of each pair of lanes, or NaN if either is.
    #[inline(always)]
    fn minimum(self, other: Self) -> Self {
        self.loose_min(other).or_nan(self).or_nan(other)
    }

    /// All of the lanes combined, in every lane.
    #[inline(always)]
    fn across(self, combine: impl Fn(Self, Self) -> Self) -> Self {
        let [a, b, c, d] = self.lanes();
        let pairs = combine(self, Self::from_lanes([c, d, a, b]));
        let [a, b, c, d] = pairs.lanes();
        combine(pairs, Self::from_lanes([b, a, d, c]))
    }

    /// The columns of the square that has these rows.
    #[inline(always)]
    fn columns(rows: [Self; LANES]) -> [Self; LANES] {
        let [a, b, c, d] = rows.map(Self::lanes);
        std::array::from_fn(|i| Self::from_lanes([a[i], b[i], c[i], d[i]]))
    }

    /// The vector of these numbers.
    #[inline(always)]
    fn from_lanes(lanes: [Self::Scalar; LANES]) -> Self {
        bytemuck::cast(lanes)
    }

    /// The numbers in the vector.
    #[inline(always)]
    fn lanes(self) -> [Self::Scalar; LANES] {
        bytemuck::cast(self)
    }

    /// Reads adjacent numbers.
    ///
    /// # Safety
    /// [`LANES`] elements are readable at `source`, which need not be aligned as a vector.
    #[inline(always)]
    unsafe fn load(source: *const Self::Scalar) -> Self {
        // SAFETY: the caller's promise.
        unsafe { source.cast::<Self>().read_unaligned() }
    }

    /// Reads numbers that are `step` apart.
    ///
    /// # Safety
    /// Those [`LANES`] elements are readable.
    #[inline(always)]
    unsafe fn gather(source: *const Self::Scalar, step: isize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_lanes([*source, *source.offset(step), *source.offset(2 * step), *source.offset(3 * step)]) }
    }

    /// Writes numbers `step` apart.
    ///
    /// # Safety
    /// Those [`LANES`] elements are writable.
    #[inline(always)]
    unsafe fn scatter(self, target: *mut Self::Scalar, step: isize) {
        // SAFETY: the caller's promise.
        unsafe { [*target, *target.offset(step), *target.offset(2 * step), *target.offset(3 * step)] = self.lanes() }
    }

    /// Writes adjacent numbers.
    ///
    /// # Safety
    /// [`LANES`] elements are writable at `target`, which need not be aligned as a vector.
    #[inline(always)]
    unsafe fn store(self, target: *mut Self::Scalar) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<Self>().write_unaligned(self) }
    }
}

macro_rules! vector {
    ($scalar:ty, $vector:ty $(, $method:item)*) => {
        impl Number for $scalar {
            type Vector = $vector;
        }

        impl Vector for $vector {
            type Scalar = $scalar;

            #[inline(always)]
            fn splat(value: $scalar) -> Self {
                Self::splat(value)
            }

            $($method)*
        }
    };
}

vector!(
    i32,
    i32x4,
    #[inline(always)]
    fn loose_max(self, other: Self) -> Self {
        self.max(other)
    },
    #[inline(always)]
    fn loose_min(self, other: Self) -> Self {
        self.min(other)
    },
    #[inline(always)]
    fn or_nan(self, _: Self) -> Self {
        self
    }
);
vector!(
    f64,
    f64x4,
    #[inline(always)]
    fn loose_max(self, other: Self) -> Self {
        self.fast_max(other)
    },
    #[inline(always)]
    fn loose_min(self, other: Self) -> Self {
        self.fast_min(other)
    },
    #[inline(always)]
    fn or_nan(self, other: Self) -> Self {
        self | other.is_nan()
    }
);
vector!(
    f32,
    f32x4,
    #[inline(always)]
    fn loose_max(self, other: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return bytemuck::cast(std::arch::wasm32::f32x4_relaxed_max(bytemuck::cast(self), bytemuck::cast(other)));
        #[cfg(not(target_feature = "relaxed-simd"))]
        self.fast_max(other)
    },
    #[inline(always)]
    fn loose_min(self, other: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return bytemuck::cast(std::arch::wasm32::f32x4_relaxed_min(bytemuck::cast(self), bytemuck::cast(other)));
        #[cfg(not(target_feature = "relaxed-simd"))]
        self.fast_min(other)
    },
    #[inline(always)]
    fn or_nan(self, other: Self) -> Self {
        self | other.is_nan()
    },
    #[inline(always)]
    fn beats(self, other: Self) -> i32x4 {
        bytemuck::cast(self.simd_gt(other) | self.is_nan())
    },
    #[inline(always)]
    fn madd(self, factor: Self, addend: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        {
            use bytemuck::cast;
            cast(std::arch::wasm32::f32x4_relaxed_madd(cast(self), cast(factor), cast(addend)))
        }
        #[cfg(not(target_feature = "relaxed-simd"))]
        self.mul_add(factor, addend)
    },
    #[cfg(target_feature = "simd128")]
    #[inline(always)]
    fn columns(rows: [Self; LANES]) -> [Self; LANES] {
        use std::arch::wasm32::{i32x4_shuffle, i64x2_shuffle, v128};
        let [a, b, c, d]: [v128; LANES] = bytemuck::cast(rows);
        let (ab_low, ab_high) = (i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b));
        let (cd_low, cd_high) = (i32x4_shuffle::<0, 4, 1, 5>(c, d), i32x4_shuffle::<2, 6, 3, 7>(c, d));
        bytemuck::cast([
            i64x2_shuffle::<0, 2>(ab_low, cd_low),
            i64x2_shuffle::<1, 3>(ab_low, cd_low),
            i64x2_shuffle::<0, 2>(ab_high, cd_high),
            i64x2_shuffle::<1, 3>(ab_high, cd_high),
        ])
    }
);

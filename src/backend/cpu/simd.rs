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

    /// `floor` where that is greater, and otherwise `self`, so a NaN in `self` stays. It is one instruction on x86,
    /// where WebAssembly's `max` is eight.
    fn at_least(self, floor: Self) -> Self;

    /// As [`Self::at_least`], the other way.
    fn at_most(self, ceiling: Self) -> Self;

    /// `self`, or NaN where `other` is NaN.
    fn or_nan(self, other: Self) -> Self;

    /// The greater of each pair of lanes, or NaN if either is.
    #[inline(always)]
    fn maximum(self, other: Self) -> Self {
        self.at_least(other).or_nan(other)
    }

    /// The lesser of each pair of lanes, or NaN if either is.
    #[inline(always)]
    fn minimum(self, other: Self) -> Self {
        self.at_most(other).or_nan(other)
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

macro_rules! float_vector {
    ($scalar:ty, $vector:ty $(, $method:item)*) => {
        vector!(
            $scalar,
            $vector,
            #[inline(always)]
            fn at_least(self, floor: Self) -> Self {
                if cfg!(target_feature = "simd128") { self.fast_max(floor) } else { self.simd_lt(floor).select(floor, self) }
            },
            #[inline(always)]
            fn at_most(self, ceiling: Self) -> Self {
                if cfg!(target_feature = "simd128") { self.fast_min(ceiling) } else { ceiling.simd_lt(self).select(ceiling, self) }
            },
            #[inline(always)]
            fn or_nan(self, other: Self) -> Self {
                self | other.is_nan()
            }
            $(, $method)*
        );
    };
}

vector!(
    i32,
    i32x4,
    #[inline(always)]
    fn at_least(self, floor: Self) -> Self {
        self.max(floor)
    },
    #[inline(always)]
    fn at_most(self, ceiling: Self) -> Self {
        self.min(ceiling)
    },
    #[inline(always)]
    fn or_nan(self, _: Self) -> Self {
        self
    }
);
float_vector!(f64, f64x4);
float_vector!(
    f32,
    f32x4,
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

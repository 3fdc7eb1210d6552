//! Vectors of four numbers, so that a kernel is written once for every dtype and instruction set.

use std::ops::{Add, Mul, Sub};

pub use wide::{f32x4, f64x4, i32x4};

use crate::layout::Element;

/// The numbers in a vector. It is the same for every dtype, so a `float64` vector takes two registers.
pub const LANES: usize = 4;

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

vector!(i32, i32x4);
vector!(f64, f64x4);
vector!(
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

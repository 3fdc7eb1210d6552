//! The loops that apply one function to a run of elements.

use crate::backend::cpu::patch::Patch;
use crate::backend::cpu::simd::{LANES, Vector};

/// The elements that an unrolled loop takes at once, and so the copies that a uniform stream holds.
pub const STRIDE: usize = 4 * LANES;

/// The bytes that a uniform stream takes. `float64` is read an element at a time, so it needs only one copy.
pub const UNIFORM_BYTES: usize = STRIDE * size_of::<f32>();

/// A run of adjacent elements, or one value that stands for all of them.
#[derive(Clone, Copy)]
pub struct Stream {
    pub start: *mut u8,
    /// All ones, or zero to stay at the start. One loop thus serves both kinds of stream.
    mask: usize,
}

impl Stream {
    pub fn new(start: *mut u8, uniform: bool) -> Self {
        Self { start, mask: if uniform { 0 } else { usize::MAX } }
    }

    pub fn is_uniform(self) -> bool {
        self.mask == 0
    }

    /// The address of element `index`.
    #[inline(always)]
    pub fn at<T>(self, index: usize) -> *mut T {
        self.start.wrapping_add((index * size_of::<T>()) & self.mask).cast()
    }

    /// The value of a uniform stream.
    ///
    /// # Safety
    /// The stream holds elements of type `T`.
    pub unsafe fn shared<T: Copy>(self) -> Option<T> {
        // SAFETY: the caller's promise.
        self.is_uniform().then(|| unsafe { *self.at(0) })
    }

    /// The stream as rows of `columns` elements.
    pub fn patch(self, columns: usize) -> Patch {
        if self.is_uniform() { Patch { start: self.start, steps: [0, 0] } } else { Patch::packed(self.start, columns) }
    }

    /// Makes this uniform stream stand for the element of `width` bytes at `source`.
    ///
    /// # Safety
    /// `source` is readable, and the stream has [`UNIFORM_BYTES`] of its own.
    #[inline]
    pub unsafe fn set(self, source: *const u8, width: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match width {
                8 => *self.start.cast() = *source.cast::<u64>(),
                _ => *self.start.cast() = [*source.cast::<u32>(); STRIDE],
            }
        }
    }
}

/// The arguments of a loop: `len` results go to `result`, which is either one of the operands or apart from them all.
/// Operands that the function does not take repeat the first.
#[derive(Clone, Copy)]
pub struct Run {
    pub result: *mut u8,
    pub operands: [Stream; 3],
    pub len: usize,
}

impl Run {
    /// Applies `function` a vector at a time, with the loop unrolled if `CHEAP`.
    ///
    /// # Safety
    /// The streams hold `len` elements of the types that `function` takes and gives, which are four bytes wide.
    #[inline(always)]
    pub unsafe fn vectors<const CHEAP: bool, A: Vector, R: Vector>(self, function: impl Fn(A, A, A) -> R) {
        let Self { result, operands: [a, b, c], len } = self;
        let result = result.cast::<R::Scalar>();
        let mut i = 0;
        // SAFETY: a vector is touched only where it ends within `len`.
        unsafe {
            while CHEAP && i + STRIDE <= len {
                let (a, b, c, to) = (a.at::<A::Scalar>(i), b.at::<A::Scalar>(i), c.at::<A::Scalar>(i), result.add(i));
                for j in [0, LANES, 2 * LANES, 3 * LANES] {
                    function(A::load(a.add(j)), A::load(b.add(j)), A::load(c.add(j))).store(to.add(j));
                }
                i += STRIDE;
            }
            // The last few elements go through the same code one by one, which keeps it small and the results alike.
            while i < len {
                let whole = i + LANES <= len;
                let read = |stream: Stream| if whole { A::load(stream.at(i)) } else { A::splat(*stream.at(i)) };
                let value = function(read(a), read(b), read(c));
                if whole {
                    value.store(result.add(i));
                    i += LANES;
                } else {
                    *result.add(i) = value.lanes()[0];
                    i += 1;
                }
            }
        }
    }

    /// Applies `function` an element at a time. It is given the index.
    ///
    /// # Safety
    /// The result has room for `len` elements of the type that `function` gives.
    #[inline(always)]
    pub unsafe fn elements<R>(self, function: impl Fn(usize) -> R) {
        for i in 0..self.len {
            // SAFETY: the caller's promise.
            unsafe { *self.result.cast::<R>().add(i) = function(i) }
        }
    }
}

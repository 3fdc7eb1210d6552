//! The loops that apply one function to a run of elements.

use crate::backend::cpu::patch::Patch;
use crate::backend::cpu::simd::{LANES, Vector, i32x4};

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
    /// `source` is readable, and the stream has [`UNIFORM_BYTES`] of its own, aligned as a vector.
    #[inline]
    pub unsafe fn set(self, source: *const u8, width: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match width {
                8 => *self.start.cast() = *source.cast::<u64>(),
                _ => *self.start.cast() = [i32x4::splat(*source.cast()); STRIDE / LANES],
            }
        }
    }
}

/// Carries out a [`Run`], whose streams must be of the dtypes that the loop was chosen for.
pub type Loop = unsafe fn(&Run);

/// The arguments of a loop: `len` results go to `result`, which is either one of the operands or apart from them all.
/// Operands that the function does not take repeat the first.
#[derive(Clone, Copy)]
pub struct Run {
    /// The loop itself.
    pub function: Loop,
    pub result: *mut u8,
    pub operands: [Stream; 3],
    pub len: usize,
}

impl Run {
    /// Applies `function` a vector at a time.
    ///
    /// # Safety
    /// The streams hold `len` elements of the types that `function` takes and gives, which are four bytes wide.
    #[inline(always)]
    pub unsafe fn vectors<A: Vector, R: Vector>(&self, function: impl Fn(A, A, A) -> R) {
        // SAFETY: the caller's promise.
        unsafe {
            self.whole_vectors::<1, A, R>(function);
            if !self.len.is_multiple_of(LANES) {
                self.finish();
            }
        }
    }

    /// As [`Self::vectors`], with more code and less overhead, for a function that is only an instruction or two.
    ///
    /// # Safety
    /// As for [`Self::vectors`].
    #[inline(always)]
    pub unsafe fn unrolled<A: Vector, R: Vector>(&self, function: impl Fn(A, A, A) -> R) {
        let Self { result, operands: [a, b, c], len, .. } = *self;
        // SAFETY: the caller's promise. A vector is touched only where it ends within `len`.
        unsafe {
            self.whole_vectors::<{ STRIDE / LANES }, A, R>(&function);
            let mut i = len - len % STRIDE;
            while i < len {
                let (whole, to) = (i + LANES <= len, result.cast::<R::Scalar>().add(i));
                let read = |stream: Stream| if whole { A::load(stream.at(i)) } else { A::splat(*stream.at(i)) };
                let value = function(read(a), read(b), read(c));
                if whole {
                    value.store(to)
                } else {
                    *to = value.lanes()[0]
                }
                i += if whole { LANES } else { 1 };
            }
        }
    }

    /// Applies `function` to as many whole groups of `GROUP` vectors as there are.
    #[inline(always)]
    unsafe fn whole_vectors<const GROUP: usize, A: Vector, R: Vector>(&self, function: impl Fn(A, A, A) -> R) {
        let (mut to, mut from) = (self.result.cast::<R>(), self.operands.map(|stream| stream.start));
        let steps = self.operands.map(|stream| size_of::<[A; GROUP]>() & stream.mask);
        // SAFETY: as in `vectors`. A uniform stream has a whole group at its start.
        unsafe {
            let end = to.add(self.len / (GROUP * LANES) * GROUP);
            while to != end {
                for i in 0..GROUP {
                    let read = |operand: usize| from[operand].cast::<A>().add(i).read_unaligned();
                    to.add(i).write_unaligned(function(read(0), read(1), read(2)));
                }
                to = to.add(GROUP);
                from = [from[0].add(steps[0]), from[1].add(steps[1]), from[2].add(steps[2])];
            }
        }
    }

    /// Runs the loop once more, on a padded copy of the elements that did not fill a vector.
    #[inline(never)]
    unsafe fn finish(&self) {
        let (whole, last) = (self.len - self.len % LANES, self.len - 1);
        let places = [whole, last.min(whole + 1), last];
        let (mut padded, mut results) = ([[0u32; LANES]; 3], [0u32; LANES]);
        let mut rest = Self { result: results.as_mut_ptr().cast(), len: LANES, ..*self };
        // SAFETY: as in `vectors`. Every place is under `len`.
        unsafe {
            for (stream, copy) in rest.operands.iter_mut().zip(&mut padded) {
                *copy = [places[0], places[1], last, last].map(|place| *stream.at(place));
                stream.start = copy.as_mut_ptr().cast();
            }
            (self.function)(&rest);
            for (place, result) in places.into_iter().zip(results) {
                *self.result.cast::<u32>().add(place) = result;
            }
        }
    }

    /// Applies `function` an element at a time. It is given the index.
    ///
    /// # Safety
    /// The result has room for `len` elements of the type that `function` gives.
    #[inline(always)]
    pub unsafe fn elements<R>(&self, function: impl Fn(usize) -> R) {
        let Self { result, len, .. } = *self;
        for i in 0..len {
            // SAFETY: the caller's promise.
            unsafe { *result.cast::<R>().add(i) = function(i) }
        }
    }
}

//! A kernel's view of an array: raw enough to share between threads.

use super::patch::Patch;
use crate::backend::{Array, Storage};
use crate::layout::DType;

/// Where an operand's elements come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The start of a buffer.
    Memory(*mut u8),
    /// One element, in the first bytes of this word.
    Constant(u64),
    /// Each element is its own position.
    Index,
}

/// The elements of an array whose shape is known from elsewhere.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub origin: Origin,
    pub dtype: DType,
    pub offset: usize,
    /// Strides that are missing from the end are zero.
    pub strides: &'a [isize],
}

// SAFETY: the pointer is followed only in `unsafe` blocks, whose tasks write disjoint elements.
unsafe impl Sync for Operand<'_> {}

impl<'a> Operand<'a> {
    #[inline(never)]
    pub fn new(array: &'a Array) -> Self {
        let dtype = array.dtype();
        let (origin, strides) = match &array.buffer.storage {
            Storage::Cpu(memory) => (Origin::Memory(memory.as_ptr()), &array.layout.strides[..]),
            Storage::Constant(value) => (Origin::Constant(encode(*value, dtype)), &[][..]),
            Storage::Index => (Origin::Index, &array.layout.strides[..]),
            Storage::Gpu(_) | Storage::Traced { .. } => unreachable!(),
        };
        Self { origin, dtype, offset: array.layout.offset, strides }
    }

    /// The operand whose every element is `value`.
    pub fn constant(value: f64, dtype: DType) -> Self {
        Self { origin: Origin::Constant(encode(value, dtype)), dtype, offset: 0, strides: &[] }
    }

    /// The step along `dim`.
    #[inline]
    pub fn stride(&self, dim: usize) -> isize {
        self.strides.get(dim).copied().unwrap_or(0)
    }

    /// Whether the elements have addresses of their own.
    pub fn is_memory(&self) -> bool {
        matches!(self.origin, Origin::Memory(_))
    }

    /// The address of the element at `position` in the buffer. A constant's lies within `self`, and an index has none.
    #[inline]
    pub fn address(&self, position: usize) -> *mut u8 {
        match &self.origin {
            Origin::Memory(start) => start.wrapping_add(position.wrapping_mul(self.dtype.width())),
            Origin::Constant(word) => std::ptr::from_ref(word).cast_mut().cast(),
            Origin::Index => std::ptr::null_mut(),
        }
    }

    /// The address of the `index`th element of an operand that is contiguous.
    #[inline]
    pub fn element<T>(&self, index: usize) -> *mut T {
        self.address(self.offset + index).cast()
    }

    /// Copies the `size` elements that lie at `position`, and `steps` apart from there, to `target`.
    ///
    /// # Safety
    /// The elements are within the buffer, and `target` is as for [`Patch::copy_to`].
    pub unsafe fn read(&self, position: usize, steps: [isize; 2], size: [usize; 2], target: Patch) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.origin {
                Origin::Index => target.fill_with_positions(position, steps, size),
                _ => Patch { start: self.address(position), steps }.copy_to(target, size, self.dtype),
            }
        }
    }
}

impl Array {
    /// Whether some dim has size 0.
    #[inline(never)]
    pub(super) fn is_empty(&self) -> bool {
        self.shape().iter().any(|size| *size < 1)
    }
}

/// `value` as an element of `dtype`, in the first bytes of a word.
#[inline]
pub fn encode(value: f64, dtype: DType) -> u64 {
    let narrow = match dtype {
        DType::Bool => u32::from(value != 0.0),
        DType::I32 => value as i32 as u32,
        DType::F32 => (value as f32).to_bits(),
        DType::F64 => return value.to_bits(),
    };
    bytemuck::cast([narrow; 2])
}

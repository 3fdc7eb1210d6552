//! Main memory for buffers, allocated fallibly and counted.

use std::alloc;
use std::cell::Cell;
use std::ptr::NonNull;

use crate::layout::{DType, Result, bail};

/// What every dtype needs. WebAssembly's SIMD loads need no more.
const ALIGNMENT: usize = 8;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

/// The bytes that this thread's CPU buffers hold.
pub fn allocated_bytes() -> usize {
    ALLOCATED.get()
}

/// An owned block of plain numbers. Kernels write to it through shared references.
pub struct Memory {
    start: NonNull<u8>,
    block: alloc::Layout,
}

impl Memory {
    /// Room for `len` elements, whose values are unspecified.
    pub fn allocate(dtype: DType, len: usize) -> Result<Self> {
        let block =
            len.checked_mul(dtype.width()).and_then(|size| alloc::Layout::from_size_align(size, ALIGNMENT).ok());
        let memory = block.and_then(|block| {
            let start = match block.size() {
                0 => NonNull::<u64>::dangling().cast(),
                // SAFETY: the size is not zero.
                _ => NonNull::new(unsafe { alloc::alloc(block) })?,
            };
            ALLOCATED.set(ALLOCATED.get() + block.size());
            Some(Self { start, block })
        });
        match memory {
            Some(memory) => Ok(memory),
            None => bail!(
                OutOfMemory,
                "out of memory: {len} {dtype} elements do not fit beside the {} MB that tensors and their graphs hold. \
                 Use smaller tensors, or `noGrad` where no gradient is needed",
                ALLOCATED.get() >> 20
            ),
        }
    }

    /// The contents, as numbers of type `T`.
    pub fn as_slice<T: bytemuck::Pod>(&self) -> &[T] {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        // SAFETY: the block is aligned and ours, and any bits are a valid `T`.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.block.size() / size_of::<T>()) }
    }

    /// The contents, for filling.
    pub fn as_mut_slice<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        // SAFETY: as in `as_slice`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.block.size() / size_of::<T>()) }
    }

    /// The start of the block. A kernel may write through it while no slice of those elements is alive.
    pub(super) fn as_ptr<T>(&self) -> *mut T {
        self.start.as_ptr().cast()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.block.size() > 0 {
            ALLOCATED.set(ALLOCATED.get() - self.block.size());
            // SAFETY: `allocate` got this block from the same allocator.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.block) }
        }
    }
}

//! Main memory for buffers, allocated fallibly and counted.

use std::alloc;
use std::cell::Cell;
use std::ptr::NonNull;
use std::rc::Rc;

use crate::backend::{Array, History, Storage};
use crate::layout::{DType, Layout, Result, bail};

/// What every dtype needs, and what the allocator gives at no cost.
const ALIGNMENT: usize = 8;

/// The alignment of a large block. A vector that straddles two cache lines takes two accesses.
const CACHE_LINE: usize = 64;

/// The most arrays that one block remembers having been transformed into.
const MAX_DERIVED: usize = 32;

/// Names a transform of some elements: which they are, and the transform's parameters.
type DerivedKey = (Layout, [usize; 2]);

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
    derived: Cell<Vec<(DerivedKey, Option<Rc<Memory>>)>>,
    /// How the contents came about.
    pub history: History,
}

impl Memory {
    /// A block of at least this many elements starts on a cache line.
    pub(super) const ALIGNED_FROM: usize = 256;

    /// Room for `len` elements, whose values are unspecified.
    pub fn allocate(dtype: DType, len: usize) -> Result<Self> {
        let alignment = if len < Self::ALIGNED_FROM { ALIGNMENT } else { CACHE_LINE };
        let block =
            len.checked_mul(dtype.width()).and_then(|size| alloc::Layout::from_size_align(size, alignment).ok());
        let memory = block.and_then(|block| {
            let start = match block.size() {
                0 => NonNull::<u64>::dangling().cast(),
                // SAFETY: the size is not zero.
                _ => NonNull::new(unsafe { alloc::alloc(block) })?,
            };
            ALLOCATED.set(ALLOCATED.get() + block.size());
            Some(Self { start, block, derived: Cell::default(), history: History::default() })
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
        self.forget_derived();
        // SAFETY: as in `as_slice`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.block.size() / size_of::<T>()) }
    }

    /// The start of the block. A kernel may write through it while no slice of those elements is alive.
    pub(super) fn as_ptr<T>(&self) -> *mut T {
        self.start.as_ptr().cast()
    }

    /// What `make` computes from the contents, such as a transformed weight.
    ///
    /// It is kept from the second request until the next write, so weights that change at every step keep nothing.
    pub(super) fn derived(&self, key: DerivedKey, make: &dyn Fn() -> Result<Self>) -> Result<Rc<Self>> {
        let mut known = self.derived.take();
        let derived = match known.iter_mut().find(|(other, _)| *other == key) {
            Some((_, Some(kept))) => kept.clone(),
            Some((_, slot)) => slot.insert(Rc::new(make()?)).clone(),
            None => {
                known.truncate(MAX_DERIVED - 1);
                known.push((key, None));
                Rc::new(make()?)
            }
        };
        self.derived.set(known);
        Ok(derived)
    }

    /// Drops what was known of the contents. Whoever writes to them calls this.
    pub(super) fn forget_derived(&self) {
        self.history.record_write();
        self.derived.take();
    }
}

impl Array {
    /// The memory of a CPU kernel's operand that is not virtual.
    pub(super) fn memory(&self) -> &Memory {
        match &self.buffer.storage {
            Storage::Cpu(memory) => memory,
            _ => unreachable!("the operand is in main memory"),
        }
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

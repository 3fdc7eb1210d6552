//! Keeps WebAssembly's memory ahead of need.
//!
//! The allocator grows it a page at a time, and each growth costs V8 time in proportion to JavaScript's heap. A long
//! graph would take quadratic time. Pages that are never touched take no real memory.

use std::arch::wasm32::memory_size;
use std::cell::Cell;

const PAGE_BYTES: usize = 1 << 16;
/// 16 MiB. A large block cannot start in the headroom, so more would waste address space.
const MAX_HEADROOM_PAGES: usize = 256;

thread_local! {
    static KNOWN_PAGES: Cell<usize> = const { Cell::new(0) };
}

/// If the memory has grown since the last call, leaves up to a quarter as much again free in it.
pub fn make_headroom() {
    if memory_size::<0>() > KNOWN_PAGES.get() {
        let mut block = Vec::<u8>::new();
        block.try_reserve_exact((memory_size::<0>() / 4).min(MAX_HEADROOM_PAGES) * PAGE_BYTES).ok();
        drop(std::hint::black_box(block));
        KNOWN_PAGES.set(memory_size::<0>());
    }
}

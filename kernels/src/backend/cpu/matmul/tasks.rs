//! Cuts the work of a product or convolution into blocks, and shares the blocks between threads.

use std::ops::Range;

use crate::backend::cpu::{Memory, parallel};
use crate::layout::{DType, Result};

/// The multiply-adds that make it worth waking one more thread: about 40 µs of work.
const WORK_PER_THREAD: u64 = 1 << 20;

/// Consecutive ranges of `size` indices, the last perhaps shorter, up to `end`.
#[derive(Clone)]
pub struct Ranges {
    next: usize,
    pub size: usize,
    pub end: usize,
}

impl Ranges {
    /// How many there are.
    pub fn total(&self) -> usize {
        self.end.div_ceil(self.size)
    }

    /// The one at `index`.
    pub fn get(&self, index: usize) -> Range<usize> {
        index * self.size..self.end.min((index + 1) * self.size)
    }
}

impl Iterator for Ranges {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.next;
        self.next = self.end.min(start + self.size);
        (start < self.end).then_some(start..self.next)
    }
}

/// Cuts `0..end` into ranges of `size`.
pub fn ranges(end: usize, size: usize) -> Ranges {
    Ranges { next: 0, size, end }
}

/// Cuts `0..end` into as few ranges of at most `most` as it can, about equal, whose size is a multiple of `unit`.
pub fn even_ranges(end: usize, most: usize, unit: usize) -> Ranges {
    // Tiny products come by the thousand, and skip the divisions.
    if end <= most { ranges(end, end.max(1)) } else { equal_parts(end, end.div_ceil(most.max(1)), unit) }
}

/// Cuts `0..end` into at most `count` ranges whose size is a multiple of `unit`.
pub fn equal_parts(end: usize, count: usize, unit: usize) -> Ranges {
    ranges(end, end.div_ceil(count).next_multiple_of(unit).max(1))
}

/// The number of threads to use for `outputs` sums of `terms` products each.
pub fn threads_for(outputs: usize, terms: usize) -> usize {
    // An output costs about as much to store and finish as this many terms.
    const OUTPUT_COST: u64 = 8;
    match outputs as u64 * (terms as u64 + OUTPUT_COST) / WORK_PER_THREAD {
        0 | 1 => 1,
        useful => useful.min(parallel::threads() as u64) as usize,
    }
}

/// The number of parts to cut each of `jobs` equal jobs into, so that `threads` threads have about equal shares.
pub fn cuts_for(jobs: usize, threads: usize) -> usize {
    if jobs >= 4 * threads || jobs.is_multiple_of(threads) { 1 } else { threads }
}

/// Gives each of up to `threads` threads a share of `0..count`, and `scratch` elements that are aligned for vectors.
pub fn share(
    count: usize,
    threads: usize,
    (dtype, scratch): (DType, usize),
    task: &(dyn Fn(Range<usize>, *mut u8) + Sync),
) -> Result<()> {
    let shares = equal_parts(count, threads, 1);
    let scratch = scratch.next_multiple_of(Memory::ALIGNED_FROM);
    let memory = Memory::allocate(dtype, scratch.saturating_mul(shares.total()))?;
    let start = memory.as_ptr::<u8>() as usize;
    parallel::for_each(shares.total(), &|i| task(shares.get(i), (start + i * scratch * dtype.width()) as *mut u8));
    Ok(())
}

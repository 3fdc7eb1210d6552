//! Spreads a kernel's independent tasks over threads, in builds that have them.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::layout::Fault;

/// The number of threads that [`for_each`] can use.
pub fn threads() -> usize {
    #[cfg(all(feature = "threads", target_arch = "wasm32"))]
    return super::pool::threads();
    #[cfg(all(feature = "threads", not(target_arch = "wasm32")))]
    return rayon::current_num_threads();
    #[cfg(not(feature = "threads"))]
    1
}

/// Calls `task` with each of `0..count`, in any order and perhaps at once.
///
/// Waking a thread costs tens of microseconds, so a kernel with less work than that asks for one task.
pub fn for_each(count: usize, task: &(dyn Fn(usize) + Sync)) {
    #[cfg(feature = "threads")]
    if count > 1 && threads() > 1 {
        #[cfg(target_arch = "wasm32")]
        return super::pool::for_each(count, task);
        #[cfg(not(target_arch = "wasm32"))]
        {
            use rayon::prelude::*;
            return (0..count).into_par_iter().for_each(task);
        }
    }
    (0..count).for_each(task);
}

/// The work that is worth a task of its own, counted in cheap operations on one element.
const GRAIN: usize = 1 << 18;

/// Calls `task` with ranges that together make up `0..count`, where each item takes about `cost` cheap operations.
///
/// Small work stays on this thread. The ranges depend on the number of threads, so results must not depend on them.
pub fn split(count: usize, cost: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let worthwhile = (count.saturating_mul(cost) / GRAIN).min(count);
    if worthwhile < 2 || threads() == 1 {
        return task(0..count);
    }
    let share = count.div_ceil(worthwhile.min(4 * threads()));
    for_each(count.div_ceil(share), &|i| task(i * share..count.min((i + 1) * share)));
}

/// As [`split`], for work that can meet a fault.
pub fn try_split(count: usize, cost: usize, task: &(dyn Fn(Range<usize>) -> Checked + Sync)) -> Checked {
    let faults = Faults::default();
    split(count, cost, &|range| faults.note(task(range)));
    faults.outcome()
}

/// The outcome of work that can meet a fault.
pub type Checked = Result<(), Fault>;

/// The faults that tasks have met, one bit for each kind.
#[derive(Default)]
pub struct Faults(AtomicU32);

impl Faults {
    /// Records a task's outcome.
    pub fn note(&self, outcome: Checked) {
        if let Err(fault) = outcome {
            self.0.fetch_or(1 << fault as u32, Ordering::Relaxed);
        }
    }

    /// One of the faults, if there was any.
    pub fn outcome(self) -> Checked {
        Fault::ALL.get(self.0.into_inner().trailing_zeros() as usize).map_or(Ok(()), |&fault| Err(fault))
    }
}

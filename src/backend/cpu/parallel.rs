//! Spreads a kernel's independent tasks over threads, in builds that have them.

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

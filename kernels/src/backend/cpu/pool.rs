//! The thread pool of the threaded WebAssembly binaries: rayon, on workers that JavaScript starts.
//!
//! A browser's main thread may not block, and one that spins idly takes a core from the pool. So the caller is one of
//! the threads that run a kernel, rayon's are its helpers, and the caller waits only for tasks that are under way.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

/// How many times a helper looks for another kernel before rayon may put it to sleep: about 100 µs.
/// The kernels of a training step follow each other closely, and waking a thread takes as long as a small one runs.
const LINGER: usize = 300_000;

static POOL: OnceLock<ThreadPool> = OnceLock::new();
static WITHOUT_WORKER: Mutex<Vec<ThreadBuilder>> = Mutex::new(Vec::new());
static HELPERS: AtomicUsize = AtomicUsize::new(0);
static JOBS_POSTED: AtomicUsize = AtomicUsize::new(0);
static FAILED: AtomicBool = AtomicBool::new(false);

/// Makes the pool. Each of its `helpers` threads starts when a worker calls [`run_thread`].
pub fn create(helpers: usize) {
    let keep_for_worker = |thread| {
        WITHOUT_WORKER.lock().unwrap().push(thread);
        Ok(())
    };
    if let Ok(pool) = ThreadPoolBuilder::new().num_threads(helpers).spawn_handler(keep_for_worker).build() {
        POOL.get_or_init(|| pool);
    }
}

/// Gives the calling worker to the pool, for good.
pub fn run_thread() {
    let thread = WITHOUT_WORKER.lock().unwrap().pop();
    if let Some(thread) = thread {
        thread.run();
    }
}

/// Lets kernels count on this many helpers: those whose workers did start.
pub fn set_helpers(helpers: usize) {
    HELPERS.store(helpers, Relaxed);
}

/// Tells the caller that a helper trapped, so that it does not wait for that task for ever.
pub fn report_failure() {
    FAILED.store(true, Relaxed);
}

pub(super) fn threads() -> usize {
    HELPERS.load(Relaxed) + 1
}

pub(super) fn for_each(count: usize, task: &(dyn Fn(usize) + Sync)) {
    // SAFETY: only the lifetime changes. The task is reached only after claiming an index below `count`, and this
    // function returns once all of those are finished. A panic cannot leave it sooner, since panics abort.
    let task = unsafe { std::mem::transmute::<*const (dyn Fn(usize) + Sync + '_), Task>(task) };
    let job = Arc::new(Job { task, count, claimed: AtomicUsize::new(0), finished: AtomicUsize::new(0) });
    let number = JOBS_POSTED.load(Relaxed).wrapping_add(1);
    if let Some(pool) = POOL.get() {
        for _ in 1..threads().min(count) {
            let job = Arc::clone(&job);
            pool.spawn(move || {
                job.work();
                linger_after(number);
            });
        }
    }
    JOBS_POSTED.store(number, Relaxed);
    job.work();
    while job.finished.load(Acquire) < count {
        assert!(!FAILED.load(Relaxed), "a worker thread failed");
    }
}

fn linger_after(number: usize) {
    for _ in 0..LINGER {
        if JOBS_POSTED.load(Relaxed).wrapping_sub(number).cast_signed() > 0 {
            break;
        }
    }
}

type Task = *const (dyn Fn(usize) + Sync);

/// One kernel's tasks. A helper that wakes late holds this after the kernel has returned, and finds none left.
struct Job {
    task: Task,
    count: usize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
}

// SAFETY: the pointer stands for a shared reference to a `Sync` closure.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Job {
    fn work(&self) {
        loop {
            let index = self.claimed.fetch_add(1, Relaxed);
            if index >= self.count {
                return;
            }
            // SAFETY: this index is not finished, so `for_each` is still running and its borrow of the task holds.
            unsafe { (*self.task)(index) };
            self.finished.fetch_add(1, Release);
        }
    }
}

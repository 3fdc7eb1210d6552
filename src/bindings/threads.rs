//! What pkg/src/threads.ts calls to set up the thread pool.

use wasm_bindgen::prelude::wasm_bindgen;

use crate::backend::cpu::pool;

/// Makes a pool that waits for `helpers` workers.
#[wasm_bindgen]
pub fn create_pool(helpers: usize) {
    pool::create(helpers);
}

/// Run by each worker. It never returns.
#[wasm_bindgen]
pub fn run_pool_thread() {
    pool::run_thread();
}

/// Run by a worker after a trap.
#[wasm_bindgen]
pub fn report_pool_failure() {
    pool::report_failure();
}

/// Starts spreading kernels over the `helpers` workers that are ready.
#[wasm_bindgen]
pub fn use_pool(helpers: usize) {
    pool::set_helpers(helpers);
}

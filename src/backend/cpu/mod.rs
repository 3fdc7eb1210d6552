//! The CPU back end.

mod memory;
pub mod parallel;
#[cfg(all(feature = "threads", target_arch = "wasm32"))]
pub(crate) mod pool;
pub mod simd;

pub use memory::{Memory, allocated_bytes};

use super::{Array, Kernel};
use crate::layout::{Result, bail};

/// Runs `kernel` on operands in main memory.
pub fn launch(kernel: &Kernel, _inputs: &[Array], _outputs: &[Array]) -> Result<()> {
    bail!(Device, "the CPU has no kernel for {kernel:?}")
}

//! Storage, and the few primitive kernels that each device implements.

mod buffer;
pub mod cpu;
mod expr;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
pub mod gpu;
mod kernel;

pub use buffer::{Array, Buffer, Storage};
pub use expr::{Binary, Expr, Instr, Reg, Unary};
pub use kernel::{ConvPass, Kernel, Reduction};

use crate::layout::{Device, Result};

/// Runs `kernel` on the device of its outputs. The operands meet the contract that [`Kernel`] states.
pub fn launch(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) -> Result<()> {
    match outputs[0].buffer.device {
        Device::Cpu => cpu::launch(kernel, inputs, outputs),
        Device::WebGpu => gpu::launch(kernel, inputs, outputs),
    }
}

//! The two devices behind one interface. Buffers, the kernels' contract and the CPU come from `gradlens-kernels`.

#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
pub mod gpu;
pub(crate) mod recipe;

pub use gradlens_kernels::backend::*;

use crate::layout::{DType, Device, Result};

/// A buffer whose elements are unspecified until a kernel writes them.
pub fn allocate(dtype: DType, len: usize, device: Device) -> Result<Buffer> {
    match device {
        Device::Cpu => Buffer::on_cpu(dtype, len),
        Device::WebGpu => {
            Ok(Buffer { dtype, device, len, storage: Storage::Gpu(Box::new(gpu::Memory::allocate(dtype, len)?)) })
        }
    }
}

/// A GPU buffer with a copy of `bytes`.
pub fn upload(dtype: DType, bytes: &[u8]) -> Result<Buffer> {
    let storage = Storage::Gpu(Box::new(gpu::Memory::upload(dtype, bytes)?));
    Ok(Buffer { dtype, device: Device::WebGpu, len: bytes.len() / dtype.width(), storage })
}

/// The memory of a buffer, if it has any on the GPU.
pub fn gpu_memory(buffer: &Buffer) -> Option<&gpu::Memory> {
    if let Storage::Gpu(memory) = &buffer.storage { memory.downcast_ref() } else { None }
}

/// The history of a buffer, if it has memory.
pub(crate) fn history(buffer: &Buffer) -> Option<&History> {
    match &buffer.storage {
        Storage::Cpu(memory) => Some(&memory.history),
        _ => gpu_memory(buffer).map(gpu::Memory::history),
    }
}

/// Runs `kernel` on the device of its outputs. The operands meet the contract that [`Kernel`] states.
pub fn launch(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) -> Result<()> {
    match outputs[0].buffer.device {
        Device::Cpu => cpu::launch(kernel, inputs, outputs),
        Device::WebGpu => gpu::launch(kernel, inputs, outputs),
    }
}

//! The WebGPU back end, which natively runs on Vulkan, Metal or DX12. Each thread has its own device.
//!
//! A kernel becomes one or more [`Call`](call::Call)s of a WGSL template. They are recorded into one batch, which is
//! submitted when a result is read.

mod batch;
mod call;
mod device;
mod dispatch;
mod kernels;
mod memory;
mod pipelines;
mod platform;
mod pool;
mod scalar;
mod shader;
mod template;
mod tuning;

pub use device::{Counts, adapter, allocated_bytes, counts, destroy, force_tuning, init, max_buffers};
pub use kernels::launch;
pub use memory::Memory;
pub use tuning::Tuning;

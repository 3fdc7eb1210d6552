//! PyTorch-style tensors and autodiff, for the browser and for native Rust.
//!
//! ```
//! use gradlens::Tensor;
//!
//! let x = Tensor::from_slice(&[1.0f32, 2.0, 3.0], &[3])?.requiring_grad()?;
//! let loss = (&x * &x)?.sum()?;
//! loss.backward()?;
//! assert_eq!(x.grad().unwrap().to_vec::<f32>()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), gradlens::Error>(())
//! ```
//!
//! An op with options comes in two forms: `sum` takes PyTorch's defaults, and `sum_with` takes every option in order.

// Each module imports only from those above it.
pub use gradlens_kernels::layout;

pub mod backend;

mod graph;

pub mod ops;

mod autodiff;

pub mod optim;

mod compile;

mod inspect;

pub mod io;

#[doc(hidden)]
pub mod registry;

#[cfg(target_arch = "wasm32")]
mod bindings;

pub use autodiff::HookId;
pub use backend::gpu::init as init_gpu;
pub use compile::{Compiled, KernelSummary};
pub use graph::{Tensor, default_device, is_grad_enabled, no_grad, set_default_device, with_grad_enabled};
pub use layout::{DType, Device, Element, Error, ErrorKind, Result};
pub use ops::Operand;

//! PyTorch-style tensors and autodiff, for the browser and for native Rust.

pub mod layout;

pub mod backend;

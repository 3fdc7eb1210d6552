//! The part of gradlens that has to be fast: layouts, buffers and the CPU kernels.
//!
//! It is a crate of its own so that the browser's build can optimise it for speed, and all the rest for size.

pub mod layout;

pub mod backend;

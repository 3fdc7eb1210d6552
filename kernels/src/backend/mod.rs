//! Buffers, the primitive kernels that each device implements, and the CPU's implementation of them.

mod buffer;
pub mod cpu;
mod expr;
mod history;
mod kernel;

pub use buffer::{Array, Buffer, Storage, broadcast};
pub use expr::{Binary, Expr, Instr, Reg, Unary};
pub use history::History;
pub use kernel::{ConvPass, Kernel, Reduction};

//! Tensors, and the graph that records how they were made.

pub(crate) mod cell;
mod curve;
pub(crate) mod exec;
mod factor;
mod formula;
mod forward;
mod mode;
pub(crate) mod node;
pub(crate) mod observer;
mod op;
mod tensor;
pub(crate) mod trace;
mod transfer;
pub(crate) mod value;
mod write;

pub(crate) use curve::Curve;
pub(crate) use factor::Determinant;
pub(crate) use formula::{Term, fuse, rewrite};
pub(crate) use forward::apply;
pub(crate) use mode::set_grad_enabled;
pub use mode::{default_device, is_grad_enabled, no_grad, set_default_device, with_grad_enabled};
pub(crate) use op::{Op, Span, View};
pub use tensor::Tensor;
pub(crate) use tensor::{Lineage, Parts};
pub(crate) use value::{Callback, Value};
pub(crate) use write::update;

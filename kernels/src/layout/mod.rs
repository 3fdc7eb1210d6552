//! Pure values that describe tensors: element types, devices, shapes, strides and errors.

mod dtype;
mod error;
mod shape;
mod strided;
mod window;

pub use crate::{bail, ensure};
pub use dtype::{DType, Device, Element};
pub use error::{Error, ErrorKind, Fault, Result};
pub use shape::{MAX_ELEMENTS, MAX_RANK, Shape, broadcast_shapes, checked_numel, resolve_dim, resolve_dims};
pub use strided::{Layout, Strides, coalesce};
pub use window::{Edge, Window};

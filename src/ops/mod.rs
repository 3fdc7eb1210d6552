//! The ops that users call, by family. Each validates its arguments, then applies a primitive or a formula.

mod call;
pub mod declare;
mod nested;
mod operand;
mod operators;

mod activation;
mod arithmetic;
mod compare;
mod convert;
mod create;
mod index;
mod matmul;
mod reduce;
mod unary;
mod view;

pub use arithmetic::Rounding;
pub(crate) use call::{Call, Tensors, tensors_in};
pub use declare::Declaration;
pub(crate) use gradlens_macros::ops;
pub use operand::Operand;

pub(crate) const FAMILIES: &[&[Declaration]] = &[
    create::OPS,
    convert::METHODS,
    convert::INTERNAL,
    unary::OPS,
    arithmetic::OPS,
    compare::OPS,
    activation::OPS,
    reduce::OPS,
    view::OPS,
    index::OPS,
    matmul::OPS,
];

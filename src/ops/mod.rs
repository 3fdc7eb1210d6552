//! The ops that users call, by family. Each validates its arguments, then applies a primitive or a formula.

mod call;
pub mod declare;
mod nested;
pub mod nn;
mod operand;
mod operators;

mod activation;
mod arithmetic;
mod compare;
mod convert;
mod create;
mod in_place;
mod index;
mod join;
mod linalg;
mod print;
mod random;
mod rearrange;
mod reduce;
mod slice;
mod sort;
mod statistics;
mod unary;
mod view;

pub use activation::Approximation;
pub use arithmetic::Rounding;
pub(crate) use call::{Call, Tensors, tensors_in};
pub use declare::Declaration;
pub(crate) use gradlens_macros::ops;
pub use operand::Operand;
pub use rearrange::PadMode;
pub use slice::Index;

pub(crate) const FAMILIES: &[&[Declaration]] = &[
    create::OPS,
    random::OPS,
    print::METHODS,
    convert::METHODS,
    convert::INTERNAL,
    unary::OPS,
    arithmetic::OPS,
    compare::OPS,
    activation::OPS,
    reduce::OPS,
    statistics::OPS,
    sort::OPS,
    view::OPS,
    join::OPS,
    rearrange::OPS,
    slice::OPS,
    index::OPS,
    in_place::OPS,
    linalg::products::OPS,
    linalg::einsum::OPS,
    linalg::square::OPS,
];

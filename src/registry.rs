//! Every declared function. JavaScript calls one by its position in this list.

use crate::ops::Declaration;
use crate::{autodiff, compile, inspect, io, ops, optim};

/// The declarations of every module.
pub fn declarations() -> impl Iterator<Item = &'static Declaration> {
    [
        ops::FAMILIES,
        ops::nn::FAMILIES,
        autodiff::FAMILIES,
        optim::FAMILIES,
        compile::FAMILIES,
        inspect::FAMILIES,
        io::FAMILIES,
    ]
    .into_iter()
    .flatten()
    .flat_map(|family| family.iter())
}

//! Every declared function. JavaScript calls one by its position in this list.

use crate::ops::Declaration;
use crate::{autodiff, compile, inspect, ops};

/// The declarations of every module.
pub fn declarations() -> impl Iterator<Item = &'static Declaration> {
    [ops::FAMILIES, autodiff::FAMILIES, compile::FAMILIES, inspect::FAMILIES]
        .into_iter()
        .flatten()
        .flat_map(|family| family.iter())
}

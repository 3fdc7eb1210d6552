//! Linear algebra.

mod contract;
pub(super) mod einsum;
pub(super) mod products;
pub(super) mod square;

//! Comparisons, logic, and choosing elements by a condition.

use super::operand::result_type;
use super::{Operand, ops};
use crate::backend::Binary;
use crate::graph::{Op, Tensor, apply};
use crate::layout::{DType, Result};

#[ops]
impl Tensor {
    /// Whether elements are equal.
    pub fn eq(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Eq, other, DType::Bool)
    }

    /// Whether elements differ.
    pub fn ne(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Ne, other, DType::Bool)
    }

    /// Whether `input < other`.
    pub fn lt(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Lt, other, DType::Bool)
    }

    /// Whether `input <= other`.
    pub fn le(&self, other: impl Operand) -> Result<Tensor> {
        self.binary(Binary::Le, other, DType::Bool)
    }

    /// Whether `input > other`.
    pub fn gt(&self, other: impl Operand) -> Result<Tensor> {
        other.binary(Binary::Lt, self, DType::Bool)
    }

    /// Whether `input >= other`.
    pub fn ge(&self, other: impl Operand) -> Result<Tensor> {
        other.binary(Binary::Le, self, DType::Bool)
    }

    /// Whether both elements are nonzero.
    pub fn logical_and(&self, other: impl Operand) -> Result<Tensor> {
        self.cast(DType::Bool)?.binary(Binary::Min, &other.conform(DType::Bool, self)?, DType::Bool)
    }

    /// `input` where `condition` is true, and `other` elsewhere.
    #[name = "where"]
    pub fn select_where(condition: &Tensor, input: impl Operand, other: impl Operand) -> Result<Tensor> {
        condition.ensure_dtype(DType::Bool, "condition")?;
        let dtype = result_type(&[input, other]);
        let peer = [condition, input].into_iter().find(|operand| !operand.is_number()).unwrap_or(other);
        let condition = condition.conform(DType::Bool, peer)?;
        apply(Op::Select, &[&condition, &input.conform(dtype, peer)?, &other.conform(dtype, peer)?])
    }

    /// A copy with `value` wherever `mask` is true.
    pub fn masked_fill(&self, mask: &Tensor, value: impl Operand) -> Result<Tensor> {
        mask.ensure_dtype(DType::Bool, "mask")?;
        Tensor::select_where(mask, value.conform(self.dtype(), self)?, self)
    }
}

//! Operands that may be plain numbers, and PyTorch's rules for the dtype that several operands share.

use std::borrow::Cow;

use super::create::ensure_fits;
use crate::backend::{Binary, Unary};
use crate::graph::value::{Packed, PackedKind};
use crate::graph::{Op, Tensor, apply};
use crate::layout::{DType, Error, ErrorKind, Result, ensure};

/// A tensor, or a number that stands for one.
pub trait Operand {
    /// The operand as a tensor.
    fn to_tensor(&self) -> Cow<'_, Tensor>;
}

impl Operand for Tensor {
    #[inline]
    fn to_tensor(&self) -> Cow<'_, Tensor> {
        Cow::Borrowed(self)
    }
}

impl<T: Operand> Operand for &T {
    #[inline]
    fn to_tensor(&self) -> Cow<'_, Tensor> {
        (**self).to_tensor()
    }
}

impl Operand for f64 {
    #[inline]
    fn to_tensor(&self) -> Cow<'_, Tensor> {
        Cow::Owned(Tensor::number(*self, DType::F32))
    }
}

impl Operand for i32 {
    #[inline]
    fn to_tensor(&self) -> Cow<'_, Tensor> {
        Cow::Owned(Tensor::number((*self).into(), DType::I32))
    }
}

/// The dtype of a result. Tensors outrank scalar tensors, which outrank numbers; a lower rank counts only if it is of
/// a higher kind (bool, then integer, then float).
pub(crate) fn result_type(operands: &[&Tensor]) -> DType {
    let rank = |operand: &Tensor| u8::from(!operand.is_number()) + u8::from(operand.ndim() > 0);
    let key = |operand: &&Tensor| (operand.dtype().min(DType::F32), rank(operand), operand.dtype());
    operands.iter().map(key).max().map_or(DType::F32, |(_, _, dtype)| dtype)
}

/// The operands in their common dtype, or in `at_least` if that is higher, with numbers on the others' device.
pub(crate) fn promoted<const N: usize>(operands: [&Tensor; N], at_least: DType) -> Result<[Tensor; N]> {
    let dtype = result_type(&operands).max(at_least);
    let peer = operands.iter().find(|operand| !operand.is_number()).unwrap_or(&operands[0]);
    let mut promoted = operands.map(Tensor::clone);
    for operand in &mut promoted {
        *operand = operand.conform(dtype, peer)?;
    }
    Ok(promoted)
}

impl Tensor {
    /// This operand in `dtype`. A number also takes the device of `peer`.
    pub(crate) fn conform(&self, dtype: DType, peer: &Tensor) -> Result<Tensor> {
        match self.as_constant() {
            Some(value) if self.is_number() => {
                ensure_fits(value, dtype)?;
                Ok(Tensor::scalar(value, dtype, peer.device(), false))
            }
            _ if self.dtype() == dtype => Ok(self.clone()),
            _ => apply(Op::Cast(dtype), &[self]),
        }
    }

    /// This operand with the shape and dtype of `target`. Surplus dims of size 1 in front are dropped.
    pub(crate) fn broadcast_into(&self, target: &Tensor) -> Result<Tensor> {
        let (surplus, own) = self.shape().split_at(self.ndim().saturating_sub(target.ndim()));
        let fits = own.iter().rev().zip(target.shape().iter().rev()).all(|(&own, &size)| own == 1 || own == size);
        let fits = fits && surplus.iter().all(|&size| size == 1);
        ensure!(fits, Shape, "shape {:?} does not broadcast to {:?}", self.shape(), target.shape());
        self.conform(target.dtype(), target)?.reshaped(own)?.expanded(target.shape())
    }

    /// The values of an operand, known to the user as `role`, that the shape of a result depends on.
    pub(crate) fn read_for_shape(&self, role: &str) -> Result<Packed> {
        if let Some(value) = self.as_constant().filter(|_| self.is_number()) {
            return Packed::new(PackedKind::I32, 1, |bytes| bytes.copy_from_slice(&(value as i32).to_ne_bytes()));
        }
        self.read().map_err(|error| match error.kind() {
            kind @ (ErrorKind::Device | ErrorKind::Trace) => Error::new(
                kind,
                format_args!("the result's shape depends on `{role}`, which must be on the CPU and outside `compile`"),
            ),
            _ => error,
        })
    }

    /// This tensor in `dtype`, which is itself if it has that already.
    pub(crate) fn cast(&self, dtype: DType) -> Result<Tensor> {
        self.conform(dtype, self)
    }

    /// Applies a function of floats, to which integers and booleans are converted.
    pub(crate) fn float_unary(&self, op: Unary) -> Result<Tensor> {
        apply(Op::Unary(op), &[&self.cast(self.dtype().to_float())?])
    }

    /// Applies a binary function in the operands' common dtype, or in `at_least` if that is higher.
    pub(crate) fn binary(&self, op: Binary, other: &Tensor, at_least: DType) -> Result<Tensor> {
        let dtype = result_type(&[self, other]).max(at_least);
        apply(Op::Binary(op), &[&self.conform(dtype, other)?, &other.conform(dtype, self)?])
    }

    pub(crate) fn ensure_float(&self) -> Result<()> {
        ensure!(self.dtype().is_float(), DType, "expected float32 or float64, got {}", self.dtype());
        Ok(())
    }

    /// `role` is what the user knows this tensor as, such as "index".
    pub(crate) fn ensure_dtype(&self, dtype: DType, role: &str) -> Result<()> {
        ensure!(self.dtype() == dtype, DType, "expected the {role} to be {dtype}, got {}", self.dtype());
        Ok(())
    }

    pub(crate) fn ensure_not_bool(&self) -> Result<()> {
        ensure!(self.dtype() != DType::Bool, DType, "expected numbers, got bool");
        Ok(())
    }
}

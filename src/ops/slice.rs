//! Slices, written as NumPy's are: for each dim, one position or a range of them.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use super::declare::{Param, integer};
use super::{Operand, ops};
use crate::graph::{Op, Span, Tensor, Value, View, apply};
use crate::layout::{Device, Result, Shape, ensure, resolve_dim};

/// What a slice takes from one dim. Negative positions count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// One position. The dim is dropped.
    At(isize),
    /// Python's `start:stop:step`.
    #[allow(missing_docs)]
    Range { start: Option<isize>, stop: Option<isize>, step: isize },
}

#[ops]
impl Tensor {
    /// A view of part of `input`. Each entry of `index` is for one dim: a position, which drops the dim, or
    /// `[start, stop, step]`, in which missing and `null` parts are open. Python's `x[1, :, ::-1]` is
    /// `x.slice(1, [], [null, null, -1])`.
    pub fn slice(&self, #[rest] index: &[Index]) -> Result<Tensor> {
        let Region { spans, shape } = self.region(index)?;
        self.view(View::Slice(spans))?.reshaped(&shape)
    }

    /// A copy with `value` broadcast into the part that `slice(...index)` names.
    pub fn set_slice(&self, value: impl Operand, #[rest] index: &[Index]) -> Result<Tensor> {
        let Region { spans, shape } = self.region(index)?;
        let view = View::Slice(spans);
        let part = self.constant_like(0.0).view(view.clone())?;
        let value = value.broadcast_into(&part.reshaped(&shape)?)?.reshaped(part.shape())?;
        apply(Op::Overwrite(view), &[self, &value])
    }

    /// A view of `length` positions of `dim`, from `start`.
    pub fn narrow(&self, dim: isize, start: isize, length: usize) -> Result<Tensor> {
        let dim = self.existing_dim(dim)?;
        let size = self.shape()[dim];
        let first = if start < 0 { size.checked_add_signed(start) } else { Some(start as usize) };
        let fits = first.and_then(|first| size.checked_sub(first)).is_some_and(|room| length <= room);
        ensure!(fits, Shape, "{length} positions from {start} do not fit in a dim of size {size}");
        self.narrowed(dim, first.unwrap_or_default(), length)
    }

    /// A view of position `index` of `dim`, without that dim.
    pub fn select(&self, dim: isize, index: isize) -> Result<Tensor> {
        let mut entries = vec![Index::from(..); self.existing_dim(dim)?];
        entries.push(Index::At(index));
        self.slice(&entries)
    }
}

/// The part of a tensor that a list of [`Index`] names.
pub(super) struct Region {
    pub spans: Vec<Span>,
    /// Without the dims that are dropped.
    pub shape: Shape,
}

impl Tensor {
    pub(super) fn region(&self, index: &[Index]) -> Result<Region> {
        ensure!(index.len() <= self.ndim(), Shape, "expected at most {} indices, got {}", self.ndim(), index.len());
        let mut region = Region { spans: Vec::new(), shape: Shape::new() };
        for (dim, (&entry, &size)) in index.iter().zip(self.shape()).enumerate() {
            let span = entry.span(dim, size)?;
            if !matches!(entry, Index::At(_)) {
                region.shape.push(span.len);
            }
            region.spans.push(span);
        }
        region.shape.extend(&self.shape()[index.len()..]);
        Ok(region)
    }

    /// Resolves `dim` for an op that, unlike most, does not let a scalar stand for a vector.
    pub(crate) fn existing_dim(&self, dim: isize) -> Result<usize> {
        ensure!(self.ndim() > 0, Shape, "expected at least one dim, got a scalar");
        resolve_dim(dim, self.ndim())
    }
}

impl Index {
    fn span(self, dim: usize, size: usize) -> Result<Span> {
        let size = size as isize;
        let from_end = |position: isize| if position < 0 { position + size } else { position };
        match self {
            Self::At(at) => {
                ensure!((-size..size).contains(&at), Data, "index {at} is out of range for dim {dim} of size {size}");
                Ok(Span { dim, start: from_end(at) as usize, len: 1, step: 1 })
            }
            Self::Range { start, stop, step } => {
                ensure!(step != 0, Argument, "a step cannot be 0");
                let (first, end) = if step > 0 { (0, size) } else { (size - 1, -1) };
                let within = |position| from_end(position).max(first.min(end)).min(first.max(end));
                let (start, stop) = (start.map_or(first, within), stop.map_or(end, within));
                let distance = ((stop - start) * step.signum()).max(0) as usize;
                Ok(Span { dim, start: start.max(0) as usize, len: distance.div_ceil(step.unsigned_abs()), step })
            }
        }
    }

    fn from_value(value: &Value) -> Option<Self> {
        // A bound past the end means the end, however far past it is.
        let part = |part: Option<&Value>| match part {
            None | Some(Value::Missing | Value::Null) => Some(None),
            Some(Value::Number(number)) if *number == number.trunc() => Some(Some(*number as i32 as isize)),
            _ => None,
        };
        match value {
            Value::Number(number) => integer(*number).map(Self::At),
            Value::List(parts) if parts.len() <= 3 => Some(Self::Range {
                start: part(parts.first())?,
                stop: part(parts.get(1))?,
                step: part(parts.get(2))?.unwrap_or(1),
            }),
            _ => None,
        }
    }
}

macro_rules! ranges {
    ($($type:ty, |$range:pat_param| $start:expr, $stop:expr;)*) => {$(
        impl From<$type> for Index {
            fn from($range: $type) -> Self {
                Self::Range { start: $start, stop: $stop, step: 1 }
            }
        }
    )*};
}

ranges! {
    Range<isize>, |range| Some(range.start), Some(range.end);
    RangeFrom<isize>, |range| Some(range.start), None;
    RangeTo<isize>, |range| None, Some(range.end);
    RangeFull, |_| None, None;
}

impl<'a> Param<'a> for &'a [Index] {
    type Held = Vec<Index>;
    const EXPECTED: &'static str = "integers or `[start, stop, step]` ranges (for a list of positions, use `take`)";

    fn hold(value: &mut Value, _: Device) -> Result<Option<Self::Held>> {
        let Value::List(entries) = value else { return Ok(None) };
        Ok(entries.iter().map(Index::from_value).collect())
    }

    fn lend(held: &'a Self::Held) -> Self {
        held
    }

    fn typescript() -> String {
        "Many<number | readonly (number | null | undefined)[]>".into()
    }
}

//! Tensors as text, shortened when they are large.

use std::fmt::{self, Write};

use super::ops;
use crate::graph::Tensor;
use crate::layout::{DType, Device, Layout, Result};

/// A tensor with more elements shows only the ends of its long dims, and stops after this many.
const MAX_SHOWN: usize = 1000;
/// The positions shown at each end of a long dim.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 80;
const OPENING: &str = "tensor(";

#[ops(methods, unobserved)]
impl Tensor {
    /// The values, shape and dtype as text, shortened if they are many. A GPU tensor shows no values.
    #[name = "toString"]
    fn text(&self) -> Result<String> {
        Ok(self.to_string())
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(OPENING)?;
        let mut pieces = Vec::new();
        // Values that cannot be read, on the GPU or in a trace, are left out.
        if self.numel() == 0 {
            f.write_str("[], ")?;
        } else if self.lay_out(0, 0, &mut pieces, &mut { MAX_SHOWN }).is_ok() {
            write_pieces(f, &pieces, self.dtype(), self.ndim())?;
            f.write_str(", ")?;
        }
        write!(f, "shape={:?}, dtype={}", self.shape(), self.dtype())?;
        if self.device() != Device::Cpu {
            write!(f, ", device={}", self.device())?;
        }
        f.write_str(if self.requires_grad() { ", requiresGrad=true)" } else { ")" })
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

enum Piece {
    Value(f64),
    Mark(&'static str),
    /// What stands between two entries of a dim.
    Comma {
        dim: usize,
    },
}

impl Tensor {
    /// Lists the `block`th block of `dim` and the dims after it, for as long as there is `room` for values.
    fn lay_out(&self, dim: usize, block: usize, pieces: &mut Vec<Piece>, room: &mut usize) -> Result<()> {
        let Some(&size) = self.shape().get(dim) else {
            let element = Layout { offset: self.layout().position(block), ..Layout::contiguous(&[]) };
            pieces.push(Piece::Value(self.alias(element).item()?));
            *room -= 1;
            return Ok(());
        };
        let is_long = self.numel() > MAX_SHOWN && size > 2 * EDGE;
        pieces.push(Piece::Mark("["));
        let mut position = 0;
        while position < size {
            if position > 0 {
                pieces.push(Piece::Comma { dim });
            }
            if *room == 0 || is_long && position == EDGE {
                pieces.push(Piece::Mark("..."));
                position = if *room == 0 { size } else { size - EDGE };
            } else {
                self.lay_out(dim + 1, block * size + position, pieces, room)?;
                position += 1;
            }
        }
        pieces.push(Piece::Mark("]"));
        Ok(())
    }
}

/// Writes all values in one notation and at one width, so that columns line up.
fn write_pieces(f: &mut fmt::Formatter<'_>, pieces: &[Piece], dtype: DType, rank: usize) -> fmt::Result {
    let values = || pieces.iter().filter_map(|piece| if let Piece::Value(value) = piece { Some(*value) } else { None });
    let sizes = || values().map(f64::abs).filter(|size| size.is_finite() && *size > 0.0);
    let is_whole = sizes().all(|size| size == size.trunc());
    let largest = sizes().fold(0.0, f64::max);
    let is_extreme = dtype.is_float() && (largest >= 1e8 || sizes().any(|size| size < 1e-4));
    let spell = |value: f64| match value {
        _ if dtype == DType::Bool => (value != 0.0).to_string(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if is_extreme => format!("{value:.4e}"),
        _ if is_whole => format!("{value}"),
        _ => format!("{value:.4}"),
    };
    let width = values().map(|value| spell(value).len()).max().unwrap_or(0);
    let per_line = (LINE_WIDTH.saturating_sub(OPENING.len() + rank) / (width + 2)).max(1);
    let mut on_line = 0;
    for piece in pieces {
        match *piece {
            Piece::Value(value) => {
                on_line += 1;
                write!(f, "{:>width$}", spell(value))?;
            }
            Piece::Mark(mark) => f.write_str(mark)?,
            Piece::Comma { dim } if dim + 1 == rank && on_line < per_line => f.write_str(", ")?,
            Piece::Comma { dim } => {
                on_line = 0;
                f.write_str(if dim + 2 < rank { ",\n" } else { "," })?;
                f.write_char('\n')?;
                write!(f, "{:1$}", "", OPENING.len() + dim + 1)?;
            }
        }
    }
    Ok(())
}

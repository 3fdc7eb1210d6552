//! Shapes: their limits, broadcasting, and the meaning of negative dims.

use smallvec::SmallVec;

use super::strided::copied;
use super::{Result, bail, ensure};

/// The size of each dim, outermost first. Also used for lists of dims.
pub type Shape = SmallVec<usize, 4>;

/// The most dims that a tensor may have.
pub const MAX_RANK: usize = 32;

/// The most elements that a tensor or view may have. Offsets and indices are 32 bits wide on every device.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

/// The number of elements in `shape`, or an error if it is past the limits.
pub fn checked_numel(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, Shape, "a tensor has at most {MAX_RANK} dims, got {}", shape.len());
    // Zeros are skipped so that any product of some of the sizes fits too.
    let product = shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size.max(1)));
    match product {
        Some(product) if product <= MAX_ELEMENTS => Ok(if shape.contains(&0) { 0 } else { product }),
        _ => bail!(Shape, "a tensor has at most {MAX_ELEMENTS} elements, and {shape:?} is larger"),
    }
}

/// The shape that tensors of these two shapes broadcast to.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = copied(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else {
            ensure!(other == 1 || other == *size, Shape, "shapes {a:?} and {b:?} do not broadcast");
        }
    }
    Ok(shape)
}

/// Counts a negative `dim` from the end. As in PyTorch, a scalar accepts 0 and -1.
pub fn resolve_dim(dim: isize, rank: usize) -> Result<usize> {
    let rank = rank.max(1) as isize;
    ensure!((-rank..rank).contains(&dim), Shape, "expected a dim from {} to {}, got {dim}", -rank, rank - 1);
    Ok(dim.rem_euclid(rank) as usize)
}

/// Resolves each of `dims`, keeping their order, and refuses repeats.
pub fn resolve_dims(dims: &[isize], rank: usize) -> Result<Shape> {
    let mut resolved = Shape::new();
    for &dim in dims {
        let dim = resolve_dim(dim, rank)?;
        ensure!(!resolved.contains(&dim), Shape, "dim {dim} appears twice in {dims:?}");
        resolved.push(dim);
    }
    Ok(resolved)
}

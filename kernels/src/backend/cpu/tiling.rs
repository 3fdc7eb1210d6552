//! Cuts a shape that several operands share into rectangular tiles, and walks them.

use std::ops::Range;

use super::operand::Operand;
use super::parallel::Checked;
use super::patch::Patch;
use crate::layout::MAX_RANK;

/// One loop of a walk: a dim, or several that every operand steps through evenly.
#[derive(Clone, Copy)]
pub struct Axis {
    /// The dim whose strides apply.
    pub dim: usize,
    pub size: usize,
    /// How much of the axis one tile covers.
    pub extent: usize,
}

impl Axis {
    /// Stands in where a shape has too few dims.
    pub const UNIT: Self = Self { dim: usize::MAX, size: 1, extent: 1 };

    /// The number of tiles along this axis.
    pub fn tiles(&self) -> usize {
        self.size.div_ceil(self.extent)
    }

    /// How far apart the elements of `operand` lie along this axis. Repeated elements count as farthest.
    pub fn spread(&self, operand: &Operand) -> usize {
        operand.stride(self.dim).unsigned_abs().wrapping_sub(1)
    }

    /// The axis, cut into tiles of at most `limit`.
    pub fn cut(self, limit: usize) -> Self {
        Self { extent: limit.clamp(1, self.size), ..self }
    }
}

/// The fewest axes that cover `dims` of a shape with no empty dim, in the order that `leader` has in memory.
pub fn axes(shape: &[usize], dims: Range<usize>, operands: &[Operand], leader: &Operand) -> Vec<Axis> {
    let mut axes = Vec::with_capacity(shape.len() + 2);
    for dim in dims.filter(|&dim| shape[dim] > 1) {
        let axis = Axis { dim, size: shape[dim], extent: 1 };
        let place = axes.iter().take_while(|outer: &&Axis| outer.spread(leader) >= axis.spread(leader)).count();
        axes.insert(place, axis);
    }
    axes.dedup_by(|inner, outer| {
        let joins =
            operands.iter().all(|o| o.stride(outer.dim) == o.stride(inner.dim).wrapping_mul(inner.size as isize));
        if joins {
            *outer = Axis { size: outer.size * inner.size, ..*inner };
        }
        joins
    });
    axes
}

/// Removes and returns the innermost axis.
pub fn take_innermost(axes: &mut Vec<Axis>) -> Axis {
    axes.pop().unwrap_or(Axis::UNIT)
}

/// Exchanges `axis` for the longest of `others`, if that is longer.
pub fn prefer_longest(axis: &mut Axis, others: &mut [Axis]) {
    for other in others {
        if other.size > axis.size {
            std::mem::swap(axis, other);
        }
    }
}

/// Tiles with fewer elements spend more time in being found than in being worked on.
pub const SMALL_TILE: usize = 32;

/// Nested loops over axes, two of which are the rows and columns of each tile.
pub struct Tiling {
    /// Outermost first.
    pub axes: Vec<Axis>,
    /// The places in `axes` of the rows and the columns.
    pub sides: [usize; 2],
}

impl Tiling {
    /// Walks `outer`, then `rows`, then `columns`.
    pub fn new(mut outer: Vec<Axis>, rows: Axis, columns: Axis) -> Self {
        let sides = [outer.len(), outer.len() + 1];
        outer.extend([rows, columns]);
        Self { axes: outer, sides }
    }

    /// The number of tiles.
    pub fn count(&self) -> usize {
        self.axes.iter().map(Axis::tiles).product()
    }

    /// The rows and columns of a tile that no edge cuts short.
    pub fn full_size(&self) -> [usize; 2] {
        self.sides.map(|side| self.axes[side].extent)
    }

    /// The elements in a tile that no edge cuts short.
    pub fn area(&self) -> usize {
        self.full_size().iter().product()
    }

    /// The steps of `operand` between the rows and between the columns of a tile.
    pub fn steps(&self, operand: &Operand) -> [isize; 2] {
        self.sides.map(|side| operand.stride(self.axes[side].dim))
    }

    /// Calls `work` on a range of tiles, in order.
    pub fn visit(&self, tiles: Range<usize>, work: &mut dyn FnMut(&Tile) -> Checked) -> Checked {
        let mut tile = Tile { tiling: self, corner: [0; MAX_RANK + 2], size: [0; 2] };
        let mut rest = tiles.start;
        for (axis, start) in self.axes.iter().zip(&mut tile.corner).rev() {
            if rest > 0 {
                (*start, rest) = (rest % axis.tiles() * axis.extent, rest / axis.tiles());
            }
        }
        for _ in tiles {
            tile.size = self.sides.map(|side| self.axes[side].extent.min(self.axes[side].size - tile.corner[side]));
            work(&tile)?;
            for (axis, start) in self.axes.iter().zip(&mut tile.corner).rev() {
                *start += axis.extent;
                if *start < axis.size {
                    break;
                }
                *start = 0;
            }
        }
        Ok(())
    }
}

/// One rectangle of a [`Tiling`].
pub struct Tile<'a> {
    pub tiling: &'a Tiling,
    /// The index of the first element along each axis.
    corner: [usize; MAX_RANK + 2],
    /// Rows, then columns.
    pub size: [usize; 2],
}

impl Tile<'_> {
    /// Where the tile starts in the buffer of `operand`.
    #[inline(never)]
    pub fn position(&self, operand: &Operand) -> usize {
        let axes = if operand.strides.is_empty() { &[] } else { &self.tiling.axes[..] };
        let moves = axes.iter().zip(&self.corner).map(|(axis, &i)| i as isize * operand.stride(axis.dim));
        operand.offset.wrapping_add_signed(moves.sum())
    }

    /// The tile's elements of an operand that has addresses.
    pub fn patch(&self, operand: &Operand) -> Patch {
        Patch { start: operand.address(self.position(operand)), steps: self.tiling.steps(operand) }
    }
}

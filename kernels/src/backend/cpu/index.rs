//! Reading at indices, and adding at them.

use super::map;
use super::operand::Operand;
use super::parallel::{self, Checked};
use super::patch::Patch;
use super::simd::{LANES, Vector, f32x4, f64x4, i32x4};
use super::tiling::{self, SMALL_TILE, Tile, Tiling};
use crate::backend::Array;
use crate::layout::{DType, Fault};

/// The elements in a tile, which only sets how finely work can be shared.
const TILE: usize = 1 << 14;

/// Runs [`Kernel::Gather`](crate::backend::Kernel::Gather).
pub fn gather(dim: usize, source: &Array, index: &Array, output: &Array) -> Checked {
    let work = if output.dtype() == DType::F64 { gather_tile::<u64> } else { gather_tile::<u32> };
    walk(dim, source, index, output, true, work)
}

/// Runs [`Kernel::ScatterAdd`](crate::backend::Kernel::ScatterAdd).
pub fn scatter_add(dim: usize, values: &Array, index: &Array, output: &Array) -> Checked {
    let work = match output.dtype() {
        DType::F32 => scatter_tile::<f32x4>,
        DType::F64 => scatter_tile::<f64x4>,
        DType::I32 | DType::Bool => scatter_tile::<i32x4>,
    };
    map::fill(output, 0.0);
    walk(dim, output, index, values, false, work)
}

/// A tile of indices, with the elements that go with them.
#[derive(Clone, Copy)]
struct Lookup {
    size: [usize; 2],
    index: Patch,
    /// One element for each index.
    listed: Patch,
    /// The elements that are indexed, at index 0.
    table: Patch,
    /// The size and stride of the table along the indexed dim.
    indexed: (usize, isize),
    dtype: DType,
}

impl Lookup {
    /// The element of the table that the index at this place points to.
    #[inline(always)]
    unsafe fn entry<T>(&self, row: usize, column: usize) -> Result<*mut T, Fault> {
        // SAFETY: the caller stays within the tile.
        let index = unsafe { *self.index.at::<i32>(row, column) };
        match (index as usize) < self.indexed.0 {
            true => Ok(self.table.at::<T>(row, column).wrapping_offset(index as isize * self.indexed.1)),
            false => Err(Fault::IndexOutOfRange),
        }
    }

    /// Whether each row has one index, and is long enough to be taken as a whole.
    fn moves_rows(&self) -> bool {
        self.index.steps[1] == 0 && self.size[1] >= LANES
    }
}

/// Calls `work` on tiles that cover `index`, in one order unless they are `independent`.
fn walk(
    dim: usize,
    table: &Array,
    index: &Array,
    listed: &Array,
    independent: bool,
    work: unsafe fn(Lookup) -> Checked,
) -> Checked {
    if index.is_empty() {
        return Ok(());
    }
    let shape = index.shape();
    let mut strides = table.layout.strides.clone();
    let indexed = (table.shape()[dim], std::mem::take(&mut strides[dim]));
    let operands = [Operand::new(index), Operand::new(listed), Operand { strides: &strides, ..Operand::new(table) }];
    let mut outer = tiling::axes(shape, 0..shape.len(), &operands, &operands[1]);
    let (columns, mut rows) = (tiling::take_innermost(&mut outer).cut(TILE), tiling::take_innermost(&mut outer));
    if rows.size * columns.size < SMALL_TILE {
        tiling::prefer_longest(&mut rows, &mut outer);
    }
    let tiling = Tiling::new(outer, rows.cut(TILE / columns.extent), columns);
    let visit = |tile: &Tile| {
        let [index, listed, table] = operands.each_ref().map(|operand| tile.patch(operand));
        // SAFETY: the tile lies within all three, and tasks that run at once write different elements.
        unsafe { work(Lookup { size: tile.size, index, listed, table, indexed, dtype: operands[1].dtype }) }
    };
    let cost = if independent { 4 * tiling.area() } else { 0 };
    parallel::try_split(tiling.count(), cost, &|tiles| tiling.visit(tiles, &mut { visit }))
}

unsafe fn gather_tile<T: Copy>(lookup: Lookup) -> Checked {
    let Lookup { size: [rows, columns], listed, table, .. } = lookup;
    for row in 0..rows {
        // SAFETY: the place is within the tile, and its index has been checked.
        unsafe {
            if lookup.moves_rows() {
                let source = Patch { start: lookup.entry::<T>(row, 0)?.cast(), ..table };
                source.copy_to(Patch { start: listed.at::<T>(row, 0).cast(), ..listed }, [1, columns], lookup.dtype);
                continue;
            }
            for column in 0..columns {
                *listed.at(row, column) = *lookup.entry::<T>(row, column)?;
            }
        }
    }
    Ok(())
}

unsafe fn scatter_tile<V: Vector>(lookup: Lookup) -> Checked {
    let Lookup { size: [rows, columns], listed, table, .. } = lookup;
    let adjacent = lookup.moves_rows() && listed.steps[1] == 1 && table.steps[1] == 1;
    let whole = if adjacent { columns - columns % LANES } else { 0 };
    for row in 0..rows {
        // SAFETY: the place is within the tile, and its index has been checked.
        unsafe {
            let (sums, values) = (lookup.entry::<V::Scalar>(row, 0)?, listed.at::<V::Scalar>(row, 0));
            for i in (0..whole / LANES).map(|vector| vector * LANES) {
                (V::load(sums.add(i)) + V::load(values.add(i))).store(sums.add(i));
            }
            for column in whole..columns {
                let sum = lookup.entry::<V::Scalar>(row, column)?;
                *sum = (V::splat(*sum) + V::splat(*listed.at(row, column))).lanes()[0];
            }
        }
    }
    Ok(())
}

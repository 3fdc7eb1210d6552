//! The loops that fold the rows or the columns of a tile.

use crate::backend::Reduction;
use crate::backend::cpu::patch::Patch;
use crate::backend::cpu::simd::{LANES, Vector, f32x4, f64x4, i32x4};
use crate::layout::DType;

/// Combines a tile of the given size, whose columns are adjacent, into running totals.
pub type Fold = unsafe fn(tile: Patch, size: [usize; 2], totals: *mut u8);

/// The rows that a fold down the columns combines before it touches the totals.
pub const ROWS_AT_ONCE: usize = 4;

/// The loop that keeps a total for each row if `along_rows`, and otherwise for each column.
pub fn choose(op: Reduction, dtype: DType, along_rows: bool) -> Fold {
    match dtype {
        DType::F32 => choose_for::<f32x4>(op, along_rows),
        DType::F64 => choose_for::<f64x4>(op, along_rows),
        DType::I32 | DType::Bool => choose_for::<i32x4>(op, along_rows),
    }
}

fn choose_for<V: Vector>(op: Reduction, along_rows: bool) -> Fold {
    macro_rules! folds {
        ($combine:expr) => {
            match along_rows {
                // SAFETY: the contract of `Fold`.
                true => |tile, size, totals| unsafe { fold_rows::<V>(tile, size, totals.cast(), $combine) },
                // SAFETY: the contract of `Fold`.
                false => |tile, size, totals| unsafe { fold_columns::<V>(tile, size, totals.cast(), $combine) },
            }
        };
    }
    match op {
        Reduction::Sum => folds!(V::add),
        Reduction::Prod => folds!(V::mul),
        Reduction::Max | Reduction::ArgMax => folds!(V::maximum),
        Reduction::Min | Reduction::ArgMin => folds!(V::minimum),
    }
}

#[inline(always)]
unsafe fn fold_rows<V: Vector>(
    tile: Patch,
    [rows, len]: [usize; 2],
    totals: *mut V::Scalar,
    combine: impl Fn(V, V) -> V + Copy,
) {
    for row in 0..rows {
        let values = tile.at::<V::Scalar>(row, 0);
        // SAFETY: the contract of `Fold`. A vector is read only where it ends within the row.
        unsafe {
            let mut total = V::splat(*totals.add(row));
            let whole = len - len % LANES;
            if whole > 0 {
                total = combine(total, fold_vectors(values, whole, combine).across(combine));
            }
            for i in whole..len {
                total = combine(total, V::splat(*values.add(i)));
            }
            *totals.add(row) = total.lanes()[0];
        }
    }
}

/// Combines the vectors in `len` adjacent elements, lane by lane.
///
/// # Safety
/// The elements are readable, and `len` is a positive multiple of [`LANES`].
#[inline(always)]
pub unsafe fn fold_vectors<V: Vector>(values: *const V::Scalar, len: usize, combine: impl Fn(V, V) -> V) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        let (mut total, mut i) = (V::load(values), LANES);
        // Four vectors are combined among themselves first, so that each turn waits for only one operation.
        while i + 4 * LANES <= len {
            let at = |vector: usize| V::load(values.add(i).add(vector * LANES));
            total = combine(total, combine(combine(at(0), at(1)), combine(at(2), at(3))));
            i += 4 * LANES;
        }
        while i < len {
            total = combine(total, V::load(values.add(i)));
            i += LANES;
        }
        total
    }
}

#[inline(always)]
unsafe fn fold_columns<V: Vector>(
    tile: Patch,
    [rows, len]: [usize; 2],
    totals: *mut V::Scalar,
    combine: impl Fn(V, V) -> V,
) {
    let (mut row, step) = (0, tile.steps[0]);
    while row < rows {
        let (values, several) = (tile.at::<V::Scalar>(row, 0), row + ROWS_AT_ONCE <= rows);
        let mut i = 0;
        while i < len {
            let whole = i + LANES <= len;
            // SAFETY: the contract of `Fold`. A vector is touched only where it ends within the row.
            unsafe {
                let read = |from: *const V::Scalar| if whole { V::load(from) } else { V::splat(*from) };
                let at = |row: isize| read(values.add(i).offset(row * step));
                let part = if several { combine(combine(at(0), at(1)), combine(at(2), at(3))) } else { at(0) };
                let total = combine(read(totals.add(i)), part);
                if whole { total.store(totals.add(i)) } else { *totals.add(i) = total.lanes()[0] }
            }
            i += if whole { LANES } else { 1 };
        }
        row += if several { ROWS_AT_ONCE } else { 1 };
    }
}

//! One matrix product, cut into blocks that stay in cache.
//!
//! A block of the right operand is packed into panels and stays in L2. A few rows of the left one stay in L1 while they
//! meet every panel, so the output is written in order and strides matter only while packing.

use std::mem::MaybeUninit;
use std::ops::Range;

use bytemuck::Zeroable;

use super::tile::{PanelRow, TILE_COLUMNS, TILE_ROWS, multiply_tile};
use super::{Matrix, even_ranges, ranges, unpacked};
use crate::backend::cpu::simd::{Number, Vector, f64x4};
use crate::layout::DType;

/// The most terms that a tile sums before it is stored.
pub const MAX_DEPTH: usize = 320;

/// The size of a packed block: half of a small L2 cache. It lives on the stack, so a tiny product allocates nothing.
const BLOCK_BYTES: usize = 256 << 10;

/// From this many columns on, packing the left operand's rows repays itself.
const PACKING_COLUMNS: usize = 96;

/// About how many elements are reported as done at a time.
pub const FINISHED_ELEMENTS: usize = 4096;

/// Receives the rows and columns of each block of a product as soon as it is complete.
pub type Done<'a> = &'a dyn Fn(Range<usize>, Range<usize>);

/// Stores `a · b` in `out`, or with `accumulate` adds it.
///
/// # Safety
/// The shapes agree, `a` and `b` are readable, and `out` is writable, has contiguous rows and overlaps neither.
#[inline]
pub unsafe fn multiply<T: Number>(a: Matrix<T>, b: Matrix<T>, out: Matrix<T>, accumulate: bool, done: Done) {
    // SAFETY: the caller's promise.
    unsafe {
        if unpacked::is_tiny(a, b) {
            unpacked::multiply_tiny(a, b, out, accumulate);
        } else if out.rows <= 2 || out.columns == 1 {
            unpacked::multiply_vectors(a, b, out, accumulate);
        } else {
            return multiply_blocks(a, b, out, accumulate, done);
        }
    }
    done(0..out.rows, 0..out.columns);
}

#[inline(never)]
unsafe fn multiply_blocks<T: Number>(a: Matrix<T>, b: Matrix<T>, out: Matrix<T>, accumulate: bool, done: Done) {
    let mut block = MaybeUninit::<[f64x4; BLOCK_BYTES / size_of::<f64x4>()]>::uninit();
    let panels = block.as_mut_ptr().cast::<PanelRow<T>>();
    let depths = even_ranges(a.columns, MAX_DEPTH, 1);
    let most_panels = BLOCK_BYTES / size_of::<PanelRow<T>>() / depths.size;
    for columns in even_ranges(out.columns, most_panels.min(128) * TILE_COLUMNS, TILE_COLUMNS) {
        for depth in depths.clone() {
            let (a, b) = (a.columns(depth.clone()), b.rows(depth.clone()).columns(columns.clone()));
            let (out, accumulate) = (out.columns(columns.clone()), accumulate || depth.start > 0);
            // SAFETY: these are blocks of the operands, and `most_panels` of this depth fit in `block`.
            unsafe { pack(b, panels) };
            for rows in ranges(out.rows, (FINISHED_ELEMENTS / TILE_ROWS).div_ceil(out.columns) * TILE_ROWS) {
                // SAFETY: as above.
                unsafe { multiply_panels(a.rows(rows.clone()), panels, out.rows(rows.clone()), accumulate) };
                if depth.end == depths.end {
                    done(rows, columns.clone());
                }
            }
        }
    }
}

/// Copies `matrix` into consecutive panels, filling the last with zeros.
///
/// # Safety
/// `matrix` is readable, and there is room for the panels.
#[inline(never)]
unsafe fn pack<T: Number>(matrix: Matrix<T>, panels: *mut PanelRow<T>) {
    let depth = matrix.rows;
    let whole = if matrix.column_step == 1 { matrix.columns / TILE_COLUMNS } else { 0 };
    // SAFETY: the caller's promise.
    unsafe {
        // Reading a few rows side by side suits the prefetcher, where reading down a panel would not.
        for rows in ranges(depth, 8) {
            for panel in 0..whole {
                let (mut source, mut target) =
                    (matrix.at(rows.start, panel * TILE_COLUMNS), panels.add(panel * depth + rows.start));
                for _ in rows.clone() {
                    *target = [0, TILE_COLUMNS / 2].map(|column| T::Vector::load(source.add(column)));
                    (source, target) = (source.wrapping_offset(matrix.row_step), target.add(1));
                }
            }
        }
        for columns in ranges(matrix.columns, TILE_COLUMNS).skip(whole) {
            pack_panel(matrix.columns(columns.clone()), panels.add(columns.start / TILE_COLUMNS * depth), TILE_COLUMNS);
        }
    }
}

/// Copies `matrix` into a panel, with zeros in any of the first `width` columns that it lacks.
unsafe fn pack_panel<T: Number>(matrix: Matrix<T>, panel: *mut PanelRow<T>, width: usize) {
    // SAFETY: the panel has as many rows as the matrix.
    unsafe {
        if matrix.columns < width {
            // Volatile, or this becomes `memory.fill`, a call out of WebAssembly that takes longer than a tiny product.
            (0..2 * matrix.rows).for_each(|i| panel.cast::<T::Vector>().add(i).write_volatile(Zeroable::zeroed()));
        }
        matrix.copy_to(panel.cast(), TILE_COLUMNS);
    }
}

/// As [`multiply`], where the right operand is packed and has `1..=MAX_DEPTH` rows.
///
/// # Safety
/// As for [`multiply`].
#[inline(never)]
pub unsafe fn multiply_panels<T: Number>(a: Matrix<T>, panels: *const PanelRow<T>, out: Matrix<T>, accumulate: bool) {
    let mut packed = MaybeUninit::<[PanelRow<T>; MAX_DEPTH]>::uninit();
    let mut edge = MaybeUninit::<[PanelRow<T>; TILE_ROWS]>::uninit();
    // Only `float32` is worth the code of a second kernel.
    let fast = T::DTYPE == DType::F32;
    for rows in ranges(out.rows, TILE_ROWS) {
        let (mut a, out) = (a.rows(rows.clone()), out.rows(rows));
        let packs = a.rows < TILE_ROWS || fast && out.columns >= PACKING_COLUMNS;
        // SAFETY: a tile reads `TILE_ROWS` rows, so fewer are padded with zeros. It writes `TILE_COLUMNS` columns, so
        // fewer pass through `edge`.
        unsafe {
            if packs {
                let panel = packed.as_mut_ptr().cast::<PanelRow<T>>();
                pack_panel(a.transposed(), panel, TILE_ROWS);
                a = Matrix::new(panel.cast(), a.columns, TILE_ROWS, TILE_COLUMNS).transposed();
            }
            let tile = |panel, out: &Matrix<T>, accumulate| match fast && packs {
                true => multiply_tile::<T, true>(&a, panel, out, accumulate),
                false => multiply_tile::<T, false>(&a, panel, out, accumulate),
            };
            let (mut panel, mut rest) = (panels, out);
            while rest.columns >= TILE_COLUMNS {
                tile(panel, &rest, accumulate);
                panel = panel.add(a.columns);
                rest = Matrix { columns: rest.columns - TILE_COLUMNS, ..rest.shifted(TILE_COLUMNS) };
            }
            if rest.columns > 0 {
                let edge = Matrix::new(edge.as_mut_ptr().cast(), rest.rows, rest.columns, TILE_COLUMNS);
                tile(panel, &edge, false);
                edge.store_to(rest, accumulate);
            }
        }
    }
}

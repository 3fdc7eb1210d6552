//! The micro-kernel: one tile of a product, summed in registers.

use bytemuck::Zeroable;

use super::Matrix;
use crate::backend::cpu::simd::{LANES, Number, Vector};

/// The rows of a tile. With two vectors a row, the sums and three operands take the 15 registers that V8 has on x86.
/// Without a fused multiply-add a product needs one too, and an older V8 loads every operand before it uses any.
pub const TILE_ROWS: usize = if cfg!(target_feature = "relaxed-simd") { 6 } else { 4 };

/// The columns of a tile.
pub const TILE_COLUMNS: usize = 2 * LANES;

/// One row of a panel, which is [`TILE_COLUMNS`] columns of a matrix, row after row.
pub type PanelRow<T> = [<T as Number>::Vector; 2];

/// Multiplies [`TILE_ROWS`] rows `a` by a panel, and stores or adds the first `out.rows` rows to `out`.
///
/// With `PACKED`, `a` is the transpose of a panel, whose constant steps save a tenth of the time.
///
/// # Safety
/// `a` and `a.columns > 0` rows of the panel are readable. `out` has writable, contiguous rows of [`TILE_COLUMNS`].
#[inline(never)]
pub unsafe fn multiply_tile<T: Number, const PACKED: bool>(
    a: &Matrix<T>,
    panel: *const PanelRow<T>,
    out: &Matrix<T>,
    accumulate: bool,
) {
    let (row_step, depth_step) = if PACKED { (1, TILE_COLUMNS as isize) } else { (a.row_step, a.column_step) };
    let mut sums = [PanelRow::<T>::zeroed(); TILE_ROWS];
    // The shape of this loop decides whether V8 keeps the sums in registers. Volatile reads stop LLVM from hoisting
    // them all above the arithmetic, and integer addresses let it fold offsets into the loads. Unrolling spills.
    let (mut left, mut right) = (a.start as usize, panel as usize);
    let end = panel.wrapping_add(a.columns) as usize;
    loop {
        // SAFETY: the loop takes `a.columns` steps through `a` and the panel.
        unsafe {
            let [low, high] = [0, 1].map(|half| (right as *const T::Vector).add(half).read_volatile());
            for (row, sum) in sums.iter_mut().enumerate() {
                let factor = T::Vector::splat((left as *const T).offset(row as isize * row_step).read_volatile());
                *sum = [factor.madd(low, sum[0]), factor.madd(high, sum[1])];
            }
        }
        left = left.wrapping_add_signed(depth_step * size_of::<T>() as isize);
        right += size_of::<PanelRow<T>>();
        if right == end {
            break;
        }
    }
    let mut target = out.start;
    for (row, [mut low, mut high]) in sums.into_iter().enumerate() {
        if row == out.rows {
            break;
        }
        // SAFETY: this is a row of `out`.
        unsafe {
            if accumulate {
                (low, high) = (low + T::Vector::load(target), high + T::Vector::load(target.add(LANES)));
            }
            low.store(target);
            high.store(target.add(LANES));
        }
        target = target.wrapping_offset(out.row_step);
    }
}

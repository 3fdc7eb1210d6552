//! LU and Cholesky factors and triangular solves, all built on one vectorised row operation.

use std::ops::{Div, Range};

use super::map;
use super::operand::Operand;
use super::parallel::{self, Checked};
use super::patch::Patch;
use super::simd::{LANES, Number, Vector};
use crate::backend::Array;
use crate::layout::{DType, Fault, Result};

/// The columns that LU factors before it updates the rest of the matrix.
const PANEL: usize = 16;

/// `float32` or `float64`.
trait Float: Number + Div<Output = Self> {}

impl Float for f32 {}
impl Float for f64 {}

/// Matrix `index` of a contiguous batch of matrices with `size`.
fn matrix(batch: &Operand, index: usize, [rows, columns]: [usize; 2]) -> Patch {
    Patch::packed(batch.element::<u8>(index * rows * columns), columns)
}

fn matrix_size(array: &Array) -> [usize; 2] {
    let &[.., rows, columns] = array.shape() else { unreachable!() };
    [rows, columns]
}

/// Runs [`Kernel::Lu`](crate::backend::Kernel::Lu).
pub fn lu(input: &Array, outputs: &[Array]) {
    map::copy(input, &outputs[0]);
    let [n, _] = matrix_size(input);
    let [factors, origins, signs] = [0, 1, 2].map(|i| Operand::new(&outputs[i]));
    let factor = if factors.dtype == DType::F32 { factor_lu::<f32> } else { factor_lu::<f64> };
    parallel::split(outputs[2].layout.numel(), (n * n).saturating_mul(n), &|batch| {
        for i in batch {
            // SAFETY: the outputs are contiguous, and each task has matrices of its own.
            unsafe {
                let origins = std::slice::from_raw_parts_mut(origins.element(i * n), n);
                factor(matrix(&factors, i, [n, n]), origins, signs.element(i));
            }
        }
    });
}

/// Runs [`Kernel::SolveTriangular`](crate::backend::Kernel::SolveTriangular).
pub fn solve_triangular(upper: bool, unit: bool, inputs: &[Array], output: &Array) -> Result<()> {
    map::copy(&inputs[1], output);
    let (triangles, [n, columns]) = (map::dense(&inputs[0])?, matrix_size(output));
    let (triangles, solutions) = (Operand::new(&triangles), Operand::new(output));
    let solve = if solutions.dtype == DType::F32 { substitute::<f32> } else { substitute::<f64> };
    parallel::split(output.layout.numel() / (n * columns), (n * n).saturating_mul(columns), &|batch| {
        for i in batch {
            // SAFETY: both are contiguous, and each task has solutions of its own.
            unsafe {
                solve(matrix(&triangles, i, [n, n]), matrix(&solutions, i, [n, columns]), [n, columns], upper, unit)
            }
        }
    });
    Ok(())
}

/// Runs [`Kernel::Cholesky`](crate::backend::Kernel::Cholesky).
pub fn cholesky(input: &Array, output: &Array) -> Checked {
    map::copy(input, output);
    let ([n, _], factors) = (matrix_size(output), Operand::new(output));
    let factor = if factors.dtype == DType::F32 { factor_cholesky::<f32> } else { factor_cholesky::<f64> };
    parallel::try_split(output.layout.numel() / (n * n), (n * n).saturating_mul(n), &|mut batch| {
        // SAFETY: the output is contiguous, and each task has matrices of its own.
        batch.try_for_each(|i| unsafe { factor(matrix(&factors, i, [n, n]), n) })
    })
}

/// Within `columns`, subtracts from `row` each of the rows `others`, times its own element of `weights`.
///
/// # Safety
/// Those elements exist, the columns are adjacent, and none that is written is also a weight or in `others`.
#[inline(never)]
unsafe fn eliminate<T: Float>(
    matrix: Patch,
    row: usize,
    columns: Range<usize>,
    others: Range<usize>,
    weights: *const T,
) {
    let mut column = columns.start;
    // Sums stay in registers for a strip of `$vectors` vectors, each of `$lanes` columns.
    macro_rules! strips {
        ($vectors:literal, $lanes:expr, $read:expr, $write:expr) => {
            while column + $vectors * $lanes <= columns.end {
                let mut sums = [<T::Vector as bytemuck::Zeroable>::zeroed(); $vectors];
                for other in others.clone() {
                    let (weight, from) = (T::Vector::splat(*weights.add(other)), matrix.at::<T>(other, column));
                    for i in 0..$vectors {
                        sums[i] = weight.madd($read(from.add(i * $lanes)), sums[i]);
                    }
                }
                for i in 0..$vectors {
                    let to = matrix.at::<T>(row, column).add(i * $lanes);
                    $write($read(to) - sums[i], to);
                }
                column += $vectors * $lanes;
            }
        };
    }
    // SAFETY: the caller's promise. A strip is touched only if it ends within `columns`.
    unsafe {
        strips!(4, LANES, T::Vector::load, T::Vector::store);
        strips!(1, LANES, T::Vector::load, T::Vector::store);
        strips!(1, 1, |from: *mut T| T::Vector::splat(*from), |sum: T::Vector, to: *mut T| *to = sum.lanes()[0]);
    }
}

/// Factors a square matrix in place, a panel of columns at a time.
unsafe fn factor_lu<T: Float>(matrix: Patch, origins: &mut [i32], sign: *mut u8) {
    let n = origins.len();
    for (row, origin) in (0..).zip(origins.iter_mut()) {
        *origin = row;
    }
    let mut parity = 1.0;
    // SAFETY: every index is under `n`.
    unsafe {
        for start in (0..n).step_by(PANEL) {
            let end = n.min(start + PANEL);
            for k in start..end {
                let magnitude = |row| (*matrix.at::<T>(row, k)).to_f64().abs();
                let best = (k..n).fold(k, |best, row| if magnitude(row) > magnitude(best) { row } else { best });
                if best != k {
                    std::ptr::swap_nonoverlapping(matrix.at::<T>(k, 0), matrix.at(best, 0), n);
                    origins.swap(k, best);
                    parity = -parity;
                }
                let pivot = *matrix.at::<T>(k, k);
                for row in (k + 1..n).filter(|_| pivot.to_f64() != 0.0) {
                    *matrix.at(row, k) = *matrix.at::<T>(row, k) / pivot;
                    eliminate::<T>(matrix, row, k + 1..end, k..k + 1, matrix.at(row, 0));
                }
            }
            for row in start + 1..n {
                eliminate::<T>(matrix, row, end..n, start..row.min(end), matrix.at(row, 0));
            }
        }
        *sign.cast() = T::from_f64(parity);
    }
}

/// Turns right-hand sides into solutions, row by row.
unsafe fn substitute<T: Float>(triangle: Patch, solution: Patch, [n, columns]: [usize; 2], upper: bool, unit: bool) {
    for step in 0..n {
        let (row, known) = if upper { (n - 1 - step, n - step..n) } else { (step, 0..step) };
        // SAFETY: the triangle is `n` by `n`, and the solution `n` by `columns`.
        unsafe {
            eliminate::<T>(solution, row, 0..columns, known, triangle.at(row, 0));
            for column in (0..columns).filter(|_| !unit) {
                *solution.at(row, column) = *solution.at::<T>(row, column) / *triangle.at::<T>(row, row);
            }
        }
    }
}

/// Factors a matrix in place. Meanwhile the upper triangle holds the transpose, so that updates run along rows.
unsafe fn factor_cholesky<T: Float>(matrix: Patch, n: usize) -> Checked {
    // SAFETY: every index is under `n`.
    unsafe {
        for k in 0..n {
            for i in k + 1..n {
                *matrix.at(k, i) = *matrix.at::<T>(i, k);
            }
            eliminate::<T>(matrix, k, k..n, 0..k, matrix.at(k, 0));
            let square = (*matrix.at::<T>(k, k)).to_f64();
            if square.is_nan() || square <= 0.0 {
                return Err(Fault::NotPositiveDefinite);
            }
            let root = T::from_f64(square.sqrt());
            *matrix.at(k, k) = root;
            for i in k + 1..n {
                let value = *matrix.at::<T>(k, i) / root;
                (*matrix.at(k, i), *matrix.at(i, k)) = (value, value);
            }
        }
        for k in 0..n {
            matrix.at::<T>(k, k + 1).write_bytes(0, n - k - 1);
        }
    }
    Ok(())
}

//! Products that take less time than packing them would: tiny ones, and those of a vector and a matrix.

use std::mem::MaybeUninit;

use bytemuck::Zeroable;

use super::{Matrix, ranges};
use crate::backend::cpu::simd::{LANES, Number, Vector};

/// The most outputs, and the most terms of each, that are summed at a time. That bounds the rounding error too.
const CHUNK: usize = 1024;

/// The most multiply-adds, of vectors or of numbers, in a tiny product.
const TINY: u64 = 100;

/// The leading columns of `matrix` that can be read as vectors.
fn vector_columns<T>(matrix: Matrix<T>) -> usize {
    if matrix.column_step == 1 { matrix.columns / LANES * LANES } else { 0 }
}

/// Whether a product is tiny, or has no terms.
pub fn is_tiny<T>(a: Matrix<T>, b: Matrix<T>) -> bool {
    let sums_in_a_row = b.columns - vector_columns(b) / LANES * (LANES - 1);
    (a.rows * sums_in_a_row) as u64 * a.columns as u64 <= TINY
}

/// As [`super::multiply`], by the definition.
///
/// # Safety
/// As for [`super::multiply`].
#[inline(never)]
pub unsafe fn multiply_tiny<T: Number>(a: Matrix<T>, b: Matrix<T>, out: Matrix<T>, accumulate: bool) {
    #[inline(always)]
    unsafe fn sum<T: Number>(a: Matrix<T>, b: Matrix<T>, load: impl Fn(*mut T) -> T::Vector) -> T::Vector {
        let (mut left, mut right, mut sum) = (a.start, b.start, T::Vector::zeroed());
        for _ in 0..a.columns {
            // SAFETY: this is an element of the first row of `a`.
            sum = T::Vector::splat(unsafe { *left }).madd(load(right), sum);
            (left, right) = (left.wrapping_offset(a.column_step), right.wrapping_offset(b.row_step));
        }
        sum
    }
    let whole = vector_columns(b);
    for row in 0..out.rows {
        let (a, target) = (a.rows(row..row + 1), out.at(row, 0));
        // SAFETY: the columns before `whole` are contiguous and fill whole vectors.
        unsafe {
            for column in (0..whole / LANES).map(|i| i * LANES) {
                let (sum, target) = (sum(a, b.shifted(column), |at| T::Vector::load(at)), target.add(column));
                if accumulate { sum + T::Vector::load(target) } else { sum }.store(target);
            }
            for column in whole..out.columns {
                let (sum, target) =
                    (sum(a, b.columns(column..column + 1), |at| T::Vector::splat(*at)), target.add(column));
                *target = if accumulate { sum + T::Vector::splat(*target) } else { sum }.lanes()[0];
            }
        }
    }
}

/// As [`super::multiply`], a row at a time, or in one go where the output is a column.
///
/// # Safety
/// As for [`super::multiply`].
#[inline(never)]
pub unsafe fn multiply_vectors<T: Number>(a: Matrix<T>, b: Matrix<T>, out: Matrix<T>, accumulate: bool) {
    let by_column = out.columns == 1;
    let (vectors, matrix) = if by_column { (b.transposed(), a.transposed()) } else { (a, b) };
    let (mut factors, mut sums) = (MaybeUninit::<[T; CHUNK]>::uninit(), MaybeUninit::<[T; CHUNK]>::uninit());
    let sums = sums.as_mut_ptr().cast::<T>();
    // SAFETY: these are blocks of the operands, and a chunk fits in `factors` and `sums`.
    unsafe {
        for outputs in ranges(matrix.columns, CHUNK) {
            for depth in ranges(matrix.rows, CHUNK) {
                let block = matrix.rows(depth.clone()).columns(outputs.clone());
                for row in 0..vectors.rows {
                    let mut vector = vectors.rows(row..row + 1).columns(depth.clone());
                    if vector.column_step != 1 {
                        vector.copy_to(factors.as_mut_ptr().cast(), 0);
                        vector.start = factors.as_mut_ptr().cast();
                    }
                    let whole = vector_columns(block);
                    combine_rows(vector.start, block.columns(0..whole), sums);
                    for column in whole..block.columns {
                        *sums.add(column) = dot(vector.start, block.at(0, column), block.row_step, block.rows);
                    }
                    let target = match by_column {
                        true => out.rows(outputs.clone()),
                        false => out.rows(row..row + 1).columns(outputs.clone()),
                    };
                    Matrix::new(sums, target.rows, target.columns, 1).store_to(target, accumulate || depth.start > 0);
                }
            }
        }
    }
}

/// Stores in `sums` the sum of the rows of `matrix`, each times its factor. Rows are contiguous, whole vectors.
#[inline(always)]
unsafe fn combine_rows<T: Number>(factors: *const T, matrix: Matrix<T>, sums: *mut T) {
    /// Adds `N` rows in one pass over `sums`.
    #[inline(always)]
    unsafe fn add<T: Number, const N: usize>(factors: *const T, matrix: Matrix<T>, first: usize, sums: *mut T) {
        // SAFETY: the rows exist, and `sums` is as long as one.
        unsafe {
            let factors: [_; N] = std::array::from_fn(|i| T::Vector::splat(*factors.add(first + i)));
            for column in (0..matrix.columns).step_by(LANES) {
                let term = |sum, i: usize| factors[i].madd(T::Vector::load(matrix.at(first + i, 0).add(column)), sum);
                (0..N).fold(T::Vector::load(sums.add(column)), term).store(sums.add(column));
            }
        }
    }
    if matrix.columns == 0 {
        return;
    }
    let grouped = matrix.rows / 4 * 4;
    // SAFETY: as above.
    unsafe {
        sums.write_bytes(0, matrix.columns);
        (0..grouped).step_by(4).for_each(|first| add::<T, 4>(factors, matrix, first, sums));
        (grouped..matrix.rows).for_each(|first| add::<T, 1>(factors, matrix, first, sums));
    }
}

/// The dot product of `len` contiguous elements at `a` and as many at `b` that are `step` apart.
#[inline(always)]
unsafe fn dot<T: Number>(a: *const T, b: *const T, step: isize, len: usize) -> T {
    // Separate sums hide the latency of a multiply-add.
    let mut sums = [T::Vector::zeroed(); LANES];
    let whole = if step == 1 { len - len % (LANES * LANES) } else { 0 };
    // SAFETY: every index is below `len`.
    unsafe {
        for start in (0..whole).step_by(LANES * LANES) {
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum = T::Vector::load(a.add(start + i * LANES)).madd(T::Vector::load(b.add(start + i * LANES)), *sum);
            }
        }
        let lanes = (sums[0] + sums[1] + (sums[2] + sums[3])).lanes().map(T::Vector::splat);
        let term =
            |sum, i: usize| T::Vector::splat(*a.add(i)).madd(T::Vector::splat(*b.offset(i as isize * step)), sum);
        (whole..len).fold(lanes[0] + lanes[1] + (lanes[2] + lanes[3]), term).lanes()[0]
    }
}

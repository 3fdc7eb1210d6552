//! Products of a vector and a matrix. They read each element once, so packing would cost more than they do.

use std::mem::MaybeUninit;

use bytemuck::Zeroable;

use super::{Matrix, ranges};
use crate::backend::cpu::simd::{LANES, Number, Vector};

/// The most outputs, and the most terms of each, that are summed at a time. That bounds the rounding error too.
const CHUNK: usize = 1024;

/// As [`super::multiply`], a row at a time, or in one go where the output is a column.
///
/// # Safety
/// As for [`super::multiply`].
#[inline(never)]
pub unsafe fn multiply<T: Number>(a: Matrix<T>, b: Matrix<T>, out: Matrix<T>, accumulate: bool) {
    let by_column = out.columns == 1;
    let (vectors, matrix) = if by_column { (b.transposed(), a.transposed()) } else { (a, b) };
    let (mut factors, mut sums) = (MaybeUninit::<[T; CHUNK]>::uninit(), MaybeUninit::<[T; CHUNK]>::uninit());
    let sums = sums.as_mut_ptr().cast::<T>();
    // SAFETY: these are blocks of the operands, and a chunk fits in `factors` and `sums`.
    unsafe {
        if a.columns == 0 && !accumulate {
            out.clear();
        }
        for outputs in ranges(matrix.columns, CHUNK) {
            for depth in ranges(matrix.rows, CHUNK) {
                let block = matrix.rows(depth.clone()).columns(outputs.clone());
                for row in 0..vectors.rows {
                    let mut vector = vectors.rows(row..row + 1).columns(depth.clone());
                    if vector.column_step != 1 {
                        vector.copy_to(factors.as_mut_ptr().cast(), 0);
                        vector.start = factors.as_mut_ptr().cast();
                    }
                    let whole = if block.column_step == 1 { block.columns / LANES * LANES } else { 0 };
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

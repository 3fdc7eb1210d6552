//! A strided matrix in raw memory, which knows its shape and can be cut.

use std::ops::Range;

use crate::backend::cpu::patch::{Line, Patch};
use crate::backend::cpu::simd::{LANES, Number, Vector};

/// Where a matrix lies. Making and cutting one touches no memory.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    pub start: *mut T,
    pub rows: usize,
    pub columns: usize,
    pub row_step: isize,
    pub column_step: isize,
}

// SAFETY: this is only an address. Every access through it is unsafe, and tasks write to disjoint blocks.
unsafe impl<T> Sync for Matrix<T> {}

impl<T: Number> Matrix<T> {
    /// The matrix whose rows are contiguous and start `pitch` elements apart.
    pub fn new(start: *mut T, rows: usize, columns: usize, pitch: usize) -> Self {
        Self { start, rows, columns, row_step: pitch as isize, column_step: 1 }
    }

    /// The address of an element.
    pub fn at(self, row: usize, column: usize) -> *mut T {
        self.start.wrapping_offset(row as isize * self.row_step + column as isize * self.column_step)
    }

    /// The same arrangement, `distance` elements further on.
    pub fn shifted(self, distance: usize) -> Self {
        Self { start: self.start.wrapping_add(distance), ..self }
    }

    pub fn transposed(self) -> Self {
        let Self { start, rows, columns, row_step, column_step } = self;
        Self { start, rows: columns, columns: rows, row_step: column_step, column_step: row_step }
    }

    pub fn rows(self, range: Range<usize>) -> Self {
        Self { start: self.at(range.start, 0), rows: range.end - range.start, ..self }
    }

    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }

    /// Sets every element to zero.
    ///
    /// # Safety
    /// The elements are writable, and each row is contiguous.
    pub unsafe fn clear(self) {
        // SAFETY: the caller's promise.
        (0..self.rows).for_each(|row| unsafe { self.at(row, 0).write_bytes(0, self.columns) });
    }

    /// Copies the matrix to the one that has contiguous rows, `pitch` elements apart, at `target`.
    ///
    /// # Safety
    /// The source is readable, the target is writable, and they do not overlap.
    pub unsafe fn copy_to(self, target: *mut T, pitch: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.patch().copy_to(Patch::packed(target, pitch), [self.rows, self.columns], T::DTYPE) }
    }

    fn patch(self) -> Patch {
        Patch { start: self.start.cast(), steps: [self.row_step, self.column_step] }
    }

    /// Adds the matrix, whose rows are contiguous, to `target`, which has its shape.
    ///
    /// # Safety
    /// As for [`Self::copy_to`].
    #[inline(never)]
    pub unsafe fn add_to(self, target: Self) {
        let whole = if target.column_step == 1 { self.columns / LANES } else { 0 };
        let vectors = Line { len: whole, from_step: LANES as isize, to_step: LANES as isize };
        let rest = Line { len: self.columns - whole * LANES, from_step: 1, to_step: target.column_step };
        let down = Line { len: self.rows, from_step: self.row_step, to_step: target.row_step };
        // SAFETY: `vectors` and `rest` together are one row.
        down.elements((self.start, target.start), |row| unsafe {
            let row = vectors.elements(row, |(from, to)| (T::Vector::load(to) + T::Vector::load(from)).store(to));
            rest.elements(row, |(from, to)| *to = (T::Vector::splat(*to) + T::Vector::splat(*from)).lanes()[0]);
        });
    }

    /// Adds the matrix to `target` or replaces that with it. Both have contiguous rows.
    ///
    /// # Safety
    /// As for [`Self::copy_to`].
    pub unsafe fn store_to(self, target: Self, accumulate: bool) {
        // SAFETY: the caller's promise.
        unsafe { if accumulate { self.add_to(target) } else { self.copy_to(target.start, target.row_step as usize) } }
    }
}

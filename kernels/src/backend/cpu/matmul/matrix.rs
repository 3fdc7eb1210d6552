//! A strided matrix in raw memory, and the copies that pack, unpack and transpose one.

use std::ops::Range;

use crate::backend::cpu::simd::{LANES, Number, Vector};
use crate::layout::DType;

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
    #[inline(never)]
    pub unsafe fn copy_to(self, target: *mut T, pitch: usize) {
        let across = Line { len: self.columns, from_step: self.column_step, to_step: 1 };
        let down = Line { len: self.rows, from_step: self.row_step, to_step: pitch as isize };
        let (start, wide) = ((self.start, target), self.columns >= LANES);
        // SAFETY: every vector lies within the matrices.
        unsafe {
            if wide && self.column_step == 1 {
                let across = Line { from_step: 1, ..across };
                down.elements(start, |row| across.vectors(row, |(from, to)| T::Vector::load(from).store(to)));
            } else if wide && self.row_step == 1 && self.rows >= LANES {
                transpose(start, across, down);
            } else if wide && self.column_step == 2 && T::DTYPE == DType::F32 {
                let every_other = |(from, to): Cursor<T>| {
                    let (low, high) = (T::Vector::load(from).lanes(), T::Vector::load(from.add(3)).lanes());
                    T::Vector::from_lanes([low[0], low[2], high[1], high[3]]).store(to);
                };
                down.elements(start, |row| Line { from_step: 2, ..across }.vectors(row, every_other));
            } else {
                let (outer, inner) = if down.len > across.len { (across, down) } else { (down, across) };
                outer.elements(start, |line| _ = inner.elements(line, |(from, to)| *to = *from));
            }
        }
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

/// An element of the source of a copy, and the same element of its target.
type Cursor<T> = (*mut T, *mut T);

/// One dim of a copy.
#[derive(Clone, Copy)]
struct Line {
    len: usize,
    from_step: isize,
    to_step: isize,
}

impl Line {
    #[inline(always)]
    fn advance<T>(self, (from, to): Cursor<T>, count: usize) -> Cursor<T> {
        let distance = |step: isize| step.wrapping_mul(count as isize);
        (from.wrapping_offset(distance(self.from_step)), to.wrapping_offset(distance(self.to_step)))
    }

    /// Visits each element, and returns the place after the last.
    #[inline(always)]
    fn elements<T>(self, mut cursor: Cursor<T>, visit: impl Fn(Cursor<T>)) -> Cursor<T> {
        for _ in 0..self.len {
            visit(cursor);
            cursor = self.advance(cursor, 1);
        }
        cursor
    }

    /// Visits the starts of vectors that cover at least [`LANES`] elements. The last may overlap the one before.
    #[inline(always)]
    fn vectors<T>(self, start: Cursor<T>, visit: impl Fn(Cursor<T>)) {
        let mut cursor = start;
        for _ in 0..(self.len - 1) / LANES {
            visit(cursor);
            cursor = self.advance(cursor, LANES);
        }
        visit(self.advance(start, self.len - LANES));
    }
}

/// Copies from contiguous columns to contiguous rows, a square of vectors at a time.
#[inline(never)]
unsafe fn transpose<T: Number>(start: Cursor<T>, across: Line, down: Line) {
    let (outer, inner) = if down.len > across.len { (across, down) } else { (down, across) };
    for first in (0..outer.len).step_by(LANES) {
        inner.vectors(
            outer.advance(start, first.min(outer.len - LANES)),
            #[inline(always)]
            // SAFETY: the square lies within both matrices.
            |(from, to)| unsafe {
                let square = [0, 1, 2, 3].map(|i| T::Vector::load(from.offset(i * across.from_step)));
                (0..).zip(T::Vector::columns(square)).for_each(|(i, row)| row.store(to.offset(i * down.to_step)));
            },
        );
    }
}

//! Rectangles of strided elements, and copies between them.

use super::simd::{LANES, Vector, i32x4, vector_starts};
use crate::layout::DType;

/// A rectangle of elements, whose type and size (rows, then columns) are known from elsewhere.
#[derive(Clone, Copy)]
pub struct Patch {
    /// The first element.
    pub start: *mut u8,
    /// The distance, in elements, to the next row and to the next column.
    pub steps: [isize; 2],
}

impl Patch {
    /// Rows of `columns` adjacent elements, one after the other.
    pub fn packed<T>(start: *mut T, columns: usize) -> Self {
        Self { start: start.cast(), steps: [columns as isize, 1] }
    }

    /// The address of an element.
    #[inline(always)]
    pub fn at<T>(self, row: usize, column: usize) -> *mut T {
        self.start.cast::<T>().wrapping_offset(row as isize * self.steps[0] + column as isize * self.steps[1])
    }

    /// The same elements with rows and columns exchanged.
    pub fn transposed(self) -> Self {
        Self { start: self.start, steps: [self.steps[1], self.steps[0]] }
    }

    /// Copies a rectangle of `size`.
    ///
    /// # Safety
    /// `self` is readable and `target` writable at that size. An element of both has the same place in both.
    pub unsafe fn copy_to(self, target: Self, [rows, columns]: [usize; 2], dtype: DType) {
        // SAFETY: the caller's promise. Each helper stays within the rectangle.
        unsafe {
            if dtype == DType::F64 {
                return copy_elements::<u64>(self, target, rows, columns);
            }
            let (source, target, rows, columns) = match target.steps {
                [1, across] if across != 1 || columns == 1 => (self.transposed(), target.transposed(), columns, rows),
                _ => (self, target, rows, columns),
            };
            match source.steps {
                _ if target.steps[1] != 1 || columns < LANES => copy_elements::<u32>(source, target, rows, columns),
                [_, 1] => write_rows(target, rows, columns, |row| {
                    let from = source.at::<i32>(row, 0);
                    move |column| i32x4::load(from.add(column))
                }),
                [_, 0] => write_rows(target, rows, columns, |row| {
                    let value = i32x4::splat(*source.at(row, 0));
                    move |_| value
                }),
                [1, _] if rows >= LANES => transpose(source, target, rows, columns),
                [_, step] => {
                    write_rows(target, rows, columns, |row| move |column| i32x4::gather(source.at(row, column), step))
                }
            }
        }
    }

    /// Writes the `int32` positions of a rectangle that starts at `position`.
    ///
    /// # Safety
    /// `self` is writable at that size.
    pub unsafe fn fill_with_positions(self, position: usize, [down, across]: [isize; 2], [rows, columns]: [usize; 2]) {
        let value =
            |row: usize, column: usize| (position as isize + row as isize * down + column as isize * across) as i32;
        // SAFETY: the caller's promise.
        unsafe {
            if self.steps[1] == 1 && columns >= LANES {
                let ramp = i32x4::from_lanes([0, 1, 2, 3]) * i32x4::splat(across as i32);
                return write_rows(self, rows, columns, |row| move |column| ramp + i32x4::splat(value(row, column)));
            }
            for row in 0..rows {
                for column in 0..columns {
                    *self.at(row, column) = value(row, column);
                }
            }
        }
    }
}

unsafe fn copy_elements<T: Copy>(mut source: Patch, mut target: Patch, mut rows: usize, mut columns: usize) {
    if columns < LANES && rows > columns {
        (source, target, rows, columns) = (source.transposed(), target.transposed(), columns, rows);
    }
    for row in 0..rows {
        for column in 0..columns {
            // SAFETY: within the rectangle of `copy_to`.
            unsafe { *target.at(row, column) = *source.at::<T>(row, column) }
        }
    }
}

/// Fills rows of at least one vector of adjacent elements. `reader(row)(column)` is the vector that starts there.
#[inline(always)]
unsafe fn write_rows<R: Fn(usize) -> i32x4>(target: Patch, rows: usize, columns: usize, reader: impl Fn(usize) -> R) {
    let last = columns - LANES;
    for row in 0..rows {
        let (read, to) = (reader(row), target.at::<i32>(row, 0));
        let mut column = 0;
        // SAFETY: every vector ends within the row. The last may overlap the one before, with the same values.
        unsafe {
            while column + LANES < last {
                read(column).store(to.add(column));
                read(column + LANES).store(to.add(column).add(LANES));
                column += 2 * LANES;
            }
            if column < last {
                read(column).store(to.add(column));
            }
            read(last).store(to.add(last));
        }
    }
}

/// Copies from adjacent rows to adjacent columns, a square of vectors at a time.
unsafe fn transpose(source: Patch, target: Patch, rows: usize, columns: usize) {
    for column in vector_starts(columns) {
        for row in vector_starts(rows) {
            let (from, to) = (source.at::<i32>(row, column), target.at::<i32>(row, column));
            // SAFETY: the square lies within the rectangle of `copy_to`.
            unsafe {
                let square = [0, 1, 2, 3].map(|i| Vector::load(from.offset(i * source.steps[1]).cast()));
                for (i, vector) in (0..).zip(super::simd::f32x4::columns(square)) {
                    vector.store(to.offset(i * target.steps[0]).cast());
                }
            }
        }
    }
}

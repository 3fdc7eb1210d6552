//! Rectangles of strided elements, and copies between them.

use super::simd::{LANES, Vector, every_other, f32x4, i32x4, vector_starts};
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

    /// Copies a rectangle of `size`.
    ///
    /// # Safety
    /// `self` is readable and `target` writable at that size. An element of both has the same place in both.
    pub unsafe fn copy_to(self, target: Self, size: [usize; 2], dtype: DType) {
        let [mut down, mut across] = self.lines(target, size);
        // SAFETY: the caller's promise. Every vector lies within the rectangle.
        unsafe {
            if dtype == DType::F64 {
                return copy_elements::<u64>((self.start.cast(), target.start.cast()), down, across);
            }
            if down.to_step == 1 && (across.to_step != 1 || across.len == 1) {
                (down, across) = (across, down);
            }
            let start: Cursor<f32> = (self.start.cast(), target.start.cast());
            match across.from_step {
                _ if across.to_step != 1 || across.len < LANES => copy_elements(start, down, across),
                1 => copy_rows(start, down, [across.len, 1], |from| f32x4::load(from)),
                0 => copy_rows(start, down, [across.len, 0], |from| f32x4::splat(*from)),
                _ if down.from_step == 1 && down.len >= LANES => transpose(start, down, across),
                2 => copy_rows(start, down, [across.len, 2], |from| every_other(from)),
                step => copy_rows(start, down, [across.len, step as usize], |from| f32x4::gather(from, step)),
            }
        }
    }

    /// The two dims of a copy to `target`.
    #[inline(always)]
    fn lines(self, target: Self, size: [usize; 2]) -> [Line; 2] {
        [0, 1].map(|dim| Line { len: size[dim], from_step: self.steps[dim], to_step: target.steps[dim] })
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
                for row in 0..rows {
                    for column in vector_starts(columns) {
                        (ramp + i32x4::splat(value(row, column))).store(self.at(row, column));
                    }
                }
                return;
            }
            for row in 0..rows {
                for column in 0..columns {
                    *self.at(row, column) = value(row, column);
                }
            }
        }
    }
}

/// An element of the source of a copy, and the same element of its target.
type Cursor<T> = (*mut T, *mut T);

/// One dim of a copy.
#[derive(Clone, Copy)]
pub struct Line {
    pub len: usize,
    pub from_step: isize,
    pub to_step: isize,
}

impl Line {
    #[inline(always)]
    fn advance<T>(self, (from, to): Cursor<T>, count: usize) -> Cursor<T> {
        let distance = |step: isize| step.wrapping_mul(count as isize);
        (from.wrapping_offset(distance(self.from_step)), to.wrapping_offset(distance(self.to_step)))
    }

    /// Visits each element, and returns the place after the last.
    #[inline(always)]
    pub fn elements<T>(self, mut cursor: Cursor<T>, visit: impl Fn(Cursor<T>)) -> Cursor<T> {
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

unsafe fn copy_elements<T: Copy>(start: Cursor<T>, down: Line, across: Line) {
    let (outer, inner) = if across.len < LANES && down.len > across.len { (across, down) } else { (down, across) };
    // SAFETY: within the rectangle of `copy_to`.
    outer.elements(start, |line| _ = inner.elements(line, |(from, to)| unsafe { *to = *from }));
}

/// Fills rows of `len` adjacent elements from elements that are `step` apart, of which `load` reads a vector.
#[inline(always)]
unsafe fn copy_rows(start: Cursor<f32>, down: Line, [len, step]: [usize; 2], load: impl Fn(*mut f32) -> f32x4) {
    let across = Line { len, from_step: step as isize, to_step: 1 };
    // SAFETY: within the rectangle of `copy_to`.
    down.elements(start, |row| across.vectors(row, |(from, to)| unsafe { load(from).store(to) }));
}

/// Copies from contiguous columns to contiguous rows, a square of vectors at a time.
#[inline(never)]
unsafe fn transpose(start: Cursor<f32>, down: Line, across: Line) {
    let (outer, inner) = if down.len > across.len { (across, down) } else { (down, across) };
    for first in (0..outer.len).step_by(LANES) {
        inner.vectors(
            outer.advance(start, first.min(outer.len - LANES)),
            #[inline(always)]
            // SAFETY: the square lies within both matrices.
            |(from, to)| unsafe {
                let square = [0, 1, 2, 3].map(|i| f32x4::load(from.offset(i * across.from_step)));
                (0..).zip(f32x4::columns(square)).for_each(|(i, row)| row.store(to.offset(i * down.to_step)));
            },
        );
    }
}

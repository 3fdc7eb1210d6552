//! Max pooling and its transpose.

use std::ops::{AddAssign, Range};

use super::operand::Operand;
use super::simd::{LANES, Vector, every_other, f32x4, f64x4, i32x4, vector_starts};
use super::{map, parallel};
use crate::backend::Array;
use crate::layout::{DType, Element, Fault, Result, Window, ensure};

/// The rows and columns of the planes of `[n, c, h, w]`.
fn plane_size(array: &Array) -> [usize; 2] {
    [array.shape()[2], array.shape()[3]]
}

/// Runs [`Kernel::MaxPool`](crate::backend::Kernel::MaxPool).
pub fn pool(window: &Window, input: &Array, outputs: &[Array]) -> Result<()> {
    let input = map::dense(input)?;
    let pool = Pool {
        window: *window,
        image: plane_size(&input),
        pooled: plane_size(&outputs[0]),
        source: Operand::new(&input),
        values: Operand::new(&outputs[0]),
        positions: outputs.get(1).map(Operand::new),
    };
    let [rows, columns] = [0, 1].map(|side| taps(window, side, pool.image[side], pool.pooled[side]));
    let (rows, columns) = (rows?, columns?);
    let cost = (pool.pooled[0] * pool.pooled[1]).saturating_mul(window.size[0].saturating_mul(window.size[1]));
    // SAFETY: the arrays are contiguous, and each task has planes of its own.
    parallel::split(input.shape()[0] * input.shape()[1], cost, &|planes| unsafe { pool.run(planes, &rows, &columns) });
    Ok(())
}

struct Pool<'a> {
    window: Window,
    image: [usize; 2],
    pooled: [usize; 2],
    source: Operand<'a>,
    values: Operand<'a>,
    positions: Option<Operand<'a>>,
}

/// The taps of a window that fall within the image, along one side.
#[derive(Clone, Copy)]
struct Taps {
    first: usize,
    count: usize,
}

/// The largest values that four windows have met so far, and the taps at which they met them.
struct Best<V> {
    values: V,
    places: i32x4,
}

impl<V: Vector> Best<V> {
    #[inline(always)]
    fn new(values: V, place: usize) -> Self {
        Self { values, places: i32x4::splat(place as i32) }
    }

    #[inline(always)]
    fn meet(&mut self, values: V, place: usize) {
        self.places = values.beats(self.values).select(i32x4::splat(place as i32), self.places);
        self.values = self.values.maximum(values);
    }
}

/// The taps of each of `pooled` outputs along `side`, 0 for the height and 1 for the width, of size `image`.
fn taps(window: &Window, side: usize, image: usize, pooled: usize) -> Result<Vec<Taps>> {
    let (padding, step) = (window.padding[side], window.dilation[side]);
    let mut taps = Vec::new();
    ensure!(taps.try_reserve_exact(pooled).is_ok(), OutOfMemory, "out of memory for a side of {pooled} windows");
    taps.extend((0..pooled).map(|output| {
        let start = output * window.stride[side];
        let skipped = padding.saturating_sub(start).div_ceil(step);
        let end = (image + padding).saturating_sub(start).div_ceil(step).min(window.size[side]);
        Taps { first: start + skipped * step - padding, count: end.saturating_sub(skipped) }
    }));
    Ok(taps)
}

impl Pool<'_> {
    unsafe fn run(&self, planes: Range<usize>, rows: &[Taps], columns: &[Taps]) {
        let Window { size, stride, dilation, .. } = self.window;
        // The usual windows are taken along rows, as far as they lie wholly between the image's sides.
        let usual = self.source.dtype == DType::F32
            && stride[1] == 2
            && dilation == [1, 1]
            && rows.iter().all(|row| row.count > 0);
        let along_rows: Option<unsafe fn(_, _, &[Taps], _, _)> = match (size, self.positions.is_some()) {
            ([2, 2], false) => Some(Self::along_rows::<2, false>),
            ([2, 2], true) => Some(Self::along_rows::<2, true>),
            ([3, 3], false) => Some(Self::along_rows::<3, false>),
            ([3, 3], true) => Some(Self::along_rows::<3, true>),
            _ => None,
        };
        let start = columns.iter().take_while(|taps| taps.count < size[1]).count();
        let whole = columns[start..].iter().take_while(|taps| taps.count == size[1]).count();
        let along_rows = along_rows.filter(|_| usual && whole >= LANES);
        let done = if along_rows.is_some() { start..start + whole } else { 0..0 };
        let across_planes =
            if self.source.dtype == DType::F32 { Self::across_planes::<f32x4> } else { Self::across_planes::<f64x4> };

        let mut plane = planes.start;
        while plane < planes.end {
            let group = plane..plane + if plane + LANES <= planes.end { LANES } else { 1 };
            // SAFETY: the taps lie within these planes, and the outputs within their pooled planes.
            unsafe {
                if let Some(along_rows) = along_rows {
                    group.clone().for_each(|plane| along_rows(self, plane, rows, done.clone(), columns[start].first));
                }
                across_planes(self, &group, rows, &columns[..done.start], 0);
                across_planes(self, &group, rows, &columns[done.end..], done.end);
            }
            plane = group.end;
        }
    }

    /// Pools any windows, for the output columns from `left` on, with one plane in each lane or one in them all.
    unsafe fn across_planes<V: Vector>(&self, planes: &Range<usize>, rows: &[Taps], columns: &[Taps], left: usize) {
        let [from, to] = [self.image, self.pooled].map(|[height, width]| height * width);
        let [read_step, write_step] = [from, to].map(|step| if planes.len() == LANES { step as isize } else { 0 });
        let [down, across] = [self.window.dilation[0].wrapping_mul(self.image[1]), self.window.dilation[1]];
        let (image, values) = (
            self.source.element::<V::Scalar>(planes.start * from),
            self.values.element::<V::Scalar>(planes.start * to),
        );
        let positions = self.positions.as_ref().map(|positions| positions.element::<i32>(planes.start * to));
        for (y, row) in rows.iter().enumerate() {
            for (index, column) in (y * self.pooled[1] + left..).zip(columns) {
                let taps = row.count * column.count;
                let corner = if taps > 0 { row.first * self.image[1] + column.first } else { 0 };
                let mut best = Best::new(V::filled(f64::NEG_INFINITY), corner);
                let (mut start, mut j) = (corner, 0);
                // SAFETY: as in `run`.
                unsafe {
                    for _ in 0..taps {
                        best.meet(V::gather(image.add(start + j * across), read_step), start + j * across);
                        (start, j) = if j + 1 == column.count { (start.wrapping_add(down), 0) } else { (start, j + 1) };
                    }
                    best.values.scatter(values.add(index), write_step);
                    if let Some(positions) = positions {
                        best.places.scatter(positions.add(index), write_step);
                    }
                }
            }
        }
    }

    /// Pools square windows that are two apart, for the output `columns`, the first of which starts at column `left`.
    unsafe fn along_rows<const SIZE: usize, const POSITIONS: bool>(
        &self,
        plane: usize,
        rows: &[Taps],
        columns: Range<usize>,
        left: usize,
    ) {
        let (width, pooled_width) = (self.image[1], self.pooled[1]);
        let first = plane * self.pooled[0] * pooled_width + columns.start;
        let (image, values) =
            (self.source.element::<f32>(plane * self.image[0] * width), self.values.element::<f32>(first));
        let positions = self.positions.as_ref().unwrap_or(&self.values).element::<i32>(first);
        let spread = std::hint::black_box(i32x4::from_lanes([0, 2, 4, 6]));
        for (y, row) in rows.iter().enumerate() {
            // A window that the image cuts short reads its last row again, which changes nothing.
            let starts: [usize; SIZE] = std::array::from_fn(|i| (row.first + i.min(row.count - 1)) * width + left);
            for x in vector_starts(columns.len()) {
                // SAFETY: as in `run`, for each of the lanes.
                unsafe {
                    let mut best = Best::new(every_other(image.add(starts[0] + 2 * x)), starts[0]);
                    for tap in 1..SIZE * SIZE {
                        let place = starts[tap / SIZE] + tap % SIZE;
                        best.meet(every_other(image.add(place + 2 * x)), place);
                    }
                    best.values.store(values.add(y * pooled_width + x));
                    if POSITIONS {
                        (best.places + spread + i32x4::splat(2 * x as i32)).store(positions.add(y * pooled_width + x));
                    }
                }
            }
        }
    }
}

/// Runs [`Kernel::MaxUnpool`](crate::backend::Kernel::MaxUnpool).
pub fn unpool(values: &Array, positions: &Array, output: &Array) -> Result<()> {
    let (values, positions) = (map::dense(values)?, map::dense(positions)?);
    let [from, to] = [&values, output].map(|array| plane_size(array).iter().product::<usize>());
    let (values, positions, target) = (Operand::new(&values), Operand::new(&positions), Operand::new(output));
    Ok(parallel::try_split(output.layout.numel() / to, 8 * from + to, &|planes| {
        let unpool = if target.dtype == DType::F32 { unpool_plane::<f32> } else { unpool_plane::<f64> };
        planes.into_iter().try_for_each(|plane| {
            // SAFETY: the arrays are contiguous and of this dtype, and each task has planes of its own.
            unsafe {
                let positions = std::slice::from_raw_parts(positions.element(plane * from), from);
                unpool(values.element(plane * from), positions, target.element(plane * to), to)
            }
        })
    })?)
}

unsafe fn unpool_plane<T: Element + AddAssign>(
    values: *const u8,
    positions: &[i32],
    target: *mut u8,
    len: usize,
) -> parallel::Checked {
    // SAFETY: the caller has a value for each position, and `len` elements at `target`.
    let (values, target) = unsafe {
        target.cast::<T>().write_bytes(0, len);
        (
            std::slice::from_raw_parts(values.cast::<T>(), positions.len()),
            std::slice::from_raw_parts_mut(target.cast::<T>(), len),
        )
    };
    for (&value, &position) in values.iter().zip(positions) {
        *target.get_mut(position as usize).ok_or(Fault::IndexOutOfRange)? += value;
    }
    Ok(())
}

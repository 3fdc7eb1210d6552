//! Stable sorting of rows, by integer keys that order as the elements do.

use super::operand::Operand;
use super::simd::{LANES, Vector, i32x4};
use super::{map, parallel};
use crate::backend::Array;
use crate::layout::{DType, Result};

/// Rows up to this long are sorted by comparing every pair, which has no branch to mispredict and no tables to clear.
const SHORT_ROW: usize = 96;

/// Up to this many of a long row's first places are filled without sorting the rest.
const FEW: usize = 64;

/// A key, and the index of its element.
type Entry = [i32; 2];

/// Runs [`Kernel::Argsort`](crate::backend::Kernel::Argsort).
pub fn run(descending: bool, input: &Array, output: &Array) -> Result<()> {
    let input = map::dense(input)?;
    let [len, count] = [&*input, output].map(|array| array.shape().last().copied().unwrap_or(1));
    let rows = output.layout.numel() / count;
    if count <= FEW && 4 * count <= len {
        pick_first(descending, [Operand::new(&input), Operand::new(output)], rows, [len, count]);
        return Ok(());
    }
    let tasks = if rows * len < 1 << 14 { 1 } else { parallel::threads().min(rows) };
    // Two rows of entries for each task. A `float64` is as wide as an entry.
    let workspace = map::allocate(DType::F64, &[tasks, 2, len])?;
    let (source, target, workspace) = (Operand::new(&input), Operand::new(output), Operand::new(&workspace));
    parallel::for_each(tasks, &|task| {
        for row in task * rows.div_ceil(tasks)..rows.min((task + 1) * rows.div_ceil(tasks)) {
            // SAFETY: the arrays are contiguous, and each task has its own rows and its own share of the workspace.
            unsafe {
                let entries = std::slice::from_raw_parts_mut(workspace.element::<Entry>(task * 2 * len), 2 * len);
                let (entries, spare) = entries.split_at_mut(len);
                for (index, entry) in (0..).zip(entries.iter_mut()) {
                    entry[1] = index;
                }
                // A wide key is sorted by its low word and then, stably, by its high word.
                for high in [false, true].into_iter().skip((source.dtype != DType::F64).into()) {
                    for entry in entries.iter_mut() {
                        let key = key(source.element(row * len + entry[1] as usize), source.dtype, high);
                        entry[0] = if descending { !key } else { key };
                    }
                    if len <= SHORT_ROW { sort_by_rank(entries, spare) } else { sort_by_digits(entries, spare) }
                }
                for (i, entry) in entries[..count].iter().enumerate() {
                    *target.element(row * count + i) = entry[1];
                }
            }
        }
    });
    Ok(())
}

/// Passes along rows of `len` elements, keeping in order the `count` that come first so far.
fn pick_first(descending: bool, [source, target]: [Operand; 2], rows: usize, [len, count]: [usize; 2]) {
    parallel::split(rows, 4 * len, &|rows| {
        let mut first = [(0, 0); FEW];
        for row in rows {
            for index in 0..len {
                // SAFETY: the source is contiguous.
                let word = |high| unsafe { key(source.element(row * len + index), source.dtype, high) };
                let key = (i64::from(word(true)) << 32) + i64::from((word(false) ^ i32::MIN) as u32);
                let key = if descending { !key } else { key };
                if index >= count && key >= first[count - 1].0 {
                    continue;
                }
                let mut place = index.min(count - 1);
                while place > 0 && key < first[place - 1].0 {
                    first[place] = first[place - 1];
                    place -= 1;
                }
                first[place] = (key, index as i32);
            }
            for (i, &(_, index)) in first[..count].iter().enumerate() {
                // SAFETY: the target is contiguous, and each task has rows of its own.
                unsafe { *target.element(row * count + i) = index }
            }
        }
    });
}

/// One word of the key for the element at `element`. Both zeros have one key, and every NaN has the largest.
#[inline(always)]
unsafe fn key(element: *const u8, dtype: DType, high: bool) -> i32 {
    // SAFETY: the caller points at an element of this dtype.
    unsafe {
        match dtype {
            DType::I32 | DType::Bool => *element.cast(),
            DType::F32 => {
                let value = *element.cast::<f32>() + 0.0;
                let bits = value.to_bits() as i32;
                if value.is_nan() { i32::MAX } else { bits ^ (bits >> 31 & i32::MAX) }
            }
            DType::F64 => {
                let value = *element.cast::<f64>() + 0.0;
                let bits = value.to_bits() as i64;
                let key = if value.is_nan() { i64::MAX } else { bits ^ (bits >> 63 & i64::MAX) };
                if high { (key >> 32) as i32 } else { key as i32 ^ i32::MIN }
            }
        }
    }
}

/// Puts each entry after all those with a lesser key, and after those with an equal key that came earlier.
fn sort_by_rank(entries: &mut [Entry], spare: &mut [Entry]) {
    spare.copy_from_slice(entries);
    let mut taken = [0u8; SHORT_ROW];
    for group in spare.chunks(2 * LANES) {
        let keys = [0, LANES].map(|first| {
            i32x4::from_lanes(std::array::from_fn(|lane| group.get(first + lane).map_or(0, |entry| entry[0])))
        });
        let mut lesser = [i32x4::ZERO; 2];
        for other in spare.iter() {
            let other = i32x4::splat(other[0]);
            lesser = [lesser[0] - other.simd_lt(keys[0]), lesser[1] - other.simd_lt(keys[1])];
        }
        for (entry, rank) in group.iter().zip(bytemuck::cast::<_, [u32; 2 * LANES]>(lesser)) {
            let rank = rank as usize;
            entries[rank + usize::from(taken[rank])] = *entry;
            taken[rank] += 1;
        }
    }
}

/// A radix sort, a byte at a time from the least significant.
fn sort_by_digits<'a>(mut entries: &'a mut [Entry], mut spare: &'a mut [Entry]) {
    let digits = |entry: &Entry| (entry[0] ^ i32::MIN).to_le_bytes().map(usize::from);
    let mut places = [[0u32; 256]; 4];
    for entry in entries.iter() {
        for (counts, digit) in places.iter_mut().zip(digits(entry)) {
            counts[digit] += 1;
        }
    }
    // The number of passes is even, so the entries end where they began.
    for (pass, places) in places.iter_mut().enumerate() {
        places.iter_mut().fold(0, |before, place| before + std::mem::replace(place, before));
        for entry in entries.iter() {
            let place = &mut places[usize::from(((entry[0] ^ i32::MIN) >> (8 * pass)) as u8)];
            spare[*place as usize] = *entry;
            *place += 1;
        }
        std::mem::swap(&mut entries, &mut spare);
    }
}

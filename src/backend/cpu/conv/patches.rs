//! Any convolution, as matrix products with its patches.
//!
//! The patches are a matrix with a row for each tap of each channel and a column for each pixel of the result. Only one
//! cache-sized block of it exists at a time, and for a 1×1 window it is the image itself.

use std::ops::Range;

use super::Conv;
use crate::backend::ConvPass;
use crate::backend::cpu::matmul::{
    MAX_DEPTH, Matrix, Ranges, TILE_COLUMNS, TILE_ROWS, equal_parts, even_ranges, multiply, ranges, share, threads_for,
};
use crate::backend::cpu::simd::Number;
use crate::layout::{Result, Window};

/// The elements in a block of patches.
const BLOCK_ELEMENTS: usize = 40 << 10;

/// The most pixels in a block, which keeps one with few rows in L1.
const BLOCK_PIXELS: usize = 1024;

/// How the patches of one group are cut into blocks.
struct Blocks {
    window: Window,
    image_size: [usize; 2],
    result_width: usize,
    /// Whether the patches are the image.
    pointwise: bool,
    channels: Ranges,
    /// A block is whole rows of the result or part of one, so its pixels are consecutive.
    rows: Ranges,
    columns: Ranges,
}

/// Where one tap meets the image within a block: a rectangle of the block's pixels, and of the image's.
struct Overlap {
    size: [usize; 2],
    block_start: usize,
    image_start: usize,
}

impl Blocks {
    /// Cuts the channels into at least `channel_cuts` ranges where there are that many.
    fn new<T: Number>(conv: &Conv<T>, channel_cuts: usize) -> Self {
        let Conv { window, image, result, .. } = *conv;
        let pointwise =
            conv.taps() == 1 && window.stride == [1, 1] && window.padding == [0, 0] && image.size == result.size;
        let channels = even_ranges(image.channels, (MAX_DEPTH / conv.taps()).min(image.channels / channel_cuts), 1);
        let pixels = (BLOCK_ELEMENTS / (channels.size * conv.taps())).clamp(TILE_COLUMNS, BLOCK_PIXELS);
        let [height, width] = if pointwise { [1, result.all.columns] } else { result.size };
        let (rows, columns) = (even_ranges(height, pixels / width, 1), even_ranges(width, pixels, TILE_COLUMNS));
        Self { window, image_size: image.size, result_width: width, pointwise, channels, rows, columns }
    }

    /// The number of blocks of pixels.
    fn total(&self) -> usize {
        self.rows.total() * self.columns.total()
    }

    /// The rows and columns of the result that a block covers.
    fn area(&self, block: usize) -> [Range<usize>; 2] {
        [self.rows.get(block / self.columns.total()), self.columns.get(block % self.columns.total())]
    }

    #[inline(never)]
    fn pixels(&self, block: usize) -> Range<usize> {
        let [rows, columns] = self.area(block);
        rows.start * self.result_width + columns.start..(rows.end - 1) * self.result_width + columns.end
    }

    /// The rows of the patches, or columns of the weight, that belong to these channels.
    fn taps_of(&self, channels: &Range<usize>) -> Range<usize> {
        let taps = self.window.size[0] * self.window.size[1];
        channels.start * taps..channels.end * taps
    }

    fn scratch(&self) -> usize {
        let pixels = if self.pointwise { 0 } else { self.rows.size * self.columns.size };
        self.taps_of(&(0..self.channels.size)).end.saturating_mul(pixels)
    }

    #[inline(never)]
    fn overlap(&self, area: &[Range<usize>; 2], tap: [usize; 2]) -> Overlap {
        let Window { stride, padding, dilation, .. } = self.window;
        let mut overlap = Overlap { size: [0; 2], block_start: 0, image_start: 0 };
        for (axis, outputs) in area.iter().enumerate() {
            let shift = tap[axis] * dilation[axis];
            let first_at = |place: usize| place.saturating_sub(shift).div_ceil(stride[axis]);
            let start = first_at(padding[axis]).max(outputs.start);
            let end = first_at(padding[axis] + self.image_size[axis]).min(outputs.end);
            if start >= end {
                return Overlap { size: [0; 2], ..overlap };
            }
            overlap.size[axis] = end - start;
            overlap.block_start = overlap.block_start * outputs.len() + start - outputs.start;
            overlap.image_start =
                overlap.image_start * self.image_size[axis] + (start * stride[axis] + shift - padding[axis]);
        }
        overlap
    }

    /// A block of the patches of these `planes`. It lies in `scratch`, unless it is part of the planes.
    fn patches<T: Number>(&self, planes: Matrix<T>, block: usize, scratch: *mut u8) -> Matrix<T> {
        let pixels = self.pixels(block);
        match self.pointwise {
            true => planes.columns(pixels),
            false => Matrix::new(scratch.cast(), self.taps_of(&(0..planes.rows)).end, pixels.len(), pixels.len()),
        }
    }

    /// Fills a block of `patches` from the `planes`, or with `scatter` adds each element to the pixel that it is from.
    ///
    /// # Safety
    /// `patches` is what [`Self::patches`] gives, and no other task touches what is written.
    #[inline(never)]
    unsafe fn transfer<T: Number>(&self, planes: Matrix<T>, block: usize, patches: Matrix<T>, scatter: bool) {
        if self.pointwise {
            return;
        }
        let Window { size: [height, width], stride, .. } = self.window;
        let area = self.area(block);
        if !scatter {
            // SAFETY: the block is contiguous.
            unsafe { patches.start.write_bytes(0, patches.rows * patches.columns) };
        }
        for tap in 0..height * width {
            let Overlap { size: [rows, columns], block_start, image_start } =
                self.overlap(&area, [tap / width, tap % width]);
            let (row_step, column_step) = (stride[0].wrapping_mul(self.image_size[1]) as isize, stride[1] as isize);
            for channel in 0..planes.rows {
                let pixels = Matrix { start: planes.at(channel, image_start), rows, columns, row_step, column_step };
                let patch = patches.at(channel * height * width + tap, block_start);
                // SAFETY: the overlap lies within both the plane and the block.
                unsafe {
                    match scatter {
                        true => Matrix::new(patch, rows, columns, area[1].len()).add_to(pixels),
                        false => pixels.copy_to(patch, area[1].len()),
                    }
                }
            }
        }
    }
}

pub fn run<T: Number>(conv: &Conv<T>) -> Result<()> {
    let threads = threads_for(conv.result.all.rows * conv.result.all.columns, conv.weight.columns);
    match conv.pass {
        ConvPass::Forward => forward(conv, threads),
        ConvPass::InputGrad => input_gradient(conv, threads),
        ConvPass::WeightGrad => weight_gradient(conv, threads),
    }
}

/// The result is the weight times the patches. A task has some blocks of pixels and, if those are few, some channels.
fn forward<T: Number>(conv: &Conv<T>, threads: usize) -> Result<()> {
    let blocks = Blocks::new(conv, 1);
    let all_blocks = conv.batch * conv.groups * blocks.total();
    let cuts = if all_blocks >= 4 * threads || all_blocks % threads == 0 { 1 } else { threads };
    let filters = equal_parts(conv.result.channels, cuts, TILE_ROWS);
    share(filters.total() * all_blocks, threads, (T::DTYPE, blocks.scratch()), &|tasks, scratch| {
        for task in tasks {
            let (filters, group) = (filters.get(task / all_blocks), task % all_blocks / blocks.total());
            let (block, top) = (task % blocks.total(), group * conv.result.channels + filters.start);
            let pixels = blocks.pixels(block);
            let out = conv.result.group(group).rows(filters.clone()).columns(pixels.clone());
            for channels in blocks.channels.clone() {
                let planes = conv.image.group(group).rows(channels.clone());
                let weight = conv.group_weight(group).rows(filters.clone()).columns(blocks.taps_of(&channels));
                let patches = blocks.patches(planes, block, scratch);
                let done = |i: Range<usize>, j: Range<usize>| {
                    if channels.end == conv.image.channels {
                        (conv.finish)(top + i.start..top + i.end, pixels.start + j.start..pixels.start + j.end);
                    }
                };
                // SAFETY: this task alone has `scratch` and `out`.
                unsafe {
                    blocks.transfer(planes, block, patches, false);
                    multiply(weight, patches, out, channels.start > 0, &done);
                }
            }
        }
    })
}

/// The patches' gradient is the transposed weight times the result's. A task has some channels of some images.
fn input_gradient<T: Number>(conv: &Conv<T>, threads: usize) -> Result<()> {
    let groups = conv.batch * conv.groups;
    let blocks = Blocks::new(conv, threads.div_ceil(groups));
    let cuts = blocks.channels.total();
    share(groups * cuts, threads, (T::DTYPE, blocks.scratch()), &|tasks, scratch| {
        for task in tasks {
            let (group, channels) = (task / cuts, blocks.channels.get(task % cuts));
            let planes = conv.image.group(group).rows(channels.clone());
            let weight = conv.group_weight(group).columns(blocks.taps_of(&channels)).transposed();
            // SAFETY: this task alone has `scratch` and `planes`.
            unsafe {
                if !blocks.pointwise {
                    planes.clear();
                }
                for block in 0..blocks.total() {
                    let patches = blocks.patches(planes, block, scratch);
                    multiply(
                        weight,
                        conv.result.group(group).columns(blocks.pixels(block)),
                        patches,
                        false,
                        &|_, _| (),
                    );
                    blocks.transfer(planes, block, patches, true);
                }
            }
            let top = group * conv.image.channels + channels.start;
            (conv.finish)(top..top + planes.rows, 0..planes.columns);
        }
    })
}

/// The weight's gradient is the result's times the transposed patches. A task has some channels of every image.
fn weight_gradient<T: Number>(conv: &Conv<T>, threads: usize) -> Result<()> {
    let blocks = Blocks::new(conv, threads.div_ceil(conv.groups));
    let cuts = blocks.channels.total();
    share(conv.groups * cuts, threads, (T::DTYPE, blocks.scratch()), &|tasks, scratch| {
        for task in tasks {
            let (first_group, channels) = (task / cuts, blocks.channels.get(task % cuts));
            let out = conv.group_weight(first_group).columns(blocks.taps_of(&channels));
            for image in ranges(conv.batch * conv.groups, conv.groups) {
                let group = image.start + first_group;
                let planes = conv.image.group(group).rows(channels.clone());
                for block in 0..blocks.total() {
                    let patches = blocks.patches(planes, block, scratch);
                    let gradient = conv.result.group(group).columns(blocks.pixels(block));
                    // SAFETY: this task alone has `scratch` and `out`.
                    unsafe {
                        blocks.transfer(planes, block, patches, false);
                        multiply(gradient, patches.transposed(), out, image.start + block > 0, &|_, _| ());
                    }
                }
            }
            let top = first_group * out.rows;
            (conv.finish)(top..top + out.rows, blocks.taps_of(&channels));
        }
    })
}

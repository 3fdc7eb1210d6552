//! The patches of an image: a matrix with a row for each tap of each channel, and a column for each pixel of the result.
//!
//! Only one cache-sized block of it exists at a time, and for a 1×1 window it is the image itself.

use std::ops::Range;

use super::{Channels, Conv};
use crate::backend::cpu::matmul::{MAX_DEPTH, Matrix, Ranges, TILE_COLUMNS, even_ranges};
use crate::backend::cpu::simd::Number;
use crate::layout::Window;

/// The elements in a block of patches.
const BLOCK_ELEMENTS: usize = 64 << 10;

/// The most pixels in a block, which keeps one with few rows in L1.
const BLOCK_PIXELS: usize = 1024;

/// A result with fewer pixels makes too narrow a product, so several images share a block.
const FEW_PIXELS: usize = 64;

/// How the patches of one group are cut into blocks, across the batch.
pub struct Patches {
    window: Window,
    image_size: [usize; 2],
    /// Whether the patches are the image.
    pub in_place: bool,
    pub channels: Ranges,
    pub images: Ranges,
    /// A block has whole rows of the result or part of one, so its pixels are consecutive.
    rows: Ranges,
    columns: Ranges,
}

/// Some columns of the patches: the same pixels of one or more images.
pub struct Block {
    pub images: Range<usize>,
    pub pixels: Range<usize>,
    area: [Range<usize>; 2],
}

impl Block {
    /// The number of columns.
    pub fn width(&self) -> usize {
        self.images.len() * self.pixels.len()
    }

    /// The columns that belong to `image`.
    pub fn columns_of(&self, image: usize) -> Range<usize> {
        let first = (image - self.images.start) * self.pixels.len();
        first..first + self.pixels.len()
    }
}

/// Where one tap meets the image within a block: a rectangle of the block's pixels, and of the image's.
#[derive(Default)]
struct Overlap {
    size: [usize; 2],
    block_start: usize,
    image_start: usize,
}

impl Patches {
    /// Cuts the channels into at least `channel_cuts` ranges where there are that many.
    #[inline(never)]
    pub fn new<T: Number>(conv: &Conv<T>, channel_cuts: usize) -> Self {
        let Conv { window, image, result, .. } = *conv;
        let channels = even_ranges(image.channels, (MAX_DEPTH / conv.taps()).min(image.channels / channel_cuts), 1);
        let pixels = (BLOCK_ELEMENTS / (channels.size * conv.taps())).clamp(TILE_COLUMNS, BLOCK_PIXELS);
        let area = result.all.columns;
        let images = even_ranges(conv.batch, if area < FEW_PIXELS { pixels / area } else { 1 }, 1);
        let pointwise =
            (window.size, window.stride, window.padding, image.size) == ([1; 2], [1; 2], [0; 2], result.size);
        let in_place = pointwise && images.size == 1;
        let [height, width] = if in_place { [1, area] } else { result.size };
        let (rows, columns) = (even_ranges(height, pixels / width, 1), even_ranges(width, pixels, TILE_COLUMNS));
        Self { window, image_size: image.size, in_place, channels, images, rows, columns }
    }

    /// The number of blocks that each range of `images` has.
    pub fn areas(&self) -> usize {
        self.rows.total() * self.columns.total()
    }

    pub fn blocks(&self) -> usize {
        self.images.total() * self.areas()
    }

    #[inline(never)]
    pub fn block(&self, index: usize) -> Block {
        let (images, area, width) = (self.images.get(index / self.areas()), index % self.areas(), self.columns.end);
        let (rows, columns) =
            (self.rows.get(area / self.columns.total()), self.columns.get(area % self.columns.total()));
        let pixels = rows.start * width + columns.start..(rows.end - 1) * width + columns.end;
        Block { images, pixels, area: [rows, columns] }
    }

    /// The rows of the patches, or columns of the weight, that belong to these channels.
    pub fn taps_of(&self, channels: &Range<usize>) -> Range<usize> {
        let taps = self.window.size[0] * self.window.size[1];
        channels.start * taps..channels.end * taps
    }

    /// The most columns that a block has.
    pub fn widest(&self) -> usize {
        self.images.size * self.rows.size * self.columns.size
    }

    /// The elements of memory that a block needs.
    pub fn scratch(&self) -> usize {
        if self.in_place { 0 } else { self.taps_of(&(0..self.channels.size)).end.saturating_mul(self.widest()) }
    }

    #[inline(never)]
    fn overlap(&self, block: &Block, tap: [usize; 2]) -> Option<Overlap> {
        let Window { stride, padding, dilation, .. } = self.window;
        let mut overlap = Overlap::default();
        for (axis, outputs) in block.area.iter().enumerate() {
            let shift = tap[axis] * dilation[axis];
            let first_at = |place: usize| place.saturating_sub(shift).div_ceil(stride[axis]);
            let start = first_at(padding[axis]).max(outputs.start);
            let end = first_at(padding[axis] + self.image_size[axis]).min(outputs.end);
            overlap.size[axis] = end.checked_sub(start).filter(|&size| size > 0)?;
            overlap.block_start = overlap.block_start * outputs.len() + start - outputs.start;
            overlap.image_start =
                overlap.image_start * self.image_size[axis] + (start * stride[axis] + shift - padding[axis]);
        }
        Some(overlap)
    }

    /// Where a block of some channels of a group lies: in `scratch`, unless it is part of the image.
    #[inline(never)]
    pub fn place<T: Number>(&self, planes: Channels<T>, block: &Block, scratch: *mut T) -> Matrix<T> {
        match self.in_place {
            true => planes.of(block.images.start).columns(block.pixels.clone()),
            false => Matrix::new(scratch, self.taps_of(&(0..planes.first.rows)).end, block.width(), block.width()),
        }
    }

    /// Fills a block of `patches` from the `planes`, or with `scatter` adds each element to the pixel that it is from.
    ///
    /// # Safety
    /// `patches` is what [`Self::place`] gives, and no other task touches what is written.
    #[inline(never)]
    pub unsafe fn transfer<T: Number>(&self, planes: Channels<T>, block: &Block, patches: Matrix<T>, scatter: bool) {
        if self.in_place {
            return;
        }
        let Window { size: [height, width], stride, .. } = self.window;
        let taps = height * width;
        if !scatter {
            // SAFETY: the block is contiguous.
            unsafe { patches.start.write_bytes(0, patches.rows * patches.columns) };
        }
        for tap in 0..taps {
            let overlap = self.overlap(block, [tap / width, tap % width]).unwrap_or_default();
            let Overlap { size: [rows, columns], block_start, image_start } = overlap;
            // The copy has three dims. The shorter of the outer two is the loop here, which makes for fewer calls.
            let mut outer = (planes.first.rows, planes.first.row_step, taps * patches.columns);
            let mut inner = (rows, stride[0].wrapping_mul(self.image_size[1]) as isize, block.area[1].len());
            if outer.0 > inner.0 {
                (outer, inner) = (inner, outer);
            }
            for image in block.images.clone() {
                let start = planes.of(image).at(0, image_start);
                let mut pixels =
                    Matrix { start, rows: inner.0, columns, row_step: inner.1, column_step: stride[1] as isize };
                let mut patch = Matrix::new(
                    patches.at(tap, block.columns_of(image).start + block_start),
                    inner.0,
                    columns,
                    inner.2,
                );
                for _ in 0..outer.0 {
                    // SAFETY: the overlap lies within both the planes and the block.
                    unsafe { if scatter { patch.add_to(pixels) } else { pixels.copy_to(patch.start, inner.2) } };
                    (pixels, patch) = (pixels.shifted(outer.1 as usize), patch.shifted(outer.2));
                }
            }
        }
    }
}

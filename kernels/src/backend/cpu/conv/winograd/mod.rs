//! 3×3 convolution of stride 1 with a quarter of the multiplications.
//!
//! Each 4×4 tile of the result is found from 36 matrix products over channels, between transforms of the image and of
//! the weight (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2015). The image's gradient is the
//! same convolution with the weight transposed and turned half round.

mod transform;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use transform::{SPAN, TILE};

use super::{Conv, Planes};
use crate::backend::cpu::Memory;
use crate::backend::cpu::matmul::{
    MAX_DEPTH, Matrix, PanelRow, Ranges, TILE_COLUMNS, even_ranges, multiply_panels, ranges, share, threads_for,
};
use crate::backend::cpu::simd::{LANES, Vector, f32x4};
use crate::backend::{Array, ConvPass};
use crate::layout::{DType, Result};

/// The numbers in the spectrum of one tile of one channel.
const POINTS: usize = SPAN * SPAN;

/// The channels that are transformed together: one cache line.
const LINE: usize = 16;

/// The most tiles in a strip, which is a row of tiles or part of one.
const STRIP_TILES: usize = 16;

/// The most tiles that are multiplied at once. More would use each weight more often, but leave the cache.
const BLOCK_TILES: usize = 56;

/// With fewer tiles, reading four times the weights costs more than the products save.
const FEWEST_TILES: usize = 9;

/// With fewer channels, the transforms do.
const FEWEST_CHANNELS: usize = 8;

pub fn suits(conv: &Conv<f32>) -> bool {
    let (window, [height, width]) = (conv.window, conv.result.size);
    conv.pass != ConvPass::WeightGrad
        && (window.size, window.stride, window.dilation) == ([3, 3], [1, 1], [1, 1])
        && window.padding[0].max(window.padding[1]) <= 2
        && conv.image.channels.min(conv.result.channels) >= FEWEST_CHANNELS
        && height.min(width) >= 3
        && conv.batch * height.div_ceil(TILE) * width.div_ceil(TILE) >= FEWEST_TILES
}

/// Runs the pass and returns true, unless it meets an infinity or NaN, which the transforms spread over a whole tile.
pub fn run(conv: &Conv<f32>, weight: &Array) -> Result<bool> {
    let job = Job::new(conv);
    let finite = AtomicBool::new(true);
    // Which way round the weight is used is part of the key, as the two passes transform it differently.
    let key = (weight.layout.clone(), [conv.groups, usize::from(conv.pass == ConvPass::Forward)]);
    let spectra = weight.memory().derived(key, &|| job.transform_weight())?;
    let spectra = spectra.as_ptr::<f32>() as usize;
    let strips = conv.batch * job.rows * job.columns.total();
    let threads = threads_for(job.target.all.rows * job.target.all.columns, 3 * job.source.channels);
    share(conv.groups * strips, threads, (DType::F32, job.scratch()), &|tasks, scratch| {
        let mut start = tasks.start;
        while start < tasks.end {
            let (group, first) = (start / strips, start % strips);
            let left = (tasks.end - start).min(strips - first);
            let count = even_ranges(left, job.block_strips, 1).size;
            // SAFETY: this task alone has `scratch` and these strips of the output.
            if !unsafe { job.run_block(group, first..first + count, spectra as *const f32, scratch.cast()) } {
                return finite.store(false, Ordering::Relaxed);
            }
            start += count;
        }
    })?;
    Ok(finite.into_inner())
}

/// A pass, as a convolution from `source` to `target`.
struct Job<'a> {
    conv: &'a Conv<'a, f32>,
    source: Planes<f32>,
    target: Planes<f32>,
    padding: [usize; 2],
    /// The rows of tiles in one image, and how each is cut into strips.
    rows: usize,
    columns: Ranges,
    block_strips: usize,
    /// How the source's channels are cut for the products.
    depths: Ranges,
}

/// The spectra of a block: for each point, a matrix of tiles by channels.
#[derive(Clone, Copy)]
struct Spectra {
    first: Matrix<f32>,
    pitch: usize,
}

/// The distance between the matrices of two points. One more cache line keeps them from sharing a cache set.
fn point_pitch(elements: usize) -> usize {
    elements.next_multiple_of(2 * LINE) + LINE
}

impl<'a> Job<'a> {
    fn new(conv: &'a Conv<f32>) -> Self {
        let (source, target, padding) = match conv.pass {
            ConvPass::Forward => (conv.image, conv.result, conv.window.padding),
            _ => (conv.result, conv.image, conv.window.padding.map(|padding| 2 - padding)),
        };
        let (rows, columns) =
            (target.size[0].div_ceil(TILE), even_ranges(target.size[1].div_ceil(TILE), STRIP_TILES, 1));
        let (block_strips, depths) = (BLOCK_TILES / columns.size, even_ranges(source.channels, MAX_DEPTH, 1));
        Self { conv, source, target, padding, rows, columns, block_strips, depths }
    }

    /// The target's channels, in whole panels.
    fn filters(&self) -> usize {
        self.target.channels.next_multiple_of(TILE_COLUMNS)
    }

    fn weight_pitch(&self) -> usize {
        point_pitch(self.source.channels * self.filters())
    }

    /// The elements between rows of the staging area, where a strip's pixels are a cache line of channels each.
    fn staging_pitch(&self) -> usize {
        (self.columns.size * TILE + SPAN - TILE) * LINE
    }

    fn spectra(&self, start: *mut f32, strips: usize, channels: usize) -> Spectra {
        let (tiles, pitch) = (strips * self.columns.size, channels.next_multiple_of(LANES));
        Spectra { first: Matrix::new(start, tiles, channels, pitch), pitch: point_pitch(tiles * pitch) }
    }

    fn scratch(&self) -> usize {
        let pitch = |channels| self.spectra(std::ptr::null_mut(), self.block_strips, channels).pitch;
        (pitch(self.source.channels) + pitch(self.filters())).saturating_mul(POINTS) + SPAN * self.staging_pitch()
    }

    /// The weight's spectra: for each group, point and range of `depths`, the panels of channels by filters.
    fn transform_weight(&self) -> Result<Memory> {
        let (conv, pitch, panels) = (self.conv, self.weight_pitch(), self.filters() / TILE_COLUMNS);
        let memory = Memory::allocate(DType::F32, pitch.saturating_mul(POINTS * conv.groups))?;
        let start = memory.as_ptr::<f32>() as usize;
        let threads = threads_for(pitch * POINTS * conv.groups, 0);
        share(conv.groups * panels, threads, (DType::F32, 0), &|tasks, _| {
            for task in tasks {
                let (group, first) = (task / panels, task % panels * TILE_COLUMNS);
                for depth in self.depths.clone() {
                    let panel = group * POINTS * pitch + depth.start * self.filters() + first * depth.len();
                    // SAFETY: this task alone has this panel of every point.
                    unsafe { self.transform_panel(group, first, depth, (start as *mut f32).add(panel)) };
                }
            }
        })?;
        Ok(memory)
    }

    unsafe fn transform_panel(&self, group: usize, first_filter: usize, channels: Range<usize>, panel: *mut f32) {
        let (weight, pitch) = (self.conv.group_weight(group), self.weight_pitch());
        let forward = self.conv.pass == ConvPass::Forward;
        let mut taps = [PanelRow::<f32>::default(); 9];
        for (row, channel) in channels.enumerate() {
            let filters = match forward {
                true => weight.columns(channel * 9..channel * 9 + 9),
                false => Matrix::new(weight.at(channel, 0), self.target.channels, 9, 9),
            };
            let filters = filters.rows(first_filter..filters.rows.min(first_filter + TILE_COLUMNS));
            // SAFETY: `taps` holds nine taps of a panel's filters, and each point's panel has this row.
            unsafe {
                filters.transposed().copy_to(taps.as_mut_ptr().cast(), TILE_COLUMNS);
                for half in 0..2 {
                    let taps = taps.map(|tap| tap[half]);
                    let target = panel.add(row * TILE_COLUMNS + half * LANES);
                    transform::square(
                        transform::of_taps,
                        |y, x| taps[if forward { y * 3 + x } else { 8 - y * 3 - x }],
                        |y, x, value| value.store(target.add((y * SPAN + x) * pitch)),
                    );
                }
            }
        }
    }

    /// Computes these strips of one group, and returns whether they are finite.
    unsafe fn run_block(&self, group: usize, strips: Range<usize>, weight: *const f32, staging: *mut f32) -> bool {
        let inputs =
            self.spectra(staging.wrapping_add(SPAN * self.staging_pitch()), strips.len(), self.source.channels);
        let outputs = self.spectra(inputs.first.shifted(POINTS * inputs.pitch).start, strips.len(), self.filters());
        let strip = |index: usize, spectra: Spectra| {
            let (row, tiles) = (index / self.columns.total(), self.columns.get(index % self.columns.total()));
            let first = (index - strips.start) * self.columns.size;
            Strip {
                image: row / self.rows,
                group,
                corner: [row % self.rows * TILE, tiles.start * TILE],
                spectra: Spectra { first: spectra.first.rows(first..first + self.columns.size), ..spectra },
                staging,
            }
        };
        // SAFETY: `scratch` counted the staging area and both spectra, and `transform_weight` made these panels.
        unsafe {
            strips.clone().for_each(|index| self.read_strip(&strip(index, inputs)));
            for point in 0..POINTS {
                let (a, out) =
                    (inputs.first.shifted(point * inputs.pitch), outputs.first.shifted(point * outputs.pitch));
                for depth in self.depths.clone() {
                    let panels = (group * POINTS + point) * self.weight_pitch() + depth.start * out.columns;
                    multiply_panels(a.columns(depth.clone()), weight.add(panels).cast(), out, depth.start > 0);
                }
            }
            strips.clone().all(|index| self.write_strip(&strip(index, outputs)))
        }
    }

    /// Transforms the source's pixels under a strip into its spectra.
    #[inline(never)]
    unsafe fn read_strip(&self, strip: &Strip) {
        let Strip { corner, spectra, staging, .. } = *strip;
        let (planes, pitch, width) = (
            self.source.select(strip.group, 0..self.source.channels).of(strip.image),
            self.staging_pitch(),
            self.source.size[1],
        );
        // The part of the strip that is not padding, counted from the corner of the padded source.
        let [rows, columns] = [(0, SPAN), (1, pitch / LINE)].map(|(axis, span)| {
            corner[axis].max(self.padding[axis])..(corner[axis] + span).min(self.padding[axis] + self.source.size[axis])
        });
        // SAFETY: the copies stay within the source and the staging area, and a row of spectra is whole vectors.
        unsafe {
            staging.write_bytes(0, SPAN * pitch);
            for channels in ranges(planes.rows, LINE) {
                for y in rows.clone() {
                    let first = (y - self.padding[0]) * width + columns.start - self.padding[1];
                    let target = staging.add((y - corner[0]) * pitch + (columns.start - corner[1]) * LINE);
                    planes
                        .rows(channels.clone())
                        .columns(first..first + columns.len())
                        .transposed()
                        .copy_to(target, LINE);
                }
                for tile in 0..spectra.first.rows {
                    for lane in (0..channels.len()).step_by(LANES) {
                        let pixels = staging.add(tile * TILE * LINE + lane);
                        let points = spectra.first.at(tile, channels.start + lane);
                        transform::square(
                            transform::of_pixels,
                            |y, x| f32x4::load(pixels.add(y * pitch + x * LINE)),
                            |y, x, value| value.store(points.add((y * SPAN + x) * spectra.pitch)),
                        );
                    }
                }
            }
        }
    }

    /// Transforms a strip's spectra into the target's pixels, and finishes them. Gives up on any that is not finite.
    #[inline(never)]
    unsafe fn write_strip(&self, strip: &Strip) -> bool {
        let Strip { corner: [top, left], spectra, staging, .. } = *strip;
        let filters = self.target.select(strip.group, 0..self.target.channels);
        let (planes, pitch) = (filters.of(strip.image), self.staging_pitch());
        let [height, width] = self.target.size;
        let (rows, columns) = (TILE.min(height - top), (spectra.first.rows * TILE).min(width - left));
        let mut corners = f32x4::ZERO;
        for channels in ranges(planes.rows, LINE) {
            // SAFETY: as in `read_strip`.
            unsafe {
                for tile in 0..spectra.first.rows {
                    for lane in (0..channels.len()).step_by(LANES) {
                        let pixels = staging.add(tile * TILE * LINE + lane);
                        let points = spectra.first.at(tile, channels.start + lane);
                        transform::square(
                            transform::to_pixels,
                            |y, x| f32x4::load(points.add((y * SPAN + x) * spectra.pitch)),
                            |y, x, value| value.store(pixels.add(y * pitch + x * LINE)),
                        );
                        // Between them, the corners of a tile depend on every point.
                        let corner = |y: usize, x: usize| f32x4::load(pixels.add(y * pitch + x * LINE));
                        corners += (corner(0, 0) + corner(0, 3)) + (corner(3, 0) + corner(3, 3));
                    }
                }
                for y in 0..rows {
                    let staged = Matrix::new(staging.add(y * pitch), columns, channels.len(), LINE);
                    staged.transposed().copy_to(planes.at(channels.start, (top + y) * width + left), planes.columns);
                }
            }
        }
        if !corners.reduce_add().is_finite() {
            return false;
        }
        let (runs, len) = if columns == width { (1, rows * width) } else { (rows, columns) };
        for start in (0..runs).map(|run| (top + run) * width + left) {
            (self.conv.finish)(filters.rows_of(strip.image), start..start + len);
        }
        true
    }
}

/// Adjacent tiles in one row of tiles.
struct Strip {
    image: usize,
    group: usize,
    /// The first pixel in the target.
    corner: [usize; 2],
    spectra: Spectra,
    staging: *mut f32,
}

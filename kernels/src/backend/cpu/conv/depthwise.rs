//! Convolution in which each channel has a filter of its own, which is no matrix product.
//!
//! Four planes are interleaved, so that a pixel is one vector whatever the width, stride and dilation.

use std::ops::Range;

use super::Conv;
use crate::backend::ConvPass;
use crate::backend::cpu::Memory;
use crate::backend::cpu::matmul::{Matrix, ranges, share, threads_for};
use crate::backend::cpu::simd::{LANES, Vector, f32x4};
use crate::layout::{DType, Result, Window};

/// The neighbours in a row that are summed at once: enough to hide the latency of a multiply-add.
const RUN: usize = 8;

/// Points at even distances in the padded image, with a vector of numbers for each: the taps, or the result's pixels.
#[derive(Clone, Copy)]
struct Grid {
    size: [usize; 2],
    steps: [usize; 2],
    values: *mut f32x4,
}

impl Grid {
    fn new(size: [usize; 2], spacing: [usize; 2], pitch: usize, values: *mut f32x4) -> Self {
        let step = |axis: usize| if size[axis] > 1 { spacing[axis] } else { 0 };
        Self { size, steps: [step(0) * pitch, step(1)], values }
    }

    /// The values, with a row for each lane.
    fn lanes(self, lanes: usize) -> Matrix<f32> {
        Matrix::new(self.values.cast(), self.size[0] * self.size[1], lanes, LANES).transposed()
    }
}

/// The height and width that hold the image and every place that a tap reads.
fn padded_size(conv: &Conv<f32>) -> [usize; 2] {
    let Window { size, stride, padding, dilation } = conv.window;
    [0, 1].map(|axis| {
        let reach = (conv.result.size[axis] - 1) * stride[axis] + (size[axis] - 1) * dilation[axis] + 1;
        reach.max(padding[axis] + conv.image.size[axis])
    })
}

pub fn suits(conv: &Conv<f32>) -> bool {
    let [height, width] = padded_size(conv);
    let mostly_padding = height.saturating_mul(width) / 8 > conv.image.all.columns + conv.taps();
    conv.image.channels == 1 && conv.result.channels == 1 && conv.image.all.rows > 1 && !mostly_padding
}

pub fn run(conv: &Conv<f32>) -> Result<()> {
    let (image, result) = (conv.image.all, conv.result.all);
    let [height, pitch] = padded_size(conv);
    // The last run of a row may pass its end, reading and writing what nobody uses.
    let padded = height.saturating_mul(pitch).saturating_add(RUN * pitch);
    let scratch = padded.saturating_add(result.columns + conv.taps() + 2 * RUN).saturating_mul(LANES);
    // Each plane's share of the weight's gradient is kept apart, and they are summed in a fixed order.
    let shares = if conv.pass == ConvPass::WeightGrad { image.rows.saturating_mul(conv.taps()) } else { 0 };
    let memory = Memory::allocate(DType::F32, shares)?;
    let shares = Matrix::new(memory.as_ptr::<f32>(), image.rows, conv.taps(), conv.taps());
    let sets = ranges(image.rows, LANES);
    let threads = threads_for(result.rows * result.columns, 2 * conv.taps());
    share(sets.total(), threads, (DType::F32, scratch), &|tasks, scratch| {
        let scratch = scratch.cast::<f32x4>();
        let pixels = Grid::new(conv.result.size, conv.window.stride, pitch, scratch.wrapping_add(padded));
        let taps =
            Grid::new(conv.window.size, conv.window.dilation, pitch, pixels.values.wrapping_add(result.columns + RUN));
        // SAFETY: this task alone has `scratch`, and these planes of the output.
        unsafe {
            scratch.write_bytes(0, padded + result.columns + RUN + conv.taps());
            tasks.for_each(|set| run_planes(conv, sets.get(set), scratch, pixels, taps, shares));
        }
    })?;
    if conv.pass == ConvPass::WeightGrad {
        for planes in ranges(image.rows, conv.groups) {
            // SAFETY: the shares of one image have the weight's shape.
            unsafe { shares.rows(planes.clone()).store_to(conv.weight, planes.start > 0) };
        }
        (conv.finish)(0..conv.groups, 0..conv.taps());
    }
    Ok(())
}

/// Runs the pass on up to [`LANES`] planes. The border of `padded` is zero, except in the pass that sums into it.
unsafe fn run_planes(
    conv: &Conv<f32>,
    planes: Range<usize>,
    padded: *mut f32x4,
    pixels: Grid,
    taps: Grid,
    shares: Matrix<f32>,
) {
    let (image, result) = (conv.image.all.rows(planes.clone()), conv.result.all.rows(planes.clone()));
    let ([height, pitch], [top, left], width) = (padded_size(conv), conv.window.padding, conv.image.size[1]);
    let image_rows = ranges(image.columns, width).zip(top..).map(|(row, y)| {
        (image.columns(row), Matrix::new(padded.wrapping_add(y * pitch + left).cast(), width, planes.len(), LANES))
    });
    // SAFETY: `run` sized the scratch memory for all of these.
    unsafe {
        if conv.pass == ConvPass::InputGrad {
            padded.write_bytes(0, height * pitch);
        } else {
            image_rows.clone().for_each(|(row, interleaved)| row.transposed().copy_to(interleaved.start, LANES));
        }
        if conv.pass != ConvPass::Forward {
            result.transposed().copy_to(pixels.values.cast(), LANES);
        }
        if conv.pass != ConvPass::WeightGrad {
            for (lane, plane) in planes.clone().enumerate() {
                conv.group_weight(plane % conv.groups).transposed().copy_to(taps.values.cast::<f32>().add(lane), LANES);
            }
        }
        match conv.pass {
            ConvPass::Forward => {
                correlate(padded, taps, pixels);
                pixels.lanes(planes.len()).copy_to(result.start, result.columns);
                (conv.finish)(planes, 0..result.columns);
            }
            ConvPass::InputGrad => {
                scatter(padded, taps, pixels);
                image_rows.for_each(|(row, interleaved)| interleaved.transposed().copy_to(row.start, image.columns));
                (conv.finish)(planes, 0..image.columns);
            }
            ConvPass::WeightGrad => {
                correlate(padded, pixels, taps);
                taps.lanes(planes.len()).copy_to(shares.at(planes.start, 0), shares.columns);
            }
        }
    }
}

/// Sets the value at each point `p` of `out` to the sum over points `q` of `factors` of its value times `image[p + q]`.
#[inline(never)]
unsafe fn correlate(image: *const f32x4, factors: Grid, out: Grid) {
    #[inline(always)]
    unsafe fn with_step(image: *const f32x4, factors: Grid, out: Grid, step: usize) {
        for y in 0..out.size[0] {
            for x in (0..out.size[1]).step_by(RUN) {
                let mut sums = [f32x4::ZERO; RUN];
                let mut factor = factors.values;
                // SAFETY: the image and `out` have room for a run past their last point.
                unsafe {
                    for row in 0..factors.size[0] {
                        // An integer address lets LLVM fold the offsets into the loads.
                        let mut address = image.add(y * out.steps[0] + x * step + row * factors.steps[0]) as usize;
                        for _ in 0..factors.size[1] {
                            let scale = factor.read_volatile();
                            for (i, sum) in sums.iter_mut().enumerate() {
                                *sum = (address as *const f32x4).add(i * step).read_volatile().madd(scale, *sum);
                            }
                            (address, factor) = (address + factors.steps[1] * size_of::<f32x4>(), factor.add(1));
                        }
                    }
                    out.values.add(y * out.size[1] + x).cast::<[f32x4; RUN]>().write(sums);
                }
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match out.steps[1] {
            1 => with_step(image, factors, out, 1),
            step => with_step(image, factors, out, step),
        }
    }
}

/// The transpose of [`correlate`]: adds to `image[p + q]` the product of the values at `p` and `q`.
#[inline(never)]
unsafe fn scatter(image: *mut f32x4, taps: Grid, pixels: Grid) {
    for y in 0..pixels.size[0] {
        for row in 0..taps.size[0] {
            for column in 0..taps.size[1] {
                // SAFETY: the image has room for every tap of every pixel.
                unsafe {
                    let weight = *taps.values.add(row * taps.size[1] + column);
                    let first = image.add(y * pixels.steps[0] + row * taps.steps[0] + column * taps.steps[1]);
                    for x in 0..pixels.size[1] {
                        let sum = first.add(x * pixels.steps[1]);
                        *sum = (*pixels.values.add(y * pixels.size[1] + x)).madd(weight, *sum);
                    }
                }
            }
        }
    }
}

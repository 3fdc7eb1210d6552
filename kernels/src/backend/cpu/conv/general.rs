//! Any convolution and its gradients, as matrix products with the image's patches.

use std::ops::Range;

use super::patches::{Block, Patches};
use super::{Channels, Conv};
use crate::backend::ConvPass;
use crate::backend::cpu::matmul::{Matrix, TILE_ROWS, cuts_for, equal_parts, multiply, share, threads_for};
use crate::backend::cpu::simd::Number;
use crate::layout::Result;

pub fn run<T: Number>(conv: &Conv<T>) -> Result<()> {
    let threads = threads_for(conv.result.all.rows * conv.result.all.columns, conv.weight.columns);
    // Tasks write disjoint parts of the output. Where there are too few, the image's channels are cut, or else the
    // result's, in which case each task gathers the same patches.
    let channel_cuts = match conv.pass {
        ConvPass::InputGrad => cuts_for(conv.groups * Patches::new(conv, 1).images.total(), threads),
        ConvPass::WeightGrad if conv.image.channels >= 4 * threads => cuts_for(conv.groups, threads),
        _ => 1,
    };
    let patches = Patches::new(conv, channel_cuts);
    let jobs = match conv.pass {
        ConvPass::Forward => patches.blocks(),
        _ => patches.channels.total(),
    };
    let filters = equal_parts(conv.result.channels, cuts_for(conv.groups * jobs, threads), TILE_ROWS);
    let parts = if conv.pass == ConvPass::InputGrad { patches.images.total() } else { filters.total() };
    let stacked = if patches.images.size > 1 { conv.result.channels.saturating_mul(patches.widest()) } else { 0 };
    let scratch = (T::DTYPE, patches.scratch().saturating_add(stacked));
    share(conv.groups * parts * jobs, threads, scratch, &|tasks, scratch| {
        for index in tasks {
            let (group, part, job) = (index / jobs / parts, index / jobs % parts, index % jobs);
            let task = Task { conv, patches: &patches, group, scratch: scratch.cast() };
            // SAFETY: this task alone has `scratch` and its part of the output.
            unsafe {
                match conv.pass {
                    ConvPass::Forward => task.forward(filters.get(part), &patches.block(job)),
                    ConvPass::InputGrad => task.input_gradient(patches.channels.get(job), part),
                    ConvPass::WeightGrad => task.weight_gradient(filters.get(part), patches.channels.get(job)),
                }
            }
        }
    })
}

/// Some of the work on one group.
struct Task<'a, T> {
    conv: &'a Conv<'a, T>,
    patches: &'a Patches,
    group: usize,
    /// Room for a block of patches and then, if a block has several images, for its results side by side.
    scratch: *mut T,
}

impl<T: Number> Task<'_, T> {
    /// The result is the weight times the patches.
    unsafe fn forward(&self, filters: Range<usize>, block: &Block) {
        let (conv, pixels) = (self.conv, &block.pixels);
        let planes = conv.result.select(self.group, filters.clone());
        let (out, top) = (self.place_results(planes, block), planes.rows_of(block.images.start).start);
        let weight = conv.group_weight(self.group).rows(filters);
        // SAFETY: the caller's promise.
        unsafe {
            for channels in self.patches.channels.clone() {
                let done = |i: Range<usize>, j: Range<usize>| {
                    if channels.end == conv.image.channels && block.images.len() == 1 {
                        (conv.finish)(top + i.start..top + i.end, pixels.start + j.start..pixels.start + j.end);
                    }
                };
                let weight = weight.columns(self.patches.taps_of(&channels));
                multiply(weight, self.gather_patches(channels.clone(), block), out, channels.start > 0, &done);
            }
            if block.images.len() > 1 {
                for image in block.images.clone() {
                    out.columns(block.columns_of(image)).store_to(planes.of(image), false);
                    (conv.finish)(planes.rows_of(image), pixels.clone());
                }
            }
        }
    }

    /// The patches' gradient is the transposed weight times the result's. `index` names a range of images.
    unsafe fn input_gradient(&self, channels: Range<usize>, index: usize) {
        let (conv, patches) = (self.conv, self.patches);
        let weight = conv.group_weight(self.group).columns(patches.taps_of(&channels)).transposed();
        let (planes, images) = (conv.image.select(self.group, channels), patches.images.get(index));
        // SAFETY: the caller's promise.
        unsafe {
            if !patches.in_place {
                images.clone().for_each(|image| planes.of(image).clear());
            }
            for area in 0..patches.areas() {
                let block = patches.block(index * patches.areas() + area);
                let out = patches.place(planes, &block, self.scratch);
                multiply(weight, self.gather_results(0..conv.result.channels, &block), out, false, &|_, _| ());
                patches.transfer(planes, &block, out, true);
            }
        }
        images.for_each(|image| (conv.finish)(planes.rows_of(image), 0..planes.first.columns));
    }

    /// The weight's gradient is the result's times the transposed patches.
    unsafe fn weight_gradient(&self, filters: Range<usize>, channels: Range<usize>) {
        let taps = self.patches.taps_of(&channels);
        let out = self.conv.group_weight(self.group).rows(filters.clone()).columns(taps.clone());
        for index in 0..self.patches.blocks() {
            let block = self.patches.block(index);
            // SAFETY: the caller's promise.
            unsafe {
                let patches = self.gather_patches(channels.clone(), &block);
                multiply(
                    self.gather_results(filters.clone(), &block),
                    patches.transposed(),
                    out,
                    index > 0,
                    &|_, _| (),
                );
            }
        }
        (self.conv.finish)(self.conv.result.select(self.group, filters).rows_of(0), taps);
    }

    #[inline(never)]
    unsafe fn gather_patches(&self, channels: Range<usize>, block: &Block) -> Matrix<T> {
        let planes = self.conv.image.select(self.group, channels);
        let patches = self.patches.place(planes, block, self.scratch);
        // SAFETY: the scratch memory is this task's.
        unsafe { self.patches.transfer(planes, block, patches, false) };
        patches
    }

    /// Where a block of the result lies as one matrix.
    #[inline(never)]
    fn place_results(&self, planes: Channels<T>, block: &Block) -> Matrix<T> {
        match block.images.len() {
            1 => planes.of(block.images.start).columns(block.pixels.clone()),
            _ => Matrix::new(self.scratch, planes.first.rows, block.width(), block.width())
                .shifted(self.patches.scratch()),
        }
    }

    #[inline(never)]
    unsafe fn gather_results(&self, filters: Range<usize>, block: &Block) -> Matrix<T> {
        let planes = self.conv.result.select(self.group, filters);
        let results = self.place_results(planes, block);
        if block.images.len() > 1 {
            for image in block.images.clone() {
                // SAFETY: the scratch memory is this task's.
                unsafe { planes.of(image).store_to(results.columns(block.columns_of(image)), false) };
            }
        }
        results
    }
}

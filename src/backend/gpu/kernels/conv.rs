//! Convolution and its two gradients, each as a product over the index space `[group, row, image, y, x]`.
//!
//! All three slide filters A, `[group, row, plane, y, x]`, over images B, `[group, image, plane, y, x]`. For the
//! weight's gradient the result's gradient is the filter and the batch is the planes, so stride and dilation swap. For
//! the image's gradient the weight slides backwards over the result's gradient.

use super::EACH;
use super::product::{DIRECT, Loads, PRODUCT, Product, TILED, has_vectors};
use crate::backend::gpu::template::{Template, wgsl};
use crate::backend::{Array, ConvPass, Expr};
use crate::layout::{Layout, Result, Window};

static CONV: &str = wgsl!("conv");
static TEMPLATES: [Template; 2] = [Template(&[CONV, PRODUCT, DIRECT, EACH]), Template(&[CONV, PRODUCT, TILED])];

/// One spatial dim: output `o` and tap `t` meet the pixel `(o * stride + t * dilation - padding) / phases`.
#[derive(Clone, Copy)]
struct Slide {
    stride: isize,
    dilation: isize,
    padding: isize,
    phases: isize,
}

impl Slide {
    fn new(pass: ConvPass, window: Window, dim: usize) -> Self {
        let [stride, dilation, padding] =
            [window.stride, window.dilation, window.padding].map(|pair| pair[dim] as isize);
        match pass {
            ConvPass::Forward => Self { stride, dilation, padding, phases: 1 },
            ConvPass::WeightGrad => Self { stride: dilation, dilation: stride, padding, phases: 1 },
            ConvPass::InputGrad => Self { stride: 1, dilation: -dilation, padding: -padding, phases: stride },
        }
    }

    /// The distance between the taps of one phase.
    fn period(self) -> isize {
        let (mut divisor, mut rest) = (self.phases, self.dilation.abs());
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        self.phases / divisor
    }

    /// Whether some tap may fall outside the image.
    fn overhangs(self, outputs: usize, taps: usize, pixels: usize) -> bool {
        let reach = (taps as i64 - 1) * self.dilation as i64;
        let first = reach.min(0) - self.padding as i64;
        let last = (outputs as i64 - 1) * self.stride as i64 + reach.max(0) - self.padding as i64;
        self.phases > 1 || first < 0 || last >= pixels as i64
    }
}

/// Splits the channels in `dim` into groups, and puts the first three dims in `order`.
fn grouped(layout: &Layout, dim: usize, groups: usize, order: [usize; 3]) -> Layout {
    let mut layout = layout.clone();
    layout.shape[dim] /= groups;
    layout.strides.insert(dim, layout.strides[dim].wrapping_mul(layout.shape[dim] as isize));
    layout.shape.insert(dim, groups);
    layout.permute(&[order[0], order[1], order[2], 3, 4])
}

pub fn conv(
    pass: ConvPass,
    window: Window,
    groups: usize,
    inputs: &[Array],
    epilogue: Option<&Expr>,
    output: &Array,
) -> Result<()> {
    let weight = |layout: &Layout, order| grouped(layout, 0, groups, order);
    let by_channel = |layout: &Layout| grouped(layout, 1, groups, [1, 2, 0]);
    let by_sample = |layout: &Layout| grouped(layout, 1, groups, [1, 0, 2]);
    let (first, second) = (&inputs[0], &inputs[1]);
    let (a, b) = match pass {
        ConvPass::Forward => (second.view(weight(&second.layout, [0, 1, 2])), first.view(by_sample(&first.layout))),
        ConvPass::InputGrad => (second.view(weight(&second.layout, [0, 2, 1])), first.view(by_sample(&first.layout))),
        ConvPass::WeightGrad => (first.view(by_channel(&first.layout)), second.view(by_channel(&second.layout))),
    };
    let arrange =
        |layout: &Layout| if pass == ConvPass::WeightGrad { weight(layout, [0, 1, 2]) } else { by_channel(layout) };
    let shape = arrange(&output.layout).shape;

    let slides = [0, 1].map(|dim| Slide::new(pass, window, dim));
    let (outputs, taps, pixels) = (&shape[3..], &a.shape()[3..], &b.shape()[3..]);
    let phased = slides.iter().any(|slide| slide.phases > 1);
    let padded = (0..2).any(|dim| slides[dim].overhangs(outputs[dim], taps[dim], pixels[dim]));
    let phases = [0, 1].map(|dim| outputs[dim].min(slides[dim].phases as usize));
    let windows = [0, 1].map(|dim| outputs[dim].div_ceil(slides[dim].phases as usize));
    let phase_taps = [0, 1].map(|dim| taps[dim].div_ceil(slides[dim].period() as usize));
    let depth = a.shape()[2] * phase_taps[0] * phase_taps[1];

    let flat = if phased { None } else { a.layout.reshape(&[groups, shape[1], depth]) };
    let loads = if flat.is_some_and(|flat| has_vectors(&flat, 2)) { Loads::ByTap } else { Loads::Scalars };
    let mut images = b.view(b.layout.permute(&[0, 1, 1]));
    images.layout.strides[1] = 0;
    let product = Product {
        templates: &TEMPLATES,
        count: groups * phases[0] * phases[1],
        rows: shape[1],
        columns: shape[2] * windows[0] * windows[1],
        depth,
        operands: [(a.view(a.layout.permute(&[0, 1])), loads), (images, Loads::Scalars)],
        arrange: &arrange,
        describe: &|call| {
            for (dim, name) in ["batch", "row", "image", "y", "x"].into_iter().enumerate() {
                call.axis(name, dim..dim + 1);
            }
            call.flag("PHASED", phased).flag("PADDED", padded).size("planes", a.shape()[2]);
            call.sizes("outputs", outputs).sizes("taps", taps).sizes("size", pixels).sizes("windows", &windows);
            call.steps("a_step", &a.layout.strides).step("a_plane", a.layout.strides[2]);
            call.steps("b_step", &b.layout.strides).step("b_plane", b.layout.strides[2]);
            call.steps("stride", &slides.map(|slide| slide.stride));
            call.steps("dilation", &slides.map(|slide| slide.dilation));
            call.steps("padding", &slides.map(|slide| slide.padding));
            call.steps("phases", &slides.map(|slide| slide.phases));
            call.steps("period", &slides.map(Slide::period));
            call.steps("tap_step", &slides.map(|slide| slide.dilation / (slide.phases / slide.period())));
        },
    };
    product.run(epilogue, &inputs[2..], output)
}

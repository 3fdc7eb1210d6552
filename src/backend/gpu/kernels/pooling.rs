//! Max pooling and its transpose.

use super::EACH;
use crate::backend::Array;
use crate::backend::gpu::call::Call;
use crate::backend::gpu::template::{Template, wgsl};
use crate::layout::{DType, Result, Window};

static MAX_POOL: Template = Template(&[EACH, wgsl!("max_pool")]);
static MAX_UNPOOL: Template = Template(&[EACH, wgsl!("max_unpool")]);

pub fn max_pool(window: Window, image: &Array, outputs: &[Array]) -> Result<()> {
    let mut call = Call::new(&MAX_POOL, DType::F32, image.shape());
    call.read("image", image).axis("plane", 0..2).write("result", &outputs[0]).steps("step", &image.layout.strides);
    if let Some(positions) = outputs.get(1) {
        call.write("positions", positions).flag("POSITIONS", true);
    }
    run(&mut call, window, image, &outputs[0], outputs[0].layout.numel())
}

pub fn max_unpool(window: Window, values: &Array, positions: &Array, image: &Array) -> Result<()> {
    let mut call = Call::new(&MAX_UNPOOL, DType::F32, image.shape());
    call.read("values", values).read("positions", positions).axis("plane", 0..2).write("result", image);
    call.steps("step", &values.layout.strides).steps("position_step", &positions.layout.strides);
    run(&mut call, window, image, values, image.layout.numel())
}

fn run(call: &mut Call, window: Window, image: &Array, pooled: &Array, work: usize) -> Result<()> {
    call.sizes("size", image.shape()).sizes("outputs", pooled.shape()).sizes("taps", &window.size);
    call.sizes("stride", &window.stride).sizes("padding", &window.padding).sizes("dilation", &window.dilation);
    call.each(work, window.size[0].saturating_mul(window.size[1]))
}

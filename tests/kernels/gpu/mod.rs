//! Cases for what only the GPU has: tiles, limits, batches, caches and a device that can be lost.

mod limits;
mod products;
mod runtime;

use gradlens::backend::{self, Array, Binary, Expr, Instr, Kernel, gpu};
use gradlens::layout::{DType, Device};
pub use {limits::*, products::*, runtime::*};

use crate::support::Rig;

/// The GPU, with kernels shaped for `tuning` whatever its adapter is.
pub async fn rig(tuning: gpu::Tuning) -> Rig {
    let rig = Rig::new(Device::WebGpu).await;
    gpu::force_tuning(tuning);
    rig
}

/// Records a kernel with one new output, without reading it.
fn launch(kernel: &Kernel, inputs: &[Array], dtype: DType, shape: &[usize]) -> Array {
    let output =
        Array::whole(gradlens::backend::allocate(dtype, shape.iter().product(), Device::WebGpu).unwrap(), shape);
    backend::launch(kernel, inputs, std::slice::from_ref(&output)).unwrap();
    output
}

/// The expression that adds up `count` inputs of `dtype`.
fn sum_of(count: u16, dtype: DType) -> Expr {
    let mut expr = Expr::default();
    let mut sum = expr.push(Instr::Load(0), dtype);
    for input in 1..count {
        let term = expr.push(Instr::Load(input), dtype);
        sum = expr.binary(Binary::Add, sum, term);
    }
    expr.returning(sum)
}

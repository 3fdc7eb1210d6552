//! The CPU back end.

mod conv;
mod index;
mod linalg;
mod map;
mod matmul;
mod max_pool;
mod memory;
mod operand;
pub mod parallel;
mod patch;
#[cfg(all(feature = "threads", target_arch = "wasm32"))]
pub mod pool;
mod random;
mod reduce;
mod scan;
pub mod simd;
mod softmax;
mod sort;
mod tiling;

pub use map::{Elements, map_directly};
pub use memory::{Memory, allocated_bytes};

use super::{Array, Kernel};
use crate::layout::Result;

/// Runs `kernel` on operands in main memory.
pub fn launch(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) -> Result<()> {
    outputs.iter().for_each(|output| output.memory().forget_derived());
    let output = &outputs[0];
    match kernel {
        Kernel::Map(expr) => map::run(expr, inputs, outputs)?,
        // An empty matrix still has a sign, and indices have to be checked even if there is nowhere to add.
        Kernel::Lu => linalg::lu(&inputs[0], outputs),
        Kernel::ScatterAdd { dim } => index::scatter_add(*dim, &inputs[0], &inputs[1], output)?,
        _ if output.is_empty() => {}
        Kernel::Reduce { op, expr, dims } => reduce::run(*op, expr, *dims, inputs, output)?,
        Kernel::Scan { product, dim } => scan::run(*product, *dim, &inputs[0], output),
        Kernel::Softmax { log } => softmax::run(*log, &inputs[0], output),
        Kernel::Argsort { descending } => sort::run(*descending, &inputs[0], output)?,
        Kernel::Matmul { epilogue } => matmul::run(epilogue.as_ref(), inputs, output)?,
        Kernel::Conv { pass, window, groups, epilogue } => {
            conv::run(*pass, *window, *groups, epilogue.as_ref(), inputs, output)?
        }
        Kernel::MaxPool(window) => max_pool::pool(window, &inputs[0], outputs)?,
        Kernel::MaxUnpool(_) => max_pool::unpool(&inputs[0], &inputs[1], output)?,
        Kernel::Gather { dim } => index::gather(*dim, &inputs[0], &inputs[1], output)?,
        Kernel::Random => random::run(inputs, output),
        Kernel::SolveTriangular { upper, unit } => linalg::solve_triangular(*upper, *unit, inputs, output)?,
        Kernel::Cholesky => linalg::cholesky(&inputs[0], output)?,
    }
    Ok(())
}

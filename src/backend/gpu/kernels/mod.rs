//! Turns each kernel into calls of the templates in `wgsl/`.

mod conv;
mod index;
mod linalg;
mod map;
mod matmul;
mod pooling;
mod product;
mod rows;

use super::template::wgsl;
use crate::backend::{Array, Kernel};
use crate::layout::{DType, Device, Result, checked_numel};

static EACH: &str = wgsl!("each");

/// Records `kernel` in the open batch. Faults in the data come to light at the next read.
pub fn launch(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) -> Result<()> {
    let output = &outputs[0];
    match *kernel {
        Kernel::Map(ref expr) => map::map(expr, inputs, outputs),
        Kernel::Random => map::random(inputs, output),
        Kernel::Reduce { op, ref expr, dims } => rows::reduce(op, expr, dims, inputs, output),
        Kernel::Scan { product, dim } => rows::scan(product, dim, &inputs[0], output),
        Kernel::Softmax { log } => rows::softmax(log, &inputs[0], output),
        Kernel::Matmul { ref epilogue } => matmul::matmul(inputs, epilogue.as_ref(), output),
        Kernel::Conv { pass, window, groups, ref epilogue } => {
            conv::conv(pass, window, groups, inputs, epilogue.as_ref(), output)
        }
        Kernel::MaxPool(window) => pooling::max_pool(window, &inputs[0], outputs),
        Kernel::MaxUnpool(window) => pooling::max_unpool(window, &inputs[0], &inputs[1], output),
        Kernel::Argsort { descending } => index::argsort(descending, &inputs[0], output),
        Kernel::Gather { dim } => index::gather(dim, &inputs[0], &inputs[1], output),
        Kernel::ScatterAdd { dim } => index::scatter_add(dim, &inputs[0], &inputs[1], output),
        Kernel::Lu => linalg::lu(&inputs[0], outputs),
        Kernel::SolveTriangular { upper, unit } => linalg::solve(upper, unit, &inputs[0], &inputs[1], output),
        Kernel::Cholesky => linalg::cholesky(&inputs[0], output),
    }
}

/// A temporary.
fn scratch(dtype: DType, shape: &[usize]) -> Result<Array> {
    Ok(Array::whole(crate::backend::allocate(dtype, checked_numel(shape)?, Device::WebGpu)?, shape))
}

/// `array`, made to stay put along `dims`. The template steps along those itself.
fn pinned(array: &Array, dims: std::ops::Range<usize>) -> Array {
    let mut pinned = array.clone();
    pinned.layout.strides[dims].fill(0);
    pinned
}

/// The number of dims before the last, and the size and stride of the last.
fn last_dim(array: &Array) -> (usize, usize, isize) {
    let (len, step) = array.layout.dims().next_back().unwrap_or((1, 0));
    (array.layout.rank().saturating_sub(1), len, step)
}

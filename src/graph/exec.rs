//! Allocates arrays and launches kernels on them. Everything above the back ends computes through this file.

use std::rc::Rc;

use smallvec::SmallVec;

use super::trace;
use crate::backend::{self, Array, Buffer, Expr, Kernel, Storage, recipe};
use crate::layout::{DType, Device, Layout, Result, checked_numel};

/// The operands of one kernel.
pub type Arrays = SmallVec<Array, 3>;

/// A contiguous array for a kernel to fill.
pub fn allocate(shape: &[usize], dtype: DType, device: Device) -> Result<Array> {
    let len = checked_numel(shape)?;
    let buffer =
        if trace::is_open() { trace::allocate(dtype, len, device) } else { backend::allocate(dtype, len, device)? };
    Ok(Array::whole(buffer, shape))
}

/// Runs a kernel, or in a trace writes it down.
pub fn launch(kernel: &Kernel, inputs: &[Array], outputs: &[Array]) -> Result<()> {
    inputs.iter().chain(outputs).try_for_each(|array| trace::ensure_not_escaped(&array.buffer))?;
    if trace::is_open() {
        trace::launch(kernel, inputs, outputs);
        return Ok(());
    }
    backend::launch(kernel, inputs, outputs)?;
    recipe::remember(kernel, inputs, outputs);
    Ok(())
}

/// Runs a kernel with one output, on the device of its first input.
pub fn compute(kernel: &Kernel, inputs: &[Array], shape: &[usize], dtype: DType) -> Result<Array> {
    let output = allocate(shape, dtype, inputs[0].buffer.device)?;
    launch(kernel, inputs, std::slice::from_ref(&output))?;
    Ok(output)
}

/// Copies `source`, broadcast as needed, into `target`.
pub fn copy_into(source: &Array, target: Array) -> Result<()> {
    let source = source.view(source.layout.expand(target.shape()));
    launch(&Kernel::Map(Expr::identity(source.dtype())), &[source], &[target])
}

/// Copies each source into its target. Together the targets make up one new buffer.
pub fn assemble(parts: &[(Array, Array)], dtype: DType) -> Result<()> {
    let kernel = Kernel::Map(Expr::identity(dtype));
    let parts: Vec<_> = parts.iter().map(|(source, target)| (std::slice::from_ref(source), target)).collect();
    parts.iter().try_for_each(|&(source, target)| launch(&kernel, source, std::slice::from_ref(target)))?;
    recipe::remember_parts(&kernel, &parts);
    Ok(())
}

/// A contiguous copy.
pub fn copy(array: &Array) -> Result<Array> {
    compute(&Kernel::Map(Expr::identity(array.dtype())), std::slice::from_ref(array), array.shape(), array.dtype())
}

/// The array itself if it has memory, and otherwise a copy that has.
pub fn stored(array: Array) -> Result<Array> {
    if array.buffer.is_virtual() { copy(&array) } else { Ok(array) }
}

/// The array itself if it is all of a buffer with memory, in order, and otherwise a copy that is.
pub fn dense(array: Array) -> Result<Array> {
    if array.is_whole() && !array.buffer.is_virtual() { Ok(array) } else { copy(&array) }
}

/// A scalar that takes no memory.
pub fn constant(value: f64, dtype: DType, device: Device) -> Array {
    Array::whole(Buffer { dtype, device, len: 1, storage: Storage::Constant(value) }, &[])
}

/// The integers below `len`, which take no memory.
pub fn indices(len: usize, device: Device) -> Array {
    let buffer = Rc::new(Buffer { dtype: DType::I32, device, len, storage: Storage::Index });
    Array { buffer, layout: Layout::contiguous(&[len]) }
}

/// Constants that come from state on the host, such as a random key or a learning rate.
///
/// `produce` may advance that state. A compiled function calls it again on every run, so it must own what it reads and
/// must not launch kernels.
pub fn host_scalars<const N: usize>(
    dtype: DType,
    device: Device,
    produce: impl Fn() -> Result<[f64; N]> + 'static,
) -> Result<[Array; N]> {
    if trace::is_open() {
        let scalars = trace::call_host(Rc::new(move || produce().map(Vec::from)), N, dtype, device);
        return Ok(std::array::from_fn(|i| scalars[i].clone()));
    }
    Ok(produce()?.map(|value| constant(value, dtype, device)))
}

//! Elementwise expressions and copies.

mod direct;
mod epilogue;
mod evaluator;
mod flat;
mod functions;
pub mod math;
mod step;
mod sweep;

use std::borrow::Cow;
use std::ops::Range;

pub use direct::{Elements, map_directly};
pub use epilogue::Epilogue;
pub use evaluator::{Evaluator, block_len};

use super::operand::Operand;
use super::parallel::{self, Checked};
use super::tiling::{self, SMALL_TILE, Tiling};
use crate::backend::{Array, Buffer, Expr, Storage};
use crate::layout::{DType, Result};

/// The columns in a tile that is read across one operand's memory and along another's.
const TRANSPOSED_COLUMNS: usize = 32;
/// A row this long is worth a tile of its own, if joining rows would take a copy.
const LONG_ROW: usize = 96;

/// Runs [`Kernel::Map`](crate::backend::Kernel::Map).
#[inline(never)]
pub fn run(expr: &Expr, inputs: &[Array], outputs: &[Array]) -> Checked {
    flat::evaluate(expr, inputs, outputs).unwrap_or_else(|| run_tiled(expr, inputs, outputs))
}

#[inline(never)]
fn run_tiled(expr: &Expr, inputs: &[Array], outputs: &[Array]) -> Checked {
    if outputs[0].is_empty() {
        return Ok(());
    }
    let operands: Vec<_> = inputs.iter().chain(outputs).map(Operand::new).collect();
    let tiling = plan_tiles(outputs[0].shape(), &operands, block_len(expr));
    // SAFETY: the operands have this shape, and each task has tiles of its own.
    let task = |tiles| unsafe { evaluate(expr, &operands, &tiling, tiles) };
    parallel::try_split(tiling.count(), tiling.area() * expr.code.len(), &task)
}

/// Copies between arrays of one shape and dtype, with any strides.
pub fn copy(source: &Array, target: &Array) {
    let outcome = run(&Expr::identity(source.dtype()), std::slice::from_ref(source), std::slice::from_ref(target));
    debug_assert!(outcome.is_ok(), "a copy has no check to fail");
}

/// A contiguous array whose elements are yet to be written.
pub fn allocate(dtype: DType, shape: &[usize]) -> Result<Array> {
    Ok(Array::whole(Buffer::on_cpu(dtype, shape.iter().product())?, shape))
}

/// The array itself if it is contiguous and has memory, and otherwise such a copy of it.
pub fn dense(array: &Array) -> Result<Cow<'_, Array>> {
    if array.layout.is_contiguous() && !array.buffer.is_virtual() {
        return Ok(Cow::Borrowed(array));
    }
    let packed = allocate(array.dtype(), array.shape())?;
    copy(array, &packed);
    Ok(Cow::Owned(packed))
}

/// `input` if it is contiguous, and otherwise a copy of it in `output`, for a kernel that can work in place.
pub fn contiguous_or_copied<'a>(input: &'a Array, output: &'a Array) -> Operand<'a> {
    if input.layout.is_contiguous() {
        return Operand::new(input);
    }
    copy(input, output);
    Operand::new(output)
}

/// Sets every element of `target` to `value`.
pub fn fill(target: &Array, value: f64) {
    copy(&Array::whole(Buffer { storage: Storage::Constant(value), ..*target.buffer }, target.shape()), target);
}

/// Chooses tiles of at most `block` elements that follow the last operand through memory.
fn plan_tiles(shape: &[usize], operands: &[Operand], block: usize) -> Tiling {
    let mut outer = tiling::axes(shape, 0..shape.len(), operands, &operands[operands.len() - 1]);
    let columns = tiling::take_innermost(&mut outer);
    let strided = operands.iter().filter(|operand| operand.is_memory() && operand.stride(columns.dim).abs() > 1);
    if let Some(place) = strided.filter_map(|operand| outer.iter().position(|axis| axis.spread(operand) == 0)).next() {
        let rows = outer.remove(place);
        let columns = columns.cut(TRANSPOSED_COLUMNS.max(block / rows.size));
        return Tiling::new(outer, rows.cut(block / columns.extent), columns);
    }
    let mut rows = tiling::take_innermost(&mut outer);
    if rows.size * columns.size < SMALL_TILE {
        tiling::prefer_longest(&mut rows, &mut outer);
    }
    let has_gaps =
        |o: &Operand| o.stride(columns.dim) == 1 && ![0, columns.size as isize].contains(&o.stride(rows.dim));
    let height = if columns.size >= LONG_ROW && operands.iter().any(has_gaps) { 1 } else { block / columns.size };
    Tiling::new(outer, rows.cut(height), columns.cut(block))
}

/// Evaluates a range of tiles. `operands` are the inputs and then the outputs.
///
/// # Safety
/// As for [`Evaluator::run`], on each tile.
unsafe fn evaluate(expr: &Expr, operands: &[Operand], tiling: &Tiling, tiles: Range<usize>) -> Checked {
    let (inputs, outputs) = operands.split_at(operands.len() - expr.outputs.len());
    if let ([_], [source], [target]) = (&expr.code[..], inputs, outputs) {
        return tiling.visit(tiles, &mut |tile| {
            // SAFETY: the caller's promise.
            unsafe { source.read(tile.position(source), tiling.steps(source), tile.size, tile.patch(target)) };
            Ok(())
        });
    }
    let mut evaluator = Evaluator::new(expr, inputs, outputs, tiling);
    // SAFETY: the caller's promise.
    tiling.visit(tiles, &mut |tile| unsafe { evaluator.run(tile) })
}

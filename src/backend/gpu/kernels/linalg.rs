//! Factorisations and triangular solves. Their steps depend on each other, so they take a row of dispatches.

use super::map::copy;
use super::{EACH, pinned, scratch};
use crate::backend::gpu::call::Call;
use crate::backend::gpu::template::{Template, wgsl};
use crate::backend::gpu::tuning::MAX_STEPS;
use crate::backend::{Array, Buffer, Storage};
use crate::layout::{DType, Device, Layout, Result};

static LU: Template = Template(&[EACH, wgsl!("lu")]);
static CHOLESKY: Template = Template(&[EACH, wgsl!("cholesky")]);
static SOLVE: Template = Template(&[EACH, wgsl!("solve")]);

/// A call for step `k`, with one item for each row or column of each matrix.
fn step(template: &'static Template, source: &Array, result: &Array, k: usize) -> Call {
    let batch = source.layout.rank() - 2;
    let mut call = Call::new(template, DType::F32, source.shape());
    call.read("source", source).axis("batch", 0..batch).write("result", result);
    call.steps("step", &source.layout.strides).size("n", source.shape()[batch]).size("k", k);
    call
}

pub fn lu(source: &Array, outputs: &[Array]) -> Result<()> {
    let (factors, rows, sign) = (&outputs[0], &outputs[1], &outputs[2]);
    let n = source.shape()[source.layout.rank() - 1];
    let fill = |storage, len, target: &Array| {
        let all = Array::whole(Buffer { dtype: target.dtype(), device: Device::WebGpu, len, storage }, &[]);
        copy(&all.view(Layout::contiguous(&[len]).expand(target.shape())), target)
    };
    fill(Storage::Index, n, rows)?;
    fill(Storage::Constant(1.0), 1, sign)?;
    // The steps go back and forth between two matrices, and end in the output.
    let targets = [scratch(DType::F32, source.shape())?, factors.clone()];
    let mut before = source;
    for k in 0..n {
        let after = &targets[(n - k) % 2];
        step(&LU, before, after, k).write("rows", rows).write("sign", sign).each(rows.layout.numel(), n)?;
        before = after;
    }
    Ok(())
}

pub fn cholesky(source: &Array, output: &Array) -> Result<()> {
    let n = source.shape()[source.layout.rank() - 1];
    (0..n).try_for_each(|k| step(&CHOLESKY, source, output, k).faults().each(output.layout.numel() / n, n))
}

pub fn solve(upper: bool, unit: bool, matrix: &Array, right: &Array, output: &Array) -> Result<()> {
    let row = matrix.layout.rank() - 2;
    let n = matrix.shape()[row];
    if n == 0 {
        return Ok(());
    }
    // Read backwards, an upper triangle is a lower one.
    let flip =
        |array: &Array, dim| if upper { array.view(array.layout.slice(dim, n - 1, n, -1)) } else { array.clone() };
    let (matrix, right, result) = (flip(&flip(matrix, row), row + 1), flip(right, row), flip(output, row));
    let mut columns = right.layout.shape.clone();
    columns[row] = 1;
    let rows_at_once = MAX_STEPS.div_ceil(n);
    for first in (0..n).step_by(rows_at_once) {
        let mut call = Call::new(&SOLVE, DType::F32, &columns);
        call.read("matrix", &pinned(&matrix, row..row + 2)).read("right", &right).write("result", &result);
        call.axis("column", 0..row + 2).flag("UNIT", unit).steps("step", &matrix.layout.strides);
        call.step("right_step", right.layout.strides[row]).step("result_step", result.layout.strides[row]);
        call.size("first", first).size("end", n.min(first + rows_at_once));
        call.each(columns.iter().product(), n.saturating_mul(n))?;
    }
    Ok(())
}

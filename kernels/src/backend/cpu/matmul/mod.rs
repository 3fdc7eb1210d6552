//! Batched matrix products of any strides, and the parts of them that convolution builds on.

mod affine;
mod blocked;
mod matrix;
mod tasks;
mod tile;
mod unpacked;

use std::ops::Range;

use affine::Affine;
use blocked::FINISHED_ELEMENTS;
pub use blocked::{MAX_DEPTH, multiply, multiply_panels};
pub use matrix::Matrix;
pub use tasks::{Ranges, cuts_for, equal_parts, even_ranges, ranges, share, threads_for};
pub use tile::{PanelRow, TILE_COLUMNS, TILE_ROWS};

use super::map::Epilogue;
use super::parallel;
use super::simd::Number;
use crate::backend::{Array, Expr};
use crate::layout::{DType, Layout, Result};

/// Applies the epilogue to some rows and columns of the output. A task calls it once for each block that it completes.
pub type Finish<'a> = &'a (dyn Fn(Range<usize>, Range<usize>) + Sync);

/// Runs [`Kernel::Matmul`](crate::backend::Kernel::Matmul).
pub fn run(epilogue: Option<&Expr>, inputs: &[Array], output: &Array) -> Result<()> {
    let run = match output.dtype() {
        DType::F32 => run_batch::<f32>,
        DType::F64 => run_batch::<f64>,
        DType::I32 | DType::Bool => run_batch::<i32>,
    };
    with_epilogue(epilogue, inputs, output, 1, &|finish| {
        run(&inputs[0], &inputs[1], output, finish);
        Ok(())
    })
}

/// Runs `kernel` with its epilogue. The last `column_dims` dims of the output count as its columns.
pub fn with_epilogue(
    epilogue: Option<&Expr>,
    inputs: &[Array],
    output: &Array,
    column_dims: usize,
    kernel: &dyn Fn(Finish) -> Result<()>,
) -> Result<()> {
    let Some(expr) = epilogue else { return kernel(&|_, _| ()) };
    if let Some(affine) = Affine::recognise(expr, &inputs[2..], output, column_dims) {
        // SAFETY: a task finishes only blocks that it has written and that no other task touches.
        return kernel(&|rows, columns| unsafe { affine.apply(rows, columns) });
    }
    let epilogue = Epilogue::new(expr, &inputs[2..], output, column_dims)?;
    // SAFETY: as above.
    kernel(&|rows, columns| unsafe { epilogue.apply(rows, columns) })?;
    epilogue.finish()
}

fn run_batch<T: Number>(a: &Array, b: &Array, output: &Array, finish: Finish) {
    let stacked = stack_rows(&a.layout, &b.layout);
    let (left, right) = (stacked.as_ref().unwrap_or(&a.layout), &b.layout);
    let (a, b) = (last_two_dims::<T>(a, left), last_two_dims::<T>(b, right));
    let (m, k, n) = (a.rows, a.columns, b.columns);
    let out = Matrix::new(output.memory().as_ptr::<T>(), output.layout.numel() / n, n, n);
    let batches = out.rows / m;
    let threads = threads_for(out.rows * n, k);
    // Where there are too few products to go round, each is cut across its longer side.
    let cuts = cuts_for(batches, threads);
    let (row_cuts, column_cuts) = if m > n { (cuts, 1) } else { (1, cuts) };
    let (rows, columns) = (equal_parts(m, row_cuts, TILE_ROWS), equal_parts(n, column_cuts, TILE_COLUMNS));
    let shares = equal_parts(batches, threads / cuts, 1);
    // Small products are finished several at a time.
    let pooled = cuts == 1 && m * n < FINISHED_ELEMENTS;
    parallel::for_each(shares.total() * cuts, &|task| {
        let (rows, columns) = (rows.get(task % row_cuts), columns.get(task % column_cuts));
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        let share = shares.get(task / cuts);
        let mut unfinished = share.start * m;
        for batch in share.clone() {
            let a = a.shifted(batch_position(left, batch)).rows(rows.clone());
            let b = b.shifted(batch_position(right, batch)).columns(columns.clone());
            let (top, first) = (batch * m + rows.start, columns.start);
            let out = out.rows(top..top + a.rows).columns(columns.clone());
            let done = |i: Range<usize>, j: Range<usize>| {
                if !pooled {
                    finish(top + i.start..top + i.end, first + j.start..first + j.end);
                }
            };
            // SAFETY: the kernel's contract gives the shapes, and tasks have disjoint blocks of the output.
            unsafe { multiply(a, b, out, false, &done) };
            if pooled && ((top + m - unfinished) * n >= FINISHED_ELEMENTS || batch + 1 == share.end) {
                finish(unfinished..top + m, 0..n);
                unfinished = top + m;
            }
        }
    });
}

/// Where a whole batch shares its right operand, the left one as a single tall matrix, if strides can express that.
fn stack_rows(a: &Layout, b: &Layout) -> Option<Layout> {
    let (&k, rows) = a.shape.split_last()?;
    let shared = b.rank() > 2 && b.dims().rev().skip(2).all(|(size, stride)| size == 1 || stride == 0);
    if shared { a.reshape(&[rows.iter().product(), k]) } else { None }
}

/// The matrix that the last two dims of `layout` describe, placed at the start of the buffer.
fn last_two_dims<T: Number>(array: &Array, layout: &Layout) -> Matrix<T> {
    let (row, column) = (layout.rank() - 2, layout.rank() - 1);
    // The stride of a dim of one element is arbitrary, and 1 leads to the fast paths.
    let step = |dim: usize| if layout.shape[dim] == 1 { 1 } else { layout.strides[dim] };
    let (rows, columns) = (layout.shape[row], layout.shape[column]);
    Matrix { start: array.memory().as_ptr(), rows, columns, row_step: step(row), column_step: step(column) }
}

/// The position in the buffer of the matrix that comes `batch`th.
fn batch_position(layout: &Layout, mut batch: usize) -> usize {
    let mut position = layout.offset;
    for (size, stride) in layout.dims().rev().skip(2) {
        if batch < size {
            return position.wrapping_add_signed(batch as isize * stride);
        }
        position = position.wrapping_add_signed((batch % size) as isize * stride);
        batch /= size;
    }
    position
}

//! Applies an expression to a finished block of a product, while that is still in the cache.

use std::ops::Range;

use super::{block_len, dense, evaluate, plan_tiles};
use crate::backend::cpu::operand::Operand;
use crate::backend::cpu::parallel::Faults;
use crate::backend::{Array, Expr};
use crate::layout::{Layout, Result};

/// The epilogue of a matrix product or convolution, shared by its tasks.
///
/// It sees the output as a matrix, whose columns are some of the last dims and whose rows are all the others.
pub struct Epilogue<'a> {
    expr: &'a Expr,
    /// The product, the other inputs, and the product again as the output, each with the columns as one last dim.
    arrays: Vec<Array>,
    faults: Faults,
}

// SAFETY: tasks only read the layouts and addresses of the arrays, and never touch their reference counts.
unsafe impl Sync for Epilogue<'_> {}

impl<'a> Epilogue<'a> {
    /// Prepares `expr`, whose input 0 is the contiguous `output` and whose further inputs are `inputs`.
    pub fn new(expr: &'a Expr, inputs: &[Array], output: &Array, column_dims: usize) -> Result<Self> {
        let (leading, columns) = output.shape().split_at(output.layout.rank() - column_dims);
        let shape = [&[1], leading, &[columns.iter().product()]].concat();
        let mut arrays = Vec::with_capacity(inputs.len() + 2);
        for array in [output].into_iter().chain(inputs).chain([output]) {
            arrays.push(match array.layout.reshape(&shape) {
                Some(layout) => array.view(layout),
                None => dense(array)?.view(Layout::contiguous(&shape)),
            });
        }
        Ok(Self { expr, arrays, faults: Faults::default() })
    }

    /// Replaces a block of the product with the expression's values.
    ///
    /// # Safety
    /// The block lies within the output and has been written, and no other task touches it meanwhile.
    pub unsafe fn apply(&self, mut rows: Range<usize>, columns: Range<usize>) {
        let &[.., height, width] = self.arrays[0].shape() else { unreachable!() };
        let mut operands = Vec::with_capacity(self.arrays.len());
        while !rows.is_empty() && !columns.is_empty() {
            // Rows are evenly spaced only within the last of their dims.
            let shape = [rows.len().min(height - rows.start % height), columns.len()];
            operands.clear();
            operands.extend(self.arrays.iter().map(|array| {
                let whole = Operand::new(array);
                let strides = &whole.strides[whole.strides.len().saturating_sub(2)..];
                Operand { offset: array.layout.position(rows.start * width + columns.start), strides, ..whole }
            }));
            let tiling = plan_tiles(&shape, &operands, block_len(self.expr));
            // SAFETY: the caller's promise.
            self.faults.note(unsafe { evaluate(self.expr, &operands, &tiling, 0..tiling.count()) });
            rows.start += shape[0];
        }
    }

    /// Reports a fault that any block met.
    pub fn finish(self) -> Result<()> {
        Ok(self.faults.outcome()?)
    }
}

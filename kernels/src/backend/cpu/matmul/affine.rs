//! The commonest epilogue in one pass: a bias, a folded batch norm, a residual and a ReLU, or some of them.

use std::ops::Range;

use smallvec::SmallVec;

use super::Matrix;
use crate::backend::cpu::simd::{LANES, Vector, f32x4};
use crate::backend::{Array, Binary, Expr, Instr, Reg, Unary};
use crate::layout::DType;

/// `relu((product + bias) * scale + shift + addends)`, where the bias, scale and shift are constant along a row.
pub struct Affine {
    output: Matrix<f32>,
    /// The rows in the last dim before the columns.
    height: usize,
    /// The bias, scale and shift.
    per_row: [Option<Operand>; 3],
    addends: SmallVec<Operand, 2>,
    relu: bool,
}

/// An input, as the matrix of the first element of each row, `height` rows to a row of that.
type Operand = Matrix<f32>;

impl Affine {
    /// The epilogue, if `expr` has this form. The arguments are those of the general epilogue.
    pub fn recognise(expr: &Expr, inputs: &[Array], output: &Array, column_dims: usize) -> Option<Self> {
        let (leading, columns) = output.shape().split_at(output.layout.rank() - column_dims);
        let (rows, height, width) = (leading.iter().product(), *leading.last()?, columns.iter().product());
        let product = Matrix::new(output.memory().as_ptr(), rows, width, width);
        let mut affine = Self { output: product, height, per_row: [None; 3], addends: SmallVec::new(), relu: false };
        // The register that holds the value so far, and the first of `per_row` that may still follow.
        let (mut value, mut stage) = (None, 0);
        for (reg, &(instr, dtype)) in (0..).zip(&expr.code) {
            match instr {
                _ if dtype != DType::F32 => return None,
                Instr::Load(0) => {}
                Instr::Load(_) => continue,
                _ if affine.relu => return None,
                Instr::Unary(Unary::Relu, a) if Some(a) == value => affine.relu = true,
                Instr::Binary(op, a, b) if Some(a) == value || Some(b) == value => {
                    let array = loaded(expr, if Some(a) == value { b } else { a }, inputs)?;
                    let layout = array.layout.reshape(&[rows / height, height, width])?;
                    let &[row_step, column_step, step] = &layout.strides[..] else { return None };
                    let start = array.memory().as_ptr::<f32>().wrapping_add(layout.offset);
                    let operand = Matrix { start, rows: rows / height, columns: height, row_step, column_step };
                    let slot = match (op, step, stage) {
                        (Binary::Add, 0, 0) => 0,
                        (Binary::Mul, 0, 0 | 1) => 1,
                        (Binary::Add, 0, 1 | 2) => 2,
                        (Binary::Add, 1, _) if affine.addends.len() < 2 => 3,
                        _ => return None,
                    };
                    match affine.per_row.get_mut(slot) {
                        Some(slot) => *slot = Some(operand),
                        None => affine.addends.push(operand),
                    }
                    stage = slot + 1;
                }
                _ => return None,
            }
            value = Some(reg);
        }
        (value == Some(expr.outputs[0])).then_some(affine)
    }

    /// Replaces a block of the product with the epilogue's values.
    ///
    /// # Safety
    /// The block lies within the output and has been written, and no other task touches it meanwhile.
    pub unsafe fn apply(&self, rows: Range<usize>, columns: Range<usize>) {
        let floor = f32x4::splat(if self.relu { 0.0 } else { f32::NEG_INFINITY });
        let (mut outer, mut inner) = (rows.start / self.height, rows.start % self.height);
        for row in rows {
            let (target, len) = (self.output.at(row, columns.start), columns.len());
            // SAFETY: every operand has the output's shape, and an addend's rows are contiguous.
            unsafe {
                let number = |i: usize, none| f32x4::splat(self.per_row[i].map_or(none, |all| *all.at(outer, inner)));
                let (bias, scale, shift) = (number(0, -0.0), number(1, 1.0), number(2, -0.0));
                let scaled = |value: f32x4| (value + bias) * scale + shift;
                let addend = |operand: Operand| operand.at(outer, inner).add(columns.start);
                match self.addends[..] {
                    [] => update_row([target], len, |[x]| scaled(x).at_least(floor)),
                    [a] => update_row([target, addend(a)], len, |[x, a]| (scaled(x) + a).at_least(floor)),
                    [a, b, ..] => {
                        update_row([target, addend(a), addend(b)], len, |[x, a, b]| (scaled(x) + a + b).at_least(floor))
                    }
                }
            }
            (outer, inner) = if inner + 1 == self.height { (outer + 1, 0) } else { (outer, inner + 1) };
        }
    }
}

/// The input in memory, other than the product, that `reg` loads.
fn loaded<'a>(expr: &Expr, reg: Reg, inputs: &'a [Array]) -> Option<&'a Array> {
    let (Instr::Load(input @ 1..), _) = expr.code[usize::from(reg)] else { return None };
    inputs.get(usize::from(input) - 1).filter(|array| !array.buffer.is_virtual())
}

/// Replaces `len` elements of the first row with `f` of the elements of all the rows.
#[inline(always)]
unsafe fn update_row<const N: usize>(rows: [*mut f32; N], len: usize, f: impl Fn([f32x4; N]) -> f32x4) {
    let whole = len / LANES;
    // SAFETY: each row has `len` elements.
    unsafe {
        for i in 0..whole {
            f(rows.map(|row| f32x4::load(row.add(i * LANES)))).store(rows[0].add(i * LANES));
        }
        for i in whole * LANES..len {
            *rows[0].add(i) = f(rows.map(|row| f32x4::splat(*row.add(i)))).lanes()[0];
        }
    }
}

//! The primitives, and the contract between them and their callers.

use serde::{Deserialize, Serialize};

use super::{Array, Expr, Instr, broadcast};
use crate::layout::{DType, Result, Window};

/// All that a back end implements. Every op is a formula over these.
///
/// Unless a variant says otherwise:
/// - Inputs may have any strides and offset. They have memory, except those that an [`Expr`] loads, which may be
///   [virtual](super::Buffer::is_virtual).
/// - An output is a whole contiguous buffer that no input shares. Its old contents are unspecified.
/// - Any dim may be empty, and results are the same on every run.
///
/// An `epilogue` is an expression with one output, of the product's dtype, applied before the result is stored. Its
/// input 0 is the product. Its inputs 1, 2, … are the kernel's inputs 2, 3, …, which have the output's shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kernel {
    /// Evaluates an expression at every index of the one shape that all inputs and outputs have.
    ///
    /// Outputs may be strided, without overlapping themselves or each other. An input may share a buffer with an output
    /// if it has the same layout or touches none of the same elements; it then reads the old values.
    Map(Expr),
    /// Evaluates an expression with one output over inputs of one shape, and reduces the last `dims` dims of that.
    #[allow(missing_docs)]
    Reduce { op: Reduction, expr: Expr, dims: usize },
    /// The running sum, or with `product` the running product, along `dim`.
    #[allow(missing_docs)]
    Scan { product: bool, dim: usize },
    /// Softmax, or its logarithm, along the last dim of a float input.
    #[allow(missing_docs)]
    Softmax { log: bool },
    /// The `int32` indices that sort the last dim, stably, or as many of the first as a row of the output holds.
    /// NaN counts as the largest value.
    #[allow(missing_docs)]
    Argsort { descending: bool },
    /// `[…, m, k]` times `[…, k, n]` gives `[…, m, n]`, in floats or `int32`. Batch dims are equal in shape.
    #[allow(missing_docs)]
    Matmul { epilogue: Option<Expr> },
    /// A float convolution or one of its gradients.
    #[allow(missing_docs)]
    Conv { pass: ConvPass, window: Window, groups: usize, epilogue: Option<Expr> },
    /// From float `[n, c, h, w]`, the largest element of each window. The first of equals wins, and so does NaN.
    /// An optional second output receives its `int32` position `y * w + x`.
    MaxPool(Window),
    /// The transpose of `MaxPool`: from values and positions, both `[n, c, oh, ow]`, the `[n, c, h, w]` that holds at
    /// each position the sum of the values that point to it.
    MaxUnpool(Window),
    /// From `source` and `index`, of one rank, `source` read at `index` along `dim`. The output has the shape of
    /// `index`, which is that of `source` in the other dims. An index outside `0..size` is a fault.
    #[allow(missing_docs)]
    Gather { dim: usize },
    /// The transpose of `Gather`: from `values` and `index`, of one shape, zeros plus each value at its index.
    #[allow(missing_docs)]
    ScatterAdd { dim: usize },
    /// `float32` draws from `[0, 1)`. Both inputs are `float64` constants that hold a `u32`, and form the key.
    /// Elements `2i` and `2i + 1` are the top 24 bits of the two words of Threefry-2x32-20 at counter `(i, 0)`.
    Random,
    /// Factors `[…, n, n]` with partial pivoting. The outputs are L (unit diagonal, not stored) and U in one matrix;
    /// `int32` `[…, n]`, the input row that each row came from; and `[…]`, the permutation's sign in the input's dtype.
    /// A zero pivot is left in U, with no fault.
    Lu,
    /// From triangular `[…, n, n]` and `[…, n, k]`, of equal batch shape, the solution `[…, n, k]`. It reads one
    /// triangle only, and with `unit` takes the diagonal for ones.
    #[allow(missing_docs)]
    SolveTriangular { upper: bool, unit: bool },
    /// The lower Cholesky factor of `[…, n, n]`, from its lower triangle, or a fault.
    Cholesky,
}

impl Kernel {
    /// The map that applies `instr`, whose result has `dtype`, to `inputs`. It broadcasts them to one shape.
    pub fn elementwise(instr: Instr, dtype: DType, inputs: &mut [Array]) -> Result<Self> {
        let mut expr = Expr::default();
        for (i, input) in inputs.iter().enumerate() {
            expr.push(Instr::Load(i as u16), input.dtype());
        }
        let result = expr.push(instr, dtype);
        expr.outputs.push(result);
        broadcast(inputs)?;
        Ok(Self::Map(expr))
    }
}

/// How [`Kernel::Reduce`] combines elements.
///
/// `Sum` and `Prod` take floats and `int32`; the others take `bool` too, keep NaN, and are never given an empty dim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    /// The sum, blocked so that rounding errors stay small over millions of elements.
    Sum,
    /// The product.
    Prod,
    /// The largest element.
    Max,
    /// The smallest element.
    Min,
    /// The row-major `int32` index, within the reduced dims, of the first NaN or else the first largest element.
    ArgMax,
    /// As `ArgMax`, for the smallest.
    ArgMin,
}

/// Which of the three arrays of a convolution is computed from the other two.
///
/// They are the image `[n, c, h, w]`, the weight `[o, c / groups, kh, kw]` and the result `[n, o, oh, ow]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ConvPass {
    /// The result, from the image and the weight.
    Forward,
    /// The image's gradient, from the result's gradient and the weight.
    InputGrad,
    /// The weight's gradient, from the result's gradient and the image.
    WeightGrad,
}

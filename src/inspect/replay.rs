//! Primitive ops as bytes, which the host can keep without holding anything in the engine, and apply again.

use crate::backend::ConvPass;
use crate::graph::value::{Packed, PackedKind};
use crate::graph::{Op, Tensor, Value, View, apply};
use crate::layout::{DType, Result, bail};
use crate::ops::ops;

/// What to call a primitive that is one step of a formula. The host makes the first letter small.
pub fn name(op: &Op) -> String {
    match op {
        Op::Unary(op) => return format!("{op:?}"),
        Op::Binary(op) => return format!("{op:?}"),
        Op::Reduce { op, .. } => return format!("{op:?}"),
        Op::Curve(_) => "formula",
        Op::Select => "where",
        Op::Cast(_) | Op::Upload => "to",
        Op::Require(_) => "check",
        Op::Copy => "clone",
        Op::View(View::Reshape(_)) => "reshape",
        Op::View(View::Permute(_)) => "permute",
        Op::View(View::Expand(_)) => "expand",
        Op::View(View::Slice(_)) => "slice",
        Op::View(View::Diagonal) => "diagonal",
        Op::Overwrite(_) => "setSlice",
        Op::Cat { .. } => "cat",
        Op::Scan { product: false, .. } => "cumsum",
        Op::Scan { product: true, .. } => "cumprod",
        Op::Softmax { log: false } => "softmax",
        Op::Softmax { log: true } => "logSoftmax",
        Op::CrossEntropy { .. } => "crossEntropy",
        Op::Argsort { .. } => "argsort",
        Op::Matmul => "matmul",
        Op::Conv { pass: ConvPass::Forward, .. } => "conv",
        Op::Conv { pass: ConvPass::InputGrad, .. } => "convTranspose",
        Op::Conv { pass: ConvPass::WeightGrad, .. } => "correlate",
        Op::MaxPool { .. } => "maxPool",
        Op::MaxUnpool { .. } => "maxUnpool",
        Op::Gather { .. } => "gather",
        Op::ScatterAdd { .. } => "scatterAdd",
        Op::Det(_) => "det",
        Op::Solve { .. } => "solve",
        Op::Cholesky => "cholesky",
        Op::Custom => "custom",
    }
    .into()
}

pub fn encode(op: &Op) -> Result<Value> {
    let bytes = postcard::to_vec(op).expect("an op is plain data");
    Ok(Value::Packed(Box::new(Packed::new(PackedKind::Bytes, bytes.len(), |out| out.copy_from_slice(&bytes))?)))
}

struct Host;

#[ops(internal)]
impl Host {
    /// Applies an encoded op to inputs like its first ones. With `wide` they are on the CPU and their floats `float64`.
    fn apply_encoded(op: &Packed, inputs: &[Tensor], wide: bool) -> Result<Tensor> {
        let op = match postcard::from_bytes(op.bytes()) {
            Ok(Op::Cast(DType::F32)) if wide => return inputs[0].cast(DType::F64),
            Ok(Op::Upload) if wide => Op::Copy,
            Ok(op) => op,
            Err(_) => bail!(Argument, "expected an encoded op"),
        };
        apply(op, &inputs.iter().collect::<Vec<_>>())
    }
}

//! Describes the kernels of a plan.

use crate::backend::{ConvPass, Kernel};
use crate::graph::Value;
use crate::graph::trace::{Label, Step};
use crate::layout::Error;
use crate::ops::declare::Outcome;

/// One kernel of a compiled function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelSummary {
    /// The primitive, such as `"conv"` or `"elementwise"`.
    pub kernel: &'static str,
    /// The ops whose work it does, in order, such as `"relu"` or `"relu backward"`.
    pub ops: Vec<String>,
    /// The shape of its result.
    pub shape: Vec<usize>,
    /// The positions in the trace of the launches that it fused.
    pub(crate) launches: Vec<usize>,
}

impl KernelSummary {
    pub(super) fn of(step: &Step) -> Option<Self> {
        let mut ops = Vec::new();
        for (_, Label { op, backward }) in &step.origins {
            let name = match (op, backward) {
                (Some(op), true) => format!("{op} backward"),
                (Some(op), false) => (*op).into(),
                (None, true) => "backward".into(),
                (None, false) => "update".into(),
            };
            if !ops.contains(&name) {
                ops.push(name);
            }
        }
        let launches = step.origins.iter().map(|(position, _)| *position).collect();
        Some(Self { kernel: name_of(step.kernel()?), ops, shape: step.outputs[0].layout.shape.to_vec(), launches })
    }

    /// Names the last op of the step in an error from its kernel.
    pub(super) fn blame(step: &Step, error: Error) -> Error {
        error.in_op(step.origins.iter().rev().find_map(|(_, label)| label.op).unwrap_or("compile"), Vec::new())
    }

    pub(super) fn into_value(self) -> Value {
        let fields = [
            ("kernel", String::from(self.kernel).into_value()),
            ("ops", self.ops.into_value()),
            ("shape", self.shape.into_value()),
        ];
        Value::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

fn name_of(kernel: &Kernel) -> &'static str {
    match kernel {
        Kernel::Map(_) => "elementwise",
        Kernel::Reduce { .. } => "reduce",
        Kernel::Scan { .. } => "scan",
        Kernel::Softmax { .. } => "softmax",
        Kernel::Argsort { .. } => "sort",
        Kernel::Matmul { .. } => "matmul",
        Kernel::Conv { pass: ConvPass::Forward, .. } => "conv",
        Kernel::Conv { pass: ConvPass::InputGrad, .. } => "convInputGrad",
        Kernel::Conv { pass: ConvPass::WeightGrad, .. } => "convWeightGrad",
        Kernel::MaxPool(_) => "maxPool",
        Kernel::MaxUnpool(_) => "maxUnpool",
        Kernel::Gather { .. } => "gather",
        Kernel::ScatterAdd { .. } => "scatterAdd",
        Kernel::Random => "random",
        Kernel::Lu => "lu",
        Kernel::SolveTriangular { .. } => "solveTriangular",
        Kernel::Cholesky => "cholesky",
    }
}

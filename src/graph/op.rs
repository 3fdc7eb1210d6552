//! The primitive ops: what a node of the graph can be.

use serde::{Deserialize, Serialize};

use super::{Curve, Determinant};
use crate::backend::{Binary, ConvPass, Reduction, Unary};
use crate::layout::{DType, Fault, Layout, Shape, Window};

/// An op with a forward computation and a derivative rule of its own. Whoever applies one has validated its inputs.
///
/// Inputs share a device. Those of an elementwise op broadcast, and share a dtype unless they are conditions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Unary(Unary),
    Binary(Binary),
    Curve(Curve),
    /// `[condition, a, b]`.
    Select,
    Cast(DType),
    /// `[condition, value]`: the value, and a fault if the condition is false anywhere.
    Require(Fault),
    /// A contiguous tensor with data of its own.
    Copy,
    /// From the CPU to the GPU.
    Upload,
    View(View),
    /// `[base, value]`: a copy of `base` with `value` broadcast into a slice or diagonal of it.
    Overwrite(View),
    /// Input `i` goes to `starts[i]..starts[i + 1]` of `dim`.
    Cat {
        dim: usize,
        starts: Shape,
    },
    /// `dims` are in ascending order.
    Reduce {
        op: Reduction,
        dims: Shape,
        keepdim: bool,
    },
    /// The running sum along `dim`, or the running product, for which that is the last dim.
    Scan {
        product: bool,
        dim: usize,
    },
    /// Along the last dim.
    Softmax {
        log: bool,
    },
    /// `[logits, labels, count]`: the mean loss of the `count` labels that are not `ignored`. Classes run along the last
    /// dim, where the labels have size 1.
    CrossEntropy {
        ignored: i32,
    },
    /// The first `count` indices along the last dim.
    Argsort {
        descending: bool,
        count: usize,
    },
    /// `[a, b]` of equal batch shape, and optionally a bias that broadcasts to the product.
    Matmul,
    /// The two arrays that the pass reads, and optionally a bias that broadcasts to the result's `shape`.
    Conv {
        pass: ConvPass,
        window: Window,
        groups: usize,
        shape: Shape,
    },
    MaxPool {
        window: Window,
        shape: Shape,
    },
    /// `[values, positions]`.
    MaxUnpool {
        window: Window,
        shape: Shape,
    },
    /// `[source, index]`.
    Gather {
        dim: usize,
    },
    /// `[values, index]`, into zeros with `size` elements along `dim`.
    ScatterAdd {
        dim: usize,
        size: usize,
    },
    /// Of square matrices.
    Det(Determinant),
    /// `[a, b]` of equal batch shape: the `x` with `a x = b`. If `checked`, a singular `a` is a fault.
    Solve {
        checked: bool,
    },
    /// The lower factor.
    Cholesky,
    /// An op of the user's. Its node holds the function that differentiates it.
    Custom,
}

/// The values that a derivative rule reads.
#[derive(Clone, Copy)]
pub struct Needs {
    /// Bit `i` stands for input `i`.
    pub inputs: u8,
    pub output: bool,
}

impl Op {
    /// What has to be saved to differentiate by `input`.
    pub fn needs(&self, input: usize) -> Needs {
        const FIRST: u8 = 1;
        const SECOND: u8 = 2;
        let other = [SECOND, FIRST].get(input).copied().unwrap_or(0);
        let (inputs, output) = match self {
            Self::Unary(op) => match op {
                Unary::Neg | Unary::Sign | Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc => (0, false),
                Unary::Relu | Unary::Sqrt | Unary::Rsqrt | Unary::Exp | Unary::Expm1 => (0, true),
                Unary::Sigmoid | Unary::Tan | Unary::Tanh => (0, true),
                _ => (FIRST, false),
            },
            Self::Binary(Binary::Add | Binary::Sub) => (0, false),
            Self::Binary(Binary::Mul) | Self::Matmul | Self::Conv { .. } => (other, false),
            Self::Binary(Binary::Div) => (SECOND, input == 1),
            Self::Binary(Binary::Pow) => (FIRST | SECOND, input == 1),
            Self::Binary(_) => (FIRST | SECOND, false),
            Self::Curve(_) | Self::Select => (FIRST, false),
            Self::Reduce { op: Reduction::Sum, .. } | Self::Scan { product: false, .. } => (0, false),
            Self::Reduce { op: Reduction::Prod, .. } | Self::Scan { product: true, .. } => (FIRST, false),
            Self::Reduce { .. } => (FIRST, true),
            Self::Softmax { .. } | Self::Cholesky => (0, true),
            Self::Det(_) | Self::Solve { .. } => (FIRST, true),
            Self::MaxUnpool { .. } | Self::Gather { .. } | Self::ScatterAdd { .. } => (SECOND, false),
            Self::Cast(_) | Self::Require(_) | Self::Copy | Self::Upload | Self::View(_) => (0, false),
            Self::Overwrite(_) | Self::Cat { .. } | Self::Argsort { .. } | Self::MaxPool { .. } => (0, false),
            Self::CrossEntropy { .. } => (u8::MAX, false),
            Self::Custom => (u8::MAX, true),
        };
        Needs { inputs, output }
    }
}

/// Another arrangement of a tensor's elements, which shares them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum View {
    /// Copies only where strides cannot express the new shape.
    Reshape(Shape),
    Permute(Shape),
    Expand(Shape),
    Slice(Vec<Span>),
    /// Of the last two dims, which have one size.
    Diagonal,
}

/// `len` indices of `dim`, going from `start` in steps of `step`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub dim: usize,
    pub start: usize,
    pub len: usize,
    pub step: isize,
}

impl View {
    /// The view's layout. Only a reshape can fail to have one.
    pub fn of(&self, layout: &Layout) -> Option<Layout> {
        Some(match self {
            Self::Reshape(shape) => layout.reshape(shape)?,
            Self::Permute(dims) => layout.permute(dims),
            Self::Expand(shape) => layout.expand(shape),
            Self::Slice(spans) => spans.iter().fold(layout.clone(), |l, s| l.slice(s.dim, s.start, s.len, s.step)),
            Self::Diagonal => layout.diagonal(),
        })
    }
}

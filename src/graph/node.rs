//! The nodes of the graph: an op, its inputs, and the values that its derivative needs.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::rc::Rc;

use smallvec::SmallVec;

use super::{Callback, Op, Tensor, trace};
use crate::backend::{Array, Buffer};
use crate::layout::{DType, Layout};

thread_local! {
    static NEXT_ID: Cell<u64> = const { Cell::new(0) };
}

/// The id that the next node gets.
pub fn next_id() -> u64 {
    NEXT_ID.get()
}

/// A tensor's place in the graph. Only tensors that gradients flow through have one.
pub struct Node {
    /// Larger than the id of every input, so that descending ids are an order for the backward pass.
    pub id: u64,
    /// How the tensor was made. A leaf has no record.
    pub record: RefCell<Option<Record>>,
    /// Whether `backward` adds to `grad`. For a leaf, this is `requires_grad`.
    pub retains_grad: Cell<bool>,
    pub grad: RefCell<Option<Tensor>>,
    /// Functions that see the gradient, and may replace it, each under its own number.
    pub hooks: RefCell<Vec<(u32, Callback)>>,
}

/// One application of an op.
#[derive(Clone)]
pub struct Record {
    pub op: Op,
    pub inputs: SmallVec<Edge, 2>,
    /// The result, if the rule reads it.
    pub output: Option<Array>,
    /// A by-product of the forward computation, such as the positions of pooled maxima.
    pub extra: Option<Array>,
    /// The derivative of an [`Op::Custom`].
    pub rule: Option<Callback>,
    /// Whether a backward pass has freed values that the rule needs.
    pub released: bool,
}

/// An input of a node.
#[derive(Clone)]
pub struct Edge {
    /// Absent if the input needs no gradient.
    pub node: Option<Rc<Node>>,
    pub layout: Layout,
    pub dtype: DType,
    /// The input's data as it was, if the rule reads it.
    pub saved: Option<Rc<Buffer>>,
}

impl Node {
    /// A node that is newer than all others.
    pub fn new(record: Option<Record>) -> Rc<Self> {
        Rc::new(Self {
            id: NEXT_ID.replace(NEXT_ID.get() + 1),
            retains_grad: Cell::new(record.is_none()),
            record: RefCell::new(record),
            grad: RefCell::default(),
            hooks: RefCell::default(),
        })
    }

    pub fn is_leaf(&self) -> bool {
        self.record.borrow().is_none()
    }

    /// Whether a backward pass has nothing to do here but to store a gradient.
    pub fn is_plain_leaf(&self) -> bool {
        self.is_leaf() && self.hooks.borrow().is_empty()
    }

    /// False for a leaf that has been frozen. It keeps its node, and so its `grad`.
    pub fn requires_grad(&self) -> bool {
        self.retains_grad.get() || !self.is_leaf()
    }

    pub fn grad(self: &Rc<Self>) -> Option<Tensor> {
        trace::touch_grad(self, false);
        self.grad.borrow().clone()
    }

    pub fn set_grad(self: &Rc<Self>, grad: Option<Tensor>) {
        trace::touch_grad(self, true);
        self.grad.replace(grad);
    }

    /// Frees the saved values. A node that saved none can be differentiated again, as in PyTorch.
    pub fn release(&self) {
        if let Some(record) = &mut *self.record.borrow_mut() {
            let saved = record.inputs.iter_mut().filter_map(|edge| edge.saved.take()).count();
            let results = [record.output.take(), record.extra.take()];
            record.released |= saved > 0 || results.iter().any(Option::is_some);
        }
    }

    /// Moves the inputs that nothing else holds to `orphans`.
    fn abandon_inputs(&mut self, orphans: &mut Vec<Rc<Self>>) {
        for edge in self.record.get_mut().iter_mut().flat_map(|record| &mut record.inputs) {
            orphans.extend(edge.node.take().filter(|node| Rc::strong_count(node) == 1));
        }
    }
}

/// Nodes are ordered by age.
impl Ord for Node {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl PartialOrd for Node {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Node {}

impl Drop for Node {
    /// Frees a chain of any length with a work list, since recursion would overflow the stack.
    fn drop(&mut self) {
        let mut orphans = Vec::new();
        self.abandon_inputs(&mut orphans);
        while let Some(mut orphan) = orphans.pop() {
            if let Some(node) = Rc::get_mut(&mut orphan) {
                node.abandon_inputs(&mut orphans);
            }
        }
    }
}

impl Record {
    /// The nodes of the inputs that have one.
    pub fn sources(&self) -> impl Iterator<Item = &Rc<Node>> {
        self.inputs.iter().filter_map(|edge| edge.node.as_ref())
    }

    /// Records `op`, saving only what the rules for the inputs that need gradients will read.
    pub fn new(op: &Op, inputs: &[&Tensor], output: &Tensor) -> Self {
        let mut edges: SmallVec<Edge, 2> = inputs
            .iter()
            .map(|input| Edge { node: input.node(), layout: input.layout().clone(), dtype: input.dtype(), saved: None })
            .collect();
        let needs = edges.iter().enumerate().filter(|(_, edge)| edge.node.is_some()).map(|(i, _)| op.needs(i));
        let (saved_inputs, saves_output) = needs.fold((0, false), |(i, o), needs| (i | needs.inputs, o | needs.output));
        for (i, (edge, input)) in edges.iter_mut().zip(inputs).enumerate() {
            // The top bit stands for all later inputs.
            if saved_inputs >> i.min(7) & 1 == 1 {
                edge.saved = Some(input.cell().read());
            }
        }
        let output = saves_output.then(|| output.array());
        Self { op: op.clone(), inputs: edges, output, extra: None, rule: None, released: false }
    }
}

//! What a derivative rule can see of the op that it differentiates.

use std::rc::Rc;

use crate::backend::Array;
use crate::graph::node::{Edge, Node, Record};
use crate::graph::{Tensor, is_grad_enabled};

/// One node, at the moment when its gradient is known.
///
/// Saved values come back with their place in the graph, so that a rule's own result can be differentiated.
pub struct Site<'a> {
    pub node: &'a Rc<Node>,
    pub record: &'a Record,
    /// The gradient of the op's result.
    pub grad: &'a Tensor,
}

/// Why a saved value may be missing.
const UNDECLARED: &str = "`Op::needs` lists every value that a rule reads";

impl Site<'_> {
    pub fn edge(&self, input: usize) -> &Edge {
        &self.record.inputs[input]
    }

    pub fn shape(&self, input: usize) -> &[usize] {
        &self.edge(input).layout.shape
    }

    pub fn input(&self, input: usize) -> Tensor {
        let Edge { node, layout, saved, .. } = self.edge(input);
        restore(Array { buffer: saved.clone().expect(UNDECLARED), layout: layout.clone() }, node.as_ref())
    }

    pub fn output(&self) -> Tensor {
        restore(self.record.output.clone().expect(UNDECLARED), Some(self.node))
    }

    pub fn extra(&self) -> Tensor {
        restore(self.record.extra.clone().expect(UNDECLARED), None)
    }

    /// Zeros in the shape of an input.
    pub fn zeros(&self, input: usize) -> Tensor {
        Tensor::constant(0.0, self.shape(input), self.edge(input).dtype, self.grad.device())
    }
}

fn restore(array: Array, node: Option<&Rc<Node>>) -> Tensor {
    Tensor::from(array).with_node(node.filter(|_| is_grad_enabled()).cloned())
}

//! Tells a trace which of the user's ops each kernel belongs to, in the backward pass too.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use crate::graph::node::Node;
use crate::graph::observer::Observer;
use crate::graph::trace::{self, Label};
use crate::graph::{Op, Tensor};
use crate::layout::Result;

#[derive(Default)]
pub struct Labeller {
    label: Cell<Label>,
    /// How many ops and backward passes are open. Only the outermost names its kernels.
    depth: Cell<usize>,
    /// The op that made each node, by its id.
    makers: RefCell<HashMap<u64, Option<&'static str>>>,
}

impl Labeller {
    fn set(&self, label: Label) {
        self.label.set(label);
        trace::set_label(label);
    }

    fn open(&self, label: Label) {
        if self.depth.replace(self.depth.get() + 1) == 0 {
            self.set(label);
        }
    }

    fn close(&self) {
        if self.depth.replace(self.depth.get() - 1) == 1 {
            self.set(Label::default());
        }
    }
}

impl Observer for Labeller {
    fn enter(&self, op: &'static str, _: &[Tensor]) -> Result<()> {
        self.open(Label { op: Some(op), backward: false });
        Ok(())
    }

    fn leave(&self, _: Option<&[Tensor]>) -> Result<()> {
        self.close();
        Ok(())
    }

    fn applied(&self, _: &Op, _: &[&Tensor], output: &Tensor) -> Result<()> {
        if let Some(node) = output.node() {
            self.makers.borrow_mut().insert(node.id, self.label.get().op);
        }
        Ok(())
    }

    fn backward(&self, running: bool) -> Result<()> {
        if running {
            self.open(Label { op: None, backward: true })
        } else {
            self.close()
        }
        Ok(())
    }

    fn gradient(&self, node: &Node, _: &Tensor) -> Result<()> {
        if self.label.get().backward {
            self.set(Label { op: self.makers.borrow().get(&node.id).copied().flatten(), backward: true });
        }
        Ok(())
    }
}

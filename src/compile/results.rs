//! What a call leaves behind: its results with their history, new `grad`s, and new buffers for written tensors.
//!
//! A result that requires a gradient gets a fresh copy of the traced graph, so `backward` through it is the eager one.

use std::collections::{BinaryHeap, HashMap};
use std::rc::Rc;

use super::Returned;
use super::interface::Input;
use crate::backend::{Array, Buffer, Storage};
use crate::graph::cell::DataCell;
use crate::graph::node::{Node, Record};
use crate::graph::trace::{OuterNode, Trace};
use crate::graph::{Callback, Lineage, Parts, Tensor};
use crate::layout::Layout;

/// Templates, whose buffers may be placeholders.
#[derive(Default)]
pub struct Results {
    tensors: Vec<TensorTemplate>,
    shape: Option<Callback>,
    cells: Vec<Rc<Buffer>>,
    /// Newest first.
    nodes: Vec<NodeTemplate>,
    grads: Vec<(NodeLink, Option<TensorTemplate>)>,
    /// Inputs, and the buffer that each ends with.
    writes: Vec<(usize, Rc<Buffer>)>,
}

struct TensorTemplate {
    cell: CellLink,
    layout: Layout,
    is_detached: bool,
    node: Option<NodeLink>,
}

#[derive(Clone, Copy, PartialEq)]
enum CellLink {
    Input(usize),
    Fresh(usize),
}

enum NodeLink {
    Outer(OuterNode),
    Traced(u64),
}

struct NodeTemplate {
    id: u64,
    /// Its edges lead nowhere; `sources` say where they should.
    record: Option<Record>,
    sources: Vec<Option<NodeLink>>,
    retains_grad: bool,
}

/// Gathers templates from a trace.
struct Collector<'a> {
    trace: &'a Trace,
    results: Results,
    /// By address.
    cells: HashMap<usize, CellLink>,
    pending: BinaryHeap<Rc<Node>>,
}

impl Results {
    pub fn new(trace: &Trace, returned: Returned) -> Self {
        let cells =
            trace.inputs.iter().enumerate().map(|(i, input)| (Rc::as_ptr(&input.cell).addr(), CellLink::Input(i)));
        let mut collector =
            Collector { trace, results: Self::default(), cells: cells.collect(), pending: BinaryHeap::new() };
        let tensors = returned.tensors.iter().map(|tensor| collector.tensor(tensor)).collect();
        for access in trace.grads.iter().filter(|access| access.is_set) {
            collector.grad(NodeLink::Outer(access.outer.clone()), &access.node);
        }
        while let Some(node) = collector.pending.pop() {
            collector.node(&node);
        }
        let changed = trace.inputs.iter().enumerate().filter(|(_, input)| input.is_changed());
        let writes = changed.map(|(index, input)| (index, input.cell.read())).collect();
        Self { tensors, shape: returned.shape, writes, ..collector.results }
    }

    /// Whether anything that the call leaves behind is a view of this input.
    pub fn aliases(&self, input: usize) -> bool {
        let grads = self.grads.iter().filter_map(|(_, grad)| grad.as_ref());
        self.tensors.iter().chain(grads).any(|tensor| tensor.cell == CellLink::Input(input))
    }

    /// The slots that have to outlive the call.
    pub fn kept_slots(&self) -> impl Iterator<Item = usize> {
        let saved = self.nodes.iter().filter_map(|node| node.record.as_ref()).flat_map(|record| {
            let results = record.output.iter().chain(&record.extra).map(|array| &array.buffer);
            record.inputs.iter().filter_map(|edge| edge.saved.as_ref()).chain(results)
        });
        self.cells.iter().chain(self.writes.iter().map(|(_, buffer)| buffer)).chain(saved).filter_map(|b| slot_of(b))
    }

    /// Makes the results of one call real, given the buffer of each kept slot.
    pub fn instantiate(&self, inputs: &[Input], arguments: &[Tensor], slots: &[Option<Rc<Buffer>>]) -> Returned {
        let real = |buffer: &Rc<Buffer>| {
            slot_of(buffer).and_then(|slot| slots[slot].clone()).unwrap_or_else(|| buffer.clone())
        };
        let real_array = |array: &mut Array| array.buffer = real(&array.buffer);
        let mut nodes = Vec::new();
        let resolve = |link: &NodeLink, nodes: &[Rc<Node>]| match link {
            NodeLink::Outer(node) => node.resolve(arguments),
            NodeLink::Traced(id) => nodes[self.nodes.len() - self.nodes.partition_point(|node| node.id >= *id)].clone(),
        };
        for template in self.nodes.iter().rev() {
            let mut record = template.record.clone();
            if let Some(record) = &mut record {
                for (edge, source) in record.inputs.iter_mut().zip(&template.sources) {
                    edge.node = source.as_ref().map(|link| resolve(link, &nodes));
                    edge.saved = edge.saved.as_ref().map(real);
                }
                record.output.iter_mut().chain(&mut record.extra).for_each(real_array);
            }
            let node = Node::new(record);
            node.retains_grad.set(template.retains_grad);
            nodes.push(node);
        }
        for (input, buffer) in &self.writes {
            inputs[*input].cell(arguments).replace(real(buffer));
        }

        let cells: Vec<_> = self.cells.iter().map(|buffer| DataCell::new(real(buffer))).collect();
        let tensor = |template: &TensorTemplate| {
            let (cell, family) = match template.cell {
                CellLink::Fresh(index) => (cells[index].clone(), None),
                CellLink::Input(index) => (inputs[index].cell(arguments), inputs[index].passed(arguments)),
            };
            let family = family.map_or(0, |passed| passed.parts().lineage.get().family);
            let lineage = Lineage { family, writes_seen: cell.recorded_writes.borrow().len() as u32 };
            let tensor =
                Tensor::from_parts(Parts { lineage: lineage.into(), ..Parts::new(cell, template.layout.clone()) });
            let tensor = if template.is_detached { tensor.detached() } else { tensor };
            tensor.with_node(template.node.as_ref().map(|link| resolve(link, &nodes)))
        };
        let tensors = self.tensors.iter().map(tensor).collect();
        // All are made before any is set, since one may be a view of a `grad` that is about to be replaced.
        let grads: Vec<_> = self.grads.iter().map(|(node, grad)| (node, grad.as_ref().map(tensor))).collect();
        for (node, grad) in grads {
            if grad.is_some() || !matches!(node, NodeLink::Outer(outer) if outer.grad(arguments).is_none()) {
                resolve(node, &nodes).set_grad(grad);
            }
        }
        Returned { tensors, shape: self.shape.clone() }
    }
}

fn slot_of(buffer: &Buffer) -> Option<usize> {
    if let Storage::Traced { slot, .. } = buffer.storage { Some(slot as usize) } else { None }
}

impl Collector<'_> {
    fn tensor(&mut self, tensor: &Tensor) -> TensorTemplate {
        let cell = *self.cells.entry(Rc::as_ptr(tensor.cell()).addr()).or_insert_with(|| {
            self.results.cells.push(tensor.cell().read());
            CellLink::Fresh(self.results.cells.len() - 1)
        });
        let node = tensor.node().map(|node| self.link(&node));
        TensorTemplate {
            cell,
            layout: tensor.layout().clone(),
            is_detached: tensor.parts().lineage.get().family != 0,
            node,
        }
    }

    fn link(&mut self, node: &Rc<Node>) -> NodeLink {
        self.trace.outer(node).map(NodeLink::Outer).unwrap_or_else(|| {
            self.pending.push(node.clone());
            NodeLink::Traced(node.id)
        })
    }

    fn grad(&mut self, link: NodeLink, node: &Rc<Node>) {
        let grad = node.grad().map(|grad| self.tensor(&grad));
        self.results.grads.push((link, grad));
    }

    fn node(&mut self, node: &Rc<Node>) {
        // Only a `grad` with a history can lead back to a newer node, so the place is nearly always the end.
        let Err(place) = self.results.nodes.binary_search_by(|known| node.id.cmp(&known.id)) else { return };
        let mut record = node.record.borrow().clone();
        let mut sources = Vec::new();
        match &mut record {
            // No pass gets through it, so what lies behind it need not be copied on every call.
            Some(record) if record.released => record.inputs.clear(),
            Some(record) => sources.extend(record.inputs.iter_mut().map(|edge| Some(self.link(&edge.node.take()?)))),
            None => {}
        }
        self.results
            .nodes
            .insert(place, NodeTemplate { id: node.id, record, sources, retains_grad: node.retains_grad.get() });
        if node.grad().is_some() {
            self.grad(NodeLink::Traced(node.id), node);
        }
    }
}

//! Passes what an observer hears on to a function of the host. `pkg/src/graph/events.ts` is the other side.

use std::cell::RefCell;
use std::rc::Rc;

use super::replay;
use crate::backend::{Array, Buffer};
use crate::graph::node::Node;
use crate::graph::observer::{Observer, set_observer};
use crate::graph::{Callback, Op, Tensor, Value};
use crate::layout::Result;
use crate::ops::declare::Outcome;
use crate::ops::ops;

thread_local! {
    /// While a buffer is held here a write copies it first, so its address names one set of values.
    static HELD: RefCell<Vec<Rc<Buffer>>> = const { RefCell::new(Vec::new()) };
}

/// In the order of `EVENTS` on the other side.
enum Event {
    Enter,
    Leave,
    Applied,
    Wrote,
    Backward,
    Seeded,
    Gradient,
    Contributed,
}

struct Relay(Callback);

impl Relay {
    fn send(&self, event: Event, details: Vec<Value>) -> Result<()> {
        self.0.call(vec![(event as usize).into_value(), Value::List(details)]).map(drop)
    }
}

/// A tensor with what tells its values and its history from others: its buffer, its layout and its node.
fn sighting(tensor: &Tensor) -> Value {
    let Array { buffer, layout } = tensor.array();
    let words = layout.shape.iter().copied().chain(layout.strides.iter().map(|&stride| stride as usize));
    let arrangement = words.fold(layout.offset as u64, |hash, word| {
        (hash.rotate_left(23) ^ word as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    Value::List(vec![
        Value::Tensor(tensor.clone()),
        Rc::as_ptr(&buffer).addr().into_value(),
        Value::Number((arrangement >> 11) as f64),
        tensor.node().map_or(Value::Missing, |node| node_id(&node)),
        tensor.as_constant().map_or(Value::Missing, Value::Number),
        Value::Bool(tensor.is_number()),
    ])
}

fn sightings(tensors: &[&Tensor]) -> Value {
    Value::List(tensors.iter().map(|tensor| sighting(tensor)).collect())
}

fn owned_sightings(tensors: &[Tensor]) -> Value {
    Value::List(tensors.iter().map(sighting).collect())
}

fn node_id(node: &Node) -> Value {
    Value::Number(node.id as f64)
}

fn text(text: &str) -> Value {
    Value::String(text.into())
}

/// The `y`, `a` and `b` of a node's formulas, where it has saved them.
fn saved_values(node: &Node) -> Value {
    let mut saved = Vec::new();
    if let Some(record) = &*node.record.borrow() {
        saved.push(record.output.clone().map(Tensor::from));
        for edge in record.inputs.iter().take(2) {
            saved.push(edge.saved.clone().map(|buffer| Array { buffer, layout: edge.layout.clone() }.into()));
        }
    }
    saved.into_value()
}

impl Observer for Relay {
    fn enter(&self, op: &'static str, operands: &[Tensor]) -> Result<()> {
        self.send(Event::Enter, vec![text(op), owned_sightings(operands)])
    }

    fn leave(&self, results: Option<&[Tensor]>) -> Result<()> {
        self.send(Event::Leave, vec![results.map_or(Value::Missing, owned_sightings)])
    }

    fn applied(&self, op: &Op, inputs: &[&Tensor], output: &Tensor) -> Result<()> {
        let elementwise = matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast(_));
        let primitive = vec![text(&replay::name(op)), Value::Bool(elementwise), replay::encode(op)?];
        self.send(Event::Applied, vec![Value::List(primitive), sightings(inputs), sighting(output)])
    }

    fn wrote(&self, targets: &[&Tensor], sources: &[&Tensor], copied: bool) -> Result<()> {
        self.send(Event::Wrote, vec![sightings(targets), sightings(sources), Value::Bool(copied)])
    }

    fn backward(&self, running: bool) -> Result<()> {
        self.send(Event::Backward, vec![Value::Bool(running)])
    }

    fn seeded(&self, node: &Node, seed: &Tensor) -> Result<()> {
        self.send(Event::Seeded, vec![node_id(node), sighting(seed)])
    }

    fn gradient(&self, node: &Node, gradient: &Tensor) -> Result<()> {
        self.send(Event::Gradient, vec![node_id(node), sighting(gradient), saved_values(node)])
    }

    fn contributed(&self, input: usize, formula: &'static str, contribution: &Tensor) -> Result<()> {
        self.send(Event::Contributed, vec![input.into_value(), text(formula), sighting(contribution)])
    }
}

struct Host;

#[ops(internal)]
impl Host {
    /// Starts sending events to `sink`, or without one stops.
    fn watch(sink: Option<&Callback>) -> Result<()> {
        crate::graph::trace::forbid("capture a graph or look for anomalies")?;
        set_observer(sink.map(|sink| Rc::new(Relay(sink.clone())) as _));
        Ok(())
    }

    fn sight(tensors: &[Tensor]) -> Result<Value> {
        Ok(owned_sightings(tensors))
    }

    /// The values as they are now, with no history and no copying. `hold` keeps the buffer's address in use.
    fn preserve(tensor: &Tensor, hold: bool) -> Result<Tensor> {
        if hold {
            HELD.with_borrow_mut(|held| held.push(tensor.cell().read()));
        }
        Ok(match tensor.as_constant() {
            Some(value) if tensor.is_number() => Tensor::number(value, tensor.dtype()),
            _ => tensor.array().into(),
        })
    }

    fn release_held() -> Result<()> {
        HELD.take();
        Ok(())
    }
}

//! The tensor: a layout over shared data, and perhaps a place in the graph.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::cell::DataCell;
use super::node::Node;
use super::{default_device, exec, trace};
use crate::backend::{Array, Storage};
use crate::layout::{DType, Device, Layout, Result, ensure};

thread_local! {
    /// Making a scalar takes three allocations, which is a large share of a small op.
    static SPARE_SCALARS: RefCell<[Option<Tensor>; 2]> = const { RefCell::new([None, None]) };
    static LAST_FAMILY: Cell<u32> = const { Cell::new(0) };
}

/// The newest [family](Lineage).
pub(super) fn last_family() -> u32 {
    LAST_FAMILY.get()
}

/// An n-dimensional array that can record its history for gradients.
///
/// `clone` is cheap and gives the same tensor again. [`Tensor::copy`] gives one with data of its own.
#[derive(Clone)]
pub struct Tensor(Rc<Parts>);

/// What a tensor is made of.
pub(crate) struct Parts {
    pub cell: Rc<DataCell>,
    pub layout: Layout,
    pub node: RefCell<Option<Rc<Node>>>,
    pub lineage: Cell<Lineage>,
    /// Stands for a plain number, which has no device and only a kind of dtype.
    pub is_number: bool,
    /// Free for the host language, to find its own object for this tensor.
    #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the bindings use it"))]
    pub host_tag: Cell<u32>,
}

/// Tells whether a tensor's history still describes its data.
///
/// A write that autodiff records gives a new history to the tensor it goes through. That tensor's base and views, its
/// family, would have the new values with the old history, so they can no longer be differentiated.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lineage {
    /// Shared by a base and its views. `detach` starts a new one.
    pub family: u32,
    /// How many of the cell's recorded writes the history includes.
    pub writes_seen: u32,
}

impl Tensor {
    /// The size of each dim.
    pub fn shape(&self) -> &[usize] {
        &self.0.layout.shape
    }

    /// The number of dims.
    pub fn ndim(&self) -> usize {
        self.0.layout.rank()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.0.layout.numel()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.cell.buffer.borrow().dtype
    }

    /// Where the elements live.
    pub fn device(&self) -> Device {
        self.0.cell.buffer.borrow().device
    }

    /// Whether gradients flow to or through this tensor.
    pub fn requires_grad(&self) -> bool {
        trace::touch(&self.0.cell);
        self.0.node.borrow().as_ref().is_some_and(|node| node.requires_grad())
    }

    /// Whether this tensor has no recorded history.
    pub fn is_leaf(&self) -> bool {
        self.0.node.borrow().as_ref().is_none_or(|node| node.is_leaf())
    }

    /// Says whether gradients of this leaf are wanted.
    pub fn set_requires_grad(&self, wanted: bool) -> Result<()> {
        if wanted == self.requires_grad() {
            return Ok(());
        }
        trace::before_change(self)?;
        ensure!(self.is_leaf(), Autodiff, "only a leaf can stop requiring a gradient; use `detach`");
        ensure!(self.dtype().is_float(), DType, "only floats can require a gradient, got {}", self.dtype());
        self.own_node().retains_grad.set(wanted);
        self.cell().revise();
        Ok(())
    }

    /// This leaf, with its gradient wanted.
    pub fn requiring_grad(self) -> Result<Tensor> {
        self.set_requires_grad(true)?;
        Ok(self)
    }

    /// The gradient that `backward` has accumulated.
    pub fn grad(&self) -> Option<Tensor> {
        trace::touch(&self.0.cell);
        self.0.node.borrow().as_ref()?.grad()
    }

    /// Replaces the accumulated gradient, or clears it.
    pub fn set_grad(&self, grad: Option<Tensor>) -> Result<()> {
        trace::touch(&self.0.cell);
        if let Some(grad) = &grad {
            grad.ensure_like(self, "gradient")?;
            if self.0.node.borrow().is_none() {
                trace::before_change(self)?;
                self.own_node();
                self.cell().revise();
            }
        }
        if let Some(node) = &*self.0.node.borrow() {
            node.set_grad(grad);
        }
        Ok(())
    }

    /// Whether both are one tensor, rather than aliases or equals.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn from_parts(parts: Parts) -> Self {
        Self(Rc::new(parts))
    }

    pub(crate) fn parts(&self) -> &Rc<Parts> {
        &self.0
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(crate) fn cell(&self) -> &Rc<DataCell> {
        &self.0.cell
    }

    /// The current data. Later writes to the tensor do not reach it.
    pub(crate) fn array(&self) -> Array {
        Array::new(self.0.cell.read(), &self.0.layout)
    }

    /// The node that gradients of this tensor go to.
    pub(crate) fn node(&self) -> Option<Rc<Node>> {
        trace::touch(&self.0.cell);
        self.0.node.borrow().clone().filter(|node| node.requires_grad())
    }

    /// This tensor's node. One that has none gets that of a frozen leaf.
    pub(crate) fn own_node(&self) -> Rc<Node> {
        let frozen_leaf = || {
            let node = Node::new(None);
            node.retains_grad.set(false);
            node
        };
        self.0.node.borrow_mut().get_or_insert_with(frozen_leaf).clone()
    }

    /// Checks that this tensor, which the user knows as `role`, has the shape, dtype and device of `model`.
    pub(crate) fn ensure_like(&self, model: &Tensor, role: &str) -> Result<()> {
        self.ensure_not_escaped()?;
        let (shape, dtype, device) = (model.shape(), model.dtype(), model.device());
        ensure!(self.shape() == shape, Shape, "expected a {role} of shape {shape:?}, got {:?}", self.shape());
        ensure!(self.dtype() == dtype, DType, "expected a {role} of {dtype}, got {}", self.dtype());
        ensure!(self.device() == device, Device, "expected a {role} on {device}, got {}", self.device());
        Ok(())
    }

    /// Refuses a tensor that has outlived the trace that made it.
    pub(crate) fn ensure_not_escaped(&self) -> Result<()> {
        trace::ensure_not_escaped(&self.0.cell.buffer.borrow())
    }

    pub(crate) fn with_node(self, node: Option<Rc<Node>>) -> Self {
        self.0.node.replace(node);
        self
    }

    /// A tensor of this one's family, with no node yet.
    pub(crate) fn alias(&self, layout: Layout) -> Self {
        Self::from_parts(Parts { lineage: self.0.lineage.clone(), ..Parts::new(self.0.cell.clone(), layout) })
    }

    /// An alias with no history.
    pub(crate) fn detached(&self) -> Self {
        LAST_FAMILY.set(LAST_FAMILY.get().wrapping_add(1));
        let alias = self.alias(self.0.layout.clone());
        let writes_seen = self.0.cell.recorded_writes.borrow().len() as u32;
        alias.0.lineage.set(Lineage { family: LAST_FAMILY.get(), writes_seen });
        alias
    }

    pub(crate) fn ensure_history_is_current(&self) -> Result<()> {
        let Lineage { family, writes_seen } = self.0.lineage.get();
        ensure!(
            !self.0.cell.recorded_writes.borrow()[writes_seen as usize..].contains(&family),
            Autodiff,
            "this tensor was overwritten through a view or base of it, and that write cannot be differentiated. Take \
             the view after the write, or use an op that is not in place"
        );
        Ok(())
    }

    /// A tensor full of `value` that takes no memory, for use inside formulas.
    pub(crate) fn constant(value: f64, shape: &[usize], dtype: DType, device: Device) -> Self {
        let Array { buffer, layout } = exec::constant(value, dtype, device);
        Array { buffer, layout: layout.expand(shape) }.into()
    }

    /// [`Self::constant`] with this tensor's shape, dtype and device.
    pub(crate) fn constant_like(&self, value: f64) -> Self {
        Self::constant(value, self.shape(), self.dtype(), self.device())
    }

    /// The value of a [constant](Self::constant) or number.
    pub(crate) fn as_constant(&self) -> Option<f64> {
        match self.0.cell.buffer.borrow().storage {
            Storage::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// A plain number as an operand. It takes on the device, and where it can the dtype, of the tensors that it meets.
    pub(crate) fn number(value: f64, dtype: DType) -> Self {
        Self::scalar(value, dtype, default_device(), true)
    }

    /// A [constant](Self::constant) or number with no dims. One that nothing holds any more is used again.
    pub(crate) fn scalar(value: f64, dtype: DType, device: Device, is_number: bool) -> Self {
        SPARE_SCALARS.with_borrow_mut(|spares| {
            let spare = &mut spares[usize::from(is_number)];
            if let Some(tensor) = spare.as_mut().filter(|_| !trace::is_open())
                && let Some(Parts { cell, node, .. }) = Rc::get_mut(&mut tensor.0)
                && let (Some(cell), None) = (Rc::get_mut(cell), node.get_mut())
                && let Some(buffer) = Rc::get_mut(cell.buffer.get_mut())
                && let Storage::Constant(old) = &mut buffer.storage
            {
                (*old, buffer.dtype, buffer.device) = (value, dtype, device);
                return tensor.clone();
            }
            let Array { buffer, layout } = exec::constant(value, dtype, device);
            spare.insert(Self::from_parts(Parts { is_number, ..Parts::new(DataCell::new(buffer), layout) })).clone()
        })
    }

    pub(crate) fn is_number(&self) -> bool {
        self.0.is_number
    }
}

impl Parts {
    pub fn new(cell: Rc<DataCell>, layout: Layout) -> Self {
        let (node, lineage, host_tag) = Default::default();
        Self { cell, layout, node, lineage, is_number: false, host_tag }
    }
}

impl From<Array> for Tensor {
    /// A tensor that is no alias of any other. It may share the buffer, since a write would copy that first.
    fn from(array: Array) -> Self {
        Self::from_parts(Parts::new(DataCell::new(array.buffer), array.layout))
    }
}

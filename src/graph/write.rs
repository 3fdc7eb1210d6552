//! Writes in place, which every alias sees and no saved value does.

use std::rc::Rc;

use super::exec::{self, Arrays};
use super::node::Node;
use super::observer::notify;
use super::{Lineage, Op, Tensor, is_grad_enabled, trace};
use crate::backend::{Array, Expr, Kernel};
use crate::layout::{Result, ensure};

/// Evaluates `expr` over `sources` and stores its outputs in `targets`, in one kernel and unknown to autodiff.
///
/// The targets share no element and have one shape, which the sources broadcast to. A target may be a source too.
pub fn update(expr: Expr, sources: &[&Tensor], targets: &[&Tensor]) -> Result<()> {
    let (shape, device) = (targets[0].shape(), targets[0].device());
    for other in sources.iter().chain(targets).map(|tensor| tensor.device()) {
        ensure!(other == device, Device, "expected tensors on one device, got {device} and {other}");
    }
    for target in targets {
        let overlaps = target.layout().is_broadcast();
        ensure!(!overlaps, Argument, "cannot write to a tensor whose elements share memory; clone it first");
        target.cell().make_writable()?;
    }
    let read = |source: &&Tensor| {
        let broadcast = |array: Array| array.view(array.layout.expand(shape));
        let aliases = || targets.iter().filter(|target| Rc::ptr_eq(source.cell(), target.cell()));
        let clashes = aliases().next().is_some() && aliases().all(|target| source.layout() != target.layout());
        // A source that the kernel would overwrite before reading all of it is read from a copy.
        if clashes { exec::copy(&source.array()) } else { Ok(source.array()) }.map(broadcast)
    };
    let inputs: Arrays = sources.iter().map(read).collect::<Result<_>>()?;
    let outputs: Arrays = targets.iter().map(|target| target.array()).collect();
    let copied = expr.code.len() == 1;
    exec::launch(&Kernel::Map(expr), &inputs, &outputs)?;
    notify(|observer| observer.wrote(targets, sources, copied))
}

impl Tensor {
    /// Gives this tensor the values and the history of `value`, a fresh result of the same shape and dtype.
    pub(crate) fn assign(&self, value: &Tensor) -> Result<()> {
        let recorded = is_grad_enabled() && (self.requires_grad() || value.requires_grad());
        [self, value].into_iter().try_for_each(Tensor::ensure_not_escaped)?;
        if recorded {
            trace::before_change(self)?;
            self.ensure_write_is_differentiable()?;
        }
        let source = value.array();
        if self.array().is_whole()
            && source.is_whole()
            && !source.buffer.is_virtual()
            && value.device() == self.device()
        {
            self.cell().replace(source.buffer);
            notify(|observer| observer.wrote(&[self], &[value], true))?;
        } else {
            update(Expr::identity(self.dtype()), &[value], &[self])?;
        }
        if recorded {
            self.adopt_history(value.node());
        }
        Ok(())
    }

    /// Points this tensor and its aliases at the data of `other`, which may have another dtype or device.
    pub(crate) fn replace_data(&self, other: &Tensor) -> Result<()> {
        ensure!(self.shape() == other.shape(), Shape, "expected shape {:?}, got {:?}", self.shape(), other.shape());
        trace::forbid("move a tensor to another dtype or device")?;
        other.ensure_not_escaped()?;
        ensure!(self.array().is_whole(), Argument, "cannot move a view on its own; clone it first");
        self.cell().replace(exec::dense(other.array())?.buffer);
        Ok(())
    }

    fn ensure_write_is_differentiable(&self) -> Result<()> {
        let mut node = self.node();
        while let Some(current) = node {
            let record = current.record.borrow();
            ensure!(
                record.is_some(),
                Autodiff,
                "cannot write in place to a leaf that requires a gradient, or to a view of one. Do it inside `noGrad`"
            );
            node = record.iter().find(|record| matches!(record.op, Op::View(_))).and_then(|r| r.inputs[0].node.clone());
        }
        ensure!(
            self.numel() == self.cell().buffer.borrow().len,
            Autodiff,
            "cannot differentiate a write through a view of part of a tensor. Call `setSlice_` on the tensor itself"
        );
        Ok(())
    }

    fn adopt_history(&self, node: Option<Rc<Node>>) {
        let family = self.parts().lineage.get().family;
        let mut writes = self.cell().recorded_writes.borrow_mut();
        writes.push(family);
        self.cell().revise();
        self.parts().lineage.set(Lineage { family, writes_seen: writes.len() as u32 });
        // `retainGrad` is asked of a tensor, so it follows the tensor to its new node.
        if let (Some(old), Some(new)) = (self.parts().node.replace(node.clone()), node) {
            new.retains_grad.set(old.retains_grad.replace(false));
        }
    }
}

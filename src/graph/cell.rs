//! The cell through which a tensor and its aliases reach their current buffer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::exec;
use super::trace::{self, Membership};
use crate::backend::{Array, Buffer, Storage};
use crate::layout::{Layout, Result};

/// Points at a buffer, for every tensor that shares the data.
///
/// Whatever needs values to stay as they are (a value saved for `backward`, a clone) holds the buffer instead. A write
/// then finds the buffer shared, and moves the cell to a copy.
pub struct DataCell {
    pub buffer: RefCell<Rc<Buffer>>,
    /// Changes with every write.
    pub version: Cell<u64>,
    /// Changes whenever the role of an alias in autodiff does: `requires_grad`, a hook, a recorded write.
    pub revision: Cell<u32>,
    /// For each write that autodiff recorded, the [family](super::Lineage) of the tensor it went through.
    pub recorded_writes: RefCell<Vec<u32>>,
    pub membership: Cell<Membership>,
}

impl DataCell {
    pub fn new(buffer: Rc<Buffer>) -> Rc<Self> {
        Rc::new(Self {
            buffer: RefCell::new(buffer),
            version: Cell::new(0),
            revision: Cell::new(0),
            recorded_writes: RefCell::default(),
            membership: Cell::new(Membership::local()),
        })
    }

    /// The current buffer, for reading.
    pub fn read(self: &Rc<Self>) -> Rc<Buffer> {
        trace::touch(self);
        self.buffer.borrow().clone()
    }

    /// Points every alias at `buffer`.
    pub fn replace(self: &Rc<Self>, buffer: Rc<Buffer>) {
        trace::touch(self);
        self.version.set(self.version.get() + 1);
        self.buffer.replace(buffer);
    }

    /// Makes sure that the buffer has memory and that nothing else holds it, ready for a write.
    pub fn make_writable(self: &Rc<Self>) -> Result<()> {
        let mut buffer = self.read();
        // In a trace, a real buffer is a literal that every replay starts from.
        let is_literal = trace::is_open() && !matches!(buffer.storage, Storage::Traced { .. });
        if Rc::strong_count(&buffer) > 2 || buffer.is_virtual() || is_literal {
            buffer = exec::copy(&Array { layout: Layout::contiguous(&[buffer.len]), buffer })?.buffer;
        }
        self.replace(buffer);
        Ok(())
    }

    pub fn revise(&self) {
        self.revision.set(self.revision.get().wrapping_add(1));
    }
}

//! What is known of how a block of memory, on either device, came by its contents.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// A count of writes, and a note on the latest.
#[derive(Default)]
pub struct History {
    writes: Cell<u32>,
    /// How the contents came about. The next write removes it.
    pub note: RefCell<Option<Rc<dyn Any>>>,
}

impl History {
    /// A number that changes with every write.
    pub fn writes(&self) -> u32 {
        self.writes.get()
    }

    /// Voids all that was noted of the contents, here or elsewhere.
    pub fn record_write(&self) {
        self.writes.set(self.writes.get().wrapping_add(1));
        self.note.take();
    }
}

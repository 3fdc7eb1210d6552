//! The objects that JavaScript holds, each in a numbered slot, and how long each has lain unused.
//!
//! Time is measured in bytes allocated, since that is the rate at which garbage piles up.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::rc::Rc;

use wasm_bindgen::prelude::*;

use crate::backend::{Buffer, cpu, gpu, recipe};
use crate::graph::Tensor;
use crate::graph::cell::DataCell;
use crate::graph::node::Node;
use crate::layout::Device;

/// Roughly what a tensor takes beside its elements.
const OVERHEAD: u64 = 384;
/// Short, so that small garbage is recycled while it is still in the CPU's cache.
const MIN_PATIENCE: u64 = 256 << 10;
/// This bounds the garbage that the engine holds.
const MAX_PATIENCE: u64 = 64 << 20;
/// A tensor outlasts this many others of its size, which is enough for the skip connections of most models.
const TENSORS_OUTLASTED: u64 = 4;
/// After a sweep has had to copy, large tensors are frozen in batches of this many, so that most still find the inputs
/// of their recipes.
const BATCH: u64 = 16;
const MAX_BATCH_BYTES: u64 = 64 << 20;

thread_local! {
    pub static TABLE: RefCell<Table> = RefCell::default();
}

/// What a slot holds: a tensor that user code has, or a part that frozen objects share.
#[derive(Clone)]
pub enum Object {
    Tensor(Tensor),
    Cell(Rc<DataCell>),
    Buffer(Rc<Buffer>),
    Node(Rc<Node>),
}

impl Object {
    /// Its address, and the number of references to it.
    fn identity(&self) -> (usize, usize) {
        fn of<T>(rc: &Rc<T>) -> (usize, usize) {
            (Rc::as_ptr(rc).addr(), Rc::strong_count(rc))
        }
        match self {
            Self::Tensor(tensor) => of(tensor.parts()),
            Self::Cell(cell) => of(cell),
            Self::Buffer(buffer) => of(buffer),
            Self::Node(node) => of(node),
        }
    }
}

pub struct Entry {
    pub object: Object,
    /// When it came, if it is a tensor that may have a recipe, and otherwise 0.
    arrival: u64,
    pub last_used: u64,
    /// How long it may lie unused before it is frozen.
    patience: u64,
    /// JavaScript holds it weakly, and a finalizer will release it.
    pub pinned: bool,
}

#[derive(Default)]
pub struct Table {
    entries: Vec<Option<Entry>>,
    free: Vec<u32>,
    /// The slots of shared parts, by address. A tensor keeps its own slot in `host_tag`.
    parts: HashMap<usize, u32>,
    clock: u64,
    allocated: u64,
    last_sweep: u64,
    next_sweep: u64,
    /// Sweeps wait until then, because a scope is about to free its tensors without copying them.
    paused_until: u64,
    /// Whether the last sweep met a large buffer that had no recipe.
    pub has_copied: bool,
}

impl Table {
    pub fn entry(&mut self, slot: u32) -> Option<&mut Entry> {
        self.entries.get_mut(slot as usize)?.as_mut()
    }

    pub fn use_tensor(&mut self, slot: u32) -> Option<Tensor> {
        let clock = self.clock;
        let entry = self.entry(slot)?;
        entry.last_used = clock;
        if let Object::Tensor(tensor) = &entry.object { Some(tensor.clone()) } else { None }
    }

    pub fn slot_of_tensor(&mut self, tensor: Tensor) -> u32 {
        self.tick();
        tensor.parts().host_tag.get().checked_sub(1).unwrap_or_else(|| self.insert(Object::Tensor(tensor), self.clock))
    }

    pub fn slot_of_part(&mut self, part: Object) -> u32 {
        self.parts.get(&part.identity().0).copied().unwrap_or_else(|| self.insert(part, self.clock))
    }

    /// Adds an object. One that is back after a long rest will be given as long again.
    pub fn insert(&mut self, object: Object, last_used: u64) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        let mut arrival = 0;
        let patience = if let Object::Tensor(tensor) = &object {
            tensor.parts().host_tag.set(slot + 1);
            let bytes = tensor.numel() as u64 * 4;
            let (is_large, on_cpu) = (bytes >= recipe::MIN_BYTES as u64, tensor.device() == Device::Cpu);
            if is_large || !on_cpu {
                arrival = self.clock;
            }
            if is_large && on_cpu && self.has_copied {
                self.next_sweep = self.next_sweep.max(self.last_sweep + (bytes * BATCH).min(MAX_BATCH_BYTES));
            }
            (bytes * TENSORS_OUTLASTED).max(2 * (self.clock - last_used)).clamp(MIN_PATIENCE, MAX_PATIENCE)
        } else {
            self.parts.insert(object.identity().0, slot);
            0
        };
        self.clock += OVERHEAD;
        self.entries[slot as usize] = Some(Entry { object, arrival, last_used: self.clock, patience, pinned: false });
        slot
    }

    pub fn remove(&mut self, slot: u32) -> Option<Object> {
        let Entry { object, .. } = self.entries.get_mut(slot as usize)?.take()?;
        match &object {
            Object::Tensor(tensor) => tensor.parts().host_tag.set(0),
            part => drop(self.parts.remove(&part.identity().0)),
        }
        self.free.push(slot);
        Some(object)
    }

    /// Advances the clock by what the engine has allocated since the last tick.
    fn tick(&mut self) {
        let allocated = cpu::allocated_bytes() as u64 + gpu::allocated_bytes() as u64;
        self.clock += allocated.saturating_sub(self.allocated);
        self.allocated = allocated;
    }

    pub fn sweep_is_due(&self) -> bool {
        self.clock >= self.next_sweep.max(self.paused_until)
    }

    /// A sweep looks at every slot, so the next one waits in proportion to their number.
    pub fn schedule_sweep(&mut self) {
        self.tick();
        self.last_sweep = self.clock;
        let occupied = (self.entries.len() - self.free.len()) as u64;
        self.next_sweep = self.clock + (occupied * OVERHEAD / 2 + self.entries.len() as u64 * 16).max(MIN_PATIENCE / 2);
    }

    /// The occupied slots. Tensors with recipes come last, in order, so that each is frozen before its inputs.
    pub fn oldest_first(&self) -> Vec<u32> {
        let (mut slots, mut large) = (Vec::new(), BinaryHeap::new());
        for (slot, entry) in self.entries.iter().enumerate() {
            match entry {
                Some(Entry { arrival: 0, .. }) => slots.push(slot as u32),
                Some(Entry { arrival, .. }) => large.push(Reverse((*arrival, slot as u32))),
                None => {}
            }
        }
        slots.extend(std::iter::from_fn(|| large.pop()).map(|Reverse((_, slot))| slot));
        slots
    }

    /// Whether nothing in the engine refers to the object, and unless `at_any_age`, whether it has lain long enough.
    pub fn is_cold(&self, slot: u32, at_any_age: bool) -> bool {
        self.entries[slot as usize].as_ref().is_some_and(|entry| {
            let is_idle = at_any_age || self.clock - entry.last_used >= entry.patience;
            is_idle && !entry.pinned && entry.object.identity().1 == 1
        })
    }
}

/// Empties a slot, for `dispose` or for a finalizer.
#[wasm_bindgen]
pub fn release(slot: u32) {
    TABLE.with_borrow_mut(|table| {
        table.tick();
        table.remove(slot);
        table.tick();
    });
}

/// Holds off sweeps for a while when the outermost scope opens, and ends that when it closes.
#[wasm_bindgen(js_name = pauseSweeps)]
pub fn pause_sweeps(paused: bool) {
    TABLE.with_borrow_mut(|table| table.paused_until = if paused { table.clock + 6 * MAX_PATIENCE } else { 0 });
    // A loop may do nothing outside its scopes.
    super::freeze::sweep_if_due();
}

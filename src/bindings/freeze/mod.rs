//! Memory without `dispose`: cold objects move to JavaScript's heap, where the garbage collector can judge them.
//!
//! Finalizers never run inside a synchronous loop, but the collector does. So an object that only JavaScript refers to,
//! and that has lain unused, is written out as bytes that its handle keeps, and is freed here. If the handle is dead,
//! the bytes go with it. If it is used again, it is thawed first.
//!
//! A result that is large, or on the GPU, is written as its [recipe](crate::backend::recipe) if it has one.
//!
//! Parts that the object alone holds are written with it. A part that others share gets a slot and a handle of its own,
//! which the frozen object links to, and it is frozen in turn once nothing in the engine holds it. A GPU buffer with no
//! recipe cannot be written out, so it is pinned instead: it keeps its slot until a finalizer reports its handle dead.

mod parts;
mod stream;

use wasm_bindgen::prelude::*;

use super::calls::fail;
use super::host::host;
use super::table::{Object, TABLE, Table};
use super::{heap, shortcut};
use crate::backend;
use crate::graph::trace;
use crate::layout::Result;
use stream::{Movable, Part, Reader, Writer};

/// Small objects share chunks of about this size. One live handle keeps a whole chunk, so they stay small.
const CHUNK_WORDS: usize = 768;

/// The first word of a result that was [born frozen](shortcut), and of nothing else.
pub const SMALL_RESULT: u32 = 1;

#[inline]
pub fn sweep_if_due() {
    if TABLE.with_borrow(Table::sweep_is_due) {
        sweep(false);
        heap::make_headroom();
    }
}

/// Makes all the room that it can.
pub fn sweep_everything() {
    sweep(true);
}

#[inline(never)]
fn sweep(at_any_age: bool) {
    // A trace tells its own tensors from others by marks that freezing would lose.
    if trace::is_open() {
        return;
    }
    TABLE.with_borrow_mut(|table| {
        table.has_copied = false;
        let mut writer = Writer { linked: table.oldest_first(), chunk: Vec::new(), table };
        // Freezing an object may leave the parts that it links to unheld, so those join the work list.
        while let Some(slot) = writer.linked.pop() {
            if writer.table.is_cold(slot, at_any_age) {
                freeze(slot, &mut writer);
            }
            if writer.chunk.len() >= CHUNK_WORDS || writer.linked.is_empty() {
                host(|host| host.seal(writer.chunk.as_ptr(), 4 * writer.chunk.len()));
                writer.chunk.clear();
            }
        }
        table.schedule_sweep();
    });
}

fn freeze(slot: u32, writer: &mut Writer) {
    let Some(entry) = writer.table.entry(slot) else { return };
    if let Object::Buffer(buffer) = &entry.object
        && buffer.is_anchored()
    {
        // Its handle may now be collected at any time, so no later recipe may link to it.
        backend::history(buffer).inspect(|history| history.record_write());
        entry.pinned = true;
        return host(|host| host.pin(slot, buffer.len * buffer.dtype.width()));
    }
    let (object, last_used, start) = (entry.object.clone(), entry.last_used, writer.chunk.len());
    writer.tagged(!SMALL_RESULT).wide(last_used);
    if object.pack(writer, 0).is_ok() {
        host(|host| host.freeze(slot, start, writer.chunk.len()));
        writer.table.remove(slot);
    } else {
        // JavaScript has no room for it, so it stays.
        host(|host| host.drop_links());
        writer.chunk.truncate(start);
    }
}

/// Rebuilds a frozen object whose links are all in the table, and returns its slot.
#[wasm_bindgen]
pub fn thaw(words: &[u32]) -> i32 {
    let rebuild = |table: &mut Table| -> Result<u32> {
        let (&tag, words) = words.split_first().expect("every object has a tag");
        if tag == SMALL_RESULT {
            return Ok(table.slot_of_tensor(shortcut::thaw(words)?));
        }
        let mut reader = Reader { words, table };
        let last_used = reader.wide();
        let object = Object::unpack(&mut reader)?;
        Ok(table.insert(object, last_used))
    };
    TABLE.with_borrow_mut(rebuild).map_or_else(|error| fail(&error), |slot| slot as i32)
}

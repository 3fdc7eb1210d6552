//! The two halves of a frozen object: its bytes, and its links to things in JavaScript's heap.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::bindings::host::host;
use crate::bindings::table::{Object, Table};
use crate::layout::Result;

/// Parts nest no deeper than this in one frozen object, which bounds the recursion on a long graph.
const MAX_DEPTH: u32 = 24;

/// The `depth` for the contents of something that others hold too, none of which may be moved.
pub const SHARED: u32 = MAX_DEPTH;

/// Something that can be written out and rebuilt.
pub trait Movable: Sized {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()>;
    fn unpack(reader: &mut Reader) -> Result<Self>;
}

/// A movable thing that objects may share.
pub trait Part: Movable {
    fn into_object(self: Rc<Self>) -> Object;
    fn from_object(object: &Object) -> Option<Rc<Self>>;

    /// Whether it has to stay in the engine.
    fn is_anchored(&self) -> bool {
        false
    }
}

/// How a frozen object holds a part.
#[derive(Serialize, Deserialize)]
enum Holding {
    Inline,
    Shared,
    /// By a link that nothing else has, so the part's slot can go when the object is thawed.
    Anchored,
}

pub struct Writer<'a> {
    pub table: &'a mut Table,
    pub chunk: Vec<u8>,
    /// Each slot that is linked to is added here.
    pub linked: Vec<u32>,
}

impl Writer<'_> {
    pub fn put<T: Serialize + ?Sized>(&mut self, value: &T) {
        postcard::to_io(value, &mut self.chunk).expect("plain data can be written to a vector");
    }
}

pub struct Reader<'a> {
    pub table: &'a mut Table,
    pub bytes: &'a [u8],
    /// The slots to release once the object is whole.
    pub adopted: Vec<u32>,
}

impl<'a> Reader<'a> {
    pub fn get<T: Deserialize<'a>>(&mut self) -> T {
        let (value, rest) = postcard::take_from_bytes(self.bytes).ok().expect("this engine wrote these bytes");
        self.bytes = rest;
        value
    }
}

impl<T: Part> Movable for Rc<T> {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        let is_sole_holder = Rc::strong_count(self) == 1 && depth < MAX_DEPTH;
        if is_sole_holder && !self.is_anchored() {
            writer.put(&Holding::Inline);
            return T::pack(self, writer, depth + 1);
        }
        writer.put(&if is_sole_holder { Holding::Anchored } else { Holding::Shared });
        let slot = writer.table.slot_of_part(self.clone().into_object());
        writer.linked.push(slot);
        host(|host| host.link_slot(slot));
        Ok(())
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let holding = reader.get();
        if let Holding::Inline = holding {
            return T::unpack(reader).map(Rc::new);
        }
        let slot = host(|host| host.next_slot());
        if let Holding::Anchored = holding {
            reader.adopted.push(slot);
        }
        let part = reader.table.entry(slot).and_then(|entry| {
            entry.pinned = false;
            T::from_object(&entry.object)
        });
        Ok(part.expect("the facade thaws an object's links before the object"))
    }
}

impl<T: Movable> Movable for Option<T> {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.put(&self.is_some());
        self.as_ref().map_or(Ok(()), |value| value.pack(writer, depth))
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        reader.get::<bool>().then(|| T::unpack(reader)).transpose()
    }
}

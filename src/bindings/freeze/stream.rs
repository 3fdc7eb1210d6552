//! The two halves of a frozen object: its words, and its links to things in JavaScript's heap.

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::host::host;
use crate::bindings::table::{Object, Table};
use crate::layout::{DType, Device, Layout, Result};

/// Parts nest no deeper than this in one frozen object, which bounds the recursion on a long graph.
const MAX_DEPTH: u32 = 24;

/// The `depth` for the contents of something that others hold too, none of which may be moved.
pub const SHARED: u32 = MAX_DEPTH;

/// How a frozen object holds a part: within its own words,
const INLINE: u32 = 0;
/// or by a link that others may have too.
const LINKED: u32 = 1;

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

/// Every small op's result passes through here, so the common fields are plain words rather than serialised.
pub struct Writer<'a> {
    pub table: &'a mut Table,
    pub chunk: Vec<u32>,
    /// Each slot that is linked to is added here.
    pub linked: Vec<u32>,
}

impl Writer<'_> {
    #[inline(never)]
    pub fn words(&mut self, words: &[u32]) {
        self.chunk.reserve(words.len());
        // Word by word, since a call of `memory.copy` costs more than these few.
        words.iter().for_each(|&word| self.chunk.push(word));
    }

    /// Writes one word that what follows depends on.
    pub fn tagged(&mut self, word: u32) -> &mut Self {
        self.chunk.push(word);
        self
    }

    pub fn wide(&mut self, value: u64) {
        self.words(&[value as u32, (value >> 32) as u32]);
    }

    pub fn list(&mut self, words: &[u32]) {
        self.tagged(words.len() as u32);
        if !words.is_empty() {
            self.chunk.extend_from_slice(words);
        }
    }

    pub fn layout(&mut self, Layout { shape, strides, offset }: &Layout) {
        self.words(&[*offset as u32, shape.len() as u32]);
        self.words(bytemuck::cast_slice(shape));
        self.words(bytemuck::cast_slice(strides));
    }

    pub fn serialised(&mut self, value: &impl Serialize) {
        let bytes = postcard::to_vec(value).expect("plain data can be written to a vector");
        self.words(&[bytes.len().div_ceil(4) as u32]);
        let start = self.chunk.len();
        self.chunk.resize(start + bytes.len().div_ceil(4), 0);
        bytemuck::cast_slice_mut(&mut self.chunk[start..])[..bytes.len()].copy_from_slice(&bytes);
    }
}

pub struct Reader<'a> {
    pub table: &'a mut Table,
    pub words: &'a [u32],
}

impl<'a> Reader<'a> {
    fn words(&mut self, count: u32) -> &'a [u32] {
        self.words.split_off(..count as usize).expect("this engine wrote these words")
    }

    pub fn word(&mut self) -> u32 {
        self.words(1)[0]
    }

    pub fn flag(&mut self) -> bool {
        self.word() != 0
    }

    pub fn wide(&mut self) -> u64 {
        u64::from(self.word()) | u64::from(self.word()) << 32
    }

    pub fn list(&mut self) -> &'a [u32] {
        let len = self.word();
        self.words(len)
    }

    pub fn dtype(&mut self) -> DType {
        [DType::Bool, DType::I32, DType::F32, DType::F64][self.word() as usize]
    }

    pub fn device(&mut self) -> Device {
        [Device::Cpu, Device::WebGpu][self.word() as usize]
    }

    pub fn layout(&mut self) -> Layout {
        let (offset, rank) = (self.word() as usize, self.word());
        let shape = bytemuck::cast_slice::<_, usize>(self.words(rank)).into();
        Layout { shape, strides: bytemuck::cast_slice::<_, isize>(self.words(rank)).into(), offset }
    }

    pub fn serialised<T: DeserializeOwned>(&mut self) -> T {
        postcard::from_bytes(bytemuck::cast_slice(self.list())).expect("this engine wrote these words")
    }
}

impl<T: Part> Movable for Rc<T> {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        if Rc::strong_count(self) == 1 && depth < MAX_DEPTH && !self.is_anchored() {
            writer.chunk.push(INLINE);
            return T::pack(self, writer, depth + 1);
        }
        writer.chunk.push(LINKED);
        let slot = writer.table.slot_of_part(self.clone().into_object());
        writer.linked.push(slot);
        host(|host| host.link_slot(slot));
        Ok(())
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        if reader.word() == INLINE {
            return T::unpack(reader).map(Rc::new);
        }
        let slot = host(|host| host.next_slot());
        let part = reader.table.entry(slot).and_then(|entry| {
            entry.pinned = false;
            T::from_object(&entry.object)
        });
        Ok(part.expect("the facade thaws an object's links before the object"))
    }
}

impl<T: Movable> Movable for Option<T> {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.chunk.push(self.is_some().into());
        self.as_ref().map_or(Ok(()), |value| value.pack(writer, depth))
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        reader.flag().then(|| T::unpack(reader)).transpose()
    }
}

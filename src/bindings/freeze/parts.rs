//! How each kind of object is written out and rebuilt. Each `unpack` mirrors its `pack`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::stream::{Movable, Part, Reader, SHARED, Writer};
use crate::backend::recipe::{self, Ingredient, Launch, Recipe};
use crate::backend::{Array, Buffer, Storage, cpu};
use crate::bindings::calls::{JsFunction, bytes_to_js};
use crate::bindings::host::host;
use crate::bindings::table::Object;
use crate::graph::cell::DataCell;
use crate::graph::node::{Edge, Node, Record};
use crate::graph::value::PackedKind;
use crate::graph::{Callback, Lineage, Parts, Tensor};
use crate::layout::{Result, bail};

/// So many elements go in the chunk. More get a typed array of their own.
const MAX_INLINE_LEN: usize = 128;

macro_rules! part {
    ($type:ty, $variant:ident $(, $is_anchored:item)?) => {
        impl Part for $type {
            fn into_object(self: Rc<Self>) -> Object {
                Object::$variant(self)
            }

            fn from_object(object: &Object) -> Option<Rc<Self>> {
                if let Object::$variant(part) = object { Some(part.clone()) } else { None }
            }

            $($is_anchored)?
        }
    };
}

part!(DataCell, Cell);
part!(Node, Node);
part!(
    Buffer,
    Buffer,
    fn is_anchored(&self) -> bool {
        matches!(self.storage, Storage::Gpu(_)) && recipe::of(self).is_none()
    }
);

impl Movable for Object {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        match self {
            Self::Tensor(tensor) => Parts::pack(tensor.parts(), writer.tagged(0), depth),
            Self::Cell(cell) => DataCell::pack(cell, writer.tagged(1), depth),
            Self::Buffer(buffer) => Buffer::pack(buffer, writer.tagged(2), depth),
            Self::Node(node) => Node::pack(node, writer.tagged(3), depth),
        }
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        Ok(match reader.word() {
            0 => Self::Tensor(Tensor::unpack(reader)?),
            1 => Self::Cell(Rc::new(DataCell::unpack(reader)?)),
            2 => Self::Buffer(Rc::new(Buffer::unpack(reader)?)),
            _ => Self::Node(Rc::new(Node::unpack(reader)?)),
        })
    }
}

/// A tensor inside another object is written by value, so that disposing of its handle cannot take it from there.
impl Movable for Tensor {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        Parts::pack(self.parts(), writer, if Rc::strong_count(self.parts()) == 1 { depth } else { SHARED })
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        Parts::unpack(reader).map(Self::from_parts)
    }
}

impl Movable for Parts {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        let Lineage { family, writes_seen } = self.lineage.get();
        writer.layout(&self.layout);
        writer.words(&[family, writes_seen, self.is_number.into()]);
        self.cell.pack(writer, depth)?;
        self.node.borrow().pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let layout = reader.layout();
        let (lineage, is_number) = (Lineage { family: reader.word(), writes_seen: reader.word() }, reader.flag());
        let (cell, node) = (Movable::unpack(reader)?, RefCell::new(Movable::unpack(reader)?));
        Ok(Self { node, lineage: Cell::new(lineage), is_number, ..Self::new(cell, layout) })
    }
}

impl Movable for DataCell {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.wide(self.version.get());
        writer.tagged(self.revision.get()).list(&self.recorded_writes.borrow());
        self.buffer.borrow().pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            version: Cell::new(reader.wide()),
            revision: Cell::new(reader.word()),
            recorded_writes: RefCell::new(reader.list().into()),
            buffer: RefCell::new(Movable::unpack(reader)?),
            membership: Cell::default(),
        })
    }
}

/// Where a frozen buffer's elements are.
mod contents {
    pub const IN_CHUNK: u32 = 0;
    pub const LINKED: u32 = 1;
    pub const RECIPE: u32 = 2;
    pub const CONSTANT: u32 = 3;
    pub const INDEX: u32 = 4;
    pub const TRACED: u32 = 5;
}

impl Movable for Buffer {
    fn pack(&self, writer: &mut Writer, _: u32) -> Result<()> {
        writer.words(&[self.dtype as u32, self.device as u32, self.len as u32]);
        if let Some(recipe) = recipe::of(self) {
            return recipe.pack(writer.tagged(contents::RECIPE), SHARED);
        }
        match self.storage {
            Storage::Cpu(ref memory) if self.len <= MAX_INLINE_LEN => {
                writer.tagged(contents::IN_CHUNK).list(memory.as_slice())
            }
            Storage::Cpu(ref memory) => {
                let bytes = bytes_to_js(PackedKind::Bytes, memory.as_slice())?;
                writer.tagged(contents::LINKED).table.has_copied |= memory.as_slice::<u8>().len() >= recipe::MIN_BYTES;
                host(|host| host.link_value(&bytes));
            }
            Storage::Constant(value) => writer.tagged(contents::CONSTANT).wide(value.to_bits()),
            Storage::Index => writer.words(&[contents::INDEX]),
            Storage::Traced { trace, slot } => writer.words(&[contents::TRACED, trace, slot]),
            Storage::Gpu(_) => unreachable!("a GPU buffer with no recipe is anchored"),
        }
        Ok(())
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (dtype, device, len) = (reader.dtype(), reader.device(), reader.word() as usize);
        let storage = match reader.word() {
            contents::CONSTANT => Storage::Constant(f64::from_bits(reader.wide())),
            contents::INDEX => Storage::Index,
            contents::TRACED => Storage::Traced { trace: reader.word(), slot: reader.word() },
            contents::RECIPE => return Recipe::unpack(reader)?.follow(),
            place => {
                let mut memory = cpu::Memory::allocate(dtype, len)?;
                match place {
                    contents::IN_CHUNK => memory.as_mut_slice().copy_from_slice(reader.list()),
                    _ => host(|host| host.next_bytes(memory.as_mut_slice().as_mut_ptr())),
                }
                Storage::Cpu(memory)
            }
        };
        Ok(Self { dtype, device, len, storage })
    }
}

impl Movable for Recipe {
    fn pack(&self, writer: &mut Writer, _: u32) -> Result<()> {
        writer.words(&[self.dtype as u32, self.device as u32, self.len as u32, self.launches.len() as u32]);
        for Launch { kernel, inputs, output } in &self.launches {
            writer.serialised(kernel);
            writer.tagged(inputs.len() as u32).layout(output);
            for (ingredient, layout) in inputs {
                match ingredient {
                    Ingredient::Ready(buffer) => buffer.pack(writer.tagged(0), SHARED)?,
                    Ingredient::Remade(recipe) => recipe.pack(writer.tagged(1), SHARED)?,
                }
                writer.layout(layout);
            }
        }
        Ok(())
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (dtype, device, len) = (reader.dtype(), reader.device(), reader.word() as usize);
        let mut recipe = Self { dtype, device, len, launches: Vec::new() };
        for _ in 0..reader.word() {
            let (kernel, count, output) = (reader.serialised(), reader.word(), reader.layout());
            let mut inputs = Vec::new();
            for _ in 0..count {
                let ingredient = match reader.word() {
                    0 => Ingredient::Ready(Movable::unpack(reader)?),
                    _ => Ingredient::Remade(Self::unpack(reader)?),
                };
                inputs.push((ingredient, reader.layout()));
            }
            recipe.launches.push(Launch { kernel, inputs, output });
        }
        Ok(recipe)
    }
}

impl Movable for Array {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.layout(&self.layout);
        self.buffer.pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        Ok(Self { layout: reader.layout(), buffer: Movable::unpack(reader)? })
    }
}

impl Movable for Callback {
    fn pack(&self, _: &mut Writer, _: u32) -> Result<()> {
        let Some(function) = JsFunction::of(&**self) else { bail!(Argument, "a Rust closure cannot leave the engine") };
        host(|host| host.link_value(function));
        Ok(())
    }

    fn unpack(_: &mut Reader) -> Result<Self> {
        Ok(Rc::new(JsFunction(host(|host| host.next_value()))))
    }
}

impl Movable for Node {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        let hooks = self.hooks.borrow();
        writer.wide(self.id);
        writer.words(&[self.retains_grad.get().into(), hooks.len() as u32]);
        hooks.iter().try_for_each(|(id, hook)| hook.pack(writer.tagged(*id), depth))?;
        self.record.borrow().pack(writer, depth)?;
        self.grad.borrow().pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (id, retains_grad) = (reader.wide(), Cell::new(reader.flag()));
        let hooks =
            (0..reader.word()).map(|_| Ok((reader.word(), Callback::unpack(reader)?))).collect::<Result<_>>()?;
        let (record, grad) = (RefCell::new(Movable::unpack(reader)?), RefCell::new(Movable::unpack(reader)?));
        Ok(Self { id, retains_grad, hooks: RefCell::new(hooks), record, grad })
    }
}

impl Movable for Record {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.serialised(&self.op);
        writer.words(&[self.released.into(), self.inputs.len() as u32]);
        for edge in &self.inputs {
            writer.tagged(edge.dtype as u32).layout(&edge.layout);
            edge.node.pack(writer, depth)?;
            edge.saved.pack(writer, depth)?;
        }
        self.output.pack(writer, depth)?;
        self.extra.pack(writer, depth)?;
        self.rule.pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (op, released, count) = (reader.serialised(), reader.flag(), reader.word());
        let edge = |_| {
            let (dtype, layout) = (reader.dtype(), reader.layout());
            Ok(Edge { layout, dtype, node: Movable::unpack(reader)?, saved: Movable::unpack(reader)? })
        };
        let inputs = (0..count).map(edge).collect::<Result<_>>()?;
        let (output, extra, rule) = (Movable::unpack(reader)?, Movable::unpack(reader)?, Movable::unpack(reader)?);
        Ok(Self { op, inputs, output, extra, rule, released })
    }
}

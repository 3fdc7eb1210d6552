//! How each kind of object is written out and rebuilt. Each `unpack` mirrors its `pack`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::stream::{Movable, Part, Reader, SHARED, Writer};
use crate::backend::{Array, Buffer, Storage, cpu};
use crate::bindings::calls::{JsFunction, bytes_to_js};
use crate::bindings::host::host;
use crate::bindings::table::Object;
use crate::graph::cell::DataCell;
use crate::graph::node::{Edge, Node, Record};
use crate::graph::value::PackedKind;
use crate::graph::{Callback, Parts, Tensor};
use crate::layout::{DType, Result, bail};

/// Elements up to this size go in the chunk. More get a typed array of their own.
const MAX_INLINE_BYTES: usize = 512;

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
        matches!(self.storage, Storage::Gpu(_))
    }
);

impl Movable for Object {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        let mut tagged = |tag: u8, write: &dyn Fn(&mut Writer) -> Result<()>| {
            writer.put(&tag);
            write(writer)
        };
        match self {
            Self::Tensor(tensor) => tagged(0, &|writer| Parts::pack(tensor.parts(), writer, depth)),
            Self::Cell(cell) => tagged(1, &|writer| DataCell::pack(cell, writer, depth)),
            Self::Buffer(buffer) => tagged(2, &|writer| Buffer::pack(buffer, writer, depth)),
            Self::Node(node) => tagged(3, &|writer| Node::pack(node, writer, depth)),
        }
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        Ok(match reader.get::<u8>() {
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
        writer.put(&self.layout);
        writer.put(&(self.lineage.get(), self.is_number));
        self.cell.pack(writer, depth)?;
        self.node.borrow().pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (layout, (lineage, is_number)) = (reader.get(), reader.get());
        let (cell, node) = (Movable::unpack(reader)?, RefCell::new(Movable::unpack(reader)?));
        Ok(Self { node, lineage: Cell::new(lineage), is_number, ..Self::new(cell, layout) })
    }
}

impl Movable for DataCell {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.put(&(&self.version, &self.revision, &self.recorded_writes));
        self.buffer.borrow().pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (version, revision, recorded_writes) = reader.get();
        let buffer = RefCell::new(Movable::unpack(reader)?);
        Ok(Self { version, revision, recorded_writes, buffer, membership: Cell::default() })
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
enum Contents {
    InChunk,
    Linked,
    Constant(f64),
    Index,
    Traced(u32, u32),
}

impl Movable for Buffer {
    fn pack(&self, writer: &mut Writer, _: u32) -> Result<()> {
        writer.put(&(self.dtype, self.device, self.len));
        match self.storage {
            Storage::Cpu(ref memory) if memory.as_slice::<u8>().len() <= MAX_INLINE_BYTES => {
                writer.put(&Contents::InChunk);
                writer.chunk.extend_from_slice(memory.as_slice());
            }
            Storage::Cpu(ref memory) => {
                writer.put(&Contents::Linked);
                let bytes = bytes_to_js(PackedKind::Bytes, memory.as_slice())?;
                host(|host| host.link_value(&bytes));
            }
            Storage::Constant(value) => writer.put(&Contents::Constant(value)),
            Storage::Index => writer.put(&Contents::Index),
            Storage::Traced { trace, slot } => writer.put(&Contents::Traced(trace, slot)),
            Storage::Gpu(_) => unreachable!("GPU buffers are anchored"),
        }
        Ok(())
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (dtype, device, len): (DType, _, _) = reader.get();
        let storage = match reader.get() {
            Contents::InChunk => {
                let mut memory = cpu::Memory::allocate(dtype, len)?;
                let (elements, rest) = reader.bytes.split_at(len * dtype.width());
                memory.as_mut_slice().copy_from_slice(elements);
                reader.bytes = rest;
                Storage::Cpu(memory)
            }
            Contents::Linked => {
                let mut memory = cpu::Memory::allocate(dtype, len)?;
                host(|host| host.next_bytes(memory.as_mut_slice().as_mut_ptr()));
                Storage::Cpu(memory)
            }
            Contents::Constant(value) => Storage::Constant(value),
            Contents::Index => Storage::Index,
            Contents::Traced(trace, slot) => Storage::Traced { trace, slot },
        };
        Ok(Self { dtype, device, len, storage })
    }
}

impl Movable for Array {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.put(&self.layout);
        self.buffer.pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        Ok(Self { layout: reader.get(), buffer: Movable::unpack(reader)? })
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
        writer.put(&(self.id, self.retains_grad.get(), hooks.len()));
        for (id, hook) in hooks.iter() {
            writer.put(id);
            hook.pack(writer, depth)?;
        }
        self.record.borrow().pack(writer, depth)?;
        self.grad.borrow().pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (id, retains_grad, hooks): (_, _, usize) = reader.get();
        let hooks = (0..hooks).map(|_| Ok((reader.get(), Callback::unpack(reader)?))).collect::<Result<_>>()?;
        let (record, grad) = (RefCell::new(Movable::unpack(reader)?), RefCell::new(Movable::unpack(reader)?));
        Ok(Self { id, retains_grad: Cell::new(retains_grad), hooks: RefCell::new(hooks), record, grad })
    }
}

impl Movable for Record {
    fn pack(&self, writer: &mut Writer, depth: u32) -> Result<()> {
        writer.put(&(&self.op, self.released, self.inputs.len()));
        for edge in &self.inputs {
            writer.put(&edge.layout);
            writer.put(&edge.dtype);
            edge.node.pack(writer, depth)?;
            edge.saved.pack(writer, depth)?;
        }
        self.output.pack(writer, depth)?;
        self.extra.pack(writer, depth)?;
        self.rule.pack(writer, depth)
    }

    fn unpack(reader: &mut Reader) -> Result<Self> {
        let (op, released, inputs): (_, _, usize) = reader.get();
        let edge = |_| {
            let (layout, dtype) = (reader.get(), reader.get());
            Ok(Edge { layout, dtype, node: Movable::unpack(reader)?, saved: Movable::unpack(reader)? })
        };
        let inputs = (0..inputs).map(edge).collect::<Result<_>>()?;
        let (output, extra, rule) = (Movable::unpack(reader)?, Movable::unpack(reader)?, Movable::unpack(reader)?);
        Ok(Self { op, inputs, output, extra, rule, released })
    }
}

//! Dynamically typed values: what passes between the engine and a host language.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the bindings use every kind of value"))]

use std::any::Any;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;

use super::Tensor;
use crate::backend::{Buffer, Storage, cpu};
use crate::layout::{DType, Device, Result};

/// An argument from the host, or a result for it.
#[derive(Default)]
pub enum Value {
    /// No argument, or `undefined`.
    #[default]
    Missing,
    Null,
    Bool(bool),
    Number(f64),
    String(Rc<str>),
    Tensor(Tensor),
    List(Vec<Value>),
    /// A plain object.
    Record(Vec<(Rc<str>, Value)>),
    Packed(Box<Packed>),
    Function(Callback),
    Pending(Pending),
    /// Something that no function takes, described for the error message.
    Unsupported(Rc<str>),
}

/// A result that comes later.
pub type Pending = Pin<Box<dyn Future<Output = Result<Value>>>>;

/// A function of the user's.
pub type Callback = Rc<dyn Function>;

/// What a [`Callback`] points at: a Rust closure, or a function of the host.
pub trait Function: Any {
    fn call(&self, arguments: Vec<Value>) -> Result<Value>;
}

impl<F: Fn(Vec<Value>) -> Result<Value> + 'static> Function for F {
    fn call(&self, arguments: Vec<Value>) -> Result<Value> {
        self(arguments)
    }
}

impl fmt::Display for Value {
    /// Describes the value, to follow "got" in an error message.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ITEMS_SHOWN: usize = 8;
        match self {
            Self::Missing => f.write_str("nothing"),
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(value) => write!(f, "{value}"),
            Self::String(text) => write!(f, "\"{text}\""),
            Self::Tensor(tensor) => write!(f, "a tensor of shape {:?}", tensor.shape()),
            Self::List(items) if items.len() <= ITEMS_SHOWN => {
                f.write_str("[")?;
                for (i, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", if i == 0 { "" } else { ", " })?;
                }
                f.write_str("]")
            }
            Self::List(_) | Self::Packed(_) => f.write_str("an array"),
            Self::Record(_) => f.write_str("an object"),
            Self::Function(_) => f.write_str("a function"),
            Self::Pending(_) => f.write_str("a promise"),
            Self::Unsupported(description) => f.write_str(description),
        }
    }
}

/// A run of numbers in main memory: a typed array, the bytes of a file, or a long plain array.
#[derive(Clone)]
pub struct Packed {
    pub kind: PackedKind,
    pub buffer: Rc<Buffer>,
    /// In elements of `kind`, as is `len`.
    pub start: usize,
    pub len: usize,
}

/// The element type of a [`Packed`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PackedKind {
    Bytes,
    I32,
    F32,
    F64,
    /// Stored as `f64`, but with no type of their own.
    Numbers,
}

impl PackedKind {
    /// The kind that buffers of `dtype` hold.
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool | DType::I32 => Self::I32,
            DType::F32 => Self::F32,
            DType::F64 => Self::F64,
        }
    }

    pub fn width(self) -> usize {
        match self {
            Self::Bytes => 1,
            Self::I32 | Self::F32 => 4,
            Self::F64 | Self::Numbers => 8,
        }
    }
}

impl Packed {
    /// `len` elements, whose bytes `fill` writes.
    pub fn new(kind: PackedKind, len: usize, fill: impl FnOnce(&mut [u8])) -> Result<Self> {
        let (dtype, words) = match kind {
            PackedKind::Bytes => (DType::I32, len.div_ceil(4)),
            PackedKind::I32 => (DType::I32, len),
            PackedKind::F32 => (DType::F32, len),
            PackedKind::F64 | PackedKind::Numbers => (DType::F64, len),
        };
        let mut memory = cpu::Memory::allocate(dtype, words)?;
        fill(&mut memory.as_mut_slice()[..len * kind.width()]);
        let buffer = Rc::new(Buffer { dtype, device: Device::Cpu, len: words, storage: Storage::Cpu(memory) });
        Ok(Self { kind, buffer, start: 0, len })
    }

    pub fn bytes(&self) -> &[u8] {
        let Storage::Cpu(memory) = &self.buffer.storage else { unreachable!("packed numbers are in main memory") };
        &memory.as_slice()[self.start * self.kind.width()..][..self.len * self.kind.width()]
    }

    /// Element `i`.
    pub fn get(&self, i: usize) -> f64 {
        let bytes = self.bytes();
        match self.kind {
            PackedKind::Bytes => bytes[i].into(),
            PackedKind::I32 => bytemuck::cast_slice::<_, i32>(bytes)[i].into(),
            PackedKind::F32 => bytemuck::cast_slice::<_, f32>(bytes)[i].into(),
            PackedKind::F64 | PackedKind::Numbers => bytemuck::cast_slice(bytes)[i],
        }
    }
}

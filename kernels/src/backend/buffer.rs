//! Buffers of elements, and strided views of them.

use std::any::Any;
use std::rc::Rc;

use super::cpu;
use crate::layout::{DType, Device, Layout, Result, Shape, broadcast_shapes};

/// A flat run of elements of one type on one device.
pub struct Buffer {
    /// The type of the elements.
    pub dtype: DType,
    /// The device whose kernels read it.
    pub device: Device,
    /// The number of elements.
    pub len: usize,
    /// Where the elements come from.
    pub storage: Storage,
}

/// The source of a buffer's elements.
pub enum Storage {
    /// Main memory.
    Cpu(cpu::Memory),
    /// GPU memory, which only that back end knows how to use.
    Gpu(Box<dyn Any>),
    /// Every element is this number, converted to the dtype. It takes no memory and suits any device.
    Constant(f64),
    /// Element `i` is the `int32` `i`. Through strides it gives any index along any dim, and takes no memory.
    Index,
    /// A placeholder in a trace. It never reaches a back end.
    Traced {
        /// The trace that made it.
        trace: u32,
        /// Its number within that trace.
        slot: u32,
    },
}

impl Buffer {
    /// A buffer in main memory, whose elements are unspecified until a kernel writes them.
    pub fn on_cpu(dtype: DType, len: usize) -> Result<Self> {
        Ok(Self { dtype, device: Device::Cpu, len, storage: Storage::Cpu(cpu::Memory::allocate(dtype, len)?) })
    }

    /// Whether the elements are computed where they are read, which only an [`Expr`](super::Expr) can do.
    pub fn is_virtual(&self) -> bool {
        matches!(self.storage, Storage::Constant(_) | Storage::Index)
    }
}

/// A kernel's operand: some of a buffer's elements, arranged in a shape.
#[derive(Clone)]
pub struct Array {
    /// The elements.
    pub buffer: Rc<Buffer>,
    /// Which of them, in what shape.
    pub layout: Layout,
}

impl Array {
    /// All of `buffer`, in row-major order.
    pub fn whole(buffer: Buffer, shape: &[usize]) -> Self {
        Self { buffer: Rc::new(buffer), layout: Layout::contiguous(shape) }
    }

    /// The elements of `buffer` that `layout` reaches.
    pub fn new(buffer: Rc<Buffer>, layout: &Layout) -> Self {
        Self { buffer, layout: layout.clone() }
    }

    /// The same buffer under another layout.
    pub fn view(&self, layout: Layout) -> Self {
        Self { buffer: self.buffer.clone(), layout }
    }

    /// Whether this is all of its buffer, in row-major order.
    pub fn is_whole(&self) -> bool {
        self.layout.numel() == self.buffer.len && self.layout.offset == 0 && self.layout.is_contiguous()
    }

    /// The size of each dim.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.buffer.dtype
    }
}

/// Repeats the elements of each array so that all have one shape.
pub fn broadcast(arrays: &mut [Array]) -> Result<()> {
    let differs = |a: &[usize], b: &[usize]| a.iter().ne(b);
    let mut shape = Shape::new();
    for array in arrays.iter().filter(|array| array.layout.rank() > 0) {
        if differs(&shape, array.shape()) {
            shape = broadcast_shapes(&shape, array.shape())?;
        }
    }
    for array in arrays.iter_mut().filter(|array| differs(&shape, array.shape())) {
        array.layout = array.layout.expand(&shape);
    }
    Ok(())
}

//! Moves data between the host's memory and tensors.

use super::value::{Packed, PackedKind};
use super::{Tensor, default_device, exec, trace};
use crate::backend::{self, Array, Buffer, Storage, cpu};
use crate::layout::{DType, Device, Element, Result, checked_numel, ensure};

impl Tensor {
    /// A tensor on the default device that holds a copy of `values`, in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: &[usize]) -> Result<Self> {
        Self::from_slice_on(values, shape, default_device())
    }

    /// As [`Self::from_slice`], on the given device.
    pub fn from_slice_on<T: Element>(values: &[T], shape: &[usize], device: Device) -> Result<Self> {
        let (len, wanted) = (values.len(), checked_numel(shape)?);
        ensure!(len == wanted, Shape, "shape {shape:?} holds {wanted} values, got {len}");
        let mut memory = cpu::Memory::allocate(T::DTYPE, len)?;
        memory.as_mut_slice().copy_from_slice(values);
        Self::from_memory(memory, T::DTYPE, shape, device)
    }

    /// A tensor of the elements in `memory`, which fill `shape`.
    pub(crate) fn from_memory(memory: cpu::Memory, dtype: DType, shape: &[usize], device: Device) -> Result<Self> {
        let buffer = match device {
            Device::Cpu => Buffer { dtype, device, len: checked_numel(shape)?, storage: Storage::Cpu(memory) },
            Device::WebGpu => backend::upload(dtype, memory.as_slice())?,
        };
        Ok(Array::whole(buffer, shape).into())
    }

    /// The elements of a CPU tensor in row-major order, converted to `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let packed = self.read()?;
        Ok((0..packed.len).map(|i| T::from_f64(packed.get(i))).collect())
    }

    /// The elements of a CPU tensor in row-major order. They are not copied if they already lie so.
    pub(crate) fn read(&self) -> Result<Packed> {
        ensure!(self.device() == Device::Cpu, Device, "the values are on the GPU; read them from `await tensor.cpu()`");
        let Array { buffer, layout } = self.readable()?;
        Ok(Packed { kind: PackedKind::of(buffer.dtype), buffer, start: layout.offset, len: layout.numel() })
    }

    /// As [`Self::read`], but with one byte for each `bool`.
    pub(crate) fn read_compact(&self) -> Result<Packed> {
        let values = self.read()?;
        if self.dtype() != DType::Bool {
            return Ok(values);
        }
        let words: &[i32] = bytemuck::cast_slice(values.bytes());
        Packed::new(PackedKind::Bytes, values.len, |bytes| {
            bytes.iter_mut().zip(words).for_each(|(byte, &word)| *byte = word as u8)
        })
    }

    /// The values as they are now, in a detached CPU tensor. This is the only way back from the GPU.
    pub fn cpu(&self) -> Result<impl Future<Output = Result<Self>> + use<>> {
        let (dtype, Array { buffer, layout }) = (self.dtype(), self.readable()?);
        let download = backend::gpu_memory(&buffer).map(|memory| memory.download(layout.offset, layout.numel()));
        let local = if download.is_none() { Some(self.snapshot()?) } else { None };
        Ok(async move {
            match download {
                Some(download) => Self::from_memory(download.await?, dtype, &layout.shape, Device::Cpu),
                None => Ok(local.expect("what is not on the GPU is here")),
            }
        })
    }

    /// The values as they are now, in a tensor that later writes to this one do not reach.
    pub(crate) fn snapshot(&self) -> Result<Self> {
        exec::dense(self.valued()?).map(Self::from)
    }

    pub(super) fn upload(&self) -> Result<Array> {
        if trace::is_open() && self.valued().is_err() {
            trace::give_up("it moves a tensor to the GPU")?;
        }
        Ok(Array::whole(backend::upload(self.dtype(), self.read()?.bytes())?, self.shape()))
    }

    /// The data, unless it is a placeholder or would have to be computed from one.
    fn valued(&self) -> Result<Array> {
        self.ensure_not_escaped()?;
        let array = self.array();
        let is_at_hand = array.layout.is_contiguous() && matches!(array.buffer.storage, Storage::Cpu(_));
        ensure!(
            is_at_hand || !trace::is_open(),
            Trace,
            "a tensor has no values while a function is being compiled. Return it and read it outside, or choose \
             between tensors with `where`"
        );
        Ok(array)
    }

    /// The data, contiguous and in memory.
    fn readable(&self) -> Result<Array> {
        let array = self.valued()?;
        if array.layout.is_contiguous() { exec::stored(array) } else { exec::copy(&array) }
    }
}

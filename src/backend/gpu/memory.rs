//! GPU memory for buffers, and the ways in and out of it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_channel::oneshot;

use super::device::{Gpu, current};
use super::platform;
use super::pool::{Class, Slab};
use crate::backend::{Buffer, History, cpu};
use crate::layout::{DType, Fault, Result, bail, ensure};

/// Every dtype that the GPU has takes this many bytes.
const WIDTH: u64 = 4;

/// A buffer from the pool, which it goes back to when dropped.
struct Lease {
    gpu: Rc<RefCell<Gpu>>,
    slab: Slab,
    /// The last batch that wrote it.
    written: Cell<u64>,
}

impl Lease {
    /// With `unnamed`, the buffer is one that the open batch does not name.
    fn new(owner: Rc<RefCell<Gpu>>, bytes: u64, staging: bool, unnamed: bool) -> Result<Self> {
        let (slab, batch) = {
            let gpu = &mut *owner.borrow_mut();
            gpu.prepare()?;
            let limit = gpu.max_bytes + if staging { WIDTH } else { 0 };
            ensure!(
                bytes <= limit,
                OutOfMemory,
                "a tensor of {} MB is too large for this GPU, whose buffers hold at most {} MB",
                bytes >> 20,
                limit >> 20
            );
            let batch = gpu.batch.number();
            let idle_before = if unnamed { batch } else { u64::MAX };
            (gpu.pool.take(&gpu.device, Class::holding(bytes, staging, limit), idle_before), batch)
        };
        Ok(Self { gpu: owner, slab, written: Cell::new(batch) })
    }

    /// Whether the contents can be trusted, as far as is known.
    fn check(&self) -> Result<()> {
        let gpu = self.gpu.borrow();
        gpu.check_not_lost()?;
        gpu.batch.failures.borrow().check(self.written.get())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let reusable = self.check().is_ok();
        let gpu = &mut *self.gpu.borrow_mut();
        gpu.pool.give_back(self.slab.clone(), gpu.batch.number(), reusable);
    }
}

/// A block of GPU memory.
pub struct Memory {
    lease: Lease,
    bytes: usize,
    history: History,
}

impl Memory {
    /// Room for `len` elements, whose values are unspecified.
    pub fn allocate(dtype: DType, len: usize) -> Result<Self> {
        Self::new(dtype, len, false)
    }

    /// A copy of the elements in `bytes`.
    pub fn upload(dtype: DType, bytes: &[u8]) -> Result<Self> {
        // The queue writes before the open batch runs, so the buffer must not be one that the batch still needs.
        let memory = Self::new(dtype, bytes.len() / WIDTH as usize, true)?;
        let mut gpu = memory.lease.gpu.borrow_mut();
        gpu.queue.write_buffer(&memory.lease.slab.buffer, 0, bytes);
        gpu.uploaded_bytes += bytes.len();
        drop(gpu);
        Ok(memory)
    }

    fn new(dtype: DType, len: usize, unnamed: bool) -> Result<Self> {
        ensure!(dtype != DType::F64, DType, "float64 is CPU only: WebGPU has no such type, so use float32 there");
        let lease = Lease::new(current()?, len as u64 * WIDTH, false, unnamed)?;
        // Only the count is at stake if a GPU holds more than wasm's 32 bits can say.
        let bytes = len.wrapping_mul(WIDTH as usize);
        let mut gpu = lease.gpu.borrow_mut();
        gpu.tensor_bytes = gpu.tensor_bytes.wrapping_add(bytes);
        drop(gpu);
        Ok(Self { lease, bytes, history: History::default() })
    }

    /// How the contents came about.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// `len` elements from `start` on, as they are now, or the first fault of any kernel since the last read.
    pub fn download(&self, start: usize, len: usize) -> impl Future<Output = Result<cpu::Memory>> + use<> {
        let read = Read::start(&self.lease, start, len);
        async move { read?.finish().await }
    }

    /// The GPU buffer of `buffer` and its id, for a dispatch in `batch`. It fails if the device is lost, or if the work
    /// that made the contents failed.
    pub(super) fn bind(buffer: &Buffer, batch: u64, writable: bool) -> Result<(u64, wgpu::Buffer)> {
        let Some(Self { lease, history, .. }) = crate::backend::gpu_memory(buffer) else {
            bail!(Device, "a GPU kernel was given a tensor on the {}", buffer.device)
        };
        lease.check()?;
        if writable {
            lease.written.set(batch);
            history.record_write();
        }
        Ok((lease.slab.id, lease.slab.buffer.clone()))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut gpu = self.lease.gpu.borrow_mut();
        gpu.tensor_bytes = gpu.tensor_bytes.wrapping_sub(self.bytes);
    }
}

/// A copy that is on its way from the GPU.
struct Read {
    /// The data, and after it the word of faults.
    staging: Lease,
    len: usize,
    has_faults: bool,
    /// The batch that wrote the source.
    source_written: u64,
    mapped: oneshot::Receiver<bool>,
}

impl Read {
    fn start(source: &Lease, start: usize, len: usize) -> Result<Self> {
        source.check()?;
        let bytes = len as u64 * WIDTH;
        let staging = Lease::new(source.gpu.clone(), bytes + WIDTH, true, false)?;
        let buffer = &staging.slab.buffer;

        let gpu = &mut *source.gpu.borrow_mut();
        gpu.release_held();
        let has_faults = std::mem::take(&mut gpu.may_have_faults);
        let encoder = gpu.batch.encoder();
        encoder.copy_buffer_to_buffer(&source.slab.buffer, start as u64 * WIDTH, buffer, 0, bytes);
        if has_faults {
            encoder.copy_buffer_to_buffer(&gpu.faults, 0, buffer, bytes, WIDTH);
            encoder.clear_buffer(&gpu.faults, 0, None);
        }
        gpu.submit();
        let (sender, mapped) = oneshot::channel();
        buffer.map_async(wgpu::MapMode::Read, ..bytes + WIDTH, |result| sender.send(result.is_ok()).unwrap_or(()));
        Ok(Self { staging, len, has_faults, source_written: source.written.get(), mapped })
    }

    async fn finish(mut self) -> Result<cpu::Memory> {
        let owner = self.staging.gpu.clone();
        let checked = owner.borrow().batch.checked.clone();
        platform::drive(&owner.borrow().device);
        let mapped = (&mut self.mapped).await == Ok(true);
        if let Some(checked) = checked {
            checked.join().await;
        }
        self.staging.check()?;
        let gpu = owner.borrow();
        gpu.batch.failures.borrow().check(self.source_written)?;

        let mut target = cpu::Memory::allocate(DType::I32, self.len)?;
        let data = target.as_mut_slice::<u8>();
        let view = mapped.then(|| self.staging.slab.buffer.get_mapped_range(..data.len() as u64 + WIDTH).ok());
        let Some(view) = view.flatten() else {
            // A failed read can be the first sign of a loss.
            gpu.lost.get_or_init(|| "a read failed".into());
            return gpu.check_not_lost().map(|()| target);
        };
        platform::copy_out(&view, 0, data);
        let mut faults = [0; WIDTH as usize];
        if self.has_faults {
            platform::copy_out(&view, data.len(), &mut faults);
        }
        match Fault::ALL.get(u32::from_le_bytes(faults).trailing_zeros() as usize) {
            Some(fault) => bail!(Data, "{}, in an op that ran on the GPU since the last read", fault.message()),
            None => Ok(target),
        }
    }
}

impl Drop for Read {
    fn drop(&mut self) {
        // This also cancels the mapping of a read that was abandoned.
        if self.staging.check().is_ok() {
            self.staging.slab.buffer.unmap();
        }
    }
}

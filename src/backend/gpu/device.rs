//! This thread's device: starting it, losing it, and what it has done.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use super::batch::Batch;
use super::dispatch::Dispatch;
use super::pipelines::Pipelines;
use super::platform;
use super::pool::{Pool, create_buffer};
use super::tuning::Tuning;
use crate::layout::{Result, bail, ensure};

/// The storage bindings that every adapter has, and the most that are used of those that one offers.
const MIN_BINDINGS: usize = 8;
const MAX_BINDINGS: usize = 16;

/// Uploads wait in the driver's memory until a submit, so this many bytes of them cause one.
const UPLOAD_BYTES: usize = 128 << 20;

thread_local! {
    static CURRENT: RefCell<Option<Rc<RefCell<Gpu>>>> = const { RefCell::new(None) };
}

/// A device and all that belongs to it. Its buffers keep it alive after a new one has taken its place.
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub batch: Batch,
    /// The batch's last dispatch, while twins may still join it.
    held: Option<Dispatch>,
    pub pool: Pool,
    pipelines: Pipelines,
    /// One word, in which shaders set a bit for each kind of fault.
    pub faults: wgpu::Buffer,
    /// Whether a shader that can do so has run since the last read.
    pub may_have_faults: bool,
    /// Why the device is gone, once it is.
    pub lost: Arc<OnceLock<String>>,
    pub tuning: Tuning,
    bindings: usize,
    /// The size of the largest buffer.
    pub max_bytes: u64,
    pub tensor_bytes: usize,
    pub uploaded_bytes: usize,
    dispatches: u64,
}

impl Gpu {
    fn new(device: wgpu::Device, queue: wgpu::Queue, tuning: Tuning) -> Self {
        let lost = Arc::<OnceLock<String>>::default();
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        device.set_device_lost_callback(move |_, message| drop(on_loss.set(message)));
        // Scopes see every error. One that got past them cannot be tied to its results, so none are trusted.
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| drop(on_error.set(error.to_string()))));
        let limits = device.limits();
        Self {
            batch: Batch::new(&device),
            held: None,
            pool: Pool::default(),
            pipelines: Pipelines::default(),
            faults: create_buffer(&device, 4, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC),
            may_have_faults: false,
            lost,
            tuning,
            bindings: MAX_BINDINGS.min(limits.max_storage_buffers_per_shader_stage as usize),
            // A read needs room for the faults beside the data. Shaders take 16 bytes at a time.
            max_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size - 16) / 16 * 16,
            tensor_bytes: 0,
            uploaded_bytes: 0,
            dispatches: 0,
            device,
            queue,
        }
    }

    pub fn check_not_lost(&self) -> Result<()> {
        let Some(cause) = self.lost.get() else { return Ok(()) };
        bail!(Device, "the GPU device was lost, and its tensors with it; `init` starts a new one. The cause: {cause}")
    }

    /// Comes before any new work: it makes room in the batch, and starts afresh after a failure.
    pub fn prepare(&mut self) -> Result<()> {
        self.check_not_lost()?;
        let mut due = self.batch.is_full() || self.pool.wants_sweep() || self.uploaded_bytes > UPLOAD_BYTES;
        // Natively a failure is known as soon as its batch is submitted, hence the loop.
        loop {
            if std::mem::take(&mut self.batch.failures.borrow_mut().fresh) {
                self.pool.evict(u64::MAX);
                self.pipelines.clear();
            } else if !due {
                return Ok(());
            }
            self.submit();
            due = false;
        }
    }

    pub fn submit(&mut self) {
        self.release_held();
        self.batch.submit(&self.queue);
        self.pool.sweep(self.batch.number());
        self.uploaded_bytes = 0;
    }

    /// Adds a dispatch to the open batch.
    pub fn dispatch(&mut self, mut dispatch: Dispatch) {
        if self.held.as_mut().is_some_and(|held| held.absorb(&mut dispatch, self.bindings - 1)) {
            return;
        }
        self.release_held();
        if !self.held.insert(dispatch).awaits_twins {
            self.release_held();
        }
    }

    /// Records the dispatch that is held back, if there is one.
    pub fn release_held(&mut self) {
        let Some(mut dispatch) = self.held.take() else { return };
        dispatch.buffers.extend(dispatch.shader.faults.then(|| (0, self.faults.clone())));
        let (pipeline, group) = self.pipelines.get(&self.device, &self.batch.slot_layout, &dispatch);
        self.batch.record(&pipeline, group, &dispatch);
        self.may_have_faults |= dispatch.shader.faults;
        self.dispatches += 1;
    }
}

/// The device that new buffers belong to.
pub fn current() -> Result<Rc<RefCell<Gpu>>> {
    let Some(gpu) = CURRENT.with_borrow(Clone::clone) else {
        bail!(Device, "WebGPU is not started: call `init` with the device \"webgpu\" first")
    };
    Ok(gpu)
}

fn inspect<T>(look: impl FnOnce(&mut Gpu) -> T) -> Option<T> {
    CURRENT.with_borrow(|gpu| gpu.as_ref().map(|gpu| look(&mut gpu.borrow_mut())))
}

fn is_up() -> bool {
    inspect(|gpu| gpu.lost.get().is_none()) == Some(true)
}

/// Starts this thread's device, or says why there is none. It does nothing if the device is up, and replaces a lost one.
pub async fn init() -> Result<()> {
    if is_up() {
        return Ok(());
    }
    platform::check_support()?;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let Ok(adapter) = instance.request_adapter(&options).await else {
        bail!(Device, "WebGPU is not available: no adapter was found, so the GPU or its driver is missing or blocked")
    };
    // The default limits would stop at 128 MiB for a tensor.
    let required_limits = adapter.limits();
    let bindings = required_limits.max_storage_buffers_per_shader_stage as usize;
    ensure!(bindings >= MIN_BINDINGS, Device, "WebGPU is not available: the adapter has only {bindings} bindings");
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = match adapter.request_device(&descriptor).await {
        Ok(both) => both,
        Err(error) => bail!(Device, "WebGPU is not available: the adapter gave no device: {error}"),
    };
    // Another call may have got there while this one waited.
    if is_up() {
        device.destroy();
    } else {
        destroy();
        let gpu = Gpu::new(device, queue, Tuning::of(&adapter.get_info()));
        CURRENT.set(Some(Rc::new(RefCell::new(gpu))));
    }
    Ok(())
}

/// Frees the device at once, with the same effect as losing it.
pub fn destroy() {
    inspect(|gpu| {
        gpu.lost.get_or_init(|| "it was destroyed".into());
        gpu.device.destroy();
    });
}

/// Shapes kernels for this kind of adapter, whichever kind the device is.
pub fn force_tuning(tuning: Tuning) {
    inspect(|gpu| gpu.tuning = tuning);
}

/// What the driver says about the device.
pub fn adapter() -> Option<wgpu::AdapterInfo> {
    inspect(|gpu| gpu.device.adapter_info())
}

/// The bytes that the device's tensors hold.
pub fn allocated_bytes() -> usize {
    inspect(|gpu| gpu.tensor_bytes).unwrap_or_default()
}

/// The most distinct buffers, inputs and outputs together, that a kernel can have and still be one dispatch.
/// Virtual buffers do not count.
pub fn max_buffers() -> usize {
    // One binding is kept for the faults.
    inspect(|gpu| gpu.bindings).unwrap_or(MIN_BINDINGS) - 1
}

/// What the device has done since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Runs of a shader.
    pub dispatches: u64,
    /// Batches handed to the queue.
    pub submits: u64,
    /// Shaders compiled.
    pub shaders: u64,
    /// Bind groups made for buffers.
    pub bind_groups: u64,
    /// The bytes that it holds now, the pool's idle buffers included.
    pub reserved_bytes: u64,
}

/// The device's counters.
pub fn counts() -> Counts {
    let counts = inspect(|gpu| Counts {
        dispatches: gpu.dispatches,
        submits: gpu.batch.number(),
        shaders: gpu.pipelines.shaders_made,
        bind_groups: gpu.pipelines.bind_groups_made,
        reserved_bytes: gpu.pool.reserved_bytes(),
    });
    counts.unwrap_or_default()
}

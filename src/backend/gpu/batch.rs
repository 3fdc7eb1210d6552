//! The commands that wait for the next submit, and the record of submits that failed.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::dispatch::Dispatch;
use super::platform::Task;
use super::pool::create_buffer;
use crate::layout::{Error, ErrorKind, Result};

/// The most words of parameters that one dispatch has. WGSL allows a struct 1,023 members.
pub const MAX_PARAMETERS: usize = 1000;

/// Parameters start at multiples of 256 bytes.
const SLOT_WORDS: usize = 64;

/// A batch that has filled this many slots is submitted without waiting for a read.
const SLOTS: usize = 2048;

/// How much of the parameters a dispatch sees, from its slot on.
const WINDOW_WORDS: usize = MAX_PARAMETERS.next_multiple_of(SLOT_WORDS);

/// The batches whose results cannot be trusted.
///
/// A browser reports an error some time after the submit that it voided, and later batches may have built on that one.
/// So a failure covers everything from its batch to the one that is open when it comes to light.
#[derive(Default)]
pub struct Failures {
    /// The number of the open batch.
    pub open: u64,
    known: Vec<(RangeInclusive<u64>, Error)>,
    /// Whether one has come to light that the caches do not know of yet.
    pub fresh: bool,
}

impl Failures {
    /// Whether what `batch` wrote can be trusted, as far as is known.
    pub fn check(&self, batch: u64) -> Result<()> {
        self.known.iter().find(|(batches, _)| batches.contains(&batch)).map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    fn record(&mut self, batch: u64, error: wgpu::Error) {
        if self.check(batch).is_err() {
            return;
        }
        let (kind, cause) = match &error {
            wgpu::Error::OutOfMemory { .. } => (ErrorKind::OutOfMemory, "it ran out of memory. Use smaller tensors"),
            wgpu::Error::Validation { description, .. } | wgpu::Error::Internal { description, .. } => {
                (ErrorKind::Device, description.as_str())
            }
        };
        let error = Error::new(kind, format_args!("the GPU failed, and what it was computing is lost: {cause}"));
        self.known.push((batch..=self.open, error));
        self.fresh = true;
    }
}

/// Error scopes stay open from one submit to the next, so they see every call to the device. Innermost first, which is
/// the order in which they have to be popped or dropped.
type Scopes = [wgpu::ErrorScopeGuard; 3];

fn open_scopes(device: &wgpu::Device) -> Scopes {
    // Running out of memory is asked about first, since it causes validation errors too.
    let filters = [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::Internal, wgpu::ErrorFilter::OutOfMemory];
    let [outer, middle, inner] = filters.map(|filter| device.push_error_scope(filter));
    [inner, middle, outer]
}

/// A grid of at least `groups` workgroups, within the limit for each of its dims.
pub fn fold(groups: usize) -> [u32; 2] {
    const MAX_PER_DIM: usize = 65_535;
    let lines = groups.div_ceil(MAX_PER_DIM);
    [groups.div_ceil(lines) as u32, lines as u32]
}

pub struct Batch {
    device: wgpu::Device,
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    scopes: Option<Scopes>,
    /// The parameters of all its dispatches, which reach `uniforms` in one write.
    words: Vec<i32>,
    uniforms: wgpu::Buffer,
    /// A bind group for each slot. Dynamic offsets would do, but Firefox refuses them from shared memory.
    slots: Vec<wgpu::BindGroup>,
    pub slot_layout: wgpu::BindGroupLayout,
    pub failures: Rc<RefCell<Failures>>,
    /// Ends when `failures` knows about every batch that was submitted.
    pub checked: Option<Task>,
}

impl Batch {
    pub fn new(device: &wgpu::Device) -> Self {
        Self {
            scopes: Some(open_scopes(device)),
            device: device.clone(),
            pass: None,
            encoder: None,
            words: Vec::new(),
            uniforms: create_buffer(device, (4 * SLOTS * SLOT_WORDS) as u64, wgpu::BufferUsages::UNIFORM),
            slots: Vec::new(),
            slot_layout: super::pipelines::group_layout(device, &[wgpu::BufferBindingType::Uniform]),
            failures: Rc::default(),
            checked: None,
        }
    }

    /// The number of the open batch.
    pub fn number(&self) -> u64 {
        self.failures.borrow().open
    }

    pub fn is_full(&self) -> bool {
        // It leaves room for a dispatch that is held back, and for the next.
        self.words.len() + 2 * WINDOW_WORDS > SLOTS * SLOT_WORDS
    }

    pub fn record(&mut self, pipeline: &wgpu::ComputePipeline, buffers: &wgpu::BindGroup, dispatch: &Dispatch) {
        let slot = self.words.len() / SLOT_WORDS;
        self.words.extend_from_slice(&dispatch.words);
        self.words.resize(self.words.len().next_multiple_of(SLOT_WORDS), 0);
        while self.slots.len() <= slot {
            let offset = (4 * SLOT_WORDS * self.slots.len()) as u64;
            let window = wgpu::BufferBinding {
                buffer: &self.uniforms,
                offset,
                size: wgpu::BufferSize::new(4 * WINDOW_WORDS as u64),
            };
            self.slots.push(super::pipelines::bind_group(&self.device, &self.slot_layout, &[window]));
        }
        let mut pass = match self.pass.take() {
            Some(pass) => pass,
            None => self.encoder().begin_compute_pass(&Default::default()).forget_lifetime(),
        };
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, buffers, &[]);
        pass.set_bind_group(1, &self.slots[slot], &[]);
        let [line_groups, lines] = fold(dispatch.groups);
        pass.dispatch_workgroups(line_groups, lines, dispatch.shader.twins as u32);
        self.pass = Some(pass);
    }

    /// The encoder, for commands that follow the dispatches so far.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        self.encoder.get_or_insert_with(|| self.device.create_command_encoder(&Default::default()))
    }

    /// Submits the batch and opens the next.
    pub fn submit(&mut self, queue: &wgpu::Queue) {
        self.pass = None;
        if !self.words.is_empty() {
            queue.write_buffer(&self.uniforms, 0, bytemuck::cast_slice(&self.words));
            self.words.clear();
        }
        queue.submit(self.encoder.take().map(wgpu::CommandEncoder::finish));

        let errors: Vec<_> = self.scopes.take().into_iter().flatten().map(wgpu::ErrorScopeGuard::pop).collect();
        self.scopes = Some(open_scopes(&self.device));
        let (number, failures, earlier) = (self.number(), self.failures.clone(), self.checked.take());
        failures.borrow_mut().open += 1;
        self.checked = Some(Task::spawn(async move {
            if let Some(earlier) = earlier {
                earlier.join().await;
            }
            for error in errors {
                if let Some(error) = error.await {
                    failures.borrow_mut().record(number, error);
                }
            }
        }));
    }
}

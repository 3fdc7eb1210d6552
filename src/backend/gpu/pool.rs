//! A bounded pool of GPU buffers.

use wgpu::BufferUsages as Usage;

/// The pool may always keep this many idle bytes. Beyond that it keeps as many as were ever in use at once.
const IDLE_BYTES: u64 = 64 << 20;

/// The most idle buffers.
const IDLE_SLABS: usize = 4096;

/// A buffer that stays idle for this many batches is freed.
const IDLE_BATCHES: u64 = 64;

/// What makes buffers interchangeable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    /// Whether the CPU maps it. If not, shaders bind it.
    pub staging: bool,
    pub bytes: u64,
}

impl Class {
    /// Rounds up by at most a quarter, so that sizes that vary still meet again.
    pub fn holding(bytes: u64, staging: bool, limit: u64) -> Self {
        let step = (bytes.next_power_of_two() / 8).max(256);
        Self { staging, bytes: bytes.max(1).next_multiple_of(step).min(limit) }
    }
}

/// A GPU buffer, with a number that no other on its device has.
#[derive(Clone)]
pub struct Slab {
    pub buffer: wgpu::Buffer,
    pub id: u64,
    class: Class,
}

#[derive(Default)]
pub struct Pool {
    /// With the batch in which each fell idle. Sorted by class and id, so that a step that repeats gets the same buffers
    /// again, and with them its bind groups.
    idle: Vec<(Slab, u64)>,
    /// Buffers that the open batch may name, to be destroyed after its submit.
    doomed: Vec<wgpu::Buffer>,
    created: u64,
    idle_bytes: u64,
    doomed_bytes: u64,
    used_bytes: u64,
    peak_bytes: u64,
}

impl Pool {
    /// A buffer of `class`: a new one, or one that fell idle before batch `idle_before`.
    pub fn take(&mut self, device: &wgpu::Device, class: Class, idle_before: u64) -> Slab {
        self.used_bytes += class.bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        let first = self.idle.partition_point(|(slab, _)| slab.class < class);
        let mut alike = self.idle[first..].iter().take_while(|(slab, _)| slab.class == class);
        if let Some(found) = alike.position(|&(_, since)| since < idle_before) {
            return self.remove(first + found);
        }
        while self.idle_bytes > self.peak_bytes.max(IDLE_BYTES) {
            let oldest = (0..self.idle.len()).min_by_key(|&i| self.idle[i].1).unwrap_or_default();
            let slab = self.remove(oldest);
            self.doom(slab);
        }
        let usage = if class.staging { Usage::MAP_READ } else { Usage::STORAGE | Usage::COPY_SRC };
        self.created += 1;
        Slab { buffer: create_buffer(device, class.bytes, usage), id: self.created, class }
    }

    /// Takes a buffer back during `batch`. One that may be invalid is not `reusable`.
    pub fn give_back(&mut self, slab: Slab, batch: u64, reusable: bool) {
        self.used_bytes -= slab.class.bytes;
        if reusable && self.idle.len() < IDLE_SLABS {
            self.idle_bytes += slab.class.bytes;
            let place = self.idle.partition_point(|(other, _)| (other.class, other.id) < (slab.class, slab.id));
            self.idle.insert(place, (slab, batch));
        } else {
            self.doom(slab);
        }
    }

    /// Dooms the buffers that fell idle before batch `before`.
    pub fn evict(&mut self, before: u64) {
        for i in (0..self.idle.len()).rev() {
            if self.idle[i].1 < before {
                let slab = self.remove(i);
                self.doom(slab);
            }
        }
    }

    /// Frees what nothing can name any more, now that `batch` is submitted. In a browser, dropping frees nothing.
    pub fn sweep(&mut self, batch: u64) {
        self.evict(batch.saturating_sub(IDLE_BATCHES));
        self.doomed.drain(..).for_each(|buffer| buffer.destroy());
        self.doomed_bytes = 0;
    }

    /// Whether so much waits for [`sweep`](Self::sweep) that the batch should not wait for a read.
    pub fn wants_sweep(&self) -> bool {
        self.doomed_bytes > IDLE_BYTES || self.doomed.len() > IDLE_SLABS
    }

    /// All the bytes that the pool has taken from the device.
    pub fn reserved_bytes(&self) -> u64 {
        self.used_bytes + self.idle_bytes + self.doomed_bytes
    }

    fn remove(&mut self, index: usize) -> Slab {
        let (slab, _) = self.idle.remove(index);
        self.idle_bytes -= slab.class.bytes;
        slab
    }

    fn doom(&mut self, slab: Slab) {
        self.doomed_bytes += slab.class.bytes;
        self.doomed.push(slab.buffer);
    }
}

/// A buffer that can be copied into, besides its `usage`.
pub fn create_buffer(device: &wgpu::Device, size: u64, usage: Usage) -> wgpu::Buffer {
    let usage = usage | Usage::COPY_DST;
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

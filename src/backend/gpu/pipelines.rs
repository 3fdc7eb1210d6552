//! Bounded caches of compiled shaders and of the bind groups that they run with.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::dispatch::Dispatch;
use super::shader::Shader;

/// A cache that reaches its limit starts again.
const MAX_PIPELINES: usize = 2048;
const MAX_BIND_GROUPS: usize = 8192;

#[derive(Clone)]
struct Pipeline {
    id: u64,
    compiled: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

#[derive(Default)]
pub struct Pipelines {
    by_shader: HashMap<Shader, Pipeline>,
    /// By the ids of the pipeline and of its buffers.
    bind_groups: HashMap<SmallVec<u64, 8>, wgpu::BindGroup>,
    pub shaders_made: u64,
    pub bind_groups_made: u64,
}

impl Pipelines {
    /// The pipeline of a dispatch, and the bind group of its buffers.
    pub fn get(
        &mut self,
        device: &wgpu::Device,
        slot_layout: &wgpu::BindGroupLayout,
        Dispatch { shader, buffers, .. }: &Dispatch,
    ) -> (wgpu::ComputePipeline, &wgpu::BindGroup) {
        if self.by_shader.len() >= MAX_PIPELINES {
            self.by_shader.clear();
        }
        if self.bind_groups.len() >= MAX_BIND_GROUPS {
            self.bind_groups.clear();
        }
        let pipeline = self.by_shader.get(shader).cloned().unwrap_or_else(|| {
            self.shaders_made += 1;
            let pipeline = compile(device, slot_layout, shader, self.shaders_made);
            self.by_shader.insert(shader.clone(), pipeline.clone());
            pipeline
        });
        let key = buffers.iter().map(|&(id, _)| id).chain([pipeline.id]).collect();
        let group = self.bind_groups.entry(key).or_insert_with(|| {
            self.bind_groups_made += 1;
            let bindings: Vec<_> = buffers.iter().map(|(_, buffer)| buffer.as_entire_buffer_binding()).collect();
            bind_group(device, &pipeline.layout, &bindings)
        });
        (pipeline.compiled, group)
    }

    /// Forgets everything, since after a failure any of it may be invalid.
    pub fn clear(&mut self) {
        self.by_shader.clear();
        self.bind_groups.clear();
    }
}

fn compile(device: &wgpu::Device, slot_layout: &wgpu::BindGroupLayout, shader: &Shader, id: u64) -> Pipeline {
    let source = wgpu::ShaderSource::Wgsl(shader.source().into());
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let writable = shader.all_bindings().map(|binding| binding.writable).chain(shader.faults.then_some(true));
    let types: Vec<_> = writable.map(|writable| wgpu::BufferBindingType::Storage { read_only: !writable }).collect();
    let layout = group_layout(device, &types);
    let both = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        bind_group_layouts: &[Some(&layout), Some(slot_layout)],
        ..Default::default()
    });
    let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&both),
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    Pipeline { id, compiled, layout }
}

pub fn group_layout(device: &wgpu::Device, types: &[wgpu::BufferBindingType]) -> wgpu::BindGroupLayout {
    let entry = |(binding, &ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    };
    let entries: Vec<_> = (0..).zip(types).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}

pub fn bind_group(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    buffers: &[wgpu::BufferBinding],
) -> wgpu::BindGroup {
    let entry = |(binding, buffer)| wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(buffer) };
    let entries: Vec<_> = (0..).zip(buffers.iter().cloned()).map(entry).collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}

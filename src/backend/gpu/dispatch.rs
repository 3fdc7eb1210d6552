//! A dispatch that is ready to be recorded, and the merging of several into one.

use super::batch::{MAX_PARAMETERS, fold};
use super::shader::Shader;

pub struct Dispatch {
    pub shader: Shader,
    /// The buffers of each twin in turn, with their ids.
    pub buffers: Vec<(u64, wgpu::Buffer)>,
    /// The parameters of each twin in turn.
    pub words: Vec<i32>,
    /// The workgroups of the largest twin.
    pub groups: usize,
    /// Whether it is worth holding back for twins to join it.
    pub awaits_twins: bool,
}

impl Dispatch {
    /// Takes in `next` if it runs the same shader, does not depend on this one, and fits within `max_buffers`.
    /// An optimizer's updates are such twins, and on a real GPU small ones cost little more than their dispatch.
    pub fn absorb(&mut self, next: &mut Self, max_buffers: usize) -> bool {
        let bindings = &self.shader.bindings;
        let writes = |i: usize| bindings[i % bindings.len()].writable;
        let conflicts = |(i, (id, _)): (usize, &(u64, _))| {
            self.buffers.iter().enumerate().any(|(j, (other, _))| id == other && (writes(i) || writes(j)))
        };
        next.shader.twins = self.shader.twins;
        let joins = next.shader == self.shader
            && self.buffers.len() + next.buffers.len() <= max_buffers
            && self.words.len() + next.words.len() <= MAX_PARAMETERS
            && fold(self.groups.max(next.groups))[1] == 1
            && !next.buffers.iter().enumerate().any(conflicts);
        next.shader.twins = 1;
        if joins {
            self.shader.twins += 1;
            self.buffers.append(&mut next.buffers);
            self.words.append(&mut next.words);
            self.groups = self.groups.max(next.groups);
        }
        joins
    }
}

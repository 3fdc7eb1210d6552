//! One dispatch in the making: a template with its operands and parameters.

use std::ops::Range;
use std::rc::Rc;

use super::batch::{MAX_PARAMETERS, fold};
use super::device::{current, max_buffers};
use super::dispatch::Dispatch;
use super::shader::{Axis, Binding, Operand, Shader, Source};
use super::template::Template;
use super::tuning::Parameters;
use crate::backend::{Array, Buffer, Expr, Storage};
use crate::layout::{DType, Layout, Result, Shape, coalesce};

/// The parameters that the device's kernels are cut to.
pub fn tuning() -> Result<&'static Parameters> {
    Ok(current()?.borrow().tuning.parameters())
}

/// Whether one shader can take these operands, and `more` buffers besides.
pub fn fits(inputs: &[Array], outputs: &[Array], more: usize) -> bool {
    /// Enough for the other operands and the sizes of any template, and for a convolution's extra dim.
    const SPARE: [usize; 2] = [8, 6];
    let operands = || inputs.iter().chain(outputs);
    let rank = operands().next().map_or(0, |array| array.layout.rank());
    if (operands().count() + SPARE[0]) * (rank + SPARE[1]) > MAX_PARAMETERS {
        return false;
    }
    let is_new = |(i, array): &(usize, &Array)| {
        !array.buffer.is_virtual() && !operands().take(*i).any(|other| Rc::ptr_eq(&other.buffer, &array.buffer))
    };
    operands().enumerate().filter(is_new).count() + more <= max_buffers()
}

/// An axis moves the operands that were added before it.
pub struct Call {
    shader: Shader,
    /// The index space. An operand gives only its strides to it, and stays put along dims that it lacks at the end.
    shape: Shape,
    layouts: Vec<Layout>,
    buffers: Vec<Rc<Buffer>>,
    pairs: Vec<i32>,
    scalars: Vec<i32>,
    offsets: Vec<i32>,
    axes: Vec<i32>,
    pub awaits_twins: bool,
}

impl Call {
    pub fn new(template: &'static Template, dtype: DType, shape: &[usize]) -> Self {
        let shader = Shader {
            template,
            dtype,
            constants: Vec::new(),
            pairs: Vec::new(),
            scalars: Vec::new(),
            operands: Vec::new(),
            axes: Vec::new(),
            bindings: Vec::new(),
            faults: false,
            expr: None,
            twins: 1,
        };
        let [pairs, scalars, offsets, axes] = Default::default();
        Self {
            shader,
            shape: Shape::from(shape),
            layouts: Vec::new(),
            buffers: Vec::new(),
            pairs,
            scalars,
            offsets,
            axes,
            awaits_twins: false,
        }
    }

    fn operand(&mut self, name: &'static str, number: Option<usize>, array: &Array, wanted: Binding) -> &mut Self {
        let dtype = array.dtype();
        let (source, word) = match array.buffer.storage {
            Storage::Constant(value) if dtype.is_float() => (Source::Constant, (value as f32).to_bits() as i32),
            Storage::Constant(value) if dtype == DType::Bool => (Source::Constant, i32::from(value != 0.0)),
            Storage::Constant(value) => (Source::Constant, value as i32),
            Storage::Index => (Source::Index, array.layout.offset as i32),
            _ => (Source::Binding(self.bind(&array.buffer, wanted)), array.layout.offset as i32),
        };
        self.shader.operands.push(Operand { name, number, dtype, source });
        self.offsets.push(word);
        self.layouts.push(array.layout.clone());
        self
    }

    /// Operands in one buffer share a binding: WebGPU forbids a second one beside a writable one.
    fn bind(&mut self, buffer: &Rc<Buffer>, wanted: Binding) -> usize {
        let bindings = &mut self.shader.bindings;
        let is_same = |&i: &usize| Rc::ptr_eq(&self.buffers[i], buffer) && bindings[i].vectors == wanted.vectors;
        let index = (0..bindings.len()).find(is_same).unwrap_or_else(|| {
            bindings.push(wanted);
            self.buffers.push(buffer.clone());
            bindings.len() - 1
        });
        bindings[index].writable |= wanted.writable;
        index
    }

    pub fn read(&mut self, name: &'static str, array: &Array) -> &mut Self {
        self.read_as(name, array, false)
    }

    /// With `vectors`, `read_name(at)` gives the four aligned elements around `at`.
    pub fn read_as(&mut self, name: &'static str, array: &Array, vectors: bool) -> &mut Self {
        self.operand(name, None, array, Binding { dtype: array.dtype(), writable: false, vectors })
    }

    pub fn write(&mut self, name: &'static str, array: &Array) -> &mut Self {
        self.operand(name, None, array, Binding { dtype: array.dtype(), writable: true, vectors: false })
    }

    /// Defines `evaluate`, over `inputs` that are numbered from `first`.
    pub fn evaluate(&mut self, expr: &Expr, first: usize, inputs: &[Array], outputs: &[Array]) -> &mut Self {
        for (name, first, arrays, writable) in [("in", first, inputs, false), ("out", 0, outputs, true)] {
            for (i, array) in arrays.iter().enumerate() {
                self.operand(name, Some(first + i), array, Binding { dtype: array.dtype(), writable, vectors: false });
            }
        }
        self.shader.faults |= expr.can_fault();
        self.shader.expr = Some(expr.clone());
        self
    }

    /// Lets the template call `fault`.
    pub fn faults(&mut self) -> &mut Self {
        self.shader.faults = true;
        self
    }

    /// Defines `seek_name` and `p.name_count` for some dims of the index space, counted in row-major order.
    pub fn axis(&mut self, name: &'static str, dims: Range<usize>) -> &mut Self {
        let part = |layout: &Layout| Layout {
            shape: Shape::from(&self.shape[dims.clone()]),
            strides: dims.clone().map(|dim| layout.strides.get(dim).copied().unwrap_or_default()).collect(),
            offset: 0,
        };
        let mut parts: Vec<_> = self.layouts.iter().map(part).collect();
        coalesce(&mut parts);
        // A single index still counts as a dim, so that it needs no shader of its own.
        let rank = parts[0].rank().max(1);
        self.shader.axes.push(Axis { name, rank, operands: parts.len() });
        self.axes.push(parts[0].numel() as i32);
        for dim in 0..rank {
            self.axes.push(parts[0].shape.get(dim).map_or(1, |&size| size as i32));
            self.axes.extend(parts.iter().map(|part| part.strides.get(dim).map_or(0, |&stride| stride as i32)));
        }
        self
    }

    /// Sets a constant, each value of which makes another shader.
    pub fn constant(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.shader.constants.push((name, value));
        self
    }

    pub fn flag(&mut self, name: &'static str, on: bool) -> &mut Self {
        self.constant(name, on.into())
    }

    /// Sets the parameter `p.name`.
    pub fn step(&mut self, name: &'static str, value: isize) -> &mut Self {
        self.shader.scalars.push(name);
        self.scalars.push(value as i32);
        self
    }

    pub fn size(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.step(name, value as isize)
    }

    /// Sets `p.name` to a vector of the last two `values`, with the last as `x`.
    pub fn steps(&mut self, name: &'static str, values: &[isize]) -> &mut Self {
        self.shader.pairs.push(name);
        self.pairs.extend(values.iter().rev().take(2).map(|&value| value as i32));
        self
    }

    pub fn sizes(&mut self, name: &'static str, values: &[usize]) -> &mut Self {
        self.steps(name, bytemuck::cast_slice(values))
    }

    /// Runs a template that includes `each.wgsl` over `work` items, each of which loops about `steps` times.
    pub fn each(&mut self, work: usize, steps: usize) -> Result<()> {
        let tuning = tuning()?;
        let turns = (work / tuning.busy_threads).min(tuning.turns / steps.max(1)).max(1);
        let group_items = tuning.threads * turns;
        self.size("work", work).size("group_items", group_items).run(work.div_ceil(group_items), tuning.threads)
    }

    /// Records the dispatch of `groups` workgroups of `threads`.
    pub fn run(&mut self, groups: usize, threads: usize) -> Result<()> {
        if groups == 0 {
            return Ok(());
        }
        self.constant("THREADS", threads).size("groups", groups).size("line_groups", fold(groups)[0] as usize);
        let owner = current()?;
        owner.borrow_mut().prepare()?;
        let batch = owner.borrow().batch.number();
        let mut buffers = Vec::new();
        for (buffer, binding) in self.buffers.iter().zip(&self.shader.bindings) {
            buffers.push(super::Memory::bind(buffer, batch, binding.writable)?);
        }
        let mut words = [&self.pairs[..], &self.scalars, &self.offsets, &self.axes].concat();
        words.resize(words.len().next_multiple_of(4), 0);
        let dispatch =
            Dispatch { shader: self.shader.clone(), buffers, words, groups, awaits_twins: self.awaits_twins };
        owner.borrow_mut().dispatch(dispatch);
        Ok(())
    }
}

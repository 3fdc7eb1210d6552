//! Joins the elementwise expressions of steps.

use crate::backend::{Binary, Expr, Instr, Kernel, Reg, Storage, Unary, gpu};
use crate::graph::trace::{Action, Operand, Program, Source, Step};
use crate::layout::{Device, Layout, coalesce};

/// Longer expressions gain little, and their shaders take long to compile.
const MAX_INSTRUCTIONS: usize = 120;
const MAX_OPERANDS: usize = 48;

/// An expression with the operand of each load. In an epilogue the first is the product, named by its step's output.
#[derive(Clone, Default)]
pub struct Formula {
    pub expr: Expr,
    pub loads: Vec<Operand>,
}

impl Formula {
    /// The elementwise part of a step, if it has or could have one.
    pub fn of(step: &Step, program: &Program) -> Option<Self> {
        match step.kernel()? {
            Kernel::Map(expr) | Kernel::Reduce { expr, .. } => {
                Some(Self { expr: expr.clone(), loads: step.inputs.clone() })
            }
            Kernel::Matmul { epilogue } | Kernel::Conv { epilogue, .. } => Some(Self {
                expr: epilogue.clone().unwrap_or_else(|| Expr::identity(program.slots[step.outputs[0].slot].dtype)),
                loads: step.outputs.iter().chain(&step.inputs[2..]).cloned().collect(),
            }),
            _ => None,
        }
    }

    /// `step` with this as its elementwise part, unless that is more than one kernel can do.
    pub fn install(self, mut step: Step, program: &Program) -> Option<Step> {
        let Self { expr, loads } = self.pruned(step.is_product());
        let is_small = expr.code.len() <= MAX_INSTRUCTIONS && loads.len() <= MAX_OPERANDS;
        // Beside their operands, a reduction binds its partial results, and a product those of a split along K.
        let reserved = usize::from(!step.is_map());
        match &mut step.action {
            Action::Kernel(Kernel::Map(old) | Kernel::Reduce { expr: old, .. }) => (*old, step.inputs) = (expr, loads),
            Action::Kernel(Kernel::Matmul { epilogue } | Kernel::Conv { epilogue, .. }) => {
                *epilogue = Some(expr);
                step.inputs.splice(2.., loads.into_iter().skip(1));
            }
            _ => return None,
        }
        let mut buffers = Vec::new();
        for &Operand { slot, .. } in step.inputs.iter().chain(&step.outputs) {
            if program.slots[slot].has_memory() && !buffers.contains(&slot) {
                buffers.push(slot);
            }
        }
        let on_cpu = program.slots[step.outputs[0].slot].device == Device::Cpu;
        (is_small && (on_cpu || buffers.len() + reserved <= gpu::max_buffers())).then_some(step)
    }

    /// Whether it is quicker to compute than to load.
    pub fn is_cheap(&self) -> bool {
        self.expr.code.iter().all(|(instr, _)| match instr {
            Instr::Unary(op, _) => matches!(op, Unary::Neg | Unary::Abs | Unary::Relu),
            Instr::Binary(op, ..) => !matches!(op, Binary::Div | Binary::Fmod | Binary::Pow | Binary::Atan2),
            _ => true,
        })
    }

    /// The same over another shape of as many elements, if strides can express that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        self.with_layouts(|layout| Some(layout.reshape(shape)?.expand(shape)))
    }

    /// What a reader sees who looks at this formula's contiguous result through `view`.
    pub fn seen_through(&self, view: &Layout) -> Option<Self> {
        self.with_layouts(|layout| compose(layout, view))
    }

    fn with_layouts(&self, f: impl Fn(&Layout) -> Option<Layout>) -> Option<Self> {
        let loads = self.loads.iter().map(|load| Some(Operand { slot: load.slot, layout: f(&load.layout)? }));
        Some(Self { expr: self.expr.clone(), loads: loads.collect::<Option<_>>()? })
    }

    /// Appends the code of `other`, and returns the registers of its outputs.
    ///
    /// A load of an operand in `known` takes that register instead. Nothing is loaded or computed twice.
    pub fn append(&mut self, other: &Self, known: &[(Operand, Reg)], program: &Program) -> Vec<Reg> {
        let mut regs: Vec<Reg> = Vec::new();
        for &(instr, dtype) in &other.expr.code {
            let reg = match instr.map_operands(|reg| regs[usize::from(reg)]) {
                Instr::Load(input) => {
                    let operand = &other.loads[usize::from(input)];
                    let known = known.iter().find(|(known, _)| known == operand).map(|(_, reg)| *reg);
                    known.unwrap_or_else(|| self.load(operand, program))
                }
                // The seed of a backward pass makes many of these.
                Instr::Binary(Binary::Mul, a, b) if self.is_one(a, program) => b,
                Instr::Binary(Binary::Mul, a, b) if self.is_one(b, program) => a,
                instr => self.push(instr, dtype),
            };
            regs.push(reg);
        }
        other.expr.outputs.iter().map(|&output| regs[usize::from(output)]).collect()
    }

    pub fn load(&mut self, operand: &Operand, program: &Program) -> Reg {
        let input = self.loads.iter().position(|load| load == operand).unwrap_or_else(|| {
            self.loads.push(operand.clone());
            self.loads.len() - 1
        });
        self.push(Instr::Load(input as u16), program.slots[operand.slot].dtype)
    }

    fn push(&mut self, instr: Instr, dtype: crate::layout::DType) -> Reg {
        let earlier = self.expr.code.iter().position(|&earlier| earlier == (instr, dtype));
        earlier.map_or_else(|| self.expr.push(instr, dtype), |reg| reg as Reg)
    }

    fn is_one(&self, reg: Reg, program: &Program) -> bool {
        let Instr::Load(input) = self.expr.code[usize::from(reg)].0 else { return false };
        let source = &program.slots[self.loads[usize::from(input)].slot].source;
        matches!(source, Source::Literal(buffer) if matches!(buffer.storage, Storage::Constant(1.0)))
    }

    /// Without the instructions and loads that no output depends on.
    fn pruned(self, keeps_first: bool) -> Self {
        let mut is_used = vec![false; self.expr.code.len()];
        is_used[0] = keeps_first;
        self.expr.outputs.iter().for_each(|&output| is_used[usize::from(output)] = true);
        for (reg, (instr, _)) in self.expr.code.iter().enumerate().rev() {
            let is_needed = is_used[reg];
            instr.map_operands(|operand| {
                is_used[usize::from(operand)] |= is_needed;
                operand
            });
        }
        let (mut pruned, mut renamed) = (Self::default(), vec![0; is_used.len()]);
        for (reg, &(instr, dtype)) in self.expr.code.iter().enumerate().filter(|(reg, _)| is_used[*reg]) {
            let mut instr = instr.map_operands(|operand| renamed[usize::from(operand)]);
            if let Instr::Load(input) = &mut instr {
                pruned.loads.push(self.loads[usize::from(*input)].clone());
                *input = pruned.loads.len() as u16 - 1;
            }
            renamed[reg] = pruned.expr.push(instr, dtype);
        }
        pruned.expr.outputs = self.expr.outputs.iter().map(|&output| renamed[usize::from(output)]).collect();
        pruned
    }
}

impl Step {
    pub(super) fn is_map(&self) -> bool {
        matches!(self.kernel(), Some(Kernel::Map(_)))
    }

    pub(super) fn is_product(&self) -> bool {
        matches!(self.kernel(), Some(Kernel::Matmul { .. } | Kernel::Conv { .. }))
    }
}

/// The layout that reaches the same elements as `view` does in a contiguous copy of `source`.
///
/// There is one if each dim of the view moves along a single evenly spaced run of the source, without leaving it.
fn compose(source: &Layout, view: &Layout) -> Option<Layout> {
    if view.numel() == 0 {
        return Some(Layout { offset: 0, ..view.clone() });
    }
    let mut runs = [source.clone()];
    coalesce(&mut runs);
    let [runs] = runs;
    let pitches = Layout::contiguous(&runs.shape).strides;
    // The lowest and highest index that the view reaches in each run.
    let start = |(&size, &pitch): (&usize, &isize)| [view.offset as isize / pitch % size as isize; 2];
    let mut reach: Vec<_> = runs.shape.iter().zip(&pitches).map(start).collect();
    let mut composed = Layout { offset: runs.position(view.offset), ..view.clone() };
    for (stride, &size) in composed.strides.iter_mut().zip(&view.shape).filter(|(stride, _)| **stride != 0) {
        let run = pitches.iter().position(|pitch| *stride % pitch == 0)?;
        let step = *stride / pitches[run];
        reach[run][usize::from(step > 0)] += step * (size as isize - 1);
        *stride = step * runs.strides[run];
    }
    reach.iter().zip(&runs.shape).all(|([low, high], &size)| *low >= 0 && *high < size as isize).then_some(composed)
}

//! Evaluates an expression tile by tile, with one loop for each instruction and the intermediates in the L1 cache.

use super::step::Step;
use super::sweep::{Stream, UNIFORM_BYTES};
use crate::backend::cpu::operand::Operand;
use crate::backend::cpu::parallel::Checked;
use crate::backend::cpu::patch::Patch;
use crate::backend::cpu::simd::f32x4;
use crate::backend::cpu::tiling::{Tile, Tiling};
use crate::backend::{Expr, Instr};
use crate::layout::DType;

/// The elements in a tile for `expr`: enough to pay for the dispatch, and few enough for its registers to stay in L1.
pub fn block_len(expr: &Expr) -> usize {
    if expr.code.len() <= 6 { 1024 } else { 512 }
}

/// Where the values of a register are kept.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// In the buffer of an input or output whose tiles are contiguous.
    InPlace,
    /// In the scratch space, as one value for the whole tile.
    Uniform,
    /// In the scratch space, as a copy of an input that the next tile may be able to use again.
    Staged,
    /// In the scratch space, until the last instruction that reads it.
    Temporary,
}

/// The result of one instruction.
struct Register {
    /// What computes it, unless it is loaded.
    step: Option<Step>,
    home: Home,
    stream: Stream,
    /// The last instruction that reads it, or `usize::MAX` for a result.
    last_use: usize,
    /// While its block is free, the register whose block was freed before.
    next_free: Option<usize>,
}

/// Ties a register to an input or output.
struct Link<'a> {
    reg: usize,
    operand: &'a Operand<'a>,
    steps: [isize; 2],
    in_place: bool,
    /// The position and size of the tile that was last copied in.
    held: (usize, [usize; 2]),
}

impl<'a> Link<'a> {
    /// A link that is in place if the operand's tiles are contiguous.
    fn new(reg: usize, operand: &'a Operand<'a>, tiling: &Tiling) -> Self {
        let ([rows, columns], [down, across]) = (tiling.full_size(), tiling.steps(operand));
        let in_place = operand.is_memory() && (rows == 1 || down == columns as isize) && (columns == 1 || across == 1);
        let steps = [if rows == 1 { 0 } else { down }, if columns == 1 { 0 } else { across }];
        Self { reg, operand, steps, in_place, held: (0, [0; 2]) }
    }
}

/// An expression that is planned for one tiling of its operands. Each task has its own.
pub struct Evaluator<'a> {
    registers: Vec<Register>,
    /// The outputs, and then the inputs.
    links: Vec<Link<'a>>,
    outputs: usize,
    /// Only its spare capacity is used, through the streams.
    _scratch: Vec<f32x4>,
}

impl<'a> Evaluator<'a> {
    /// Plans `expr`. Results beyond those that `outputs` receive are left for [`Self::result`].
    pub fn new(expr: &Expr, inputs: &'a [Operand<'a>], outputs: &'a [Operand<'a>], tiling: &Tiling) -> Self {
        let mut registers = lifetimes(expr);
        let mut links = Vec::with_capacity(outputs.len() + inputs.len());
        links.extend(expr.outputs.iter().zip(outputs).map(|(&reg, output)| Link::new(reg.into(), output, tiling)));
        for (reg, &(instr, _)) in expr.code.iter().enumerate() {
            let (outputs, register) = (&mut links[..outputs.len()], &registers[reg]);
            let home = match (instr, &register.step) {
                (Instr::Load(input), _) => {
                    let mut input = Link::new(reg, &inputs[usize::from(input)], tiling);
                    let overwrites =
                        |output: &Link| output.operand.origin == input.operand.origin && output.reg < register.last_use;
                    input.in_place &= input.steps != [0, 0] && !outputs.iter().any(overwrites);
                    let home = match input {
                        Link { steps: [0, 0], .. } => Home::Uniform,
                        Link { in_place: true, .. } => Home::InPlace,
                        _ => Home::Staged,
                    };
                    links.push(input);
                    home
                }
                (_, Some(step)) if step.operands.iter().all(|&r| registers[usize::from(r)].home == Home::Uniform) => {
                    Home::Uniform
                }
                _ => Home::Temporary,
            };
            registers[reg].home = home;
        }
        // A computed result goes straight to the first of its outputs that can take it.
        for output in &mut links[..outputs.len()] {
            output.in_place &= registers[output.reg].home == Home::Temporary;
            if output.in_place {
                registers[output.reg].home = Home::InPlace;
            }
        }
        let widest = if expr.code.iter().any(|&(_, dtype)| dtype == DType::F64) { DType::F64 } else { DType::F32 };
        let scratch = allot(&mut registers, (tiling.area() * widest.width()).next_multiple_of(UNIFORM_BYTES));
        Self { registers, links, outputs: outputs.len(), _scratch: scratch }
    }

    /// Evaluates one tile, and writes it to the outputs.
    ///
    /// # Safety
    /// The tile belongs to the tiling that was planned for, which lies within every operand. No other task touches its
    /// elements of the outputs.
    pub unsafe fn run(&mut self, tile: &Tile) -> Checked {
        let (registers, [rows, columns]) = (&mut self.registers[..], tile.size);
        let mut uniforms_changed = false;
        // SAFETY: the caller's promise. Every block of the scratch space holds a full tile, and a step reads only
        // earlier registers.
        unsafe {
            for (i, link) in self.links.iter_mut().enumerate() {
                let (stream, position) = (&mut registers[link.reg].stream, tile.position(link.operand));
                if link.in_place {
                    stream.start = link.operand.address(position);
                } else if i >= self.outputs && link.held != (position, tile.size) {
                    link.held = (position, tile.size);
                    let size = if stream.is_uniform() { [1, 1] } else { tile.size };
                    link.operand.read(position, link.steps, size, Patch::packed(stream.start, columns));
                    if stream.is_uniform() {
                        stream.set(stream.start, link.operand.dtype.width());
                        uniforms_changed = true;
                    }
                }
            }
            for register in registers.iter() {
                if let Some(step) = &register.step
                    && (uniforms_changed || !register.stream.is_uniform())
                {
                    let operands = step.operands.map(|reg| registers.get_unchecked(usize::from(reg)).stream);
                    step.run(operands, register.stream, rows * columns)?;
                }
            }
            for link in self.links[..self.outputs].iter().filter(|link| !link.in_place) {
                self.result(link.reg, columns).copy_to(tile.patch(link.operand), tile.size, link.operand.dtype);
            }
        }
        Ok(())
    }

    /// The values of one of the expression's outputs in the tile that was last run, which had `columns` columns.
    pub fn result(&self, reg: usize, columns: usize) -> Patch {
        self.registers[reg].stream.patch(columns)
    }
}

/// The registers of `expr`, each with its step and its last use.
fn lifetimes(expr: &Expr) -> Vec<Register> {
    let mut registers = Vec::<Register>::with_capacity(expr.code.len());
    for reg in 0..expr.code.len() {
        let step = Step::new(&expr.code, reg);
        if let Some(step) = &step {
            for operand in step.operands {
                registers[usize::from(operand)].last_use = reg;
            }
        }
        let stream = Stream::new(std::ptr::null_mut(), false);
        registers.push(Register { step, home: Home::Temporary, stream, last_use: 0, next_free: None });
    }
    for &reg in &expr.outputs {
        registers[usize::from(reg)].last_use = usize::MAX;
    }
    registers
}

/// Points each register that needs it at a part of a new scratch space. A temporary takes the block freed last,
/// which is the warmest.
fn allot(registers: &mut [Register], block_bytes: usize) -> Vec<f32x4> {
    let (mut bytes, mut free) = (0, None::<usize>);
    // Streams hold offsets until the size of the space is known.
    for reg in 0..registers.len() {
        let home = registers[reg].home;
        match (home, free) {
            (Home::InPlace, _) => {}
            (Home::Temporary, Some(dead)) => {
                (registers[reg].stream, free) = (registers[dead].stream, registers[dead].next_free)
            }
            _ => {
                registers[reg].stream = Stream::new(std::ptr::without_provenance_mut(bytes), home == Home::Uniform);
                bytes += if home == Home::Uniform { UNIFORM_BYTES } else { block_bytes };
            }
        }
        // Operands give up their blocks after the result has its own, since a cast may widen the elements.
        let Some(Step { operands, .. }) = registers[reg].step else { continue };
        for index in operands.map(usize::from) {
            let operand = &mut registers[index];
            if operand.home == Home::Temporary && operand.last_use == reg {
                (operand.last_use, operand.next_free) = (0, free.replace(index));
            }
        }
    }
    let mut scratch = Vec::<f32x4>::with_capacity(bytes / size_of::<f32x4>());
    for register in registers {
        register.stream.start = scratch.as_mut_ptr().cast::<u8>().wrapping_add(register.stream.start.addr());
    }
    scratch
}

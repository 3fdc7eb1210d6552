//! Evaluates an expression tile by tile, with one loop for each instruction and the intermediates in the L1 cache.

use super::step::{self, Step};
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
    /// At this offset in the scratch space, as one value for the whole tile.
    Uniform(usize),
    /// At this offset in the scratch space, for good: a copy that the next tile may be able to use again.
    Staged(usize),
    /// At this offset in the scratch space, until the last instruction that reads it.
    Temporary(usize),
}

/// What planning knows about a register.
#[derive(Clone, Copy)]
struct Register {
    home: Home,
    /// The last instruction that reads it, or `usize::MAX` for a result.
    last_use: usize,
}

/// Ties a register to an operand.
struct Link<'a> {
    reg: usize,
    operand: &'a Operand<'a>,
    steps: [isize; 2],
    /// The position and size of the tile that was last copied in.
    held: Option<(usize, [usize; 2])>,
}

/// An expression that is planned for one tiling of its operands. Each task has its own.
#[derive(Default)]
pub struct Evaluator<'a> {
    streams: Vec<Stream>,
    /// Inputs and outputs that are used where they lie.
    in_place: Vec<Link<'a>>,
    /// Inputs that are copied in before the steps.
    loads: Vec<Link<'a>>,
    /// Outputs that are copied out after them.
    stores: Vec<Link<'a>>,
    /// Steps whose operands are all uniform. They run only when one of those changes.
    uniform_steps: Vec<(Step, usize)>,
    steps: Vec<(Step, usize)>,
    /// Only its spare capacity is used, so it is never cleared.
    scratch: Vec<f32x4>,
}

impl<'a> Evaluator<'a> {
    /// Plans `expr`. Results beyond those that `outputs` receive are left for [`Self::result`].
    pub fn new(expr: &Expr, inputs: &'a [Operand<'a>], outputs: &'a [Operand<'a>], tiling: &Tiling) -> Self {
        let code = &expr.code[..];
        let results = || expr.outputs.iter().map(|&reg| usize::from(reg)).zip(outputs);
        let link = |reg, operand| Link { reg, operand, steps: tiling.steps(operand), held: None };
        let [rows, columns] = tiling.full_size();
        let steps_are = |link: &Link, [down, across]: [isize; 2]| {
            (rows == 1 || link.steps[0] == down) && (columns == 1 || link.steps[1] == across)
        };
        let is_packed = |link: &Link| link.operand.is_memory() && steps_are(link, [columns as isize, 1]);

        let mut plan = Self { steps: Vec::with_capacity(code.len()), ..Self::default() };
        let mut registers = lifetimes(expr);
        let mut space = Space::new(rows * columns, code);
        for (reg, &(instr, _)) in code.iter().enumerate() {
            registers[reg].home = if let Instr::Load(input) = instr {
                let input = link(reg, &inputs[usize::from(input)]);
                let overwritten =
                    results().any(|(by, output)| output.origin == input.operand.origin && by < registers[reg].last_use);
                let home = match () {
                    _ if steps_are(&input, [0, 0]) => Home::Uniform(space.reserve(UNIFORM_BYTES)),
                    _ if is_packed(&input) && !overwritten => Home::InPlace,
                    _ => Home::Staged(space.reserve(space.block_bytes)),
                };
                if home == Home::InPlace { &mut plan.in_place } else { &mut plan.loads }.push(input);
                home
            } else {
                let Some(step) = Step::new(code, reg) else { unreachable!() };
                let read = step.operands.map(usize::from);
                if read.iter().all(|&operand| matches!(registers[operand].home, Home::Uniform(_))) {
                    plan.uniform_steps.push((step, reg));
                    Home::Uniform(space.reserve(UNIFORM_BYTES))
                } else {
                    plan.steps.push((step, reg));
                    let output =
                        results().filter(|&(by, _)| by == reg).map(|(_, output)| link(reg, output)).find(is_packed);
                    let home = if output.is_some() { Home::InPlace } else { Home::Temporary(space.temporary()) };
                    plan.in_place.extend(output);
                    // Blocks are freed after the result has its own, since a cast may widen the elements.
                    for operand in read {
                        if let Register { home: Home::Temporary(offset), last_use } = registers[operand]
                            && last_use == reg
                        {
                            space.free.push(offset);
                            registers[operand].last_use = 0;
                        }
                    }
                    home
                }
            };
        }
        for (reg, output) in results() {
            if !plan.in_place.iter().any(|link| std::ptr::eq(link.operand, output)) {
                plan.stores.push(link(reg, output));
            }
        }

        plan.scratch.reserve_exact(space.bytes / size_of::<f32x4>());
        let scratch = plan.scratch.as_mut_ptr().cast::<u8>();
        plan.streams.extend(registers.iter().map(|register| match register.home {
            Home::InPlace => Stream::new(std::ptr::null_mut(), false),
            Home::Uniform(offset) => Stream::new(scratch.wrapping_add(offset), true),
            Home::Staged(offset) | Home::Temporary(offset) => Stream::new(scratch.wrapping_add(offset), false),
        }));
        plan
    }

    /// Evaluates one tile, and writes it to the outputs.
    ///
    /// # Safety
    /// The tile belongs to the tiling that was planned for, which lies within every operand. No other task touches its
    /// elements of the outputs.
    pub unsafe fn run(&mut self, tile: &Tile) -> Checked {
        let [rows, columns] = tile.size;
        let streams = &mut self.streams[..];
        for link in &self.in_place {
            streams[link.reg].start = link.operand.address(tile.position(link.operand));
        }
        // SAFETY: the caller's promise, and every block of the scratch space holds a full tile.
        unsafe {
            let mut uniforms_changed = false;
            for link in &mut self.loads {
                let (stream, position) = (streams[link.reg], tile.position(link.operand));
                if link.held.replace((position, tile.size)) == Some((position, tile.size)) {
                    continue;
                }
                let size = if stream.is_uniform() { [1, 1] } else { tile.size };
                link.operand.read(position, link.steps, size, Patch::packed(stream.start, columns));
                if stream.is_uniform() {
                    stream.set(stream.start, link.operand.dtype.width());
                    uniforms_changed = true;
                }
            }
            for steps in [if uniforms_changed { &self.uniform_steps[..] } else { &[] }, &self.steps] {
                for (step, reg) in steps {
                    let [a, b, c] = step.operands;
                    let stream = |reg: usize| *streams.get_unchecked(reg);
                    step.run([stream(a.into()), stream(b.into()), stream(c.into())], stream(*reg), rows * columns)?;
                }
            }
            for link in &self.stores {
                streams[link.reg].patch(columns).copy_to(tile.patch(link.operand), tile.size, link.operand.dtype);
            }
        }
        Ok(())
    }

    /// The values of one of the expression's outputs in the tile that was last run, which had `columns` columns.
    pub fn result(&self, reg: usize, columns: usize) -> Patch {
        self.streams[reg].patch(columns)
    }
}

/// The registers of `expr`, each with its last use.
fn lifetimes(expr: &Expr) -> Vec<Register> {
    let mut registers = vec![Register { home: Home::InPlace, last_use: 0 }; expr.code.len()];
    for (reg, &(instr, _)) in expr.code.iter().enumerate() {
        for operand in step::operands(instr).into_iter().flatten() {
            registers[usize::from(operand)].last_use = reg;
        }
    }
    for &reg in &expr.outputs {
        registers[usize::from(reg)].last_use = usize::MAX;
    }
    registers
}

/// Hands out offsets in a scratch space that is yet to be allocated.
struct Space {
    bytes: usize,
    block_bytes: usize,
    /// Blocks to use again. The one freed last is warmest.
    free: Vec<usize>,
}

impl Space {
    fn new(block_len: usize, code: &[(Instr, DType)]) -> Self {
        let widest = code.iter().map(|(_, dtype)| dtype.width()).fold(0, usize::max);
        Self { bytes: 0, block_bytes: (block_len * widest).next_multiple_of(UNIFORM_BYTES), free: Vec::new() }
    }

    fn reserve(&mut self, bytes: usize) -> usize {
        self.bytes += bytes;
        self.bytes - bytes
    }

    fn temporary(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| self.reserve(self.block_bytes))
    }
}

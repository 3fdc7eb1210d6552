//! Reductions, with the expression that feeds them evaluated tile by tile.

pub mod fold;

use std::mem::MaybeUninit;
use std::ops::Range;

use super::map::{self, Evaluator, allocate};
use super::operand::Operand;
use super::parallel::{self, Checked};
use super::patch::Patch;
use super::tiling::{self, Axis, SMALL_TILE, Tiling};
use crate::backend::{Array, Binary, Buffer, Expr, Instr, Reduction, Storage, Unary};
use crate::layout::{DType, Layout, Result};

/// The most totals that one tile keeps, which is also the most elements in a tile that has to be evaluated.
const MAX_TOTALS: usize = 1024;
/// The most elements in a tile that is folded where it lies.
const MAX_DIRECT_TILE: usize = 8192;
/// The most times that a total is added to before it is put aside. This bounds the rounding error of a sum.
const MAX_DEPTH: usize = 256;
/// The most elements in a part, so that a large reduction has parts for several threads.
const MAX_PART: usize = 1 << 17;

/// Runs [`Kernel::Reduce`](crate::backend::Kernel::Reduce).
pub fn run(op: Reduction, expr: &Expr, dims: usize, inputs: &[Array], output: &Array) -> Result<()> {
    let shape = inputs[0].shape();
    if inputs[0].is_empty() {
        map::fill(output, neutral(op));
        return Ok(());
    }
    if matches!(op, Reduction::ArgMax | Reduction::ArgMin) {
        return locate(op, expr, dims, inputs, output);
    }

    let kept = shape.len() - dims;
    let places = Layout::contiguous(&shape[..kept]);
    let mut operands = Vec::with_capacity(inputs.len() + 1);
    operands.extend(inputs.iter().map(Operand::new));
    operands.push(Operand { strides: &places.strides, ..Operand::new(output) });
    let plan = Plan::new(op, expr, shape, kept, &operands);
    let len = places.numel();
    if plan.parts == 1 {
        return Ok(plan.reduce_into(Operand::new(output), len)?);
    }
    // Parts are reduced separately and then together, in an order that no number of threads changes.
    let partial = allocate(output.dtype(), &[plan.parts, len])?;
    plan.reduce_into(Operand::new(&partial), len)?;
    run(op, &Expr::identity(output.dtype()), 1, &[partial.view(partial.layout.permute(&[1, 0]))], output)
}

/// The total of no elements.
fn neutral(op: Reduction) -> f64 {
    match op {
        Reduction::Sum => 0.0,
        Reduction::Prod => 1.0,
        Reduction::Max | Reduction::ArgMax => f64::NEG_INFINITY,
        Reduction::Min | Reduction::ArgMin => f64::INFINITY,
    }
}

/// Finds the extreme value, and then the least index at which it stands.
fn locate(op: Reduction, expr: &Expr, dims: usize, inputs: &[Array], output: &Array) -> Result<()> {
    let (shape, dtype) = (inputs[0].shape(), expr.dtype(expr.outputs[0]));
    let mut values = inputs[0].clone();
    if expr.code.len() > 1 {
        values = allocate(dtype, shape)?;
        map::run(expr, inputs, std::slice::from_ref(&values))?;
    }
    let (kept, reduced) = shape.split_at(shape.len() - dims);
    let mut extremes = allocate(dtype, kept)?;
    let extreme = if op == Reduction::ArgMax { Reduction::Max } else { Reduction::Min };
    run(extreme, &Expr::identity(dtype), dims, std::slice::from_ref(&values), &extremes)?;
    extremes.layout.shape.insert_from_slice_copy(kept.len(), reduced);
    extremes.layout.strides.resize(shape.len(), 0);

    let mut search = Expr::default();
    let [value, extreme, index, elsewhere] =
        [(0, dtype), (1, dtype), (2, DType::I32), (3, DType::I32)].map(|(i, dtype)| search.push(Instr::Load(i), dtype));
    let mut found = search.binary(Binary::Eq, value, extreme);
    if has_nan(&extremes) {
        let is_nan = search.unary(Unary::IsNan, value);
        found = search.binary(Binary::Max, found, is_nan);
    }
    let candidate = search.push(Instr::Select(found, index, elsewhere), DType::I32);
    let integers = |storage| {
        let array = Array::whole(Buffer { storage, ..*output.buffer }, reduced);
        array.view(array.layout.expand(shape))
    };
    let inputs = [values, extremes, integers(Storage::Index), integers(Storage::Constant(f64::INFINITY))];
    run(Reduction::Min, &search.returning(candidate), dims, &inputs, output)
}

/// Whether any element of the array's buffer is NaN.
fn has_nan(array: &Array) -> bool {
    match array.dtype() {
        DType::F32 => array.memory().as_slice::<f32>().iter().any(|value| value.is_nan()),
        DType::F64 => array.memory().as_slice::<f64>().iter().any(|value| value.is_nan()),
        DType::I32 | DType::Bool => false,
    }
}

/// Which way a tile is folded.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// Each row has a total.
    AlongRows,
    /// Each column has a total.
    DownColumns,
    /// The whole tile has one total.
    Whole,
}

/// How a reduction walks its input: a group of consecutive tiles shares its totals, and is cut into parts.
struct Plan<'a> {
    op: Reduction,
    expr: &'a Expr,
    inputs: &'a [Operand<'a>],
    /// Has the strides of the output along kept dims, and zeros along the others.
    output: &'a Operand<'a>,
    tiling: Tiling,
    direction: Direction,
    /// Whether the one input is folded where it lies, with nothing to evaluate.
    direct: bool,
    tiles_in_group: usize,
    tiles_in_part: usize,
    parts: usize,
}

impl<'a> Plan<'a> {
    fn new(op: Reduction, expr: &'a Expr, shape: &[usize], kept_dims: usize, operands: &'a [Operand<'a>]) -> Self {
        let (inputs, output) = (&operands[..operands.len() - 1], &operands[operands.len() - 1]);
        let breadth =
            |input: &Operand| input.strides.iter().filter(|&&stride| stride != 0 && input.is_memory()).count();
        let leader =
            inputs.iter().fold(&inputs[0], |best, input| if breadth(input) > breadth(best) { input } else { best });
        let mut kept = tiling::axes(shape, 0..kept_dims, operands, leader);
        let mut reduced = tiling::axes(shape, kept_dims..shape.len(), operands, leader);
        let (mut kept_side, mut reduced_side) =
            (tiling::take_innermost(&mut kept), tiling::take_innermost(&mut reduced));

        let mut direction = match kept_side.spread(leader) < reduced_side.spread(leader) {
            true => Direction::DownColumns,
            false => Direction::AlongRows,
        };
        if kept_side.size == 1 && !reduced.is_empty() {
            direction = Direction::Whole;
        } else if kept_side.size * reduced_side.size < SMALL_TILE {
            tiling::prefer_longest(&mut kept_side, &mut kept);
            tiling::prefer_longest(&mut reduced_side, &mut reduced);
        }
        let (rows, columns) = match direction {
            Direction::AlongRows => (kept_side, reduced_side),
            Direction::DownColumns => (reduced_side, kept_side),
            Direction::Whole => (tiling::take_innermost(&mut reduced), reduced_side),
        };
        let direct = expr.code.len() == 1
            && leader.is_memory()
            && leader.stride(columns.dim) == 1
            && direction != Direction::Whole;
        let block = if direct { MAX_DIRECT_TILE } else { map::block_len(expr) };
        let columns = columns.cut(if direction == Direction::DownColumns { block.min(MAX_TOTALS) } else { block });
        let rows = rows.cut(MAX_TOTALS.min(block / columns.extent));

        // Kept axes go outermost, so that the tiles which share totals follow one another.
        let (first, second) = if direction == Direction::DownColumns { (columns, rows) } else { (rows, columns) };
        let place = kept.len();
        let mut axes = kept;
        axes.push(first);
        axes.append(&mut reduced);
        axes.push(second);
        let sides = if direction == Direction::DownColumns { [axes.len() - 1, place] } else { [place, axes.len() - 1] };
        let tiles_in_group: usize =
            axes[place + usize::from(direction != Direction::Whole)..].iter().map(Axis::tiles).product();
        let tiling = Tiling { axes, sides };

        let depth = if direction == Direction::DownColumns { rows.extent.div_ceil(fold::ROWS_AT_ONCE) } else { 1 };
        let tiles_in_part = (MAX_DEPTH / depth).min(MAX_PART / tiling.area());
        let parts = tiles_in_group.div_ceil(tiles_in_part);
        Self { op, expr, inputs, output, tiling, direction, direct, tiles_in_group, tiles_in_part, parts }
    }

    /// Writes the `len` totals of each part to `target`, one part after the other.
    fn reduce_into(&self, target: Operand, len: usize) -> Checked {
        let cost = self.tiles_in_part.min(self.tiles_in_group) * self.tiling.area() * self.expr.code.len();
        let parts = self.tiling.count() / self.tiles_in_group * self.parts;
        parallel::try_split(parts, cost, &|parts| self.reduce_parts(parts, &target, len))
    }

    /// Reduces a range of parts, which are numbered on through all the groups.
    fn reduce_parts(&self, parts: Range<usize>, target: &Operand, len: usize) -> Checked {
        let Self { direction, tiles_in_group, tiles_in_part, .. } = *self;
        let dtype = target.dtype;
        let fold = fold::choose(self.op, dtype, direction != Direction::DownColumns);
        let neutral = match dtype {
            DType::Bool => Operand::constant(neutral(self.op).max(0.0), dtype),
            _ => Operand::constant(neutral(self.op), dtype),
        };
        let mut evaluator = (!self.direct).then(|| Evaluator::new(self.expr, self.inputs, &[], &self.tiling));
        let mut blocks = MaybeUninit::<[[f64; MAX_TOTALS]; 2]>::uninit();
        let totals = Patch::packed(blocks.as_mut_ptr(), 0);
        let spare = totals.at::<f64>(0, MAX_TOTALS);

        let first_tile = |part| part / self.parts * tiles_in_group + part % self.parts * tiles_in_part;
        let (mut part, mut done) = (parts.start % self.parts, 0);
        self.tiling.visit(first_tile(parts.start)..first_tile(parts.end), &mut |tile| {
            let [rows, columns] = tile.size;
            let (size, side) = match direction {
                Direction::AlongRows => (tile.size, 0),
                Direction::DownColumns => (tile.size, 1),
                Direction::Whole => ([1, rows * columns], 0),
            };
            let totals_size = [1, size[side]];
            // SAFETY: the tile lies within the inputs and its totals fit their block. Each part has its own results.
            unsafe {
                if done == 0 {
                    neutral.read(0, [0, 0], totals_size, totals);
                }
                let mut values = match &mut evaluator {
                    None => tile.patch(&self.inputs[0]),
                    Some(evaluator) => {
                        evaluator.run(tile)?;
                        evaluator.result(self.expr.outputs[0].into(), columns)
                    }
                };
                if values.steps[1] == 0 {
                    values.copy_to(Patch::packed(spare, columns), tile.size, dtype);
                    values = Patch::packed(spare, columns);
                }
                fold(values, size, totals.start);
                done += 1;
                if done == tiles_in_part.min(tiles_in_group - part * tiles_in_part) {
                    let start = target.element(part * len + tile.position(self.output));
                    totals.copy_to(
                        Patch { start, steps: [0, self.tiling.steps(self.output)[side]] },
                        totals_size,
                        dtype,
                    );
                    (part, done) = (if part + 1 == self.parts { 0 } else { part + 1 }, 0);
                }
            }
            Ok(())
        })
    }
}

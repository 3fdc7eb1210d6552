//! Kernels that work along rows: reductions, softmax and scans.

use super::map::{map, step_by_step};
use super::{EACH, last_dim, scratch};
use crate::backend::gpu::call::{Call, fits, tuning};
use crate::backend::gpu::template::{Template, wgsl};
use crate::backend::gpu::tuning::{MAX_STEPS, Parameters};
use crate::backend::{Array, Binary, Expr, Instr, Reduction, Unary};
use crate::layout::{DType, Result, Shape};

static LANES: &str = wgsl!("lanes");
static REDUCE: Template = Template(&[LANES, wgsl!("reduce")]);
static SOFTMAX: Template = Template(&[LANES, wgsl!("softmax")]);
static SCAN: Template = Template(&[EACH, wgsl!("scan")]);

/// How rows are shared out among threads.
struct Sharing {
    tuning: &'static Parameters,
    /// Whether threads may work on a row together, which takes barriers.
    shared: bool,
    /// The threads on one chunk, and whether they are neighbours.
    lanes: usize,
    adjacent: bool,
    /// The pieces of a row, which a second dispatch combines if there are several.
    chunks: usize,
}

impl Sharing {
    /// `adjacent` says that a row's elements are neighbours in memory, as the threads that read them should then be.
    fn new(rows: usize, len: usize, adjacent: bool) -> Result<Self> {
        const WARP: usize = 32;
        const LEAST_PER_LANE: usize = 4;
        let tuning = tuning()?;
        let shared = len >= tuning.shared_row;
        let spare = tuning.busy_threads.div_ceil(rows.max(1));
        let wanted = spare.max(if adjacent { WARP } else { 1 }).max(len / tuning.serial_len);
        let lanes = if shared { wanted.min(len / LEAST_PER_LANE).next_power_of_two().min(tuning.threads) } else { 1 };
        let per_lane = len.div_ceil(lanes);
        let chunks = per_lane.div_ceil(tuning.serial_len).min(spare / lanes).max(per_lane.div_ceil(MAX_STEPS)).max(1);
        Ok(Self { tuning, shared, lanes, adjacent, chunks })
    }

    fn run(&self, call: &mut Call, jobs: usize) -> Result<()> {
        let group_jobs = self.tuning.threads / self.lanes;
        call.flag("SHARED", self.shared).size("jobs", jobs).size("lanes", self.lanes);
        call.size("lane_step", if self.adjacent { 1 } else { group_jobs });
        call.run(jobs.div_ceil(group_jobs), self.tuning.threads)
    }
}

pub fn reduce(op: Reduction, expr: &Expr, dims: usize, inputs: &[Array], output: &Array) -> Result<()> {
    if fits(inputs, &[], 2) {
        return reduce_chunks(op, expr, dims, inputs, None, output);
    }
    let values = step_by_step(expr, inputs, inputs[0].shape())?;
    reduce_chunks(op, &Expr::identity(values[0].dtype()), dims, &values, None, output)
}

/// `carried` holds the indices that the elements had, if they are the winners of an earlier round.
fn reduce_chunks(
    op: Reduction,
    expr: &Expr,
    dims: usize,
    inputs: &[Array],
    carried: Option<&Array>,
    output: &Array,
) -> Result<()> {
    let (shape, dtype) = (inputs[0].shape(), expr.dtype(expr.outputs[0]));
    let kept = shape.len() - dims;
    let (rows, len) = (output.layout.numel(), shape[kept..].iter().product());
    let adjacent = inputs.iter().any(|input| input.layout.dims().skip(kept).any(|(size, step)| size > 1 && step == 1));
    let sharing = Sharing::new(rows, len, adjacent)?;
    let chunk_len = len.div_ceil(sharing.chunks);
    let chunks = len.div_ceil(chunk_len.max(1)).max(1);

    let finds_index = matches!(op, Reduction::ArgMax | Reduction::ArgMin);
    let (values, indices) = match chunks {
        1 if finds_index => (None, Some(output.clone())),
        1 => (Some(output.clone()), None),
        _ => {
            let indices = finds_index.then(|| scratch(DType::I32, &[rows, chunks])).transpose()?;
            (Some(scratch(dtype, &[rows, chunks])?), indices)
        }
    };
    let mut call = Call::new(&REDUCE, dtype, shape);
    call.evaluate(expr, 0, inputs, &[]);
    if let Some(carried) = carried {
        call.read("carried", carried).flag("CARRIED", true);
    }
    call.axis("row", 0..kept).axis("item", kept..shape.len()).size("chunks", chunks).size("chunk_len", chunk_len);
    for (name, flag, array) in [("values", "VALUES", &values), ("indices", "INDICES", &indices)] {
        if let Some(array) = array {
            call.write(name, array).flag(flag, true);
        }
    }
    let kind = match op {
        Reduction::Sum => "SUM",
        Reduction::Prod => "PRODUCT",
        _ => "EXTREME",
    };
    call.flag(kind, true).flag("FLOAT", dtype.is_float());
    call.flag("LARGEST", matches!(op, Reduction::Max | Reduction::ArgMax));
    sharing.run(&mut call, rows * chunks)?;
    match values {
        Some(values) if chunks > 1 => reduce_chunks(op, &Expr::identity(dtype), 1, &[values], indices.as_ref(), output),
        _ => Ok(()),
    }
}

pub fn softmax(log: bool, source: &Array, output: &Array) -> Result<()> {
    let (kept, len, step) = last_dim(source);
    let rows = output.layout.numel() / len.max(1);
    let sharing = Sharing::new(rows, len, step == 1)?;
    if sharing.chunks > 1 {
        return long_softmax(log, source, output);
    }
    let mut call = Call::new(&SOFTMAX, DType::F32, source.shape());
    call.read("source", source).axis("row", 0..kept).write("result", output);
    sharing.run(call.flag("LOG", log).size("len", len).step("step", step), rows)
}

/// Softmax by its formula, for rows that are too long for one workgroup.
fn long_softmax(log: bool, source: &Array, output: &Array) -> Result<()> {
    let mut kept = Shape::from(source.shape());
    kept.pop();
    kept.push(1);
    let mut inputs = vec![source.clone()];
    let mut expr = Expr::default();
    let load = |expr: &mut Expr, input| expr.push(Instr::Load(input), DType::F32);
    // Reduces what has been computed so far, and loads the result.
    let mut fold = |op, expr: &mut Expr, value| {
        let folded = scratch(DType::F32, &kept)?;
        reduce(op, &expr.clone().returning(value), 1, &inputs, &folded)?;
        inputs.push(folded.view(folded.layout.expand(source.shape())));
        Result::Ok(load(expr, inputs.len() as u16 - 1))
    };
    let x = load(&mut expr, 0);
    let peak = fold(Reduction::Max, &mut expr, x)?;
    let shifted = expr.binary(Binary::Sub, x, peak);
    let exponential = expr.unary(Unary::Exp, shifted);
    let sum = fold(Reduction::Sum, &mut expr, exponential)?;
    let result = if log {
        let log_sum = expr.unary(Unary::Log, sum);
        expr.binary(Binary::Sub, shifted, log_sum)
    } else {
        expr.binary(Binary::Div, exponential, sum)
    };
    map(&expr.returning(result), &inputs, std::slice::from_ref(output))
}

/// A thread scans a chunk. For longer rows the chunks' totals are scanned first, in the same way.
pub fn scan(product: bool, dim: usize, source: &Array, output: &Array) -> Result<()> {
    const CHUNK: usize = 256;
    let inner = source.shape()[dim + 1..].iter().product();
    let order: Shape = (0..source.layout.rank()).filter(|&other| other != dim).chain([dim]).collect();
    let source = &source.view(source.layout.permute(&order));
    let (kept, len, step) = last_dim(source);
    let (rows, chunks) = (output.layout.numel() / len.max(1), len.div_ceil(CHUNK));
    let pass = |result: &Array, totals: bool, carried: Option<&Array>| {
        let mut call = Call::new(&SCAN, source.dtype(), source.shape());
        call.read("source", source).axis("row", 0..kept).write("result", result);
        if let Some(carried) = carried {
            call.read("carried", carried).flag("CARRIED", true);
        }
        call.constant("CHUNK", CHUNK).flag("PRODUCT", product).flag("TOTALS", totals);
        call.size("len", len).size("inner", inner).size("chunks", chunks).step("step", step);
        call.each(rows * chunks, len.min(CHUNK))
    };
    if chunks <= 1 {
        return pass(output, false, None);
    }
    let (totals, carried) = (scratch(source.dtype(), &[rows, chunks])?, scratch(source.dtype(), &[rows, chunks])?);
    pass(&totals, true, None)?;
    scan(product, 1, &totals, &carried)?;
    pass(output, false, Some(&carried))
}

//! Kernels that move elements by their index or value: gather, scatter-add and sort.

use super::{EACH, last_dim, map, pinned, scratch};
use crate::backend::Array;
use crate::backend::gpu::call::{Call, tuning};
use crate::backend::gpu::template::{Template, wgsl};
use crate::backend::gpu::tuning::MAX_STEPS;
use crate::layout::{DType, Fault, Result, Shape};

static GATHER: Template = Template(&[EACH, wgsl!("gather")]);
static SCATTER: Template = Template(&[EACH, wgsl!("scatter")]);
static SCATTER_SORTED: Template = Template(&[EACH, wgsl!("scatter_sorted")]);
static SORT_RUNS: Template = Template(&[EACH, wgsl!("sort_runs")]);
static SORT_MERGE: Template = Template(&[EACH, wgsl!("sort_merge")]);

/// Up to this many elements, comparing each with all is as quick as sorting.
const RUN: usize = 64;

pub fn gather(dim: usize, source: &Array, index: &Array, output: &Array) -> Result<()> {
    let mut call = Call::new(&GATHER, source.dtype(), index.shape());
    call.read("source", &pinned(source, dim..dim + 1)).read("index", index).axis("item", 0..index.layout.rank());
    call.write("result", output).faults().size("size", source.shape()[dim]).step("step", source.layout.strides[dim]);
    call.each(output.layout.numel(), 1)
}

/// Each output has one owner, which adds in the order of the values. That makes the result repeatable.
pub fn scatter_add(dim: usize, values: &Array, index: &Array, output: &Array) -> Result<()> {
    let (len, work) = (index.shape()[dim], output.layout.numel());
    if work == 0 {
        return if index.layout.numel() == 0 { Ok(()) } else { Err(Fault::IndexOutOfRange.into()) };
    }
    if len > RUN && (len > MAX_STEPS || work.saturating_mul(len) > tuning()?.scatter_work) {
        return scatter_sorted(dim, values, index, output);
    }
    let mut call = scatter_call(&SCATTER, dim, values, &[("index", index)], output);
    call.faults().step("index_step", index.layout.strides[dim]).each(work, len)
}

/// A call with one item for each element of `result`, whose operands are left at the start of `dim`.
fn scatter_call(
    template: &'static Template,
    dim: usize,
    values: &Array,
    others: &[(&'static str, &Array)],
    result: &Array,
) -> Call {
    let shape = result.shape();
    let mut call = Call::new(template, values.dtype(), shape);
    for (name, array) in [("values", values)].iter().chain(others) {
        call.read(name, &pinned(array, dim..dim + 1));
    }
    call.axis("item", 0..shape.len()).write("result", result);
    call.size("size", shape[dim]).size("inner", shape[dim + 1..].iter().product());
    call.size("len", values.shape()[dim]).step("step", values.layout.strides[dim]);
    call
}

fn scatter_sorted(dim: usize, values: &Array, index: &Array, output: &Array) -> Result<()> {
    // An index that is broadcast, as an embedding's is, is sorted only once.
    let rank = index.layout.rank();
    let others = || (0..rank).filter(|&other| other != dim);
    let mut distinct = index.clone();
    others().filter(|&other| index.layout.strides[other] == 0).for_each(|other| distinct.layout.shape[other] = 1);
    let distinct = distinct.view(distinct.layout.permute(&others().chain([dim]).collect::<Shape>()));
    let order = scratch(DType::I32, distinct.shape())?;
    let keys = sort(false, &distinct, &order)?;
    let back: Shape = (0..dim).chain([rank - 1]).chain(dim..rank - 1).collect();
    let [keys, order] = [keys, order].map(|array| array.view(array.layout.permute(&back).expand(index.shape())));

    let len = index.shape()[dim];
    let block = len.isqrt();
    let mut shape = Shape::from(output.shape());
    shape[dim] = len / block;
    let totals = scratch(values.dtype(), &shape)?;
    let operands = [("keys", &keys), ("order", &order), ("totals", &totals)];
    let mut call = scatter_call(&SCATTER_SORTED, dim, values, &operands[..2], &totals);
    call.flag("TOTALS", true).size("block", block).each(totals.layout.numel(), block)?;
    let mut call = scatter_call(&SCATTER_SORTED, dim, values, &operands, output);
    call.faults().size("block", block).each(output.layout.numel(), block)
}

pub fn argsort(descending: bool, source: &Array, output: &Array) -> Result<()> {
    if source.shape() == output.shape() {
        return sort(descending, source, output).map(drop);
    }
    let mut order = scratch(DType::I32, source.shape())?;
    sort(descending, source, &order)?;
    order.layout.shape.copy_from_slice(output.shape());
    map::copy(&order, output)
}

/// A stable merge sort along the last dim. It returns the sorted keys, which for ascending `int32` are the values.
fn sort(descending: bool, source: &Array, order: &Array) -> Result<Array> {
    let (kept, len, step) = last_dim(source);
    let work = source.layout.numel();
    let temporary = || scratch(DType::I32, source.shape());
    let order_of = |run: usize| if run < len { temporary() } else { Ok(order.clone()) };

    let mut run = RUN;
    let mut sorted = (temporary()?, order_of(run)?);
    let mut call = Call::new(&SORT_RUNS, source.dtype(), source.shape());
    call.read("source", source).axis("row", 0..kept).write("keys", &sorted.0).write("order", &sorted.1);
    call.constant("RUN", RUN).flag("FLOAT", source.dtype().is_float()).step("flip", -isize::from(descending));
    call.size("len", len).step("step", step).each(work, len.min(RUN))?;
    drop(call);
    while run < len {
        let merged = (temporary()?, order_of(2 * run)?);
        let mut call = Call::new(&SORT_MERGE, DType::I32, &[]);
        call.read("old_keys", &sorted.0)
            .read("old_order", &sorted.1)
            .write("keys", &merged.0)
            .write("order", &merged.1);
        call.size("len", len).size("run", run).each(work, run.ilog2() as usize)?;
        (sorted, run) = (merged, 2 * run);
    }
    Ok(sorted.0)
}

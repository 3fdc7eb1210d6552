//! Applies a primitive op: computes its result with the kernels, and records it if gradients are wanted.

use super::exec::{self, Arrays};
use super::formula::Formula;
use super::node::{Node, Record};
use super::observer::notify;
use super::{Op, Tensor, View, factor, is_grad_enabled};
use crate::backend::{Array, Binary, Expr, Instr, Kernel, Reduction};
use crate::layout::{DType, Layout, Result, Shape, checked_numel, ensure};

/// Applies `op` to inputs that the caller has validated, but for their devices and broadcasting.
pub fn apply(op: Op, inputs: &[&Tensor]) -> Result<Tensor> {
    let device = inputs[0].device();
    let mut tracked = false;
    for input in inputs {
        input.ensure_not_escaped()?;
        let other = input.device();
        ensure!(other == device, Device, "expected tensors on one device, got {device} and {other}");
        if is_grad_enabled() {
            input.ensure_history_is_current()?;
            tracked |= input.requires_grad();
        }
    }
    let mut extra = None;
    let mut output = match &op {
        Op::View(view) => view_of(inputs[0], view)?,
        _ => evaluate(&op, inputs, tracked.then_some(&mut extra))?.into(),
    };
    if tracked && output.dtype().is_float() {
        let record = Record { extra, ..Record::new(&op, inputs, &output) };
        output = output.with_node(Some(Node::new(Some(record))));
    }
    notify(|observer| observer.applied(&op, inputs, &output))?;
    Ok(output)
}

fn view_of(input: &Tensor, view: &View) -> Result<Tensor> {
    if let View::Reshape(shape) | View::Expand(shape) = view {
        checked_numel(shape)?;
    }
    match view.of(input.layout()) {
        Some(layout) => Ok(input.alias(layout)),
        None => view_of(&exec::copy(&input.array())?.into(), view),
    }
}

/// `extra` is present if the op is being recorded, and receives what its rule needs besides inputs and output.
fn evaluate(op: &Op, inputs: &[&Tensor], extra: Option<&mut Option<Array>>) -> Result<Array> {
    let (shape, dtype) = (inputs[0].shape(), inputs[0].dtype());
    let run = |kernel: Kernel, shape: &[usize], dtype| exec::compute(&kernel, &stored(inputs)?, shape, dtype);
    match *op {
        Op::Unary(op) => map(Instr::Unary(op, 0), op.result(dtype), inputs),
        Op::Binary(op) => map(Instr::Binary(op, 0, 1), op.result(dtype), inputs),
        Op::Curve(curve) => {
            let formula = Formula::over(inputs);
            formula.launch(curve.value(formula.operand(0)).reg)
        }
        Op::Select => map(Instr::Select(0, 1, 2), inputs[1].dtype(), inputs),
        Op::Cast(dtype) => map(Instr::Cast(0), dtype, inputs),
        Op::Require(fault) => map(Instr::Require(fault, 0, 1), inputs[1].dtype(), inputs),
        Op::Copy => exec::dense(inputs[0].array()),
        Op::Upload => inputs[0].upload(),
        Op::Overwrite(ref view) => overwrite(inputs[0], view, inputs[1]),
        Op::Cat { dim, ref starts } => cat(inputs, dim, starts),
        Op::Reduce { op, ref dims, keepdim } => reduce(inputs[0], op, dims, keepdim),
        Op::Scan { product, dim } => run(Kernel::Scan { product, dim }, shape, dtype),
        Op::Softmax { log } => run(Kernel::Softmax { log }, shape, dtype),
        Op::CrossEntropy { ignored } => cross_entropy(inputs[0], inputs[1], inputs[2], ignored),
        Op::Argsort { descending, count } => {
            run(Kernel::Argsort { descending }, &resized(shape, shape.len() - 1, count), DType::I32)
        }
        Op::Matmul => {
            let last = shape.len() - 1;
            product(inputs, &resized(shape, last, inputs[1].shape()[last]), |epilogue| Kernel::Matmul { epilogue })
        }
        Op::Conv { pass, window, groups, ref shape } => {
            product(inputs, shape, |epilogue| Kernel::Conv { pass, window, groups, epilogue })
        }
        Op::MaxPool { window, ref shape } => {
            let Some(extra) = extra else { return run(Kernel::MaxPool(window), shape, dtype) };
            let device = inputs[0].device();
            let outputs = [exec::allocate(shape, dtype, device)?, exec::allocate(shape, DType::I32, device)?];
            exec::launch(&Kernel::MaxPool(window), &stored(inputs)?, &outputs)?;
            let [values, positions] = outputs;
            *extra = Some(positions);
            Ok(values)
        }
        Op::MaxUnpool { window, ref shape } => run(Kernel::MaxUnpool(window), shape, dtype),
        Op::Gather { dim } => run(Kernel::Gather { dim }, inputs[1].shape(), dtype),
        Op::ScatterAdd { dim, size } => run(Kernel::ScatterAdd { dim }, &resized(shape, dim, size), dtype),
        Op::Det(part) => factor::determinant(inputs[0], part),
        Op::Solve { checked } => factor::solve(inputs[0], inputs[1], checked),
        Op::Cholesky => run(Kernel::Cholesky, shape, dtype),
        Op::View(_) | Op::Custom => unreachable!("these compute no array"),
    }
}

fn stored(inputs: &[&Tensor]) -> Result<Arrays> {
    inputs.iter().map(|input| exec::stored(input.array())).collect()
}

fn resized(shape: &[usize], dim: usize, size: usize) -> Shape {
    let mut shape = Shape::from(shape);
    shape[dim] = size;
    shape
}

/// One instruction over broadcast inputs.
fn map(instr: Instr, dtype: DType, inputs: &[&Tensor]) -> Result<Array> {
    let run = |arrays: &mut [Array]| {
        let kernel = Kernel::elementwise(instr, dtype, arrays)?;
        exec::compute(&kernel, arrays, arrays[0].shape(), dtype)
    };
    match inputs {
        [a] => run(&mut [a.array()]),
        [a, b] => run(&mut [a.array(), b.array()]),
        _ => run(&mut [inputs[0].array(), inputs[1].array(), inputs[2].array()]),
    }
}

fn overwrite(base: &Tensor, view: &View, value: &Tensor) -> Result<Array> {
    let output = exec::copy(&base.array())?;
    let region = view.of(&output.layout).expect("slices and diagonals always have a layout");
    exec::copy_into(&value.array(), output.view(region))?;
    Ok(output)
}

fn cat(inputs: &[&Tensor], dim: usize, starts: &[usize]) -> Result<Array> {
    let shape = resized(inputs[0].shape(), dim, starts[inputs.len()]);
    let output = exec::allocate(&shape, inputs[0].dtype(), inputs[0].device())?;
    let place = |(input, &start): (&&Tensor, _)| {
        (input.array(), output.view(output.layout.slice(dim, start, input.shape()[dim], 1)))
    };
    exec::assemble(&inputs.iter().zip(starts).map(place).collect::<Vec<_>>(), output.dtype())?;
    Ok(output)
}

fn reduce(input: &Tensor, op: Reduction, dims: &[usize], keepdim: bool) -> Result<Array> {
    let mut order: Shape = (0..input.ndim()).filter(|dim| !dims.contains(dim)).collect();
    let kept = order.len();
    order.extend(dims);
    let source = Array { buffer: input.cell().read(), layout: input.layout().permute(&order) };
    let dtype = if matches!(op, Reduction::ArgMax | Reduction::ArgMin) { DType::I32 } else { input.dtype() };
    let kernel = Kernel::Reduce { op, expr: Expr::identity(input.dtype()), dims: dims.len() };
    let mut output = exec::compute(&kernel, std::slice::from_ref(&source), &source.shape()[..kept], dtype)?;
    if keepdim {
        let shape = dims.iter().fold(Shape::from(input.shape()), |shape, &dim| resized(&shape, dim, 1));
        output.layout = Layout::contiguous(&shape);
    }
    Ok(output)
}

fn cross_entropy(logits: &Tensor, labels: &Tensor, count: &Tensor, ignored: i32) -> Result<Array> {
    let log_probs = evaluate(&Op::Softmax { log: true }, &[logits], None)?.into();
    let classes = exec::indices(logits.shape()[logits.ndim() - 1], logits.device()).into();
    let formula = Formula::over(&[&log_probs, &classes, labels, count]);
    let [log_prob, class, label, count] = [0, 1, 2, 3].map(|i| formula.operand(i));
    // Dividing each term leaves no kernel to run after the sum.
    let term = (-log_prob).only_if(class.eq(label).and(label.ne(f64::from(ignored))), 0.0) / count;
    reduce(&formula.launch(term.reg)?.into(), Reduction::Sum, &(0..logits.ndim()).collect::<Shape>(), false)
}

/// A matmul or convolution, which adds a third input in its epilogue.
fn product(inputs: &[&Tensor], shape: &[usize], kernel: impl FnOnce(Option<Expr>) -> Kernel) -> Result<Array> {
    let dtype = inputs[0].dtype();
    let mut arrays = stored(&inputs[..2])?;
    let epilogue = inputs.get(2).map(|bias| {
        arrays.push(Array { buffer: bias.cell().read(), layout: bias.layout().expand(shape) });
        let mut expr = Expr::default();
        let [product, bias] = [0, 1].map(|input| expr.push(Instr::Load(input), dtype));
        let sum = expr.binary(Binary::Add, product, bias);
        expr.returning(sum)
    });
    exec::compute(&kernel(epilogue), &arrays, shape, dtype)
}

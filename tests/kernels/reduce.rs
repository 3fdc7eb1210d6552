//! Reductions over any of the dims of any layout.

use gradlens::backend::{Array, Binary, Expr, Kernel, Reduction};
use gradlens::layout::{DType, Layout};

use crate::functions::binary;
use crate::map::Program;
use crate::support::{Grid, Rig, describe};

const ALL: [Reduction; 6] =
    [Reduction::Sum, Reduction::Prod, Reduction::Max, Reduction::Min, Reduction::ArgMax, Reduction::ArgMin];

fn twin(op: Reduction, row: &[f64], dtype: DType) -> f64 {
    let fold = |op, start| row.iter().fold(start, |total, &value| binary(op, total, value, dtype));
    let first = |extreme| row.iter().position(|&value| value == extreme || value.is_nan()).unwrap() as f64;
    match op {
        Reduction::Sum => fold(Binary::Add, 0.0),
        Reduction::Prod => fold(Binary::Mul, 1.0),
        Reduction::Max => fold(Binary::Max, row[0]),
        Reduction::Min => fold(Binary::Min, row[0]),
        Reduction::ArgMax => first(fold(Binary::Max, row[0])),
        Reduction::ArgMin => first(fold(Binary::Min, row[0])),
    }
}

/// Checks the reduction of the last `dims` dims of `values`, which `expr` gives, if the contract allows it.
async fn check(rig: &Rig, op: Reduction, expr: Expr, inputs: &[Array], values: &Grid, dims: usize) {
    let (kept, reduced) = values.shape.split_at(values.shape.len() - dims);
    let arithmetic = matches!(op, Reduction::Sum | Reduction::Prod);
    if if arithmetic { values.dtype == DType::Bool } else { reduced.contains(&0) } {
        return;
    }
    let dtype = if matches!(op, Reduction::ArgMax | Reduction::ArgMin) { DType::I32 } else { values.dtype };
    let kernel = Kernel::Reduce { op, expr, dims };
    let expected: Vec<_> = values.rows(dims).map(|row| twin(op, row, values.dtype)).collect();
    rig.run(&kernel, inputs, dtype, kept).await.assert_equals(&expected, &describe(&kernel, inputs));
}

/// Values whose reduction is exact in any order.
fn exact_values(rig: &mut Rig, op: Reduction, dtype: DType, shape: &[usize]) -> Grid {
    let grid = match op {
        Reduction::Prod if dtype == DType::I32 => Grid::from_fn(dtype, shape, |_| rig.pick(&[-3.0, 1.0, 5.0])),
        Reduction::Prod => Grid::from_fn(dtype, shape, |_| rig.pick(&[-1.0, 1.0])),
        _ => {
            let bound = rig.pick(&[1, 50]);
            rig.integers(dtype, shape, bound)
        }
    };
    rig.sprinkle(grid)
}

pub async fn reductions(rig: &mut Rig) {
    for _ in 0..rig.trials(800) {
        let (op, dtype, shape) = (rig.pick(&ALL), rig.dtype(DType::Bool), rig.shape(0..=4, 3000));
        let (input, values) = rig.input(&shape, |rig, shape| exact_values(rig, op, dtype, shape));
        let dims = rig.rng.usize(..=shape.len());
        check(rig, op, Expr::identity(dtype), &[input], &values, dims).await;
    }
}

pub async fn reductions_of_expressions(rig: &mut Rig) {
    for _ in 0..rig.trials(300) {
        let (shape, len) = (rig.shape(1..=4, 3000), rig.rng.usize(1..8));
        let Program { expr, inputs, registers } = Program::random(rig, &shape, len);
        let values = &registers[len - 1];
        let sum_is_exact = values.values.iter().map(|value| value.abs()).sum::<f64>() < 1e7;
        let op = if sum_is_exact && rig.rng.bool() { Reduction::Sum } else { rig.pick(&ALL[2..]) };
        let dims = rig.rng.usize(1..=shape.len());
        check(rig, op, expr.returning(len as u16 - 1), &inputs, values, dims).await;
    }
}

/// Rows so long that they are reduced in parts, along memory and across it.
pub async fn long_reductions(rig: &mut Rig) {
    let shapes: [&[usize]; 4] = [&[140_001], &[2, 135_000], &[3, 40, 1100], &[1030, 150]];
    for (shape, op) in shapes.into_iter().zip([Reduction::ArgMax, Reduction::Sum, Reduction::Sum, Reduction::Min]) {
        let values = rig.integers(DType::F32, shape, 50);
        let stored = rig.upload(&values);
        for shift in 0..shape.len() {
            let order: Vec<_> = (0..shape.len()).map(|dim| (dim + shift) % shape.len()).collect();
            let input = stored.view(stored.layout.permute(&order));
            let values = values.view(&input.layout);
            check(rig, op, Expr::identity(DType::F32), &[input], &values, 1.max(shape.len() - 1)).await;
        }
    }
}

/// Added one by one in `float32`, these sums would be off by several percent.
pub async fn long_sums_stay_accurate(rig: &mut Rig) {
    let stored = rig.upload(&Grid::from_fn(DType::F32, &[2000], |_| 0.1));
    for (kept, strides) in [(1, [0, 0, 1]), (2, [1, 0, 2])] {
        let mut input = stored.view(Layout::contiguous(&[kept, 4000, 1000]));
        input.layout.strides = strides[..].into();
        let kernel = Kernel::Reduce { op: Reduction::Sum, expr: Expr::identity(DType::F32), dims: 2 };
        let sums = rig.run(&kernel, &[input], DType::F32, &[kept]).await;
        sums.assert_near(&vec![400_000.0; kept], 5e-6, 0.0, "a long sum");
    }
}

//! Kernels at the sizes where they take several dispatches or meet one of WebGPU's limits, and its traps for floats.

use gradlens::backend::{Array, Binary, Expr, Instr, Kernel, Reduction, Storage, Unary, gpu};
use gradlens::layout::{DType, Fault, Layout};

use super::{launch, sum_of};
use crate::support::{Grid, Rig};

pub async fn more_buffers_than_bindings(rig: &mut Rig) {
    let inputs: Vec<_> = (0..40).map(|i| rig.upload(&Grid::from_fn(DType::F32, &[3], |j| (i * j) as f64))).collect();
    let expr = sum_of(40, DType::F32);
    rig.run(&Kernel::Map(expr.clone()), &inputs, DType::F32, &[3]).await.assert_equals(&[0.0, 780.0, 1560.0], "map");
    let kernel = Kernel::Reduce { op: Reduction::Sum, expr, dims: 1 };
    rig.run(&kernel, &inputs, DType::F32, &[]).await.assert_equals(&[2340.0], "reduce");

    let constants: Vec<_> = (0..1100).map(|_| rig.constant(1.0, DType::F32, &[2])).collect();
    let kernel = Kernel::Map(sum_of(1100, DType::F32));
    rig.run(&kernel, &constants, DType::F32, &[2]).await.assert_equals(&[1100.0; 2], "more parameters than fit");
}

pub async fn more_workgroups_than_a_dim_holds(rig: &mut Rig) {
    // Its workgroups are small, so far less work passes 65,535 of them.
    gpu::force_tuning(gpu::Tuning::Software);
    let rows = 600_000;
    let counting = rig.virtual_array(Storage::Index, DType::I32, Layout::contiguous(&[rows, 2]));
    let kernel = Kernel::Reduce { op: Reduction::Sum, expr: Expr::identity(DType::I32), dims: 1 };
    let expected: Vec<_> = (0..rows).map(|row| (4 * row + 1) as f64).collect();
    rig.run(&kernel, &[counting], DType::I32, &[rows]).await.assert_equals(&expected, "sums of many rows");
}

pub async fn long_rows(rig: &mut Rig) {
    let len = 140_003;
    let values = rig.integers(DType::F32, &[len], 5);
    let row = [rig.upload(&values)];

    let running = values.values.iter().scan(0.0, |sum, value| Some(*sum + value).inspect(|next| *sum = *next));
    let scanned = rig.run(&Kernel::Scan { product: false, dim: 0 }, &row, DType::F32, &[len]).await;
    scanned.assert_equals(&running.collect::<Vec<_>>(), "scan");

    let mut order: Vec<_> = (0..len).collect();
    order.sort_by_key(|&i| -values.values[i] as i32);
    let sorted = rig.run(&Kernel::Argsort { descending: true }, &row, DType::I32, &[len]).await;
    sorted.assert_equals(&order.into_iter().map(|i| i as f64).collect::<Vec<_>>(), "sort");

    let sum: f64 = values.values.iter().map(|value| value.exp()).sum();
    for log in [false, true] {
        let shares = values.values.iter().map(|value| if log { value - sum.ln() } else { value.exp() / sum });
        let actual = rig.run(&Kernel::Softmax { log }, &row, DType::F32, &[len]).await;
        actual.assert_near(&shares.collect::<Vec<_>>(), 2e-5, 0.0, "softmax");
    }
}

pub async fn long_scatter_adds(rig: &mut Rig) {
    let (len, slots, width) = (20_011, 50, 3);
    let values = rig.integers(DType::F32, &[len, width], 9);
    for index_width in [1, width] {
        // Most indices are the same, and one slot gets none.
        let mut index = Grid::from_fn(DType::I32, &[len, index_width], |_| rig.rng.i32(-150..49).max(0).into());
        let mut expected = vec![0.0; slots * width];
        for (i, value) in values.values.iter().enumerate() {
            expected[index.values[i / width * index_width + i % index_width] as usize * width + i % width] += value;
        }
        for stray in [None, Some(-1.0), Some(slots as f64)] {
            index.values[7] = stray.unwrap_or(index.values[7]);
            let stored = rig.place(&index);
            let inputs = [rig.place(&values), stored.view(stored.layout.expand(&values.shape))];
            match rig.try_run(&Kernel::ScatterAdd { dim: 0 }, &inputs, [(DType::F32, &[slots, width])]).await {
                Ok([sums]) if stray.is_none() => sums.assert_equals(&expected, "scatter-add"),
                outcome => assert!(outcome.unwrap_err().to_string().contains(Fault::IndexOutOfRange.message())),
            }
        }
    }
}

fn floats(rig: &Rig, values: &[f64]) -> Array {
    rig.upload(&Grid::from_fn(DType::F32, &[values.len()], |i| values[i]))
}

pub async fn infinite_masks(rig: &mut Rig) {
    let hidden = f64::NEG_INFINITY;
    let shown = Grid::from_fn(DType::F32, &[64], |i| if i % 63 == 0 { 1.5 } else { hidden });
    let inputs = [rig.upload(&shown), rig.constant(2.0, DType::F32, &[64])];
    let scores = [launch(&Kernel::Map(sum_of(2, DType::F32)), &inputs, DType::F32, &[64])];
    for (log, share, none) in [(false, 0.5, 0.0), (true, 0.5f64.ln(), hidden)] {
        let expected: Vec<_> = shown.values.iter().map(|value| if value.is_finite() { share } else { none }).collect();
        rig.run(&Kernel::Softmax { log }, &scores, DType::F32, &[64])
            .await
            .assert_near(&expected, 1e-6, 0.0, "softmax");
    }
    let peak = Kernel::Reduce { op: Reduction::Max, expr: Expr::identity(DType::F32), dims: 1 };
    rig.run(&peak, &scores, DType::F32, &[]).await.assert_equals(&[3.5], "the peak");
    rig.run(&peak, &[rig.constant(hidden, DType::F32, &[9])], DType::F32, &[])
        .await
        .assert_equals(&[hidden], "all masked");
}

pub async fn extreme_arguments(rig: &mut Rig) {
    type Twin = fn(f64) -> f64;
    let unary: [(_, &[f64], Twin); 6] = [
        (Unary::Tanh, &[44.0, 45.0, 1000.0, -1e30, 1e-30], f64::tanh),
        (Unary::Sigmoid, &[-80.0, 90.0, -1000.0], |x| 1.0 / (1.0 + (-x).exp())),
        (Unary::Exp, &[80.0, -80.0, -1000.0, f64::NEG_INFINITY], f64::exp),
        (Unary::Sin, &[300.0, -65_536.5, 2f64.powi(70), -(2f64.powi(127))], f64::sin),
        (Unary::Cos, &[300.0, -65_536.5, 2f64.powi(70), -(2f64.powi(127))], f64::cos),
        (Unary::Cosh, &[89.0, -89.0], f64::cosh),
    ];
    for (op, arguments, twin) in unary {
        let mut expr = Expr::default();
        let x = expr.push(Instr::Load(0), DType::F32);
        let y = expr.unary(op, x);
        let actual =
            rig.run(&Kernel::Map(expr.returning(y)), &[floats(rig, arguments)], DType::F32, &[arguments.len()]).await;
        actual.assert_near(&arguments.iter().copied().map(twin).collect::<Vec<_>>(), 2e-5, 0.0, &format!("{op:?}"));
    }
    let huge = 2f64.powi(127);
    let binary = [
        (Binary::Pow, [-1.0, 2.0, -3.0], 2.0, [1.0, 4.0, 9.0]),
        (Binary::Div, [huge, -huge / 2.0, 0.0], huge, [1.0, -0.5, 0.0]),
        (Binary::Fmod, [huge, -21.0, 1e9], 7.0, [2.0, 0.0, 6.0]),
    ];
    for (op, left, right, expected) in binary {
        let mut expr = Expr::default();
        let [a, b] = [0, 1].map(|input| expr.push(Instr::Load(input), DType::F32));
        let y = expr.binary(op, a, b);
        let inputs = [floats(rig, &left), rig.constant(right, DType::F32, &[3])];
        rig.run(&Kernel::Map(expr.returning(y)), &inputs, DType::F32, &[3])
            .await
            .assert_equals(&expected, &format!("{op:?}"));
    }
}

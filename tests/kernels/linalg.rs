//! Factors and solutions, checked by multiplying them back.

use gradlens::backend::Kernel;
use gradlens::layout::{DType, Fault};

use crate::support::{Grid, Rig, describe, tolerance};

/// A batch's shape and the order of its matrices.
fn batch_and_order(rig: &mut Rig) -> (Vec<usize>, usize) {
    (rig.shape(0..=2, 4), rig.pick(&[0, 1, 2, 3, 5, 8, 16, 17, 37]))
}

/// The batch of products whose entries are sums over `k` in `0..n` of `term(matrix, row, k, column)`.
fn product(like: &Grid, n: usize, term: impl Fn(usize, usize, usize, usize) -> f64) -> Grid {
    let columns = like.shape[like.shape.len() - 1];
    Grid::from_fn(DType::F64, &like.shape, |i| {
        (0..n).map(|k| term(i / columns / n, i / columns % n, k, i % columns)).sum()
    })
}

/// An entry of one matrix in a batch.
fn entry(batch: &Grid, matrix: usize, row: usize, column: usize) -> f64 {
    let &[.., rows, columns] = &batch.shape[..] else { panic!("not a batch of matrices") };
    batch.values[(matrix * rows + row) * columns + column]
}

pub async fn lu(rig: &mut Rig) {
    for _ in 0..rig.trials(60) {
        let ((batch, n), dtype) = (batch_and_order(rig), rig.dtype(DType::F32));
        let shape = [&batch[..], &[n, n]].concat();
        let mut matrices = rig.reals(dtype, &shape, 1.0);
        if rig.rng.usize(..4) == 0 {
            // A column of zeros gives a zero pivot.
            matrices = Grid::from_fn(dtype, &shape, |i| if i % n == n / 2 { 0.0 } else { matrices.values[i] });
        }
        let inputs = [rig.place(&matrices)];
        let outputs = [(dtype, &shape[..]), (DType::I32, &shape[..shape.len() - 1]), (dtype, &batch[..])];
        let [factors, origins, signs] = rig.try_run(&Kernel::Lu, &inputs, outputs).await.unwrap();
        let case = describe(&Kernel::Lu, &inputs);

        let rebuilt = product(&factors, n, |m, row, k, column| {
            let lower = if k < row { entry(&factors, m, row, k) } else { f64::from(k == row) };
            assert!(lower.abs() <= 1.0 + 1e-6, "{case}: a pivot was not the largest of its column");
            if k <= column { lower * entry(&factors, m, k, column) } else { 0.0 }
        });
        let permuted =
            Grid::from_fn(dtype, &shape, |i| entry(&matrices, i / n / n, origins.values[i / n] as usize, i % n));
        rebuilt.assert_near(&permuted.values, 0.0, tolerance(dtype, 1e-5), &case);
        let sign =
            |origins: &[f64]| (0..n).flat_map(|i| (0..i).map(move |j| (origins[i] - origins[j]).signum())).product();
        signs.assert_equals(&origins.rows(1).map(sign).collect::<Vec<_>>(), &case);
    }
}

pub async fn solve_triangular(rig: &mut Rig) {
    for _ in 0..rig.trials(80) {
        let ((batch, n), dtype) = (batch_and_order(rig), rig.dtype(DType::F32));
        let (upper, unit, columns) = (rig.rng.bool(), rig.rng.bool(), rig.pick(&[1, 3, 4, 23]));
        let (square, shape) = ([&batch[..], &[n, n]].concat(), [&batch[..], &[n, columns]].concat());
        let noise = rig.reals(dtype, &square, 0.2);
        let matrices = Grid::from_fn(dtype, &square, |i| noise.values[i] + if i / n % n == i % n { 2.0 } else { 0.0 });
        let (sides, expected) = rig.input(&shape, |rig, shape| rig.reals(dtype, shape, 1.0));
        let (kernel, inputs) = (Kernel::SolveTriangular { upper, unit }, [rig.place(&matrices), sides]);
        let solution = rig.run(&kernel, &inputs, dtype, &shape).await;
        let rebuilt = product(&solution, n, |m, row, k, column| match () {
            _ if k == row && unit => entry(&solution, m, k, column),
            _ if k == row || (k > row) == upper => entry(&matrices, m, row, k) * entry(&solution, m, k, column),
            _ => 0.0,
        });
        rebuilt.assert_near(&expected.values, 0.0, tolerance(dtype, 1e-5), &describe(&kernel, &inputs));
    }
}

pub async fn cholesky(rig: &mut Rig) {
    for _ in 0..rig.trials(60) {
        let ((batch, n), dtype) = (batch_and_order(rig), rig.dtype(DType::F32));
        let shape = [&batch[..], &[n, n]].concat();
        let noise = rig.reals(dtype, &shape, 0.2);
        let factor = Grid::from_fn(dtype, &shape, |i| match (i / n % n).cmp(&(i % n)) {
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => 2.0 + noise.values[i],
            std::cmp::Ordering::Greater => noise.values[i],
        });
        let square = product(&factor, n, |m, row, k, column| entry(&factor, m, row, k) * entry(&factor, m, column, k));
        // The upper triangle holds nonsense, since it is not to be read.
        let mut matrices = Grid::from_fn(dtype, &shape, |i| if i / n % n < i % n { 99.0 } else { square.values[i] });
        let inputs = [rig.place(&matrices)];
        let actual = rig.run(&Kernel::Cholesky, &inputs, dtype, &shape).await;
        actual.assert_near(&factor.values, 0.0, tolerance(dtype, 1e-5), &describe(&Kernel::Cholesky, &inputs));

        if let Some(last) = matrices.values.last_mut() {
            *last = -1.0;
            let inputs = [rig.place(&matrices)];
            let error = rig.try_run(&Kernel::Cholesky, &inputs, [(dtype, &shape)]).await.unwrap_err();
            assert!(error.to_string().contains(Fault::NotPositiveDefinite.message()), "{error}");
        }
    }
}

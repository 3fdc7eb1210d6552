//! Matmul and convolution at sizes that reach each tile, each way of loading, and split depths.

use gradlens::backend::{Array, Kernel};
use gradlens::layout::{DType, Layout, Window};

use super::sum_of;
use crate::convolution::{Geometry, PASSES, square};
use crate::support::{Grid, Rig, describe};

/// A batch of matrices that lies row by row (0), column by column (1), anyhow (2), or is one matrix repeated (3).
fn matrices(rig: &mut Rig, dtype: DType, shape: [usize; 3], lie: usize) -> (Array, Grid) {
    let [batch, rows, columns] = shape;
    let layout = match lie {
        0 => Layout::contiguous(&shape),
        1 => Layout::contiguous(&[batch, columns, rows]).permute(&[0, 2, 1]),
        2 => return rig.input(&shape, |rig, shape| rig.integers(dtype, shape, 3)),
        _ => Layout::contiguous(&[rows, columns]).expand(&shape),
    };
    let stored = rig.integers(dtype, &shape, 3);
    (rig.upload(&stored).view(layout.clone()), stored.view(&layout))
}

pub async fn matmul_tiles(rig: &mut Rig) {
    // The sizes batch, m, k and n; how A and B lie; the inputs of the epilogue.
    let cases = [
        ([16, 248, 20, 124], [0, 0], 0),
        ([16, 248, 20, 124], [1, 1], 1),
        ([8, 250, 7, 250], [2, 2], 0),
        ([32, 60, 36, 252], [0, 1], 0),
        ([3, 33, 17, 35], [2, 3], 2),
        ([1, 12, 4100, 20], [1, 0], 1),
        ([1, 1, 70_001, 1], [0, 0], 0),
        ([2, 1, 50, 37], [0, 2], 1),
        ([2, 37, 50, 2], [2, 0], 1),
        ([2, 9, 5, 11], [0, 0], 20),
        ([65_536, 3, 2, 3], [0, 0], 0),
        ([1, 2, 0, 3], [0, 0], 1),
        ([1, 5, 0, 6], [0, 0], 0),
        ([1, 0, 2, 3], [0, 0], 0),
    ];
    let typed = cases.map(|case| (DType::F32, case)).into_iter().chain([(DType::I32, ([2, 9, 13, 7], [2, 1], 1))]);
    for (dtype, ([batch, m, k, n], lies, extras)) in typed {
        let (a, left) = matrices(rig, dtype, [batch, m, k], lies[0]);
        let (b, right) = matrices(rig, dtype, [batch, k, n], lies[1]);
        let shape = [batch, m, n];
        let added: Vec<_> = (0..extras).map(|_| matrices(rig, dtype, shape, 2)).collect();
        let inputs: Vec<_> = [a, b].into_iter().chain(added.iter().map(|(array, _)| array.clone())).collect();
        let kernel = Kernel::Matmul { epilogue: (extras > 0).then(|| sum_of(extras + 1, dtype)) };
        let actual = rig.run(&kernel, &inputs, dtype, &shape).await.values;
        // Checking every result would take far longer than computing them.
        for i in (0..actual.len().min(1000)).flat_map(|i| [i, actual.len() - 1 - i, rig.rng.usize(..actual.len())]) {
            let terms = (0..k).map(|t| left.values[i / n * k + t] * right.values[(i / n / m * k + t) * n + i % n]);
            let expected: f64 = terms.chain(added.iter().map(|(_, grid)| grid.values[i])).sum();
            assert_eq!(actual[i], expected, "element {i} of {}", describe(&kernel, &inputs));
        }
    }
}

pub async fn convolution_tiles(rig: &mut Rig) {
    let uneven = Window { size: [3, 5], stride: [2, 4], padding: [2, 1], dilation: [3, 2] };
    let layers = [
        (2, 3, [1, 2], [9, 10], uneven),
        (3, 1, [4, 5], [3, 2], square(1, 5, 0)),
        (8, 1, [3, 4], [26, 26], square(3, 1, 1)),
        (2, 1, [4, 56], [64, 64], square(1, 1, 0)),
    ];
    for (batch, groups, channels, image, window) in layers {
        for pass in PASSES {
            Geometry { batch, groups, channels, image, window }.check(rig, DType::F32, pass).await;
        }
    }
}

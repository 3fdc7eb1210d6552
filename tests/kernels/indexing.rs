//! Gathering and scattering, by indices that may be shared along any dims.

use gradlens::backend::Kernel;
use gradlens::layout::{DType, Fault};

use crate::support::{Grid, Rig, describe};

pub async fn gather_and_scatter_add(rig: &mut Rig) {
    for _ in 0..rig.trials(300) {
        let (dtype, shape) = (rig.dtype(DType::I32), rig.shape(1..=4, 1500));
        let (dim, size) = (rig.rng.usize(..shape.len()), rig.rng.usize(1..8));
        let mut table_shape = shape.clone();
        table_shape[dim] = size;
        let (index, indices) =
            rig.input(&shape, |rig, shape| Grid::from_fn(DType::I32, shape, |_| rig.rng.usize(..size) as f64));
        let inner: usize = shape[dim + 1..].iter().product();
        let place = |i: usize| (i / inner / shape[dim] * size + indices.values[i] as usize) * inner + i % inner;

        let (source, table) = rig.input(&table_shape, |rig, shape| rig.integers(dtype, shape, 999));
        let expected = Grid::from_fn(dtype, &shape, |i| table.values[place(i)]);
        let (kernel, inputs) = (Kernel::Gather { dim }, [source, index.clone()]);
        rig.run(&kernel, &inputs, dtype, &shape).await.assert_equals(&expected.values, &describe(&kernel, &inputs));

        let (addends, values) = rig.input(&shape, |rig, shape| rig.integers(dtype, shape, 999));
        let mut sums = vec![0.0; table.values.len()];
        for (i, value) in values.values.iter().enumerate() {
            sums[place(i)] += value;
        }
        let (kernel, inputs) = (Kernel::ScatterAdd { dim }, [addends, index]);
        rig.run(&kernel, &inputs, dtype, &table_shape).await.assert_equals(&sums, &describe(&kernel, &inputs));
    }
}

pub async fn indices_out_of_range(rig: &mut Rig) {
    for (bad, columns) in [(-1.0, 1), (5.0, 1), (5.0, 8), (2e9, 8)] {
        let (shape, table_shape) = ([3, columns], [5, columns]);
        let index = rig.upload(&Grid::from_fn(DType::I32, &[3, 1], |i| if i == 2 { bad } else { 0.0 }));
        let index = index.view(index.layout.expand(&shape));
        for (kernel, from, to) in
            [(Kernel::Gather { dim: 0 }, table_shape, shape), (Kernel::ScatterAdd { dim: 0 }, shape, table_shape)]
        {
            let inputs = [rig.upload(&Grid::from_fn(DType::F32, &from, |_| 1.0)), index.clone()];
            let error = rig.try_run(&kernel, &inputs, [(DType::F32, &to)]).await.unwrap_err();
            assert!(error.to_string().contains(Fault::IndexOutOfRange.message()), "{error}");
        }
    }
}

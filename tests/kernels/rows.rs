//! The kernels that work along one dim, and random numbers.

use gradlens::backend::{Binary, Kernel};
use gradlens::layout::DType;

use crate::functions::binary;
use crate::support::{Grid, Rig, describe, tolerance};

pub async fn scans(rig: &mut Rig) {
    for _ in 0..rig.trials(120) {
        let (product, dtype, shape) = (rig.rng.bool(), rig.dtype(DType::I32), rig.shape(1..=3, 3000));
        let factors: &[f64] = if dtype.is_float() { &[-1.0, 1.0] } else { &[-3.0, 1.0, 5.0] };
        let (input, values) = rig.input(&shape, |rig, shape| {
            let grid = if product {
                Grid::from_fn(dtype, shape, |_| rig.pick(factors))
            } else {
                rig.integers(dtype, shape, 99)
            };
            rig.sprinkle(grid)
        });
        let dim = rig.rng.usize(..shape.len());
        let step: usize = shape[dim + 1..].iter().product();
        let (op, start) = if product { (Binary::Mul, 1.0) } else { (Binary::Add, 0.0) };
        let mut expected = Vec::new();
        for (i, &value) in values.values.iter().enumerate() {
            let before = if (i / step).is_multiple_of(shape[dim]) { start } else { expected[i - step] };
            expected.push(binary(op, before, value, dtype));
        }
        let (kernel, inputs) = (Kernel::Scan { product, dim }, [input]);
        rig.run(&kernel, &inputs, dtype, &shape).await.assert_equals(&expected, &describe(&kernel, &inputs));
    }
}

pub async fn softmax(rig: &mut Rig) {
    for _ in 0..rig.trials(240) {
        let (log, dtype, shape) = (rig.rng.bool(), rig.dtype(DType::F32), rig.shape(1..=3, 3000));
        let (centre, spread) = rig.pick(&[(0.0, 4.0), (0.0, 200.0), (1000.0, 4.0), (-1000.0, 4.0)]);
        let (input, values) = rig.input(&shape, |rig, shape| {
            let offsets = rig.reals(dtype, shape, spread);
            rig.sprinkle(Grid::from_fn(dtype, shape, |i| centre + offsets.values[i]))
        });
        let mut expected = Vec::new();
        for row in values.rows(1) {
            let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let sum: f64 = row.iter().map(|value| (value - peak).exp()).sum();
            expected
                .extend(row.iter().map(|value| if log { value - peak - sum.ln() } else { (value - peak).exp() / sum }));
        }
        let (kernel, inputs) = (Kernel::Softmax { log }, [input]);
        let (relative, absolute) = (tolerance(dtype, 2e-5), tolerance(dtype, if log { 1e-6 } else { 1e-30 }));
        let actual = rig.run(&kernel, &inputs, dtype, &shape).await;
        actual.assert_near(&expected, relative, absolute, &describe(&kernel, &inputs));
    }
}

pub async fn argsort(rig: &mut Rig) {
    for _ in 0..rig.trials(160) {
        let (descending, dtype, shape) = (rig.rng.bool(), rig.dtype(DType::Bool), rig.shape(1..=3, 3000));
        let (input, values) = rig.input(&shape, |rig, shape| {
            let grid = match rig.rng.usize(..3) {
                0 => rig.integers(dtype, shape, 5),
                1 => rig.reals(dtype, shape, 3e9),
                _ => Grid::from_fn(dtype, shape, |_| rig.pick(&[-1.0, 1.0]) + rig.rng.f64() * 1e-6),
            };
            rig.sprinkle(grid)
        });
        let mut shape = shape.to_vec();
        let len = shape.last_mut().unwrap();
        *len = (*len).min(rig.pick(&[1, 3, 20, 70, usize::MAX, usize::MAX]));
        let count = *len;
        let mut expected = Vec::new();
        for row in values.rows(1) {
            let mut order: Vec<_> = (0..row.len()).collect();
            order.sort_by(|&i, &j| {
                let (a, b) = if descending { (row[j], row[i]) } else { (row[i], row[j]) };
                a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
            });
            expected.extend(order.into_iter().take(count).map(|index| index as f64));
        }
        let (kernel, inputs) = (Kernel::Argsort { descending }, [input]);
        rig.run(&kernel, &inputs, DType::I32, &shape).await.assert_equals(&expected, &describe(&kernel, &inputs));
    }
}

fn threefry(key: [u32; 2], counter: [u32; 2]) -> [u32; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1BD1_1BDA];
    let [mut a, mut b] = [0, 1].map(|i| counter[i].wrapping_add(key[i]));
    for round in 0..20 {
        a = a.wrapping_add(b);
        b = b.rotate_left([13, 15, 26, 6, 17, 29, 16, 24][round % 8]) ^ a;
        if round % 4 == 3 {
            let injection = round / 4 + 1;
            a = a.wrapping_add(keys[injection % 3]);
            b = b.wrapping_add(keys[(injection + 1) % 3]).wrapping_add(injection as u32);
        }
    }
    [a, b]
}

pub async fn random_numbers(rig: &mut Rig) {
    // The answer that the generator's authors give for a key and a counter of zeros.
    assert_eq!(threefry([0, 0], [0, 0]), [0x6B20_0159, 0x99BA_4EFE]);
    for len in [0, 1, 7, 8, 9, 50_003] {
        let key = [rig.rng.u32(..), rig.rng.u32(..)];
        let inputs = key.map(|word| rig.constant(word.into(), DType::F64, &[]));
        let draw = |i: usize| f64::from(threefry(key, [i as u32 / 2, 0])[i % 2] >> 8) / f64::from(1 << 24);
        let expected: Vec<_> = (0..len).map(draw).collect();
        rig.run(&Kernel::Random, &inputs, DType::F32, &[len]).await.assert_equals(&expected, "random numbers");
    }
}

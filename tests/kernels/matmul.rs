//! Matrix products of every shape and layout, and the epilogues that convolution has too.

use gradlens::backend::{Array, Binary, Expr, Instr, Kernel, Unary};
use gradlens::layout::{DType, Layout};

use crate::support::{Grid, Rig, describe};

/// Half of the time, a random epilogue. Its operands join `inputs`, and it is applied to `product`.
pub fn epilogue(rig: &mut Rig, inputs: &mut Vec<Array>, product: &mut Grid) -> Option<Expr> {
    use Binary::{Add, Mul, Sub};
    if rig.rng.bool() {
        return None;
    }
    let (dtype, shape) = (product.dtype, product.shape.clone());
    let mut expr = Expr::default();
    let mut value = expr.push(Instr::Load(0), dtype);
    for &op in rig.pick::<&[Binary]>(&[&[], &[Add], &[Add, Add], &[Mul, Add], &[Add, Mul, Add, Add], &[Sub, Mul]]) {
        // A bias along one dim, a residual, or anything.
        let kept = rig.pick(&[1, 1, shape.len() - 2, shape.len() - 1]);
        let bias: Vec<_> = (0..shape.len()).map(|dim| if dim == kept { shape[dim] } else { 1 }).collect();
        let (array, operand) = match rig.pick(&[Some(&bias), Some(&bias), Some(&shape), None]) {
            Some(stored) => {
                let (grid, layout) = (rig.integers(dtype, stored, 2), Layout::contiguous(stored).expand(&shape));
                (rig.upload(&grid).view(layout.clone()), grid.view(&layout))
            }
            None => rig.input(&shape, |rig, shape| rig.integers(dtype, shape, 2)),
        };
        inputs.push(array);
        let loaded = expr.push(Instr::Load(inputs.len() as u16 - 2), dtype);
        value = expr.binary(op, value, loaded);
        for (x, y) in product.values.iter_mut().zip(operand.values) {
            *x = if op == Mul { *x * y } else { *x + if op == Add { y } else { -y } };
        }
    }
    if rig.rng.bool() {
        value = expr.unary(Unary::Relu, value);
        product.values.iter_mut().filter(|x| **x < 0.0).for_each(|x| *x = 0.0);
    }
    Some(expr.returning(value))
}

async fn check(rig: &mut Rig, dtype: DType, batch: &[usize], [m, k, n]: [usize; 3]) {
    let [(left, a), (right, b)] = [[m, k], [k, n]].map(|sides| {
        rig.input(&[batch, &sides].concat(), |rig, shape| {
            let grid = rig.integers(dtype, shape, 4);
            rig.sprinkle(grid)
        })
    });
    let mut expected = Grid::from_fn(dtype, &[batch, &[m, n]].concat(), |i| {
        let (row, column) = (i / n * k, i / (m * n) * k * n + i % n);
        (0..k).map(|term| a.values[row + term] * b.values[column + term * n]).sum()
    });
    let mut inputs = vec![left, right];
    let kernel = Kernel::Matmul { epilogue: epilogue(rig, &mut inputs, &mut expected) };
    rig.run(&kernel, &inputs, dtype, &expected.shape)
        .await
        .assert_equals(&expected.values, &describe(&kernel, &inputs));
}

pub async fn products(rig: &mut Rig) {
    for _ in 0..rig.trials(300) {
        let (dtype, batch, sides) = (rig.dtype(DType::I32), rig.shape(0..=2, 6), rig.shape(3..=3, 30_000));
        check(rig, dtype, &batch, [sides[0], sides[1], sides[2]]).await;
    }
}

/// Shapes that take several blocks along each dim, and several threads where there are any.
pub async fn large_products(rig: &mut Rig) {
    for sides in [[13, 331, 411], [131, 167, 199], [199, 167, 131], [1, 1031, 1033], [1033, 1031, 1], [7, 3, 1100]] {
        check(rig, DType::F32, &[], sides).await;
    }
    check(rig, DType::F32, &[9], [67, 97, 71]).await;
}

pub async fn long_products_stay_accurate(rig: &mut Rig) {
    const TERMS: usize = 200_000;
    for [m, n] in [[1, 1], [1, 4], [3, 3]] {
        let inputs = [[m, TERMS], [TERMS, n]].map(|shape| rig.upload(&Grid::from_fn(DType::F32, &shape, |_| 0.1)));
        let product = rig.run(&Kernel::Matmul { epilogue: None }, &inputs, DType::F32, &[m, n]).await;
        product.assert_near(&vec![TERMS as f64 * 0.01; m * n], 5e-5, 0.0, "a long sum of equal terms");
    }
}

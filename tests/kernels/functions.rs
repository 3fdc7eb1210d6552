//! Each scalar function against the standard library's `float64` one, over the whole range of floats.

use gradlens::backend::{Array, Binary, Expr, Instr, Kernel, Unary};
use gradlens::layout::DType;

use crate::support::{Grid, Rig, convert, tolerance};

#[rustfmt::skip]
const UNARY: [Unary; 27] = {
    use Unary::*;
    [
        Neg, Abs, Sign, Relu, Floor, Ceil, Round, Trunc, IsNan, IsInf,
        Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Sigmoid, Erf,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh,
    ]
};

const BINARY: [Binary; 13] = {
    use Binary::*;
    [Max, Min, Eq, Ne, Lt, Le, Add, Sub, Mul, Div, Fmod, Pow, Atan2]
};

/// The twin of a unary function.
pub fn unary(op: Unary, x: f64, dtype: DType) -> f64 {
    let y = match op {
        Unary::Neg if dtype == DType::I32 => (x as i32).wrapping_neg().into(),
        Unary::Abs if dtype == DType::I32 => (x as i32).wrapping_abs().into(),
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
        Unary::Relu if x < 0.0 => 0.0,
        Unary::Relu => x,
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Round => x.round_ties_even(),
        Unary::Trunc => x.trunc(),
        Unary::IsNan => x.is_nan().into(),
        Unary::IsInf => x.is_infinite().into(),
        Unary::Sqrt => x.sqrt(),
        Unary::Rsqrt => x.sqrt().recip(),
        Unary::Exp => x.exp(),
        Unary::Expm1 => x.exp_m1(),
        Unary::Log => x.ln(),
        Unary::Log1p => x.ln_1p(),
        Unary::Sigmoid => (1.0 + (-x).exp()).recip(),
        Unary::Erf => libm::erf(x),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Tan => x.tan(),
        Unary::Asin => x.asin(),
        Unary::Acos => x.acos(),
        Unary::Atan => x.atan(),
        Unary::Sinh => x.sinh(),
        Unary::Cosh => x.cosh(),
        Unary::Tanh => x.tanh(),
    };
    convert(y, op.result(dtype))
}

/// The twin of a binary function.
pub fn binary(op: Binary, a: f64, b: f64, dtype: DType) -> f64 {
    let (whole, i, j) = (dtype == DType::I32, a as i32, b as i32);
    let y = match op {
        Binary::Add if whole => i.wrapping_add(j).into(),
        Binary::Sub if whole => i.wrapping_sub(j).into(),
        Binary::Mul if whole => i.wrapping_mul(j).into(),
        Binary::Div | Binary::Fmod if whole && j == 0 => 0.0,
        Binary::Div if whole => i.wrapping_div(j).into(),
        Binary::Pow if whole && j >= 0 => i.wrapping_pow(j as u32).into(),
        Binary::Pow if whole && i == 0 => 0.0,
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Fmod => a % b,
        Binary::Pow => a.powf(b),
        Binary::Atan2 => a.atan2(b),
        Binary::Max | Binary::Min if a.is_nan() || b.is_nan() => f64::NAN,
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Eq => (a == b).into(),
        Binary::Ne => (a != b).into(),
        Binary::Lt => (a < b).into(),
        Binary::Le => (a <= b).into(),
    };
    convert(y, op.result(dtype))
}

/// Numbers at which functions change their ways, with both signs.
fn landmarks(rig: &Rig, dtype: DType) -> Vec<f64> {
    let mut values = vec![0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 45.0];
    if rig.is_ieee() || !dtype.is_float() {
        values.extend([
            1e-42,
            1e-38,
            1e-20,
            88.5,
            89.2,
            100.0,
            1e3,
            16_777_215.0,
            3e9,
            3.4e38,
            f64::INFINITY,
            f64::NAN,
        ]);
    }
    values.iter().flat_map(|&value| [value, -value]).map(|value| convert(value, dtype)).collect()
}

/// A number whose magnitude is spread over many powers of ten, or over all that `float32` has.
fn argument(rig: &mut Rig) -> f64 {
    let exponents = if !rig.is_ieee() {
        (-6.0, 1.0)
    } else {
        rig.pick(&[(-2.0, 0.3), (-1.0, 1.1), (0.0, 2.1), (-8.0, 5.0), (-45.0, 38.5)])
    };
    rig.pick(&[-1.0, 1.0]) * 10f64.powf(exponents.0 + rig.rng.f64() * (exponents.1 - exponents.0))
}

/// Runs one instruction on the inputs, and holds the result to the accuracy that the device promises.
async fn check(rig: &Rig, instr: Instr, dtype: DType, inputs: &[Array], expected: &Grid, arguments: &[&Grid]) {
    let mut expr = Expr::default();
    for (i, input) in (0..).zip(inputs) {
        expr.push(Instr::Load(i), input.dtype());
    }
    let result = expr.push(instr, dtype);
    let actual = rig.run(&Kernel::Map(expr.returning(result)), inputs, dtype, &expected.shape).await;
    let relative = if !dtype.is_float() { 0.0 } else { tolerance(dtype, if rig.is_ieee() { 1e-6 } else { 2e-5 }) };
    // A subnormal result has fewer digits. A sigmoid that small is flushed to zero, and on a GPU any result may be.
    let absolute = match instr {
        _ if !rig.is_ieee() => f32::MIN_POSITIVE.into(),
        Instr::Unary(Unary::Sigmoid, _) => 1e-38,
        _ => 3e-45,
    };
    for (i, (&actual, &expected)) in actual.values.iter().zip(&expected.values).enumerate() {
        // Small whole numbers that give a whole number, as in cos 0 or 3⁴, give it exactly on the CPU.
        let is_whole = |value: f64, limit| value.fract() == 0.0 && value.abs() < limit;
        let exact =
            rig.is_ieee() && is_whole(expected, 1e6) && arguments.iter().all(|grid| is_whole(grid.values[i], 50.0));
        let near = !exact && expected.is_finite() && (actual - expected).abs() <= absolute + relative * expected.abs();
        // WGSL leaves a result open where it would not be finite.
        let open = !expected.is_finite() && !rig.is_ieee();
        if !(near || open || actual == expected || (actual.is_nan() && expected.is_nan())) {
            let arguments: Vec<_> = arguments.iter().map(|grid| grid.values[i]).collect();
            panic!("{instr:?} of {} {arguments:?} is {actual:e}, expected {expected:e}", inputs[0].dtype());
        }
    }
}

fn arguments(rig: &mut Rig, dtype: DType, count: usize) -> Grid {
    let landmarks = landmarks(rig, dtype);
    Grid::from_fn(dtype, &[count], |i| landmarks.get(i).copied().unwrap_or_else(|| argument(rig)))
}

pub async fn unary_functions(rig: &mut Rig) {
    for dtype in rig.dtypes(DType::I32) {
        let x = arguments(rig, dtype, if dtype == DType::F32 { 20_003 } else { 1003 });
        let input = [rig.upload(&x)];
        for &op in &UNARY[..if dtype.is_float() { UNARY.len() } else { 4 }] {
            let expected = Grid::from_fn(op.result(dtype), &x.shape, |i| unary(op, x.values[i], dtype));
            check(rig, Instr::Unary(op, 0), expected.dtype, &input, &expected, &[&x]).await;
        }
    }
}

pub async fn binary_functions(rig: &mut Rig) {
    for dtype in rig.dtypes(DType::Bool) {
        let landmarks = landmarks(rig, dtype);
        let n = landmarks.len();
        let [a, b] = [n, 1].map(|step| {
            Grid::from_fn(dtype, &[n * n + 5003], |i| if i < n * n { landmarks[i / step % n] } else { argument(rig) })
        });
        let inputs = [rig.upload(&a), rig.upload(&b)];
        let taken = match dtype {
            DType::Bool => 6,
            DType::I32 => 12,
            _ => BINARY.len(),
        };
        for &op in &BINARY[..taken] {
            let expected = Grid::from_fn(op.result(dtype), &a.shape, |i| binary(op, a.values[i], b.values[i], dtype));
            check(rig, Instr::Binary(op, 0, 1), expected.dtype, &inputs, &expected, &[&a, &b]).await;
        }
    }
}

pub async fn shared_exponents(rig: &mut Rig) {
    for dtype in rig.dtypes(DType::F32) {
        let x = arguments(rig, dtype, 2003);
        for exponent in [0.0, 1.0, 2.0, 3.0, 4.0, 7.0, 0.5, 1.5, -0.5, -1.0, -2.0, -3.0, 0.75_f64] {
            let expected = Grid::from_fn(dtype, &x.shape, |i| match exponent {
                0.5 => unary(Unary::Sqrt, x.values[i], dtype),
                -0.5 => unary(Unary::Rsqrt, x.values[i], dtype),
                // PyTorch squares first, so a result that is nearly too small or too large may come out as such.
                -2.0 => convert(x.values[i].powi(2), dtype).recip(),
                _ => x.values[i].powf(exponent),
            });
            let inputs = [rig.upload(&x), rig.constant(exponent, dtype, &x.shape)];
            check(rig, Instr::Binary(Binary::Pow, 0, 1), dtype, &inputs, &expected, &[&x]).await;
        }
    }
}

pub async fn casts(rig: &mut Rig) {
    for from in rig.dtypes(DType::Bool) {
        let x = arguments(rig, from, 203);
        for to in rig.dtypes(DType::Bool) {
            let expected = Grid::from_fn(to, &x.shape, |i| x.values[i]);
            check(rig, Instr::Cast(0), to, &[rig.upload(&x)], &expected, &[&x]).await;
        }
    }
}

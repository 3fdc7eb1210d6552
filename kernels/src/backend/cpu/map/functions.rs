//! The loop for each instruction and dtype.

use bytemuck::cast;

use super::math;
use super::sweep::{Loop, Run};
use crate::backend::cpu::simd::{Vector, constants, f32x4, i32x4};
use crate::backend::{Binary, Instr, Unary};
use crate::layout::DType::{self, Bool, F32, F64, I32};

/// A loop over vectors of `$type`. Any `let` before the function runs once, outside the loop.
macro_rules! vectors {
    ($method:ident, $type:ty, $(let $name:pat = $setup:expr;)* |$a:pat_param, $b:pat_param| $value:expr) => {
        |run| {
            $(let $name = $setup;)*
            // SAFETY: the contract of `Loop`.
            unsafe { run.$method::<$type, _>(#[inline(always)] |$a, $b, _| $value) }
        }
    };
}

/// A loop that is unrolled, since its function is common and only an instruction or two.
macro_rules! cheap {
    ($($function:tt)+) => { vectors!(unrolled, $($function)+) };
}

/// A loop that is not worth unrolling.
macro_rules! plain {
    ($($function:tt)+) => { vectors!(vectors, $($function)+) };
}

/// A loop whose function gives masks of all ones or all zeros, which become `bool`.
macro_rules! test {
    ($kind:ident, $type:ty, |$a:pat_param, $b:pat_param| $mask:expr) => {
        $kind!($type, let one = cast::<_, i32x4>(constants![f32::from_bits(1)]); |$a, $b| cast::<_, i32x4>($mask) & one)
    };
}

/// A loop over one of the functions in [`math`].
macro_rules! math {
    ($function:expr) => {
        plain!(f32x4, let function = $function; |x, _| function(x))
    };
}

/// A loop over single elements of `$type`.
macro_rules! scalar {
    ($type:ty, |$a:pat_param, $b:pat_param| $value:expr) => {
        // SAFETY: the contract of `Loop`.
        |run| unsafe {
            let [a, b, _] = run.operands;
            run.elements(|i| {
                let ($a, $b) = (*a.at::<$type>(i), *b.at::<$type>(i));
                $value
            })
        }
    };
}

/// The loop for `instr`, from a first operand of dtype `from` to a result of dtype `to`.
#[inline(always)]
pub fn choose(instr: Instr, from: DType, to: DType) -> Loop {
    match (instr, from) {
        (Instr::Unary(op, _), F32) => unary_f32(op),
        (Instr::Unary(op, _), F64) => unary_f64(op),
        (Instr::Unary(op, _), _) => unary_i32(op),
        (Instr::Binary(op, ..), F32) => binary_f32(op),
        (Instr::Binary(op, ..), F64) => binary_f64(op),
        (Instr::Binary(op, ..), _) => binary_i32(op),
        (Instr::Select(..), _) => select(to),
        (Instr::Load(_) | Instr::Cast(_) | Instr::Require(..), _) => convert(from, to),
    }
}

fn unary_f32(op: Unary) -> Loop {
    match op {
        Unary::Neg => cheap!(f32x4, |x, _| -x),
        Unary::Abs => cheap!(f32x4, |x, _| x.abs()),
        Unary::Relu => cheap!(f32x4, let [zero] = constants![0.0]; |x, _| x.at_least(zero)),
        Unary::Sign => {
            plain!(f32x4, let [up, down] = constants![1.0, -1.0]; |x, _| x.simd_gt(0.0) & up | x.simd_lt(0.0) & down)
        }
        Unary::Floor => plain!(f32x4, |x, _| x.floor()),
        Unary::Ceil => plain!(f32x4, |x, _| x.ceil()),
        Unary::Round => plain!(f32x4, |x, _| x.round_ties_even()),
        Unary::Trunc => plain!(f32x4, |x, _| x.trunc()),
        Unary::IsNan => test!(plain, f32x4, |x, _| x.is_nan()),
        Unary::IsInf => test!(plain, f32x4, |x, _| x.is_infinite()),
        Unary::Sqrt => cheap!(f32x4, |x, _| x.sqrt()),
        Unary::Rsqrt => plain!(f32x4, let [one] = constants![1.0]; |x, _| one / x.sqrt()),
        Unary::Exp => math!(math::exp()),
        Unary::Expm1 => math!(math::expm1()),
        Unary::Log => math!(math::log()),
        Unary::Log1p => math!(math::log1p()),
        Unary::Sigmoid => math!(math::sigmoid()),
        Unary::Erf => math!(math::erf()),
        Unary::Sin => math!(math::circular(|sine, _| sine, |x, _| x.sin())),
        Unary::Cos => math!(math::circular(|_, cosine| cosine, |x, _| x.cos())),
        Unary::Tan => math!(math::circular(|sine, cosine| sine / cosine, |x, _| x.tan())),
        Unary::Asin => plain!(f32x4, |x, _| x.asin()),
        Unary::Acos => plain!(f32x4, |x, _| x.acos()),
        Unary::Atan => plain!(f32x4, |x, _| x.atan()),
        Unary::Sinh => math!(math::hyperbolic::<true>()),
        Unary::Cosh => math!(math::hyperbolic::<false>()),
        Unary::Tanh => math!(math::tanh()),
    }
}

fn unary_f64(op: Unary) -> Loop {
    match op {
        Unary::Neg => scalar!(f64, |x, _| -x),
        Unary::Abs => scalar!(f64, |x, _| x.abs()),
        Unary::Relu => scalar!(f64, |x, _| if x < 0.0 { 0.0 } else { x }),
        Unary::Sign => scalar!(f64, |x, _| f64::from(i32::from(x > 0.0) - i32::from(x < 0.0))),
        Unary::Floor => scalar!(f64, |x, _| x.floor()),
        Unary::Ceil => scalar!(f64, |x, _| x.ceil()),
        Unary::Round => scalar!(f64, |x, _| x.round_ties_even()),
        Unary::Trunc => scalar!(f64, |x, _| x.trunc()),
        Unary::IsNan => scalar!(f64, |x, _| i32::from(x.is_nan())),
        Unary::IsInf => scalar!(f64, |x, _| i32::from(x.is_infinite())),
        Unary::Sqrt => scalar!(f64, |x, _| x.sqrt()),
        Unary::Rsqrt => scalar!(f64, |x, _| 1.0 / x.sqrt()),
        Unary::Exp => scalar!(f64, |x, _| x.exp()),
        Unary::Expm1 => scalar!(f64, |x, _| x.exp_m1()),
        Unary::Log => scalar!(f64, |x, _| x.ln()),
        Unary::Log1p => scalar!(f64, |x, _| x.ln_1p()),
        Unary::Sigmoid => scalar!(f64, |x, _| 1.0 / (1.0 + (-x).exp())),
        Unary::Erf => scalar!(f64, |x, _| libm::erf(x)),
        Unary::Sin => scalar!(f64, |x, _| x.sin()),
        Unary::Cos => scalar!(f64, |x, _| x.cos()),
        Unary::Tan => scalar!(f64, |x, _| x.tan()),
        Unary::Asin => scalar!(f64, |x, _| x.asin()),
        Unary::Acos => scalar!(f64, |x, _| x.acos()),
        Unary::Atan => scalar!(f64, |x, _| x.atan()),
        Unary::Sinh => scalar!(f64, |x, _| x.sinh()),
        Unary::Cosh => scalar!(f64, |x, _| x.cosh()),
        Unary::Tanh => scalar!(f64, |x, _| x.tanh()),
    }
}

fn unary_i32(op: Unary) -> Loop {
    match op {
        Unary::Neg => plain!(i32x4, |x, _| -x),
        Unary::Abs => plain!(i32x4, |x, _| x.abs()),
        Unary::Sign => plain!(i32x4, |x, _| x.signum()),
        Unary::Relu => plain!(i32x4, |x, _| x.maximum(i32x4::ZERO)),
        _ => unreachable!(),
    }
}

fn binary_f32(op: Binary) -> Loop {
    match op {
        Binary::Add => cheap!(f32x4, |a, b| a + b),
        Binary::Sub => cheap!(f32x4, |a, b| a - b),
        Binary::Mul => cheap!(f32x4, |a, b| a * b),
        Binary::Div => cheap!(f32x4, |a, b| a / b),
        Binary::Fmod => scalar!(f32, |a, b| remainder(a.into(), b.into()) as f32),
        Binary::Pow => power_f32,
        Binary::Atan2 => plain!(f32x4, |a, b| a.atan2(b)),
        Binary::Max => cheap!(f32x4, |a, b| a.maximum(b)),
        Binary::Min => cheap!(f32x4, |a, b| a.minimum(b)),
        Binary::Eq => test!(cheap, f32x4, |a, b| a.simd_eq(b)),
        Binary::Ne => test!(cheap, f32x4, |a, b| a.simd_ne(b)),
        Binary::Lt => test!(cheap, f32x4, |a, b| a.simd_lt(b)),
        Binary::Le => test!(cheap, f32x4, |a, b| a.simd_le(b)),
    }
}

fn binary_f64(op: Binary) -> Loop {
    match op {
        Binary::Add => scalar!(f64, |a, b| a + b),
        Binary::Sub => scalar!(f64, |a, b| a - b),
        Binary::Mul => scalar!(f64, |a, b| a * b),
        Binary::Div => scalar!(f64, |a, b| a / b),
        Binary::Fmod => scalar!(f64, |a, b| a % b),
        Binary::Pow => power_f64,
        Binary::Atan2 => scalar!(f64, |a, b| a.atan2(b)),
        Binary::Max => scalar!(f64, |a, b| if a < b || b.is_nan() { b } else { a }),
        Binary::Min => scalar!(f64, |a, b| if b < a || b.is_nan() { b } else { a }),
        Binary::Eq => scalar!(f64, |a, b| i32::from(a == b)),
        Binary::Ne => scalar!(f64, |a, b| i32::from(a != b)),
        Binary::Lt => scalar!(f64, |a, b| i32::from(a < b)),
        Binary::Le => scalar!(f64, |a, b| i32::from(a <= b)),
    }
}

fn binary_i32(op: Binary) -> Loop {
    match op {
        Binary::Add => plain!(i32x4, |a, b| a + b),
        Binary::Sub => plain!(i32x4, |a, b| a - b),
        Binary::Mul => plain!(i32x4, |a, b| a * b),
        Binary::Div => scalar!(i32, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
        Binary::Fmod => scalar!(i32, |a, b| a.checked_rem(b).unwrap_or(0)),
        Binary::Pow => scalar!(i32, |a, b| if b < 0 && !matches!(a, 1 | -1) { 0 } else { a.wrapping_pow(b as u32) }),
        Binary::Max => plain!(i32x4, |a, b| a.maximum(b)),
        Binary::Min => plain!(i32x4, |a, b| a.minimum(b)),
        Binary::Eq => test!(plain, i32x4, |a, b| a.simd_eq(b)),
        Binary::Ne => test!(plain, i32x4, |a, b| a.simd_ne(b)),
        Binary::Lt => test!(plain, i32x4, |a, b| a.simd_lt(b)),
        Binary::Le => test!(plain, i32x4, |a, b| a.simd_le(b)),
        Binary::Atan2 => unreachable!(),
    }
}

/// `a % b` for two `float32` values. In `float64` the plain formula is exact, as long as the quotient is modest.
#[inline(always)]
fn remainder(a: f64, b: f64) -> f64 {
    let quotient = (a / b).trunc();
    if quotient.abs() < 1e8 && b.is_finite() { (a - quotient * b).copysign(a) } else { a % b }
}

/// As in PyTorch, a common exponent that all elements share is worked out by arithmetic, and ±½ is a square root.
unsafe fn power_f32(run: &Run) {
    // SAFETY: the contract of `Loop`.
    let chosen: Loop = match unsafe { run.operands[1].shared::<f32>() } {
        Some(1.0) => convert(F32, F32),
        Some(2.0) => cheap!(f32x4, |x, _| x * x),
        Some(3.0) => plain!(f32x4, |x, _| x * x * x),
        Some(4.0) => plain!(f32x4, |x, _| (x * x) * (x * x)),
        Some(0.5) => unary_f32(Unary::Sqrt),
        Some(-0.5) => unary_f32(Unary::Rsqrt),
        Some(-1.0) => plain!(f32x4, |x, _| f32x4::ONE / x),
        Some(-2.0) => plain!(f32x4, |x, _| f32x4::ONE / (x * x)),
        _ => plain!(f32x4, let power = math::power(); |a, b| power(a, b)),
    };
    // SAFETY: those loops take what this one does.
    unsafe { chosen(run) }
}

unsafe fn power_f64(run: &Run) {
    // SAFETY: the contract of `Loop`.
    let chosen: Loop = match unsafe { run.operands[1].shared::<f64>() } {
        Some(2.0) => scalar!(f64, |x, _| x * x),
        Some(0.5) => unary_f64(Unary::Sqrt),
        Some(-0.5) => unary_f64(Unary::Rsqrt),
        _ => scalar!(f64, |a, b| a.powf(b)),
    };
    // SAFETY: those loops take what this one does.
    unsafe { chosen(run) }
}

fn select(dtype: DType) -> Loop {
    match dtype {
        // SAFETY: the contract of `Loop`.
        F64 => |run| unsafe {
            let [condition, a, b] = run.operands;
            run.elements(|i| *if *condition.at::<i32>(i) != 0 { a } else { b }.at::<f64>(i))
        },
        // SAFETY: the contract of `Loop`. Only bits are moved, so one loop serves every narrow dtype.
        _ => |run| unsafe { run.unrolled::<i32x4, i32x4>(|condition, a, b| (-condition).select(a, b)) },
    }
}

fn convert(from: DType, to: DType) -> Loop {
    match (from, to) {
        (F64, F64) => scalar!(f64, |x, _| x),
        (F64, F32) => scalar!(f64, |x, _| x as f32),
        (F64, I32) => scalar!(f64, |x, _| x as i32),
        (F64, Bool) => scalar!(f64, |x, _| i32::from(x != 0.0)),
        (F32, F64) => scalar!(f32, |x, _| f64::from(x)),
        (F32, I32) => plain!(f32x4, |x, _| x.trunc_int()),
        (F32, Bool) => test!(plain, f32x4, |x, _| x.simd_ne(f32x4::ZERO)),
        (I32 | Bool, F64) => scalar!(i32, |x, _| f64::from(x)),
        (I32 | Bool, F32) => cheap!(i32x4, |x, _| x.round_float()),
        (I32, Bool) => test!(plain, i32x4, |x, _| x.simd_ne(i32x4::ZERO)),
        (F32, F32) | (I32 | Bool, I32) | (Bool, Bool) => plain!(i32x4, |x, _| x),
    }
}

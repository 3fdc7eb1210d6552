//! Prints the instructions of an expression as WGSL. A `bool` is an `i32` there too.

use super::template::wgsl;
use crate::backend::{Binary, Instr, Unary};
use crate::layout::DType;

/// The WGSL type of `dtype`.
pub fn type_name(dtype: DType) -> &'static str {
    if dtype.is_float() { "f32" } else { "i32" }
}

/// The code of any instruction but a load, in terms of its operands `A`, `B` and `C`, of which `A` has type `from`.
/// `T` is the type of the result.
pub fn code(instr: Instr, from: DType, to: DType) -> &'static str {
    match instr {
        Instr::Unary(op, _) => unary(op, from.is_float()),
        Instr::Binary(op, ..) => binary(op, from.is_float()),
        Instr::Select(..) => "select(C, B, A != 0)",
        Instr::Require(..) => "B",
        Instr::Cast(_) if to == DType::Bool => "i32(!(A == 0))",
        Instr::Cast(_) if to == DType::I32 && from.is_float() => "to_whole(A)",
        Instr::Cast(_) | Instr::Load(_) => "T(A)",
    }
}

fn unary(op: Unary, float: bool) -> &'static str {
    match op {
        Unary::Neg => "-A",
        Unary::Abs => "abs(A)",
        Unary::Sign => "T(A > 0) - T(A < 0)",
        Unary::Relu => "select(A, 0, A < 0)",
        Unary::Floor => "floor(A)",
        Unary::Ceil => "ceil(A)",
        Unary::Round => "round(A)",
        Unary::Trunc => "trunc(A)",
        Unary::IsNan | Unary::IsInf if !float => "0i",
        Unary::IsNan => "i32(is_nan(A))",
        Unary::IsInf => "i32(is_inf(A))",
        Unary::Sqrt => "sqrt(A)",
        Unary::Rsqrt => "1 / sqrt(A)",
        Unary::Exp => "exponential(A)",
        Unary::Expm1 => "exp_minus_one(A)",
        Unary::Log => "logarithm(A)",
        Unary::Log1p => "log_one_plus(A)",
        Unary::Sigmoid => "sigmoid(A)",
        Unary::Erf => "error_function(A)",
        Unary::Sin => "sine_cosine(A).x",
        Unary::Cos => "sine_cosine(A).y",
        Unary::Tan => "tangent(A)",
        Unary::Asin => "arcsine(A)",
        Unary::Acos => "arccosine(A)",
        Unary::Atan => "angle(A, 1)",
        Unary::Sinh => "hyperbolic_sine(A)",
        Unary::Cosh => "hyperbolic_cosine(A)",
        Unary::Tanh => "hyperbolic_tangent(A)",
    }
}

fn binary(op: Binary, float: bool) -> &'static str {
    match op {
        Binary::Add => "A + B",
        Binary::Sub => "A - B",
        Binary::Mul => "A * B",
        Binary::Div if float => "divide(A, B)",
        Binary::Div => "whole_divide(A, B)",
        Binary::Fmod if float => "float_remainder(A, B)",
        Binary::Fmod => "whole_remainder(A, B)",
        Binary::Pow if float => "power(A, B)",
        Binary::Pow => "whole_power(A, B)",
        Binary::Atan2 => "angle(A, B)",
        Binary::Max if float => "maximum(A, B)",
        Binary::Max => "max(A, B)",
        Binary::Min if float => "minimum(A, B)",
        Binary::Min => "min(A, B)",
        Binary::Eq => "i32(A == B)",
        // Vulkan's `!=` is false for NaN.
        Binary::Ne => "i32(!(A == B))",
        Binary::Lt => "i32(A < B)",
        Binary::Le => "i32(A <= B)",
    }
}

/// Appends the functions of `math.wgsl` that `text` calls, and no more: compiling takes time.
pub fn append_functions(text: &mut String) {
    for function in wgsl!("math").split_inclusive('\n').collect::<Vec<_>>().split(|line| *line == "\n") {
        let name = function[0]["fn ".len()..].split('(').next().unwrap_or_default();
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        if text.split('(').any(|before| before.strip_suffix(name).is_some_and(|rest| !rest.ends_with(is_word))) {
            text.extend(function.iter().copied());
        }
    }
}

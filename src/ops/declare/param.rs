//! The types that an op's parameters may have, and how dynamic values become them.

use std::mem::take;
use std::rc::Rc;

use crate::graph::value::{Packed, PackedKind};
use crate::graph::{Callback, Tensor, Value};
use crate::layout::{DType, Device, Result};
use crate::ops::nested::from_nested;

/// A parameter type. Since many are references, a value is first held in an owned form and then lent.
pub trait Param<'a>: Sized {
    type Held;

    /// Completes "`dim` must be …".
    const EXPECTED: &'static str;

    /// Takes what it needs from `value`, or gives `None` if that has the wrong type. New tensors go to `device`.
    fn hold(value: &mut Value, device: Device) -> Result<Option<Self::Held>>;

    fn lend(held: &'a Self::Held) -> Self;

    #[cfg_attr(target_arch = "wasm32", allow(dead_code, reason = "types are generated natively"))]
    fn typescript() -> String;
}

/// Implements [`Param`] for a type that a pattern on the value yields.
macro_rules! param {
    ($type:ty, $held:ty, $expected:expr, $typescript:expr, |$h:ident| $lend:expr, $($pattern:tt)+) => {
        impl<'a> Param<'a> for $type {
            type Held = $held;
            const EXPECTED: &'static str = $expected;

            fn hold(value: &mut Value, _: Device) -> Result<Option<$held>> {
                #[allow(unreachable_patterns)]
                Ok(match value {
                    $($pattern)+,
                    _ => None,
                })
            }

            fn lend($h: &'a $held) -> Self {
                $lend
            }

            fn typescript() -> String {
                $typescript.into()
            }
        }
    };
}

param!(bool, bool, "true or false", "boolean", |held| *held, Value::Bool(value) => Some(*value));
param!(f64, f64, "a number", "number", |held| *held, Value::Number(value) => Some(*value));
param!(isize, isize, "a 32-bit integer", "number", |held| *held, Value::Number(value) => integer(*value));
param!(usize, usize, "a 32-bit integer that is not negative", "number", |held| *held, Value::Number(value) => size(*value));
param!(&'a str, Rc<str>, "a string", "string", |held| held, Value::String(text) => Some(text.clone()));
param!(&'a Value, Value, "", "unknown", |held| held, value => Some(take(value)));
param!(&'a Callback, Callback, "a function", "Callback", |held| held, Value::Function(f) => Some(f.clone()));
param!(&'a [f64], Vec<f64>, "numbers", "Numbers", |held| held, value => numbers(value, Some));
param!(&'a [isize], Vec<isize>, "integers", "Numbers", |held| held, value => integers(value));
param!(&'a [usize], Vec<usize>, "integers that are not negative", "Numbers", |held| held, value => numbers(value, size));
param!(
    [usize; 2], [usize; 2], "one or two integers that are not negative", "Numbers", |held| *held,
    value => numbers(value, size).filter(|sizes| matches!(sizes.len(), 1 | 2)).map(|s| [s[0], s[s.len() - 1]])
);
param!(
    &'a Packed, Box<Packed>, "a Uint8Array or ArrayBuffer", "Uint8Array | ArrayBuffer", |held| held,
    Value::Packed(packed) if packed.kind == PackedKind::Bytes => Some(packed.clone())
);

/// The value as an `int32`, if it is one.
pub fn integer(value: f64) -> Option<isize> {
    (f64::from(value as i32) == value).then_some(value as isize)
}

/// A list of `int32`s, or one.
pub fn integers(value: &Value) -> Option<Vec<isize>> {
    numbers(value, integer)
}

fn size(value: f64) -> Option<usize> {
    integer(value)?.try_into().ok()
}

/// A list of numbers. A bare number stands for a list of one.
fn numbers<T>(value: &Value, convert: fn(f64) -> Option<T>) -> Option<Vec<T>> {
    let number = |item: &Value| if let Value::Number(number) = item { convert(*number) } else { None };
    match value {
        Value::List(items) => items.iter().map(number).collect(),
        Value::Packed(packed) => (0..packed.len).map(|i| convert(packed.get(i))).collect(),
        _ => Some(vec![number(value)?]),
    }
}

impl<'a> Param<'a> for &'a Tensor {
    type Held = Tensor;
    const EXPECTED: &'static str = "a tensor";

    fn hold(value: &mut Value, device: Device) -> Result<Option<Tensor>> {
        let dtype_of = |number: f64| if integer(number).is_some() { DType::I32 } else { DType::F32 };
        Ok(Some(match value {
            Value::Tensor(tensor) => tensor.clone(),
            Value::Number(number) => Tensor::number(*number, dtype_of(*number)),
            Value::Bool(truth) => Tensor::number(u8::from(*truth).into(), DType::Bool),
            Value::List(_) | Value::Packed(_) => from_nested(value, None, DType::I32, device)?,
            _ => return Ok(None),
        }))
    }

    fn lend(held: &'a Tensor) -> Self {
        held
    }

    fn typescript() -> String {
        "TensorLike".into()
    }
}

/// Holds each item of a list as a `T`. A lone tensor stands for a list of one.
fn each<'a, T: Param<'a>>(value: &mut Value, device: Device) -> Result<Option<Vec<T::Held>>> {
    let items = match value {
        Value::List(items) => items,
        Value::Tensor(_) => std::slice::from_mut(value),
        _ => return Ok(None),
    };
    items.iter_mut().map(|item| T::hold(item, device)).collect()
}

/// Implements [`Param`] for a slice of what `$item` holds.
macro_rules! list_param {
    ($held:ty, $item:ty, $expected:expr, $typescript:expr) => {
        impl<'a> Param<'a> for &'a [$held] {
            type Held = Vec<$held>;
            const EXPECTED: &'static str = $expected;

            fn hold(value: &mut Value, device: Device) -> Result<Option<Self::Held>> {
                each::<$item>(value, device)
            }

            fn lend(held: &'a Self::Held) -> Self {
                held
            }

            fn typescript() -> String {
                $typescript.into()
            }
        }
    };
}

list_param!(Tensor, &Tensor, "an array of tensors", "Many<TensorLike>");
list_param!(Option<Tensor>, Option<&Tensor>, "an array of tensors or nulls", "Many<TensorLike | null>");
list_param!(Vec<usize>, &[usize], "shapes", "Many<Numbers>");
list_param!(Value, &Value, "an array", "Many<unknown>");

impl<'a, T: Param<'a>> Param<'a> for Option<T> {
    type Held = Option<T::Held>;
    const EXPECTED: &'static str = T::EXPECTED;

    fn hold(value: &mut Value, device: Device) -> Result<Option<Self::Held>> {
        if matches!(value, Value::Missing | Value::Null) {
            Ok(Some(None))
        } else {
            Ok(T::hold(value, device)?.map(Some))
        }
    }

    fn lend(held: &'a Self::Held) -> Self {
        held.as_ref().map(T::lend)
    }

    fn typescript() -> String {
        T::typescript() + " | null"
    }
}

/// Lets an enum be a parameter that JavaScript writes as a string: `choices!(Mode { Nearest = "nearest", … })`.
macro_rules! choices {
    ($type:ty { $first:ident = $first_name:literal $(, $variant:ident = $name:literal)* $(,)? }) => {
        impl $crate::ops::declare::Param<'_> for $type {
            type Held = Self;
            const EXPECTED: &'static str = concat!("\"", $first_name, "\"" $(, " or \"", $name, "\"")*);

            fn hold(value: &mut $crate::graph::Value, _: $crate::layout::Device) -> $crate::layout::Result<Option<Self>> {
                let $crate::graph::Value::String(text) = value else { return Ok(None) };
                Ok(match &**text {
                    $first_name => Some(Self::$first),
                    $($name => Some(Self::$variant),)*
                    _ => None,
                })
            }

            fn lend(held: &Self) -> Self {
                *held
            }

            fn typescript() -> String {
                Self::EXPECTED.replace(" or ", " | ")
            }
        }
    };
}

pub(crate) use choices;

choices!(DType { F32 = "float32", F64 = "float64", I32 = "int32", Bool = "bool" });
choices!(Device { Cpu = "cpu", WebGpu = "webgpu" });

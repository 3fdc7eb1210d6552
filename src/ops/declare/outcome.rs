//! The types that an op may return, and how they become dynamic values.

use crate::graph::{Tensor, Value};

/// A result type.
pub trait Outcome {
    fn into_value(self) -> Value;

    #[cfg_attr(target_arch = "wasm32", allow(dead_code, reason = "types are generated natively"))]
    fn typescript() -> String;
}

macro_rules! outcome {
    ($($type:ty, $typescript:expr, |$result:pat_param| $value:expr;)*) => {$(
        impl Outcome for $type {
            fn into_value(self) -> Value {
                let $result = self;
                $value
            }

            fn typescript() -> String {
                $typescript.into()
            }
        }
    )*};
}

outcome! {
    (), "void", |()| Value::Missing;
    bool, "boolean", |truth| Value::Bool(truth);
    f64, "number", |number| Value::Number(number);
    usize, "number", |number| Value::Number(number as f64);
    String, "string", |text| Value::String(text.into());
    Tensor, "Tensor", |tensor| Value::Tensor(tensor);
    (Tensor, Tensor), "[Tensor, Tensor]", |(a, b)| vec![a, b].into_value();
    Value, "unknown", |value| value;
}

impl<T: Outcome> Outcome for Vec<T> {
    fn into_value(self) -> Value {
        Value::List(self.into_iter().map(T::into_value).collect())
    }

    fn typescript() -> String {
        format!("Array<{}>", T::typescript())
    }
}

impl<T: Outcome> Outcome for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Null, T::into_value)
    }

    fn typescript() -> String {
        T::typescript() + " | null"
    }
}

/// The TypeScript type of an op whose signature ends in `Result<T>`.
#[cfg(not(target_arch = "wasm32"))]
pub fn typescript_of<T: Outcome>(_: Option<crate::layout::Result<T>>) -> String {
    T::typescript()
}

//! Calls from JavaScript into declared functions, and back.

use std::cell::{Cell, OnceCell};

use js_sys::{Array, Object};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

use super::host::host;
use super::table::TABLE;
use super::{freeze, stack};
use crate::backend::{cpu, gpu};
use crate::graph::Value;
use crate::graph::value::{Function, PackedKind, Pending};
use crate::layout::{Error, ErrorKind, Result, bail, ensure};
use crate::ops::Declaration;

/// What [`call`] returns in place of a slot, after delivering a result that is not a tensor.
const DELIVERED: i32 = -1;
/// What a call returns after delivering an error.
const FAILED: i32 = -2;

thread_local! {
    static DECLARATIONS: OnceCell<Vec<&'static Declaration>> = const { OnceCell::new() };
    /// Kept between calls to save an allocation.
    static SPARE_ARGUMENTS: Cell<Vec<Value>> = const { Cell::new(Vec::new()) };
}

/// Calls a declared function with the top `count` values of the stack. A result that is a tensor comes as its slot.
#[wasm_bindgen]
pub fn call(function: usize, count: usize) -> i32 {
    let declaration = DECLARATIONS.with(|all| all.get_or_init(|| crate::registry::declarations().collect())[function]);
    let mut arguments = SPARE_ARGUMENTS.take();
    stack::pop_into(count, &mut arguments);
    freeze::sweep_if_due();
    let result = declaration.invoke(&mut arguments);
    arguments.clear();
    SPARE_ARGUMENTS.set(arguments);
    let delivery = match result {
        Ok(Value::Tensor(tensor)) => return TABLE.with_borrow_mut(|table| table.slot_of_tensor(tensor)) as i32,
        other => other.and_then(to_js),
    };
    delivery.map_or_else(|error| fail(&error), |value| deliver(value, DELIVERED))
}

/// Delivers `error` for the facade to throw.
pub fn fail(error: &Error) -> i32 {
    if error.kind() == ErrorKind::OutOfMemory {
        freeze::sweep_everything();
    }
    deliver(error_to_js(error), FAILED)
}

fn deliver(value: JsValue, status: i32) -> i32 {
    host(|host| host.deliver(value));
    status
}

fn error_to_js(error: &Error) -> JsValue {
    host(|host| host.error(error.kind() as u32, &error.to_string()))
}

fn to_js(value: Value) -> Result<JsValue> {
    Ok(match value {
        Value::Missing | Value::Unsupported(_) => JsValue::UNDEFINED,
        Value::Null => JsValue::NULL,
        Value::Bool(truth) => truth.into(),
        Value::Number(number) => number.into(),
        Value::String(text) => (&*text).into(),
        Value::Tensor(tensor) => {
            let slot = TABLE.with_borrow_mut(|table| table.slot_of_tensor(tensor));
            host(|host| host.handle(slot))
        }
        Value::List(items) => items.into_iter().map(to_js).collect::<Result<Array>>()?.into(),
        Value::Record(fields) => {
            let entry = |(name, value): (std::rc::Rc<str>, _)| Ok(Array::of2(&(&*name).into(), &to_js(value)?));
            // Unlike assignment, this takes a name such as `__proto__` for a plain name.
            let entries = fields.into_iter().map(entry).collect::<Result<Array>>()?;
            Object::from_entries(&entries).unwrap_throw().into()
        }
        Value::Packed(packed) => bytes_to_js(packed.kind, packed.bytes())?,
        Value::Function(function) => JsFunction::of(&*function).cloned().unwrap_or_default(),
        Value::Pending(arrival) => promise(arrival),
    })
}

/// A typed array with a copy of the elements.
pub fn bytes_to_js(kind: PackedKind, bytes: &[u8]) -> Result<JsValue> {
    let array = host(|host| host.typed_array(kind as u32, bytes.as_ptr(), bytes.len()));
    ensure!(!array.is_undefined(), OutOfMemory, "out of memory: JavaScript has no room for {} bytes", bytes.len());
    Ok(array)
}

fn promise(arrival: Pending) -> JsValue {
    future_to_promise(async { arrival.await.and_then(to_js).map_err(|error| error_to_js(&error)) }).into()
}

/// A JavaScript function. The facade catches what it throws, since unwinding through Rust would skip destructors.
pub struct JsFunction(pub JsValue);

impl JsFunction {
    pub fn of(function: &dyn Function) -> Option<&JsValue> {
        (function as &dyn std::any::Any).downcast_ref::<Self>().map(|function| &function.0)
    }
}

impl Function for JsFunction {
    fn call(&self, arguments: Vec<Value>) -> Result<Value> {
        let arguments = to_js(Value::List(arguments))?;
        if !host(|host| host.invoke(&self.0, arguments)) {
            bail!(Callback, "a callback threw");
        }
        Ok(stack::pop(1).pop().unwrap_or_default())
    }
}

/// Starts the GPU. The promise fails with the reason if there is none.
#[wasm_bindgen(js_name = initGpu)]
pub fn init_gpu() -> JsValue {
    promise(Box::pin(async { gpu::init().await.map(|()| Value::Missing) }))
}

/// The bytes that the engine's buffers take on the CPU, or on the GPU.
#[wasm_bindgen(js_name = allocatedBytes)]
pub fn allocated_bytes(on_gpu: bool) -> f64 {
    if on_gpu { gpu::allocated_bytes() as f64 } else { cpu::allocated_bytes() as f64 }
}

//! Values on their way in from JavaScript. A push is a plain WebAssembly call, far cheaper than reading a JS object.

use std::cell::RefCell;
use std::rc::Rc;

use wasm_bindgen::prelude::*;

use super::calls::{JsFunction, fail};
use super::table::TABLE;
use crate::graph::Value;
use crate::graph::value::{Packed, PackedKind};

/// In the order of `TYPED_ARRAYS` in the facade.
const PACKED_KINDS: [PackedKind; 5] =
    [PackedKind::Bytes, PackedKind::I32, PackedKind::F32, PackedKind::F64, PackedKind::Numbers];

thread_local! {
    static STACK: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
    /// Option names and other short strings, so that each is encoded once.
    static WORDS: RefCell<Vec<Rc<str>>> = const { RefCell::new(Vec::new()) };
}

fn push(value: Value) {
    STACK.with_borrow_mut(|stack| stack.push(value));
}

/// Moves the top `count` values to the end of `values`.
pub fn pop_into(count: usize, values: &mut Vec<Value>) {
    STACK.with_borrow_mut(|stack| values.extend(stack.drain(stack.len().saturating_sub(count)..)));
}

pub fn pop(count: usize) -> Vec<Value> {
    let mut values = Vec::new();
    pop_into(count, &mut values);
    values
}

/// Drops what a call had pushed before one of its arguments was refused.
#[wasm_bindgen(js_name = clearStack)]
pub fn clear_stack() {
    STACK.take();
}

#[wasm_bindgen(js_name = pushTensor)]
pub fn push_tensor(slot: u32) {
    push(TABLE.with_borrow_mut(|table| table.use_tensor(slot)).map_or(Value::Missing, Value::Tensor));
}

#[wasm_bindgen(js_name = pushNumber)]
pub fn push_number(number: f64) {
    push(Value::Number(number));
}

#[wasm_bindgen(js_name = pushBool)]
pub fn push_bool(truth: u32) {
    push(Value::Bool(truth != 0));
}

#[wasm_bindgen(js_name = pushNothing)]
pub fn push_nothing(is_null: u32) {
    push(if is_null != 0 { Value::Null } else { Value::Missing });
}

#[wasm_bindgen(js_name = pushString)]
pub fn push_string(text: &str) {
    push(Value::String(text.into()));
}

/// Gives `text` the next number, for [`push_word`].
#[wasm_bindgen(js_name = learnWord)]
pub fn learn_word(text: &str) {
    WORDS.with_borrow_mut(|words| words.push(text.into()));
}

#[wasm_bindgen(js_name = pushWord)]
pub fn push_word(word: usize) {
    push(Value::String(WORDS.with_borrow(|words| words[word].clone())));
}

#[wasm_bindgen(js_name = pushFunction)]
pub fn push_function(function: JsValue) {
    push(Value::Function(Rc::new(JsFunction(function))));
}

#[wasm_bindgen(js_name = pushUnsupported)]
pub fn push_unsupported(description: &str) {
    push(Value::Unsupported(description.into()));
}

/// Replaces the top `len` values with a list of them.
#[wasm_bindgen(js_name = pushList)]
pub fn push_list(len: usize) {
    push(Value::List(pop(len)));
}

/// Replaces the top `len` pairs of a name and a value with a record of them.
#[wasm_bindgen(js_name = pushRecord)]
pub fn push_record(len: usize) {
    let mut values = pop(2 * len).into_iter();
    let mut fields = Vec::with_capacity(len);
    while let (Some(Value::String(name)), Some(value)) = (values.next(), values.next()) {
        fields.push((name, value));
    }
    push(Value::Record(fields));
}

/// Pushes an array for the facade to fill, and returns its address. Null means that it delivered an error instead.
#[wasm_bindgen(js_name = pushPacked)]
pub fn push_packed(kind: usize, len: usize) -> *mut u8 {
    let mut start = std::ptr::null_mut();
    match Packed::new(PACKED_KINDS[kind], len, |bytes| start = bytes.as_mut_ptr()) {
        Ok(packed) => push(Value::Packed(Box::new(packed))),
        Err(error) => drop(fail(&error)),
    }
    start
}

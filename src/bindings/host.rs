//! What the engine asks of the TypeScript facade. `pkg/src/host.ts` is the other side.

use std::cell::OnceCell;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub type Host;

    #[wasm_bindgen(method)]
    pub fn deliver(this: &Host, result: JsValue);
    #[wasm_bindgen(method)]
    pub fn error(this: &Host, kind: u32, message: &str) -> JsValue;
    #[wasm_bindgen(method)]
    pub fn panicked(this: &Host, message: &str);
    #[wasm_bindgen(method)]
    pub fn invoke(this: &Host, function: &JsValue, arguments: JsValue) -> bool;
    #[wasm_bindgen(method)]
    pub fn handle(this: &Host, slot: u32) -> JsValue;
    #[wasm_bindgen(method, js_name = typedArray)]
    pub fn typed_array(this: &Host, kind: u32, start: *const u8, bytes: usize) -> JsValue;

    #[wasm_bindgen(method, js_name = linkSlot)]
    pub fn link_slot(this: &Host, slot: u32);
    #[wasm_bindgen(method, js_name = linkValue)]
    pub fn link_value(this: &Host, value: &JsValue);
    #[wasm_bindgen(method, js_name = dropLinks)]
    pub fn drop_links(this: &Host);
    #[wasm_bindgen(method)]
    pub fn freeze(this: &Host, slot: u32, start: usize, end: usize);
    #[wasm_bindgen(method)]
    pub fn seal(this: &Host, start: *const u32, bytes: usize);
    #[wasm_bindgen(method)]
    pub fn pin(this: &Host, slot: u32, bytes: usize);

    #[wasm_bindgen(method, js_name = nextSlot)]
    pub fn next_slot(this: &Host) -> u32;
    #[wasm_bindgen(method, js_name = nextValue)]
    pub fn next_value(this: &Host) -> JsValue;
    #[wasm_bindgen(method, js_name = nextBytes)]
    pub fn next_bytes(this: &Host, target: *mut u8);
}

thread_local! {
    static HOST: OnceCell<Host> = const { OnceCell::new() };
}

/// Gives the engine its facade. It comes before any other call.
#[wasm_bindgen]
pub fn connect(facade: Host) {
    HOST.with(|host| host.set(facade).ok());
    crate::Tensor::manual_seed((js_sys::Math::random() * 2f64.powi(53)).floor()).expect("the seed is an integer");
    std::panic::set_hook(Box::new(|panic| {
        // Worker threads have no facade.
        HOST.with(|host| host.get().map(|host| host.panicked(&panic.to_string())));
    }));
}

/// Runs `f` with the facade.
pub fn host<T>(f: impl FnOnce(&Host) -> T) -> T {
    HOST.with(|host| f(host.get().expect("the facade connects first")))
}

//! What differs between a browser, where the GPU answers through the event loop, and a native program, which blocks.

#[cfg(target_arch = "wasm32")]
mod web {
    use js_sys::{Promise, Reflect};
    use wasm_bindgen::JsValue;
    use wasm_bindgen_futures::{JsFuture, future_to_promise};

    use crate::layout::{Result, ensure};

    /// wgpu panics outside a window or worker, so this looks first.
    pub fn check_support() -> Result<()> {
        let get = |object: &JsValue, name: &str| Reflect::get(object, &name.into()).unwrap_or_default();
        let global = js_sys::global();
        let in_browser = get(&global, "Window").is_truthy() || get(&global, "WorkerGlobalScope").is_truthy();
        ensure!(in_browser, Device, "WebGPU is not available: it needs a browser's page or worker, and Node has none");
        ensure!(
            get(&get(&global, "navigator"), "gpu").is_truthy(),
            Device,
            "WebGPU is not available: this browser lacks it, or the page is not served over HTTPS or from localhost"
        );
        Ok(())
    }

    /// Work that goes on by itself, and that any number of others can wait for.
    #[derive(Clone)]
    pub struct Task(Promise);

    impl Task {
        pub fn spawn(work: impl Future<Output = ()> + 'static) -> Self {
            Self(future_to_promise(async {
                work.await;
                Ok(JsValue::UNDEFINED)
            }))
        }

        pub async fn join(self) {
            JsFuture::from(self.0).await.ok();
        }
    }

    /// Makes the device call back for the work that was submitted.
    pub fn drive(_: &wgpu::Device) {}

    /// Copies part of a mapped range, without the second copy that dereferencing it would make.
    pub fn copy_out(view: &wgpu::BufferView, start: usize, target: &mut [u8]) {
        // Positions fit: the target is in wasm memory.
        view.as_uint8array().subarray(start as u32, (start + target.len()) as u32).copy_to(target);
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod native {
    use crate::layout::Result;

    pub fn check_support() -> Result<()> {
        Ok(())
    }

    /// Work that has been done: natively, error scopes answer at once.
    #[derive(Clone)]
    pub struct Task;

    impl Task {
        pub fn spawn(work: impl Future<Output = ()>) -> Self {
            pollster::block_on(work);
            Self
        }

        pub async fn join(self) {}
    }

    pub fn drive(device: &wgpu::Device) {
        // A failure shows as a mapping that did not succeed.
        device.poll(wgpu::PollType::wait_indefinitely()).ok();
    }

    pub fn copy_out(view: &wgpu::BufferView, start: usize, target: &mut [u8]) {
        target.copy_from_slice(&view[start..start + target.len()]);
    }
}

#[cfg(not(target_arch = "wasm32"))]
pub use native::*;
#[cfg(target_arch = "wasm32")]
pub use web::*;

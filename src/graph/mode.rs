//! The settings of the current thread: whether gradients are recorded, and where new tensors go.

use std::cell::Cell;
use std::mem::DropGuard;

use crate::layout::Device;

thread_local! {
    static GRAD_ENABLED: Cell<bool> = const { Cell::new(true) };
    static DEFAULT_DEVICE: Cell<Device> = const { Cell::new(Device::Cpu) };
}

/// Whether ops record what their derivatives need.
pub fn is_grad_enabled() -> bool {
    GRAD_ENABLED.get()
}

/// Switches recording on or off, and returns the old setting.
pub(crate) fn set_grad_enabled(enabled: bool) -> bool {
    GRAD_ENABLED.replace(enabled)
}

/// Runs `f` with recording on or off.
pub fn with_grad_enabled<T>(enabled: bool, f: impl FnOnce() -> T) -> T {
    let _restore = DropGuard::new(set_grad_enabled(enabled), |before| GRAD_ENABLED.set(before));
    f()
}

/// Runs `f` without recording anything for gradients.
pub fn no_grad<T>(f: impl FnOnce() -> T) -> T {
    with_grad_enabled(false, f)
}

/// The device that new tensors go to.
pub fn default_device() -> Device {
    DEFAULT_DEVICE.get()
}

/// Sends new tensors to `device`. The GPU has to be [started](crate::init_gpu) before it is used.
pub fn set_default_device(device: Device) {
    DEFAULT_DEVICE.set(device);
}

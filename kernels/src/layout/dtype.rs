//! Element types and devices.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type of a tensor's elements, in order of promotion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DType {
    /// Stored as an `i32` that is 0 or 1, so that masks share lanes and kernels with numbers.
    Bool,
    /// A 32-bit integer. It also stands in for PyTorch's int64.
    I32,
    /// The default for numbers.
    F32,
    /// CPU only.
    F64,
}

impl DType {
    /// Whether gradients can have this type.
    pub fn is_float(self) -> bool {
        self >= Self::F32
    }

    /// This type if it is a float, and otherwise the default float.
    pub fn to_float(self) -> Self {
        self.max(Self::F32)
    }

    /// The bytes that one element takes in a buffer.
    pub fn width(self) -> usize {
        if self == Self::F64 { 8 } else { 4 }
    }

    /// The name that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I32 => "int32",
            Self::F32 => "float32",
            Self::F64 => "float64",
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Where a tensor's elements live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Device {
    /// Main memory.
    Cpu,
    /// The WebGPU device, which natively is Vulkan, Metal or DX12.
    WebGpu,
}

impl Device {
    /// The name that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::WebGpu => "webgpu",
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A Rust number that buffers store.
pub trait Element: bytemuck::Pod + PartialOrd + Send + Sync + fmt::Debug {
    /// The dtype of a tensor made of these.
    const DTYPE: DType;

    /// Converts as `as` does.
    fn from_f64(value: f64) -> Self;

    /// Converts exactly.
    fn to_f64(self) -> f64;
}

macro_rules! element {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    )*};
}

element!(i32 => I32, f32 => F32, f64 => F64);

//! Copies, conversions between dtypes and devices, and what the host reads from a tensor.

use super::declare::Param;
use super::nested::from_nested;
use super::ops;
use crate::graph::{Op, Tensor, Value, apply, default_device};
use crate::layout::{DType, Device, Result, bail, checked_numel, ensure};

#[ops(methods)]
impl Tensor {
    /// A contiguous tensor with the same values and data of its own. Gradients flow through it.
    #[name = "clone"]
    pub fn copy(&self) -> Result<Tensor> {
        apply(Op::Copy, &[self])
    }

    /// This tensor if its elements are adjacent and in order, and otherwise a copy in which they are.
    pub fn contiguous(&self) -> Result<Tensor> {
        if self.layout().is_contiguous() { Ok(self.clone()) } else { self.copy() }
    }

    /// Whether the elements are adjacent and in row-major order.
    pub fn is_contiguous(&self) -> Result<bool> {
        Ok(self.layout().is_contiguous())
    }

    /// A tensor that shares this one's data, and that no gradient flows through.
    pub fn detach(&self) -> Result<Tensor> {
        Ok(self.detached())
    }

    /// This tensor in another dtype, or on another device. It is returned as it is if it is already so.
    #[name = "to"]
    fn to_dtype_or_device(&self, target: Target) -> Result<Tensor> {
        match target {
            Target::DType(dtype) => self.to_dtype(dtype),
            Target::Device(device) => self.to_device(device),
        }
    }
}

impl Tensor {
    /// This tensor in another dtype.
    pub fn to_dtype(&self, dtype: DType) -> Result<Tensor> {
        self.cast(dtype)
    }

    /// This tensor on another device. The way back from the GPU is [`Self::cpu`].
    pub fn to_device(&self, device: Device) -> Result<Tensor> {
        match (self.device(), device) {
            (Device::Cpu, Device::WebGpu) => apply(Op::Upload, &[self]),
            (Device::WebGpu, Device::Cpu) => bail!(Device, "reading from the GPU takes time; use `await tensor.cpu()`"),
            _ => Ok(self.clone()),
        }
    }

    /// The one element of a CPU tensor.
    pub fn item(&self) -> Result<f64> {
        ensure!(self.numel() == 1, Shape, "expected one element, got {}", self.numel());
        Ok(self.read()?.get(0))
    }
}

#[derive(Clone, Copy)]
enum Target {
    DType(DType),
    Device(Device),
}

impl Param<'_> for Target {
    type Held = Self;
    const EXPECTED: &'static str = "a dtype such as \"float32\", or a device such as \"webgpu\"";

    fn hold(value: &mut Value, device: Device) -> Result<Option<Self>> {
        Ok(DType::hold(value, device)?.map(Self::DType).or(Device::hold(value, device)?.map(Self::Device)))
    }

    fn lend(held: &Self) -> Self {
        *held
    }

    fn typescript() -> String {
        "DType | Device".into()
    }
}

/// What the facade builds `Tensor` from.
struct Host;

#[ops(internal)]
impl Host {
    fn tensor(
        data: &Value,
        #[option] shape: Option<&[usize]>,
        #[option] dtype: Option<DType>,
        #[option] device: Option<Device>,
        #[option(false)] requires_grad: bool,
        // The facade keeps it. It is here to be checked and listed with the others.
        #[option] _name: Option<&str>,
    ) -> Result<Tensor> {
        let mut tensor = match data {
            Value::Tensor(source) => {
                let source = source.detached().to_dtype(dtype.unwrap_or(source.dtype()))?;
                source.to_device(device.unwrap_or(source.device()))?.copy()?
            }
            _ => from_nested(data, dtype, DType::F32, device.unwrap_or_else(default_device))?,
        };
        if let Some(shape) = shape {
            let (len, wanted) = (tensor.numel(), checked_numel(shape)?);
            ensure!(len == wanted, Shape, "shape {shape:?} holds {wanted} values, got {len}");
            tensor = tensor.reshaped(shape)?;
        }
        tensor.as_leaf(requires_grad)
    }

    fn shape(tensor: &Tensor) -> Result<Vec<usize>> {
        Ok(tensor.shape().to_vec())
    }

    #[returns = "DType"]
    fn dtype(tensor: &Tensor) -> Result<String> {
        Ok(tensor.dtype().name().into())
    }

    #[returns = "Device"]
    fn device(tensor: &Tensor) -> Result<String> {
        Ok(tensor.device().name().into())
    }

    #[returns = "number"]
    fn item(tensor: &Tensor) -> Result<Value> {
        let item = tensor.item()?;
        Ok(if tensor.dtype() == DType::Bool { Value::Bool(item != 0.0) } else { Value::Number(item) })
    }

    #[returns = "TypedArray"]
    fn to_typed_array(tensor: &Tensor) -> Result<Value> {
        Ok(Value::Packed(Box::new(tensor.read_compact()?)))
    }

    #[returns = "Tensor | Promise<Tensor>"]
    fn cpu(tensor: &Tensor) -> Result<Value> {
        if tensor.device() == Device::Cpu {
            return tensor.snapshot().map(Value::Tensor);
        }
        let arrival = tensor.cpu()?;
        Ok(Value::Pending(Box::pin(async { arrival.await.map(Value::Tensor) })))
    }

    fn set_default_device(device: Device) -> Result<()> {
        crate::graph::set_default_device(device);
        Ok(())
    }
}

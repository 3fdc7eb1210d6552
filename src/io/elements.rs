//! Converts the elements that files hold into those that tensors hold.

use half::{bf16, f16};

use crate::backend::cpu;
use crate::graph::Tensor;
use crate::layout::{DType, Device, Result, bail, checked_numel, ensure};

/// How a file stores its elements.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub kind: Kind,
    /// In bytes: 1, 2, 4 or 8.
    pub width: usize,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    BrainFloat,
}

/// The tensor whose elements are `bytes`. One of `float64` stays on the CPU, since no other device can hold it.
pub fn decode(bytes: &[u8], encoding: Encoding, shape: &[usize], device: Device) -> Result<Tensor> {
    let Encoding { kind, width, big_endian } = encoding;
    let (numel, held) = (checked_numel(shape)?, bytes.len());
    let needed = numel as u64 * width as u64;
    ensure!(held as u64 == needed, File, "shape {shape:?} takes {needed} bytes, but the file holds {held}");
    let dtype = match kind {
        Kind::Bool => DType::Bool,
        Kind::Signed | Kind::Unsigned => DType::I32,
        Kind::Float if width == 8 => DType::F64,
        Kind::Float | Kind::BrainFloat => DType::F32,
    };
    let mut memory = cpu::Memory::allocate(dtype, numel)?;
    if width == dtype.width() && matches!(kind, Kind::Float | Kind::Signed) {
        memory.as_mut_slice().copy_from_slice(bytes);
        if big_endian {
            memory.as_mut_slice::<u8>().chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
    } else {
        convert(bytes, encoding, memory.as_mut_slice())?;
    }
    Tensor::from_memory(memory, dtype, shape, if dtype == DType::F64 { Device::Cpu } else { device })
}

/// Writes each element as the 32 bits that a buffer holds.
fn convert(bytes: &[u8], Encoding { kind, width, big_endian }: Encoding, words: &mut [u32]) -> Result<()> {
    let unused_bits = 64 - 8 * width;
    for (i, word) in words.iter_mut().enumerate() {
        let mut bits = 0u64;
        for byte in 0..width {
            bits = bits << 8 | u64::from(bytes[i * width + if big_endian { byte } else { width - 1 - byte }]);
        }
        *word = match kind {
            Kind::Bool => u32::from(bits != 0),
            Kind::Float => f16::from_bits(bits as u16).to_f32_const().to_bits(),
            Kind::BrainFloat => bf16::from_bits(bits as u16).to_f32().to_bits(),
            Kind::Signed | Kind::Unsigned => {
                let value = (bits << unused_bits) as i64 >> unused_bits;
                let fitted = if kind == Kind::Signed { i32::try_from(value) } else { i32::try_from(bits) };
                let Ok(fitted) = fitted else { bail!(File, "element {i} does not fit in int32") };
                fitted as u32
            }
        };
    }
    Ok(())
}

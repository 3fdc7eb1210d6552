//! Tensors in files: safetensors and NumPy's `.npy`.
//!
//! Half-precision floats are widened to `float32`, and every integer type becomes `int32` if its values fit.

mod elements;
mod npy;
mod safetensors;

pub use npy::{load_npy, save_npy};
pub use safetensors::{load_safetensors, safetensors_metadata, save_safetensors};

use crate::graph::value::{Packed, PackedKind};
use crate::graph::{Tensor, Value, default_device};
use crate::layout::{Device, Result, bail};
use crate::ops::ops;

pub(crate) const FAMILIES: &[&[crate::ops::Declaration]] = &[INTERNAL];

/// Says what a file is, for one that is not what it should be.
fn guess_format(bytes: &[u8]) -> &'static str {
    match bytes {
        [] => ": it is empty",
        [b'P', b'K', 3, 4, ..] => ": it is a zip archive, as .pt and .npz files are",
        [0x1f, 0x8b, ..] => ": it is compressed with gzip",
        [0x93, b'N', b'U', b'M', ..] => ": it is a .npy file",
        [b'<', b'!' | b'h', ..] => ": it is a web page",
        _ if bytes.starts_with(b"version https://git-lfs") => ": it is a Git LFS pointer to the real file",
        _ => "",
    }
}

/// A file's header, and the tensors whose elements follow it.
struct Contents {
    header: Vec<u8>,
    tensors: Vec<Packed>,
}

impl Contents {
    fn parts(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&self.header[..]).chain(self.tensors.iter().map(Packed::bytes))
    }

    fn to_vec(&self) -> Vec<u8> {
        self.parts().collect::<Vec<_>>().concat()
    }

    fn to_value(&self) -> Result<Value> {
        let len = self.parts().fold(0usize, |len, part| len.saturating_add(part.len()));
        let fill = |mut file: &mut [u8]| {
            for part in self.parts() {
                file.split_off_mut(..part.len()).expect("the parts fill the file").copy_from_slice(part);
            }
        };
        Ok(Value::Packed(Box::new(Packed::new(PackedKind::Bytes, len, fill)?)))
    }
}

/// The fields of an object, each converted by `get`.
fn fields<'a, T>(record: &'a Value, kind: &str, get: fn(&'a Value) -> Option<T>) -> Result<Vec<(&'a str, T)>> {
    let Value::Record(fields) = record else { bail!(Argument, "expected an object of {kind} by name, got {record}") };
    let convert = |(name, value): &'a (std::rc::Rc<str>, Value)| match get(value) {
        Some(value) => Ok((&**name, value)),
        None => bail!(Argument, "expected {kind}, got {value} for `{name}`"),
    };
    fields.iter().map(convert).collect()
}

struct Host;

#[ops(internal)]
impl Host {
    fn load_npy(bytes: &Packed, #[option] device: Option<Device>) -> Result<Tensor> {
        load_npy(bytes.bytes(), device.unwrap_or_else(default_device))
    }

    #[returns = "Uint8Array"]
    fn save_npy(tensor: &Tensor) -> Result<Value> {
        npy::contents(tensor)?.to_value()
    }

    #[returns = "Record<string, Tensor>"]
    fn load_safetensors(bytes: &Packed, #[option] device: Option<Device>) -> Result<Value> {
        let tensors = load_safetensors(bytes.bytes(), device.unwrap_or_else(default_device))?;
        Ok(Value::Record(tensors.into_iter().map(|(name, tensor)| (name.into(), Value::Tensor(tensor))).collect()))
    }

    #[returns = "Record<string, string>"]
    fn safetensors_metadata(bytes: &Packed) -> Result<Value> {
        let entries = safetensors_metadata(bytes.bytes())?.into_iter();
        Ok(Value::Record(entries.map(|(name, text)| (name.into(), Value::String(text.into()))).collect()))
    }

    #[returns = "Uint8Array"]
    fn save_safetensors(tensors: &Value, #[option] metadata: Option<&Value>) -> Result<Value> {
        let tensors =
            fields(tensors, "tensors", |value| if let Value::Tensor(tensor) = value { Some(tensor) } else { None })?;
        let text = |metadata| {
            fields(metadata, "strings", |value| if let Value::String(text) = value { Some(&**text) } else { None })
        };
        safetensors::contents(&tensors, &metadata.map(text).transpose()?.unwrap_or_default())?.to_value()
    }
}

//! safetensors: the length of a JSON header, that header, and the elements of each tensor.

use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::elements::{Encoding, Kind, decode};
use super::{Contents, guess_format};
use crate::graph::Tensor;
use crate::layout::{DType, Device, Error, ErrorKind, Result, bail, ensure};

/// The bytes that hold the header's length.
const PREFIX: usize = 8;

/// The tensors in a safetensors file, by name, in the order of their data.
pub fn load_safetensors(bytes: &[u8], device: Device) -> Result<Vec<(String, Tensor)>> {
    let (header_len, header) = read_header(bytes)?;
    let load = |name: String| {
        let TensorInfo { dtype, shape, data_offsets: (start, end) } = header.info(&name).expect("the header lists it");
        let kind = match dtype {
            Dtype::BOOL => Kind::Bool,
            Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Kind::Signed,
            Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Kind::Unsigned,
            Dtype::F16 | Dtype::F32 | Dtype::F64 => Kind::Float,
            Dtype::BF16 => Kind::BrainFloat,
            _ => bail!(File, "`{name}` has the dtype {dtype}, which gradlens cannot read"),
        };
        let encoding = Encoding { kind, width: dtype.bitsize() / 8, big_endian: false };
        let tensor = decode(&bytes[PREFIX + header_len..][*start..*end], encoding, shape, device);
        let tensor = tensor.map_err(|error| Error::new(error.kind(), format_args!("in `{name}`: {error}")))?;
        Ok((name, tensor))
    };
    header.offset_keys().into_iter().map(load).collect()
}

/// The text that a safetensors file carries beside its tensors.
pub fn safetensors_metadata(bytes: &[u8]) -> Result<Vec<(String, String)>> {
    Ok(read_header(bytes)?.1.metadata().iter().flatten().map(|(name, text)| (name.clone(), text.clone())).collect())
}

/// Checks all that the header claims against the file's size, before any tensor is allocated.
fn read_header(bytes: &[u8]) -> Result<(usize, Metadata)> {
    ensure!(bytes.get(PREFIX) == Some(&b'{'), File, "this is not a safetensors file{}", guess_format(bytes));
    SafeTensors::read_metadata(bytes).map_err(explain)
}

fn explain(error: SafeTensorError) -> Error {
    let cause = match &error {
        SafeTensorError::InvalidHeaderLength | SafeTensorError::HeaderTooLarge => {
            "the file is cut short, or its header claims more than it holds"
        }
        SafeTensorError::MetadataIncompleteBuffer => "the file is cut short, or has bytes past its last tensor",
        SafeTensorError::ValidationOverflow => "a tensor in the file takes 512 MiB or more, which is past the limit",
        _ => "the header is inconsistent",
    };
    Error::new(ErrorKind::File, format_args!("{cause} ({error})"))
}

/// CPU tensors, and text to go with them, as a safetensors file.
pub fn save_safetensors(tensors: &[(&str, &Tensor)], metadata: &[(&str, &str)]) -> Result<Vec<u8>> {
    Ok(contents(tensors, metadata)?.to_vec())
}

pub(super) fn contents(tensors: &[(&str, &Tensor)], metadata: &[(&str, &str)]) -> Result<Contents> {
    let (mut infos, mut data, mut end) = (Vec::new(), Vec::new(), 0usize);
    // Wider elements go first, which keeps every tensor aligned.
    for (own, dtype) in
        [(DType::F64, Dtype::F64), (DType::F32, Dtype::F32), (DType::I32, Dtype::I32), (DType::Bool, Dtype::BOOL)]
    {
        for (name, tensor) in tensors.iter().filter(|(_, tensor)| tensor.dtype() == own) {
            ensure!(*name != "__metadata__", Argument, "the name `__metadata__` is reserved");
            let (elements, start) = (tensor.read_compact()?, end);
            end = end.saturating_add(elements.bytes().len());
            infos.push((
                String::from(*name),
                TensorInfo { dtype, shape: tensor.shape().into(), data_offsets: (start, end) },
            ));
            data.push(elements);
        }
    }
    let metadata = metadata.iter().map(|&(name, text)| (name.into(), text.into()));
    let header = Metadata::new((metadata.len() > 0).then(|| metadata.collect()), infos).map_err(explain)?;
    let mut json = serde_json::to_vec(&header).map_err(|error| explain(error.into()))?;
    json.resize(json.len().next_multiple_of(PREFIX), b' ');
    Ok(Contents { header: [&(json.len() as u64).to_le_bytes(), &json[..]].concat(), tensors: data })
}

//! NumPy's `.npy`: a magic string, a version, a header that is a Python dict, and the elements.

use serde::Deserialize;

use super::elements::{Encoding, Kind, decode};
use super::{Contents, guess_format};
use crate::graph::{Tensor, View};
use crate::layout::{DType, Device, Result, bail, ensure};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy starts the elements at a multiple of this.
const ALIGNMENT: usize = 64;
/// What version 1 can hold, and far more than an array of numbers needs. Parsing takes several times a header's size.
const MAX_HEADER: usize = 1 << 16;

#[derive(Deserialize)]
struct Header {
    descr: String,
    fortran_order: bool,
    shape: Vec<usize>,
}

/// The array in a `.npy` file, of any byte order and in C or Fortran order.
pub fn load_npy(bytes: &[u8], device: Device) -> Result<Tensor> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else { bail!(File, "this is not a .npy file{}", guess_format(bytes)) };
    let (len, rest) = match *rest {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => bail!(File, "the file is cut short, or has a version other than 1, 2 or 3"),
    };
    let Some((header, elements)) = rest.split_at_checked(len as usize) else {
        bail!(File, "the file is cut short: its header takes {len} bytes, but only {} follow", rest.len())
    };
    ensure!(header.len() <= MAX_HEADER, File, "the header takes {len} bytes, and the limit is {MAX_HEADER}");
    let Ok(Header { descr, fortran_order, mut shape }) = serde_json::from_slice(&as_json(header)) else {
        bail!(File, "the header does not describe an array of numbers")
    };
    let (kind, width) = match descr.as_bytes() {
        [_, b'b', b'1'] => (Kind::Bool, b'1'),
        [_, b'i', width @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Signed, *width),
        [_, b'u', width @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Unsigned, *width),
        [_, b'f', width @ (b'2' | b'4' | b'8')] => (Kind::Float, *width),
        _ => bail!(File, "expected floats, integers or booleans, got the dtype {descr}"),
    };
    let encoding = Encoding { kind, width: usize::from(width - b'0'), big_endian: descr.starts_with('>') };
    if !fortran_order {
        return decode(elements, encoding, &shape, device);
    }
    shape.reverse();
    decode(elements, encoding, &shape, device)?.view(View::Permute((0..shape.len()).rev().collect()))?.contiguous()
}

/// The header's dict differs from JSON only in its quotes, tuples, trailing commas, capitals and Python 2's `3L`.
fn as_json(header: &[u8]) -> Vec<u8> {
    let mut json = Vec::new();
    for &symbol in header.iter().filter(|symbol| !symbol.is_ascii_whitespace() && **symbol != b'L') {
        json.pop_if(|last| *last == b',' && matches!(symbol, b')' | b'}'));
        json.push(match symbol {
            b'\'' => b'"',
            b'(' => b'[',
            b')' => b']',
            b'T' | b'F' => symbol.to_ascii_lowercase(),
            _ => symbol,
        });
    }
    json
}

/// A CPU tensor as a `.npy` file.
pub fn save_npy(tensor: &Tensor) -> Result<Vec<u8>> {
    Ok(contents(tensor)?.to_vec())
}

pub(super) fn contents(tensor: &Tensor) -> Result<Contents> {
    let descr = match tensor.dtype() {
        DType::Bool => "|b1",
        DType::I32 => "<i4",
        DType::F32 => "<f4",
        DType::F64 => "<f8",
    };
    let sizes: String = tensor.shape().iter().map(|size| format!("{size}, ")).collect();
    let dict = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({sizes}), }}");
    let mut header = [MAGIC, &[1, 0, 0, 0], dict.as_bytes()].concat();
    header.resize((header.len() + 1).next_multiple_of(ALIGNMENT) - 1, b' ');
    header.push(b'\n');
    let len = (header.len() - MAGIC.len() - 4) as u16;
    header[MAGIC.len() + 2..][..2].copy_from_slice(&len.to_le_bytes());
    Ok(Contents { header, tensors: vec![tensor.read_compact()?] })
}

//! The short way for an elementwise op on small `float32` tensors that need no gradient.
//!
//! Such an op takes some tens of nanoseconds, and building, tabling and freezing its result would take twenty times
//! that. So the result is born frozen: it is written as a record into a ring, where the next such op can read it, and
//! which the facade copies out chunk by chunk. Any other use thaws it. `pkg/src/shortcut.ts` is the other side.

use std::cell::{Cell, OnceCell};

use wasm_bindgen::prelude::*;

use super::freeze::SMALL_RESULT;
use super::table::TABLE;
use crate::backend::cpu::{Elements, map_directly};
use crate::backend::{Binary, Instr, Storage, Unary};
use crate::graph::observer::is_observed;
use crate::graph::{Tensor, is_grad_enabled};
use crate::layout::DType;

const MAX_LEN: usize = 1024;
const MAX_RANK: usize = 4;
/// A record is its tag, rank and number of elements, `MAX_RANK` sizes, and then the elements.
const HEADER_WORDS: usize = 3 + MAX_RANK;

/// How an operand is given.
const NUMBER: u32 = 1;
const SLOT: u32 = 2;
const RECORD: u32 = 3;

/// The ops that on `float32` are one instruction and nothing else.
#[rustfmt::skip]
const UNARY: [(&str, Unary); 18] = [
    ("neg", Unary::Neg), ("abs", Unary::Abs), ("sign", Unary::Sign), ("relu", Unary::Relu), ("floor", Unary::Floor),
    ("ceil", Unary::Ceil), ("round", Unary::Round), ("sqrt", Unary::Sqrt), ("rsqrt", Unary::Rsqrt), ("exp", Unary::Exp),
    ("expm1", Unary::Expm1), ("log", Unary::Log), ("log1p", Unary::Log1p), ("sigmoid", Unary::Sigmoid),
    ("erf", Unary::Erf), ("sin", Unary::Sin), ("cos", Unary::Cos), ("tanh", Unary::Tanh),
];
#[rustfmt::skip]
const BINARY: [(&str, Binary); 6] = [
    ("add", Binary::Add), ("sub", Binary::Sub), ("mul", Binary::Mul), ("div", Binary::Div),
    ("maximum", Binary::Max), ("minimum", Binary::Min),
];

thread_local! {
    static RING: OnceCell<Box<[Cell<u32>]>> = const { OnceCell::new() };
}

/// The number of an op's shortcut when it is given `operands` operands, or -1.
#[wasm_bindgen(js_name = findShortcut)]
pub fn find_shortcut(name: &str, operands: u32) -> i32 {
    let found = match operands {
        1 => UNARY.iter().position(|(known, _)| *known == name),
        _ => BINARY.iter().position(|(known, _)| *known == name).map(|index| UNARY.len() + index),
    };
    found.map_or(-1, |index| index as i32)
}

/// Makes a ring in which a record may start at any of the first `words`, and returns its address.
#[wasm_bindgen(js_name = openRing)]
pub fn open_ring(words: usize) -> *const Cell<u32> {
    RING.with(|ring| ring.get_or_init(|| vec![Cell::new(0); words + HEADER_WORDS + MAX_LEN].into()).as_ptr())
}

/// Writes the result's record at word `at` of the ring and returns its end, or returns 0 if the op needs the long way.
#[wasm_bindgen]
pub fn shortcut(op: usize, at: usize, first_kind: u32, first: u32, second_kind: u32, second: f64) -> usize {
    // A trace has an observer too.
    if is_observed() {
        return 0;
    }
    let run = |ring: &OnceCell<Box<[Cell<u32>]>>| {
        let ring = ring.get()?;
        let (header, a) = operand(ring, first_kind, first)?;
        let (instr, b) = match op.checked_sub(UNARY.len()) {
            None => (Instr::Unary(UNARY[op].1, 0), a),
            Some(op) if second_kind == NUMBER => {
                let number = Some(second as f32).filter(|number| number.is_finite())?;
                (Instr::Binary(BINARY[op].1, 0, 1), Elements::Repeated(number))
            }
            Some(op) => {
                let (other, b) = operand(ring, second_kind, second as u32)?;
                (0..HEADER_WORDS).all(|i| header[i] == other[i]).then_some((Instr::Binary(BINARY[op].1, 0, 1), b))?
            }
        };
        let (record, len) = (&ring[at..], header[2] as usize);
        for (cell, word) in record.iter().zip(header) {
            cell.set(word);
        }
        // SAFETY: each operand has `len` elements, which nothing has freed since, and they lie apart from this record.
        unsafe { map_directly(instr, a, b, record[HEADER_WORDS..][..len].as_ptr().cast_mut().cast(), len) };
        Some(at + HEADER_WORDS + len)
    };
    RING.with(run).unwrap_or(0)
}

type Header = [u32; HEADER_WORDS];

#[inline(always)]
fn operand(ring: &[Cell<u32>], kind: u32, place: u32) -> Option<(Header, Elements)> {
    match kind {
        SLOT => TABLE.with_borrow_mut(|table| resident(&table.use_tensor(place)?)),
        RECORD => {
            let (header, elements) = ring[place as usize..].split_first_chunk::<HEADER_WORDS>()?;
            // SAFETY: a `Cell` is laid out as its contents.
            Some((unsafe { *header.as_ptr().cast() }, Elements::From(elements.as_ptr().cast())))
        }
        _ => None,
    }
}

fn resident(tensor: &Tensor) -> Option<(Header, Elements)> {
    let (layout, len, buffer) = (tensor.layout(), tensor.numel(), tensor.cell().buffer.borrow());
    let Storage::Cpu(memory) = &buffer.storage else { return None };
    let is_small = (1..=MAX_LEN).contains(&len) && layout.rank() <= MAX_RANK && layout.is_contiguous();
    let is_tracked = || is_grad_enabled() && (tensor.requires_grad() || tensor.ensure_history_is_current().is_err());
    if !is_small || buffer.dtype != DType::F32 || is_tracked() {
        return None;
    }
    let mut header = [SMALL_RESULT, layout.rank() as u32, len as u32, 0, 0, 0, 0];
    header[3..].iter_mut().zip(&layout.shape).for_each(|(word, &size)| *word = size as u32);
    Some((header, Elements::From(memory.as_slice::<f32>()[layout.offset..].as_ptr())))
}

/// The tensor of a record, from after its tag.
pub fn thaw(record: &[u32]) -> crate::layout::Result<Tensor> {
    let shape = bytemuck::cast_slice(&record[2..][..record[0] as usize]);
    let elements: &[f32] = bytemuck::cast_slice(&record[HEADER_WORDS - 1..]);
    let tensor = Tensor::from_slice_on(elements, shape, crate::layout::Device::Cpu)?;
    // It is older than any trace that may be open now.
    tensor.cell().membership.take();
    Ok(tensor)
}

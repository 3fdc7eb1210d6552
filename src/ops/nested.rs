//! Reads the numbers, typed arrays and nested arrays of the host into tensors.

use super::declare::integer;
use crate::backend::cpu;
use crate::graph::value::{Packed, PackedKind};
use crate::graph::{Tensor, Value};
use crate::layout::{DType, Device, Element, Result, Shape, bail, checked_numel};

/// Copies a number, a typed array or nested arrays into a new tensor.
///
/// With no `dtype`, a typed array keeps its own, booleans give `bool`, whole numbers `whole`, and others `float32`.
pub(crate) fn from_nested(data: &Value, dtype: Option<DType>, whole: DType, device: Device) -> Result<Tensor> {
    let mut shape = Shape::new();
    let mut first = data;
    while let Value::List(items) = first {
        shape.push(items.len());
        first = items.first().unwrap_or(&Value::Missing);
    }
    if let Value::Packed(row) = first {
        shape.push(row.len);
    }
    let numel = checked_numel(&shape)?;
    let mut runs = Vec::new();
    flatten(data, &shape, &mut runs)?;
    let dtype = dtype.or_else(|| runs.iter().filter_map(|run| natural_dtype(run, whole)).max()).unwrap_or(whole);

    let mut memory = cpu::Memory::allocate(dtype, numel)?;
    match dtype {
        DType::Bool => fill(memory.as_mut_slice(), &runs, None, |value| i32::from(value != 0.0)),
        DType::I32 => fill(memory.as_mut_slice(), &runs, Some(PackedKind::I32), i32::from_f64),
        DType::F32 => fill(memory.as_mut_slice(), &runs, Some(PackedKind::F32), f32::from_f64),
        DType::F64 => fill(memory.as_mut_slice(), &runs, Some(PackedKind::F64), f64::from_f64),
    }
    Tensor::from_memory(memory, dtype, &shape, device)
}

/// Lists the numbers and typed arrays of `data` in order, checking that it has `shape`.
fn flatten<'a>(data: &'a Value, shape: &[usize], runs: &mut Vec<&'a Value>) -> Result<()> {
    match (data, shape) {
        (Value::Number(_) | Value::Bool(_), []) => runs.push(data),
        (Value::Packed(row), [len]) if row.len == *len => runs.push(data),
        (Value::List(items), [len, inner @ ..]) if items.len() == *len => {
            return items.iter().try_for_each(|item| flatten(item, inner, runs));
        }
        (Value::Number(_) | Value::Bool(_) | Value::Packed(_) | Value::List(_), _) => {
            bail!(Shape, "the array is ragged: expected an entry of shape {shape:?}, got {data}")
        }
        _ => bail!(Argument, "expected numbers or booleans, got {data}"),
    }
    Ok(())
}

fn natural_dtype(run: &Value, whole: DType) -> Option<DType> {
    let of_number = |number| if integer(number).is_some() { whole } else { DType::F32 };
    match run {
        Value::Number(number) => Some(of_number(*number)),
        Value::Packed(row) => match row.kind {
            PackedKind::I32 => Some(DType::I32),
            PackedKind::F32 => Some(DType::F32),
            PackedKind::F64 => Some(DType::F64),
            _ if whole == DType::F32 => Some(whole),
            _ => (0..row.len).map(|i| of_number(row.get(i))).max(),
        },
        _ => Some(DType::Bool),
    }
}

/// Rows of the kind `same` are copied as they are.
fn fill<T: Element>(mut target: &mut [T], runs: &[&Value], same: Option<PackedKind>, convert: impl Fn(f64) -> T) {
    for run in runs {
        let len = if let Value::Packed(row) = run { row.len } else { 1 };
        let (head, tail) = target.split_at_mut(len);
        match run {
            Value::Packed(row) if Some(row.kind) == same => head.copy_from_slice(bytemuck::cast_slice(row.bytes())),
            Value::Packed(row) => convert_row(row, head, &convert),
            Value::Number(number) => head[0] = convert(*number),
            _ => head[0] = convert(matches!(run, Value::Bool(true)).into()),
        }
        target = tail;
    }
}

fn convert_row<T>(row: &Packed, target: &mut [T], convert: impl Fn(f64) -> T) {
    fn each<S: bytemuck::Pod + Into<f64>, T>(row: &Packed, target: &mut [T], convert: impl Fn(f64) -> T) {
        for (slot, &value) in target.iter_mut().zip(bytemuck::cast_slice::<_, S>(row.bytes())) {
            *slot = convert(value.into());
        }
    }
    match row.kind {
        PackedKind::Bytes => each::<u8, T>(row, target, convert),
        PackedKind::I32 => each::<i32, T>(row, target, convert),
        PackedKind::F32 => each::<f32, T>(row, target, convert),
        PackedKind::F64 | PackedKind::Numbers => each::<f64, T>(row, target, convert),
    }
}

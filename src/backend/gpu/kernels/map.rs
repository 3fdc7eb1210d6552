//! Elementwise expressions and random numbers.

use std::rc::Rc;

use super::{EACH, scratch};
use crate::backend::gpu::call::{Call, fits};
use crate::backend::gpu::template::{Template, wgsl};
use crate::backend::{Array, Expr, Instr, Storage};
use crate::layout::{DType, Result};

static MAP: Template = Template(&[EACH, wgsl!("map")]);
static RANDOM: Template = Template(&[EACH, wgsl!("random")]);

pub fn map(expr: &Expr, inputs: &[Array], outputs: &[Array]) -> Result<()> {
    let layout = &outputs[0].layout;
    if !fits(inputs, outputs, 0) {
        let results = step_by_step(expr, inputs, &layout.shape)?;
        return results.iter().zip(outputs).try_for_each(|(result, output)| copy(result, output));
    }
    let mut call = Call::new(&MAP, DType::F32, &layout.shape);
    // Only updates in place are merged. Merging any neighbours would take a new shader for each chance meeting.
    call.awaits_twins = inputs.iter().any(|input| Rc::ptr_eq(&input.buffer, &outputs[0].buffer));
    call.evaluate(expr, 0, inputs, outputs).axis("item", 0..layout.rank()).each(layout.numel(), 1)
}

pub fn copy(source: &Array, target: &Array) -> Result<()> {
    map(&Expr::identity(source.dtype()), std::slice::from_ref(source), std::slice::from_ref(target))
}

/// The outputs of an expression that is too wide for one shader, in new buffers, at one dispatch an instruction.
pub fn step_by_step(expr: &Expr, inputs: &[Array], shape: &[usize]) -> Result<Vec<Array>> {
    let mut last_use = vec![0; expr.code.len()];
    for (i, (instr, _)) in expr.code.iter().enumerate() {
        instr.map_operands(|reg| {
            last_use[usize::from(reg)] = i;
            reg
        });
    }
    expr.outputs.iter().for_each(|&reg| last_use[usize::from(reg)] = usize::MAX);

    let mut values: Vec<Option<Array>> = Vec::new();
    for (i, &(instr, dtype)) in expr.code.iter().enumerate() {
        let (mut step, mut operands, mut spent) = (Expr::default(), Vec::new(), Vec::new());
        let instr = match instr {
            // An output that is an input is copied, since another output may overwrite it.
            Instr::Load(input) => {
                operands.push(inputs[usize::from(input)].clone());
                if last_use[i] != usize::MAX {
                    values.push(operands.pop());
                    continue;
                }
                Instr::Load(0)
            }
            _ => instr.map_operands(|reg| {
                spent.extend((last_use[usize::from(reg)] == i).then_some(usize::from(reg)));
                operands.extend(values[usize::from(reg)].clone());
                step.push(Instr::Load(operands.len() as u16 - 1), expr.dtype(reg))
            }),
        };
        let (result, value) = (step.push(instr, dtype), scratch(dtype.min(DType::F32), shape)?);
        map(&step.returning(result), &operands, std::slice::from_ref(&value))?;
        values.push(Some(value));
        spent.into_iter().for_each(|reg| values[reg] = None);
    }
    Ok(expr.outputs.iter().filter_map(|&reg| values[usize::from(reg)].clone()).collect())
}

pub fn random(key: &[Array], output: &Array) -> Result<()> {
    let word = |array: &Array| match array.buffer.storage {
        Storage::Constant(value) => value as u32 as usize,
        _ => unreachable!("the key is made of constants"),
    };
    let len = output.layout.numel();
    let mut call = Call::new(&RANDOM, DType::F32, &[]);
    call.write("result", output).size("key_low", word(&key[0])).size("key_high", word(&key[1])).size("len", len);
    call.each(len.div_ceil(2), 1)
}

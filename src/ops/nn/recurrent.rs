//! One direction of one recurrent layer, over a whole sequence.

use crate::graph::Tensor;
use crate::layout::{Result, bail, ensure};
use crate::ops::declare::choices;
use crate::ops::ops;

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Tanh,
    Relu,
    Gru,
    Lstm,
}

choices!(Cell { Tanh = "tanh", Relu = "relu", Gru = "gru", Lstm = "lstm" });

/// What the facade builds `RNN`, `GRU` and `LSTM` from.
struct Host;

#[ops(internal)]
impl Host {
    /// From the input's share of the gates, `[length, batch, gates]`, every hidden state and then the final `state`.
    ///
    /// The state is the hidden one, `[batch, hidden]`, and for an LSTM its memory too.
    fn recur(
        cell: Cell,
        inputs: &Tensor,
        state: &[Tensor],
        weight: &Tensor,
        bias: Option<&Tensor>,
        reverse: bool,
    ) -> Result<Vec<Tensor>> {
        let (&[length @ (1..), batch, width], Some(first)) = (inputs.shape(), state.first()) else {
            bail!(Shape, "expected a sequence with at least one step, and a state")
        };
        let hidden = width / [1, 1, 3, 4][cell as usize];
        ensure!(
            state.len() == 1 + usize::from(cell == Cell::Lstm),
            Argument,
            "the state has the wrong number of parts"
        );
        state.iter().try_for_each(|part| part.ensure_fits(&[batch, hidden], inputs, "state"))?;
        weight.ensure_fits(&[width, hidden], inputs, "weight")?;

        let mut steps = Vec::new();
        split_steps(inputs, &mut steps)?;
        let (mut h, mut memory) = (first.clone(), state[state.len() - 1].clone());
        let gate = |gates: &Tensor, index: usize| gates.narrowed(1, index * hidden, hidden);
        for time in (0..length).map(|time| if reverse { length - 1 - time } else { time }) {
            let (x, carried) = (steps[time].reshaped(&[batch, width])?, h.linear_with(weight, bias)?);
            let sum = x.add(&carried)?;
            let open = |index| gate(&sum, index)?.sigmoid();
            h = match cell {
                Cell::Tanh => sum.tanh()?,
                Cell::Relu => sum.relu()?,
                Cell::Gru => {
                    let new = gate(&x, 2)?.add(open(0)?.mul(gate(&carried, 2)?)?)?.tanh()?;
                    h.sub(&new)?.mul(open(1)?)?.add(new)?
                }
                Cell::Lstm => {
                    memory = open(1)?.mul(memory)?.add(open(0)?.mul(gate(&sum, 2)?.tanh()?)?)?;
                    open(3)?.mul(memory.tanh()?)?
                }
            };
            steps[time] = h.reshaped(&[1, batch, hidden])?;
        }
        let outputs = Tensor::joined(&steps.iter().collect::<Vec<_>>(), 0)?;
        Ok([outputs, h, memory][..=state.len()].to_vec())
    }
}

/// Splits by halves. The gradient of a slice is as large as its source, so direct slices would take quadratic time.
fn split_steps(sequence: &Tensor, steps: &mut Vec<Tensor>) -> Result<()> {
    let length = sequence.shape()[0];
    if length == 1 {
        steps.push(sequence.clone());
        return Ok(());
    }
    split_steps(&sequence.narrowed(0, 0, length / 2)?, steps)?;
    split_steps(&sequence.narrowed(0, length / 2, length - length / 2)?, steps)
}

//! Tells the host which kernel `compile` would put each launch of a function in.

use crate::compile::{Compiled, KernelSummary};
use crate::graph::{Callback, Tensor, Value, trace};
use crate::layout::Result;
use crate::ops::declare::Outcome;
use crate::ops::{ops, tensors_in};

struct Host;

#[ops(internal)]
impl Host {
    /// Traces `body` on a list of stand-ins for `inputs`, and gives each kernel's name and launches. Nothing runs.
    #[returns = "[string, number[]][]"]
    fn fused_kernels(body: &Callback, inputs: &[Tensor]) -> Result<Value> {
        let compiled = Compiled::new(|stand_ins| Ok(tensors_in(&body.call(vec![stand_ins.to_vec().into_value()])?)));
        let describe =
            |KernelSummary { kernel, launches, .. }| vec![Value::String(kernel.into()), launches.into_value()];
        Ok(Value::List(compiled.plan(inputs)?.into_iter().map(describe).map(Value::List).collect()))
    }

    /// The number of launches in the open trace so far.
    fn trace_position() -> Result<usize> {
        Ok(if trace::is_open() { trace::position() } else { 0 })
    }
}

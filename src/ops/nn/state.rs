//! What a module needs to look after its tensors.

use crate::graph::Tensor;
use crate::layout::{Result, ensure};
use crate::ops::ops;

/// What the facade builds `Module` from.
struct Host;

#[ops(internal)]
impl Host {
    /// Whether a leaf requires a gradient, or once did.
    fn is_parameter(tensor: &Tensor) -> Result<bool> {
        Ok(tensor.parts().node.borrow().is_some())
    }

    /// Points each target, with its aliases, at the data of its source, which may have another dtype or device.
    #[name = "moveTo"]
    fn replace_all(targets: &[Tensor], sources: &[Tensor]) -> Result<()> {
        let are_whole = targets.iter().all(|target| target.array().is_whole());
        ensure!(are_whole, Argument, "a module cannot move a view of another tensor; give it a `clone()`");
        targets.iter().zip(sources).try_for_each(|(target, source)| target.replace_data(source))
    }
}

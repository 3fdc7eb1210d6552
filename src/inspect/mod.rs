//! What the host builds `capture` and `detectAnomaly` from: the engine's events, statistics, and replay.

mod relay;
mod replay;
mod summary;

pub(crate) const FAMILIES: &[&[crate::ops::Declaration]] = &[relay::INTERNAL, replay::INTERNAL, summary::INTERNAL];

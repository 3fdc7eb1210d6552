//! What the host builds `capture` and `detectAnomaly` from: the engine's events, statistics, replay and fusion.

mod fusion;
mod relay;
mod replay;
mod summary;

pub(crate) const FAMILIES: &[&[crate::ops::Declaration]] =
    &[fusion::INTERNAL, relay::INTERNAL, replay::INTERNAL, summary::INTERNAL];

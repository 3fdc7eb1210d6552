//! Optimizers, which update each parameter and its state in one kernel.
//!
//! ```
//! use gradlens::Tensor;
//! use gradlens::optim::{Adam, Optimizer};
//!
//! let x = Tensor::from_slice(&[1.0f32], &[1])?.requiring_grad()?;
//! let optimizer = Optimizer::new(Adam::default(), &[x.clone()], 0.25)?;
//! optimizer.zero_grad()?;
//! x.square()?.sum()?.backward()?;
//! optimizer.step()?;
//! assert!((x.item()? - 0.75).abs() < 1e-6);
//! # Ok::<(), gradlens::Error>(())
//! ```

mod gradients;
mod host;
mod optimizer;
mod progress;
mod rules;

pub use gradients::{clip_grad_norm, zero_grad};
pub use optimizer::Optimizer;
pub use rules::{Adam, RmsProp, Rule, Sgd};

pub(crate) const FAMILIES: &[&[crate::ops::Declaration]] = &[host::INTERNAL];

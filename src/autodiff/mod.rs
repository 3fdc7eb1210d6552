//! Reverse-mode differentiation, and what is built on it.

mod check;
mod custom;
mod driver;
mod functional;
mod gradients;
mod rules;
mod site;

pub use gradients::HookId;

pub(crate) const FAMILIES: &[&[crate::ops::Declaration]] =
    &[gradients::OPS, gradients::METHODS, gradients::INTERNAL, functional::INTERNAL, custom::INTERNAL];

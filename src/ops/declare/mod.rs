//! What [`#[ops]`](gradlens_macros::ops) declares: the means to call an op with dynamically typed arguments.

mod arguments;
mod outcome;
mod param;

pub(crate) use arguments::Arguments;
pub(crate) use outcome::Outcome;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use outcome::typescript_of;
pub(crate) use param::{Param, choices, integer, integers};

use crate::graph::Value;
use crate::layout::Result;

/// One function, as a host language sees it.
pub struct Declaration {
    /// Its name in JavaScript.
    pub name: &'static str,
    /// The name of each parameter, and how it is passed.
    pub params: &'static [(&'static str, Passing)],
    #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the bindings call ops by value"))]
    pub(crate) call: fn(&mut Arguments) -> Result<Value>,
    /// Its documentation, which the build reads natively and the browser never downloads.
    #[cfg(not(target_arch = "wasm32"))]
    pub reference: fn() -> Reference,
}

/// How JavaScript passes a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// In its place.
    Positional,
    /// In the trailing object.
    Option,
    /// In the trailing object, or in its place.
    Optional,
    /// As all the remaining arguments.
    Rest,
    /// As one list, or as all the remaining arguments.
    Spread,
}

/// Where JavaScript finds a function.
#[derive(Clone, Copy, Debug)]
pub enum Exposure {
    /// In the module, and on `Tensor` if it takes `self`.
    Function,
    /// On `Tensor` only.
    Method,
    /// Only the facade calls it.
    Internal,
}

/// The types and documentation of a function.
pub struct Reference {
    /// The Rust module that declares it.
    pub module: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// Where JavaScript finds it.
    pub exposure: Exposure,
    /// Whether it takes `self`.
    pub is_method: bool,
    /// The TypeScript type of each parameter, and its default as Rust source.
    pub params: Vec<(String, &'static str)>,
    /// The TypeScript type of the result.
    pub returns: String,
}

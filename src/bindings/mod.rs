//! The WebAssembly module's surface, and the only part of the engine that knows JavaScript.
//!
//! The facade pushes a call's arguments one by one ([`stack`]) and then calls a declared function by its number
//! ([`calls`]). Tensors cross as slots in a table ([`table`]), which cold ones leave for JavaScript's heap ([`freeze`]).

mod calls;
mod freeze;
mod heap;
mod host;
mod shortcut;
mod stack;
mod table;
#[cfg(feature = "threads")]
mod threads;

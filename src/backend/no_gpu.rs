//! Takes the place of the WebGPU back end in builds without the `gpu` feature.
#![allow(missing_docs, reason = "the items mirror those of the real module")]

use super::{Array, History, Kernel, cpu};
use crate::layout::{DType, Result, bail};

fn unavailable<T>() -> Result<T> {
    bail!(Device, "this build of gradlens leaves out the `gpu` feature")
}

pub enum Memory {}

impl Memory {
    pub fn allocate(_: DType, _: usize) -> Result<Self> {
        unavailable()
    }

    pub fn upload(_: DType, _: &[u8]) -> Result<Self> {
        unavailable()
    }

    pub fn history(&self) -> &History {
        match *self {}
    }

    pub fn download(&self, _: usize, _: usize) -> impl Future<Output = Result<cpu::Memory>> + use<> {
        std::future::ready(unavailable())
    }
}

pub async fn init() -> Result<()> {
    unavailable()
}

pub fn launch(_: &Kernel, _: &[Array], _: &[Array]) -> Result<()> {
    unavailable()
}

pub fn max_buffers() -> usize {
    0
}

pub fn allocated_bytes() -> usize {
    0
}

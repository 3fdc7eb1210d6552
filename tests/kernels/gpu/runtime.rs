//! Batches, caches, the pool, and the loss of the device.

use gradlens::backend::{self, Array, Expr, Kernel, Reduction, gpu};
use gradlens::layout::{DType, ErrorKind, Result};

use super::{launch, sum_of};
use crate::support::{Grid, Rig};

fn filled(rig: &Rig, shape: &[usize], value: f64) -> Array {
    rig.upload(&Grid::from_fn(DType::F32, shape, |_| value))
}

fn add(a: &Array, b: &Array) -> Array {
    launch(&Kernel::Map(sum_of(2, DType::F32)), &[a.clone(), b.clone()], DType::F32, a.shape())
}

/// A layer and a loss, in four kernels.
fn step(rig: &Rig, x: &Array, weight: &Array, shift: f64) -> Array {
    let shape = [x.shape()[0], weight.shape()[1]];
    let inputs = [x.clone(), weight.clone(), rig.constant(shift, DType::F32, &shape)];
    let scores = launch(&Kernel::Matmul { epilogue: Some(sum_of(2, DType::F32)) }, &inputs, DType::F32, &shape);
    let shares = launch(&Kernel::Softmax { log: false }, &[scores], DType::F32, &shape);
    let sum = Kernel::Reduce { op: Reduction::Sum, expr: Expr::identity(DType::F32), dims: 2 };
    launch(&sum, &[add(&shares, &shares)], DType::F32, &[])
}

pub async fn one_submit_and_no_new_shaders(rig: &mut Rig) {
    let mut shaders = None;
    for (rows, depth, columns) in [(5, 3, 7), (33, 17, 10), (70, 9, 3)] {
        let before = gpu::counts();
        let loss = step(rig, &filled(rig, &[rows, depth], 1.0), &filled(rig, &[depth, columns], 0.5), rows as f64);
        rig.read_buffer(&loss).await.unwrap().assert_near(&[2.0 * rows as f64], 1e-5, 0.0, "the loss");
        let after = gpu::counts();
        assert_eq!((after.dispatches - before.dispatches, after.submits - before.submits), (4, 1));
        assert_eq!(after.shaders, *shaders.get_or_insert(after.shaders));
    }
}

pub async fn updates_in_place_share_dispatches(rig: &mut Rig) {
    let sizes = [3, 5000, 70];
    let [weights, steps] = [1.0, 2.0].map(|value| sizes.map(|len| filled(rig, &[len], value * len as f64)));
    let before = gpu::counts().dispatches;
    // The fourth has to wait for the third.
    for (i, step) in [(0, &steps[0]), (1, &steps[1]), (2, &steps[2]), (2, &steps[2])] {
        backend::launch(&Kernel::Map(sum_of(2, DType::F32)), &[weights[i].clone(), step.clone()], &weights[i..=i])
            .unwrap();
    }
    for (weight, expected) in weights.iter().zip([9.0, 15_000.0, 350.0]) {
        rig.read_buffer(weight).await.unwrap().assert_equals(&vec![expected; weight.buffer.len], "a weight");
    }
    assert_eq!(gpu::counts().dispatches - before, 2);
}

pub async fn repeated_steps_take_nothing_new(rig: &mut Rig) {
    let weight = filled(rig, &[3, 7], 0.5);
    let mut settled = None;
    for i in 0..40 {
        rig.read_buffer(&step(rig, &filled(rig, &[5, 3], 1.0), &weight, i.into())).await.unwrap();
        let now = (gpu::counts().bind_groups, gpu::allocated_bytes());
        if i >= 10 {
            assert_eq!(now, *settled.get_or_insert(now));
        }
    }
}

pub async fn varying_sizes_keep_the_pool_bounded(rig: &mut Rig) {
    let before = gpu::allocated_bytes();
    for _ in 0..400 {
        gpu::Memory::allocate(DType::F32, rig.rng.usize(..4 << 20)).unwrap();
        assert!(gpu::counts().reserved_bytes < 200 << 20);
    }
    assert_eq!(gpu::allocated_bytes(), before);
}

pub async fn uploads_and_reads_keep_their_order(rig: &mut Rig) {
    // Each upload could take the buffer of the one before it, which the batch has yet to read. It overflows the batch.
    let mut sum = filled(rig, &[2], 0.0);
    for i in 0..2500 {
        sum = add(&sum, &filled(rig, &[2], i.into()));
    }
    let memory = gradlens::backend::gpu_memory(&sum.buffer).unwrap();
    let (early, abandoned) = (memory.download(1, 1), memory.download(0, 2));
    drop(abandoned);
    backend::launch(&Kernel::Map(sum_of(2, DType::F32)), &[sum.clone(), sum.clone()], std::slice::from_ref(&sum))
        .unwrap();
    assert_eq!(memory.download(0, 2).await.unwrap().as_slice::<f32>(), [6_247_500.0; 2]);
    assert_eq!(early.await.unwrap().as_slice::<f32>(), [3_123_750.0]);
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.err().expect("it has to fail");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

pub async fn refuses_what_it_cannot_hold(rig: &mut Rig) {
    assert_fails(gpu::Memory::allocate(DType::F64, 1), ErrorKind::DType, "CPU only");
    assert_fails(
        gpu::Memory::allocate(DType::F32, i32::MAX as usize),
        ErrorKind::OutOfMemory,
        "too large for this GPU",
    );
    rig.read_buffer(&filled(rig, &[1], 3.0)).await.unwrap().assert_equals(&[3.0], "afterwards");
}

pub async fn starts_again_after_a_loss(rig: &mut Rig) {
    let old = filled(rig, &[2], 1.0);
    gpu::destroy();
    assert_fails(rig.read_buffer(&old).await, ErrorKind::Device, "lost");
    assert_fails(gpu::Memory::allocate(DType::F32, 1), ErrorKind::Device, "lost");

    gpu::init().await.unwrap();
    let new = filled(rig, &[2], 2.0);
    let copy = Kernel::Map(Expr::identity(DType::F32));
    assert_fails(backend::launch(&copy, &[old], std::slice::from_ref(&new)), ErrorKind::Device, "lost");
    rig.read_buffer(&add(&new, &new)).await.unwrap().assert_equals(&[4.0; 2], "on the new device");
    assert_eq!(gpu::allocated_bytes(), 8);
}

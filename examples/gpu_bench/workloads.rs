//! What is timed. `pytorch.py` has a twin of each.

use gradlens::ops::nn::Padding;
use gradlens::optim::{Adam, Optimizer};
use gradlens::{Device, Result, Tensor};

/// One run of a workload, and the floating-point operations in it.
type Job = (Box<dyn Fn() -> Result<Tensor>>, usize);

pub struct Workload {
    pub name: &'static str,
    /// The first is the one that is checked.
    pub sizes: &'static [usize],
    pub prepare: fn(usize, Device) -> Result<Job>,
}

pub const WORKLOADS: [Workload; 4] = [
    Workload { name: "matmul, side", sizes: &[512, 1024, 2047, 4096], prepare: matmul },
    Workload { name: "conv 3x3, 128 channels of 28x28, batch", sizes: &[1, 16, 128], prepare: convolution },
    Workload { name: "the same with both gradients, batch", sizes: &[1, 16, 128], prepare: convolution_gradients },
    Workload { name: "Adam step, MLP 1024-1024-1024, batch", sizes: &[16, 512, 8192], prepare: training },
];

/// The same numbers on every device.
fn noise(shape: &[usize], device: Device) -> Result<Tensor> {
    let len = shape.iter().product();
    let mut rng = fastrand::Rng::with_seed(len as u64);
    let values: Vec<_> = (0..len).map(|_| (rng.f32() - 0.5) / 8.0).collect();
    Tensor::from_slice_on(&values, shape, device)
}

fn matmul(side: usize, device: Device) -> Result<Job> {
    let (a, b) = (noise(&[side, side], device)?, noise(&[side, side], device)?);
    Ok((Box::new(move || a.matmul(&b)), 2 * side.pow(3)))
}

/// Images and a weight, and the floating-point operations of one pass over them.
fn layer(batch: usize, device: Device) -> Result<(Tensor, Tensor, usize)> {
    let (images, weight) = (noise(&[batch, 128, 28, 28], device)?, noise(&[128, 128, 3, 3], device)?);
    let flops = 2 * batch * 28 * 28 * weight.numel();
    Ok((images, weight, flops))
}

fn convolve(images: &Tensor, weight: &Tensor) -> Result<Tensor> {
    images.conv2d_with(weight, None, [1, 1], Padding::Same, [1, 1], 1)
}

fn convolution(batch: usize, device: Device) -> Result<Job> {
    let (images, weight, flops) = layer(batch, device)?;
    Ok((Box::new(move || convolve(&images, &weight)), flops))
}

fn convolution_gradients(batch: usize, device: Device) -> Result<Job> {
    let (images, weight, flops) = layer(batch, device)?;
    let run = move || {
        let (images, weight) = (images.detach()?.requiring_grad()?, weight.detach()?.requiring_grad()?);
        convolve(&images, &weight)?.square()?.sum()?.backward()?;
        let [of_images, of_weight] = [images, weight].map(|leaf| leaf.grad().expect("backward reaches both"));
        of_images.square()?.sum()?.mul(of_weight)
    };
    Ok((Box::new(run), 3 * flops))
}

fn training(batch: usize, device: Device) -> Result<Job> {
    let x = noise(&[batch, 1024], device)?;
    let weight = || noise(&[1024, 1024], device)?.requiring_grad();
    let weights = [weight()?, weight()?];
    let optimizer = Optimizer::new(Adam::default(), &weights, 1e-4)?;
    // Two products forward and three backward.
    let flops = 5 * 2 * batch * weights[0].numel();
    let step = move || {
        optimizer.zero_grad()?;
        let loss = x.matmul(&weights[0])?.relu()?.matmul(&weights[1])?.square()?.mean()?;
        loss.backward()?;
        optimizer.step()?;
        loss.detach()
    };
    Ok((Box::new(step), flops))
}

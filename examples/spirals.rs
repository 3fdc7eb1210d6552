//! Trains a small network to tell two spirals apart: `cargo run --release --example spirals`.

use std::f64::consts::PI;

use gradlens::optim::{Adam, Optimizer};
use gradlens::{DType, Result, Tensor, no_grad};

const POINTS_PER_ARM: usize = 32;
const SIZES: [usize; 4] = [2, 16, 16, 2];
const STEPS: usize = 200;

/// Points on two interleaved arms, and the arm of each.
fn spirals() -> Result<(Tensor, Tensor)> {
    let radius = Tensor::linspace(0.2, 2.0, POINTS_PER_ARM)?;
    let angle = (&radius * PI)?;
    let arm = Tensor::stack_with(&[(&radius * angle.cos()?)?, (&radius * angle.sin()?)?], 1)?;
    let labels: Vec<i32> = (0..2 * POINTS_PER_ARM).map(|point| i32::from(point >= POINTS_PER_ARM)).collect();
    Ok((Tensor::cat(&[arm.neg()?, arm])?, Tensor::from_slice(&labels, &[labels.len()])?))
}

/// `parameters` holds a weight and a bias for each layer.
fn logits(parameters: &[Tensor], points: &Tensor) -> Result<Tensor> {
    let mut values = points.clone();
    for (depth, layer) in parameters.chunks(2).enumerate() {
        let input = if depth == 0 { values } else { values.tanh()? };
        values = input.linear_with(&layer[0], Some(&layer[1]))?;
    }
    Ok(values)
}

/// Returns the share of the points that the trained network gets right.
fn train() -> Result<f64> {
    Tensor::manual_seed(0.0)?;
    let (points, labels) = spirals()?;
    let mut parameters = Vec::new();
    for &[inputs, outputs] in SIZES.array_windows() {
        let weight = (Tensor::randn(&[outputs, inputs])? / (inputs as f64).sqrt())?;
        parameters.extend([weight.requiring_grad()?, Tensor::zeros(&[outputs])?.requiring_grad()?]);
    }

    let optimizer = Optimizer::new(Adam::default(), &parameters, 0.03)?;
    for step in 1..=STEPS {
        optimizer.zero_grad()?;
        let loss = logits(&parameters, &points)?.cross_entropy(&labels)?;
        loss.backward()?;
        optimizer.step()?;
        if step % 50 == 0 {
            println!("step {step}: loss {:.4}", loss.item()?);
        }
    }
    let guesses = no_grad(|| logits(&parameters, &points)?.argmax_with(Some(1), false))?;
    guesses.eq(&labels)?.to_dtype(DType::F32)?.mean()?.item()
}

fn main() -> Result<()> {
    println!("accuracy {:.0}%", 100.0 * train()?);
    Ok(())
}

#[test]
fn learns_the_spirals() -> Result<()> {
    assert!(train()? > 0.95);
    Ok(())
}

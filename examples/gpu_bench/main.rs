//! Checks this machine's GPU against the CPU, then prints its GFLOP/s. The binary needs only a graphics driver.
//!
//! ```sh
//! cargo run --release --example gpu_bench
//! ```

mod workloads;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use gradlens::backend::gpu::{self, Tuning};
use gradlens::{Device, Result, Tensor};
use workloads::{WORKLOADS, Workload};

/// A workload is timed for at least this long, and not at larger sizes once a single run takes as long.
const PATIENCE: Duration = Duration::from_millis(500);

/// The largest difference from the CPU that passes, as a share of the largest value.
const TOLERANCE: f32 = 1e-4;

/// The second result, which for training depends on the gradients and the update.
async fn second_result(workload: &Workload, device: Device) -> Result<Vec<f32>> {
    let (run, _) = (workload.prepare)(workload.sizes[0], device)?;
    run()?;
    run()?.cpu()?.await?.to_vec()
}

async fn agrees_with_cpu(workload: &Workload) -> Result<bool> {
    let expected = second_result(workload, Device::Cpu).await?;
    let bound = TOLERANCE * expected.iter().fold(0.0, |peak, value| value.abs().max(peak));
    let actual = second_result(workload, Device::WebGpu).await?;
    Ok(actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() <= bound))
}

/// The time of `count` runs. Only one number is read back, so that the transfer does not count.
async fn time(run: &dyn Fn() -> Result<Tensor>, count: u32) -> Result<Duration> {
    let start = Instant::now();
    (1..count).try_for_each(|_| run().map(drop))?;
    run()?.sum()?.cpu()?.await?;
    Ok(start.elapsed())
}

async fn measure(workload: &Workload) -> Result<()> {
    for &size in workload.sizes {
        let (run, flops) = (workload.prepare)(size, Device::WebGpu)?;
        // The first run compiles the shaders.
        time(&run, 1).await?;
        let mut count = 1;
        let seconds = loop {
            match time(&run, count).await? {
                elapsed if elapsed >= PATIENCE => break (elapsed / count).as_secs_f64(),
                _ => count *= 2,
            }
        };
        let speed = flops as f64 / seconds / 1e9;
        println!("{:>40} {size:<5} {:>10.3} ms {speed:>10.1} GFLOP/s", workload.name, seconds * 1e3);
        if count == 1 {
            break;
        }
    }
    Ok(())
}

async fn check_and_measure() -> Result<bool> {
    gpu::init().await?;
    let Some(adapter) = gpu::adapter() else { return Ok(false) };
    println!("{} on {}, {:?}", adapter.name, adapter.backend, adapter.device_type);
    let own = Tuning::of(&adapter);
    let mut all_agree = true;
    for tuning in [Tuning::Hardware, Tuning::Software] {
        gpu::force_tuning(tuning);
        for workload in &WORKLOADS {
            let agrees = agrees_with_cpu(workload).await?;
            let verdict = if agrees { "agrees with" } else { "DIFFERS from" };
            println!("{:>40} {:<5} {verdict} the CPU ({tuning:?} tuning)", workload.name, workload.sizes[0]);
            all_agree &= agrees;
        }
    }
    gpu::force_tuning(own);
    for workload in &WORKLOADS {
        measure(workload).await?;
    }
    Ok(all_agree)
}

fn main() -> ExitCode {
    let outcome = pollster::block_on(check_and_measure()).inspect_err(|error| eprintln!("{error}"));
    if matches!(outcome, Ok(true)) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

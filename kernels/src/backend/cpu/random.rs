//! Uniform random numbers from Threefry-2x32 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011).

use wide::u32x4;

use super::operand::Operand;
use super::parallel;
use super::simd::{LANES, Vector, f32x4, i32x4};
use crate::backend::Array;

/// The rotations in each group of four rounds. Groups take the two rows in turn.
const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
const KEY_PARITY: u32 = 0x1BD1_1BDA;
/// Each counter gives two numbers.
const BATCH: usize = 2 * LANES;

/// Runs [`Kernel::Random`](crate::backend::Kernel::Random).
pub fn run(key: &[Array], output: &Array) {
    // SAFETY: each word of the key is a `float64` element.
    let [first, second] = [0, 1].map(|word| unsafe { *Operand::new(&key[word]).element::<f64>(0) } as u32);
    let key = [first, second, first ^ second ^ KEY_PARITY].map(u32x4::splat);
    let (target, len) = (Operand::new(output), output.layout.numel());
    parallel::split(len.div_ceil(BATCH), 12 * BATCH, &|batches| {
        for batch in batches {
            let [even, odd] =
                threefry(&key, u32x4::splat((batch * LANES) as u32) + u32x4::from([0, 1, 2, 3])).map(unit);
            let (draws, to) =
                ([even.interleave_low(odd), even.interleave_high(odd)], target.element::<f32>(batch * BATCH));
            // SAFETY: the output is contiguous, the batch is cut at its end, and each task has batches of its own.
            unsafe {
                match len - batch * BATCH {
                    BATCH.. => to.cast::<[f32x4; 2]>().write_unaligned(draws),
                    left => to.copy_from_nonoverlapping(draws.as_ptr().cast(), left),
                }
            }
        }
    });
}

/// Twenty rounds on the counters `(counter, 0)`.
#[inline(always)]
fn threefry(key: &[u32x4; 3], counter: u32x4) -> [u32x4; 2] {
    let (mut a, mut b) = (counter + key[0], key[1]);
    macro_rules! groups {
        ($($group:literal)*) => {$(
            for rotation in ROTATIONS[($group - 1) % 2] {
                a += b;
                b = (b << rotation | b >> (32 - rotation)) ^ a;
            }
            a += key[$group % 3];
            b += key[($group + 1) % 3] + u32x4::splat($group);
        )*};
    }
    groups!(1 2 3 4 5);
    [a, b]
}

/// The top 24 bits of each word, as a fraction.
#[inline(always)]
fn unit(words: u32x4) -> f32x4 {
    bytemuck::cast::<u32x4, i32x4>(words >> 8).round_float() * f32x4::filled(1.0 / f64::from(1 << 24))
}

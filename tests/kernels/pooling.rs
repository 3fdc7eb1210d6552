//! Max pooling with any window, and its transpose.

use gradlens::backend::Kernel;
use gradlens::layout::{DType, Window};

use crate::support::{Grid, Rig, describe};

/// A window and an image with at least one tap in every window, and the size of the result.
fn geometry(rig: &mut Rig) -> (Window, [usize; 2], [usize; 2]) {
    let usual = rig.pick(&[Some((2, 2, 1)), Some((3, 2, 1)), None]);
    let sides = [0, 1].map(|_| {
        let any = (rig.rng.usize(1..=4), rig.rng.usize(1..=3), rig.rng.usize(1..=2));
        let (size, stride, dilation) = usual.unwrap_or(any);
        let (span, padding) = ((size - 1) * dilation + 1, rig.rng.usize(..=size / 2));
        let image = span + rig.rng.usize(..24);
        // Rounding up lets the last window hang over the edge, as long as it starts within the image.
        let steps = (image + 2 * padding - span + rig.pick(&[0, stride - 1])) / stride;
        [size, stride, padding, dilation, image, steps.min((image + padding - 1) / stride) + 1]
    });
    let [size, stride, padding, dilation, image, pooled] = std::array::from_fn(|field| sides.map(|side| side[field]));
    (Window { size, stride, padding, dilation }, image, pooled)
}

/// The position within `plane` of the element that wins the window of output `(y, x)`.
fn winner(plane: &[f64], window: &Window, image: [usize; 2], output: [usize; 2]) -> usize {
    let taps = |side: usize| {
        let padded =
            (0..window.size[side]).map(move |tap| output[side] * window.stride[side] + tap * window.dilation[side]);
        padded.filter_map(move |i| i.checked_sub(window.padding[side])).filter(move |&i| i < image[side])
    };
    let positions = taps(0).flat_map(|y| taps(1).map(move |x| y * image[1] + x));
    positions.reduce(|best, next| if plane[next] > plane[best] || plane[next].is_nan() { next } else { best }).unwrap()
}

pub async fn max_pool_and_unpool(rig: &mut Rig) {
    for _ in 0..rig.trials(160) {
        let ((window, image, pooled), dtype) = (geometry(rig), rig.dtype(DType::F32));
        let planes = [rig.pick(&[0, 1, 1, 1, 2, 2]), rig.rng.usize(1..=3)];
        let (image_shape, pooled_shape) = ([planes, image].concat(), [planes, pooled].concat());
        let (input, values) = rig.input(&image_shape, |rig, shape| {
            let grid = rig.integers(dtype, shape, 6);
            rig.sprinkle(grid)
        });
        let gradient = rig.integers(dtype, &pooled_shape, 9);

        let (mut peaks, mut places, mut sums) = (Vec::new(), Vec::new(), Vec::new());
        for (plane, gradient) in values.rows(2).zip(gradient.rows(2)) {
            let mut plane_sums = vec![0.0; plane.len()];
            for (i, gradient) in gradient.iter().enumerate() {
                let place = winner(plane, &window, image, [i / pooled[1], i % pooled[1]]);
                peaks.push(plane[place]);
                places.push(place as f64);
                plane_sums[place] += gradient;
            }
            sums.extend(plane_sums);
        }

        let (kernel, inputs) = (Kernel::MaxPool(window), [input]);
        let case = describe(&kernel, &inputs);
        rig.run(&kernel, &inputs, dtype, &pooled_shape).await.assert_equals(&peaks, &case);
        let outputs = [(dtype, &pooled_shape[..]), (DType::I32, &pooled_shape[..])];
        let [actual_peaks, actual_places]: [Grid; 2] = rig.try_run(&kernel, &inputs, outputs).await.unwrap();
        actual_peaks.assert_equals(&peaks, &case);
        actual_places.assert_equals(&places, &case);

        let inputs = [rig.place(&gradient), rig.place(&actual_places)];
        rig.run(&Kernel::MaxUnpool(window), &inputs, dtype, &image_shape).await.assert_equals(&sums, &case);
    }
}

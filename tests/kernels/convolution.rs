//! Convolution and both of its gradients, over the geometries that lead to each algorithm.

use std::array::from_fn;

use gradlens::backend::{self, ConvPass, Expr, Kernel};
use gradlens::layout::{DType, Device, Layout, Window};

use crate::matmul::epilogue;
use crate::support::{Grid, Rig, describe, tolerance};

pub const PASSES: [ConvPass; 3] = [ConvPass::Forward, ConvPass::InputGrad, ConvPass::WeightGrad];

#[derive(Clone, Copy)]
pub struct Geometry {
    pub batch: usize,
    pub groups: usize,
    /// The channels in one group of the image and of the result.
    pub channels: [usize; 2],
    pub image: [usize; 2],
    pub window: Window,
}

pub fn square(size: usize, stride: usize, padding: usize) -> Window {
    Window { size: [size; 2], stride: [stride; 2], padding: [padding; 2], dilation: [1; 2] }
}

impl Geometry {
    /// Any window, on an image that it fits.
    fn random(rig: &mut Rig, groups: usize, channels: [usize; 2]) -> Self {
        let mut sides = |range: std::ops::RangeInclusive<usize>| [0, 1].map(|_| rig.rng.usize(range.clone()));
        let any = Window { size: sides(1..=4), stride: sides(1..=3), padding: sides(0..=3), dilation: sides(1..=2) };
        let window = rig.pick(&[any, any, any, square(1, 1, 0), square(3, 1, 1), square(3, 2, 1), square(2, 2, 0)]);
        let least = |side: usize| {
            ((window.size[side] - 1) * window.dilation[side] + 1).saturating_sub(2 * window.padding[side])
        };
        let image = from_fn(|side| least(side).max(1) + rig.rng.usize(..6 + 14 * side));
        Self { batch: rig.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 2, 3]), groups, channels, image, window }
    }

    /// The shapes of the pass's two inputs and its output.
    fn shapes(&self, pass: ConvPass) -> [Vec<usize>; 3] {
        let Self { batch, groups, channels: [from, to], image, window } = *self;
        let span = |side: usize| (window.size[side] - 1) * window.dilation[side] + 1;
        let result = from_fn(|side| (image[side] + 2 * window.padding[side] - span(side)) / window.stride[side] + 1);
        let arrays =
            [[[batch, groups * from], image], [[groups * to, from], window.size], [[batch, groups * to], result]];
        roles(pass).map(|role| arrays[role].concat())
    }

    /// The twin: every pass sums the same terms, each of which ties an element of the image, weight and result.
    fn expected(&self, pass: ConvPass, inputs: [&Grid; 2]) -> Grid {
        let Self { batch, groups, channels: [from, to], image: [height, width], window } = *self;
        let mut output = Grid::from_fn(inputs[0].dtype, &self.shapes(pass)[2], |_| 0.0);
        let ([first, second, sum], result) = (roles(pass), &self.shapes(ConvPass::Forward)[2]);
        let (pixels, taps) = (result[2] * result[3], window.size[0] * window.size[1]);
        for (pixel, tap) in (0..pixels).flat_map(|pixel| (0..taps).map(move |tap| (pixel, tap))) {
            let place = |side: usize, pixel: usize, tap: usize| {
                (pixel * window.stride[side] + tap * window.dilation[side]).wrapping_sub(window.padding[side])
            };
            let y = place(0, pixel / result[3], tap / window.size[1]);
            let x = place(1, pixel % result[3], tap % window.size[1]);
            for plane in (0..batch * groups * to).take_while(|_| y < height && x < width) {
                for channel in 0..from {
                    let image = ((plane / to * from + channel) * height + y) * width + x;
                    let at = [image, (plane % (groups * to) * from + channel) * taps + tap, plane * pixels + pixel];
                    output.values[at[sum]] += inputs[0].values[at[first]] * inputs[1].values[at[second]];
                }
            }
        }
        output
    }

    fn kernel(&self, pass: ConvPass, epilogue: Option<Expr>) -> Kernel {
        Kernel::Conv { pass, window: self.window, groups: self.groups, epilogue }
    }

    pub async fn check(&self, rig: &mut Rig, dtype: DType, pass: ConvPass) {
        let [first, second, shape] = self.shapes(pass);
        // Padding may count as zeros or be skipped, which differ only where it meets what is not finite.
        let (first, a) = rig.input(&first, |rig, shape| {
            let grid = rig.reals(dtype, shape, 1.0);
            if pass == ConvPass::WeightGrad { grid } else { rig.sprinkle(grid) }
        });
        let (second, b) = rig.input(&second, |rig, shape| rig.reals(dtype, shape, 1.0));
        let (mut inputs, mut expected) = (vec![first, second], self.expected(pass, [&a, &b]));
        let scale = largest(&expected);
        let kernel = self.kernel(pass, epilogue(rig, &mut inputs, &mut expected));
        let actual = rig.run(&kernel, &inputs, dtype, &shape).await;
        actual.assert_near(&expected.values, 0.0, tolerance(dtype, 2e-5) * scale, &describe(&kernel, &inputs));
    }
}

/// Which of the image, weight and result are the pass's two inputs and its output.
fn roles(pass: ConvPass) -> [usize; 3] {
    match pass {
        ConvPass::Forward => [0, 1, 2],
        ConvPass::InputGrad => [2, 1, 0],
        ConvPass::WeightGrad => [2, 0, 1],
    }
}

/// The largest finite magnitude, and at least 1.
fn largest(grid: &Grid) -> f64 {
    grid.values.iter().map(|value| value.abs()).filter(|value| value.is_finite()).fold(1.0, f64::max)
}

pub async fn any_window(rig: &mut Rig) {
    for trial in 0..rig.trials(240) {
        let (groups, channels) = (rig.pick(&[1, 1, 2, 3]), from_fn(|_| rig.pick(&[1, 1, 2, 3, 4, 7, 9])));
        let dtype = rig.dtype(DType::F32);
        Geometry::random(rig, groups, channels).check(rig, dtype, PASSES[trial % 3]).await;
    }
}

pub async fn depthwise(rig: &mut Rig) {
    for trial in 0..rig.trials(240) {
        let groups = rig.rng.usize(1..=9);
        Geometry::random(rig, groups, [1, 1]).check(rig, DType::F32, PASSES[trial % 3]).await;
    }
}

/// Layers that take several blocks of channels or pixels, and several threads where there are any.
pub async fn large_layers(rig: &mut Rig) {
    let layers = [
        (1, 1, [41, 67], [27, 29], square(3, 2, 1)),
        (13, 1, [41, 37], [9, 9], square(3, 2, 1)),
        (1, 1, [3, 53], [45, 47], square(7, 2, 3)),
        (1, 1, [2, 3], [3, 1100], square(3, 1, 1)),
        (2, 1, [331, 13], [5, 31], square(1, 1, 0)),
        (1, 1, [2, 3], [21, 23], square(19, 1, 0)),
        (2, 41, [1, 1], [43, 47], square(3, 1, 1)),
        (2, 3, [1, 1], [3, 3], Window { dilation: [500; 2], ..square(3, 1, 500) }),
    ];
    for (batch, groups, channels, image, window) in layers {
        for pass in PASSES {
            Geometry { batch, groups, channels, image, window }.check(rig, DType::F32, pass).await;
        }
    }
}

/// The layers that suit Winograd's algorithm.
pub async fn three_by_three(rig: &mut Rig) {
    let layers =
        [(1, 1, [12, 13], [5, 69]), (3, 2, [13, 17], [9, 7]), (1, 1, [323, 12], [11, 11]), (2, 1, [33, 35], [26, 25])];
    for (batch, groups, channels, image) in layers {
        for pass in [ConvPass::Forward, ConvPass::InputGrad].repeat(if batch == 2 { 1 } else { 3 }) {
            let window = Window { padding: from_fn(|_| rig.rng.usize(..=2)), ..square(3, 1, 0) };
            Geometry { batch, groups, channels, image, window }.check(rig, DType::F32, pass).await;
        }
    }
}

/// Whatever is kept of a weight between calls follows a write to it, and goes when it does.
pub async fn reused_weights(rig: &mut Rig) {
    let geometry = Geometry { batch: 1, groups: 1, channels: [16, 16], image: [12, 12], window: square(3, 1, 1) };
    let [image, weight, _] = geometry.shapes(ConvPass::Forward);
    let before = backend::cpu::allocated_bytes();
    let image = rig.reals(DType::F32, &image, 1.0);
    let inputs = [rig.upload(&image), rig.upload(&Grid::from_fn(DType::F32, &weight, |_| 0.0))];
    for _ in 0..2 {
        let values = rig.reals(DType::F32, &weight, 1.0);
        let target = inputs[1].view(Layout::contiguous(&weight));
        backend::launch(&Kernel::Map(Expr::identity(DType::F32)), &[rig.upload(&values)], &[target]).unwrap();
        for pass in [ConvPass::Forward, ConvPass::InputGrad].repeat(3) {
            let expected = geometry.expected(pass, [&image, &values]);
            let actual = rig.run(&geometry.kernel(pass, None), &inputs, DType::F32, &image.shape).await;
            actual.assert_near(&expected.values, 0.0, 3e-6 * largest(&expected), "a reused weight");
        }
    }
    drop(inputs);
    assert!(rig.device != Device::Cpu || backend::cpu::allocated_bytes() == before);
}

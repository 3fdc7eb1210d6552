//! Convolution and its two gradients: describes the job and picks the algorithm.

mod depthwise;
mod general;
mod patches;
mod winograd;

use std::ops::Range;

use super::map::dense;
use super::matmul::{Finish, Matrix, with_epilogue};
use super::simd::Number;
use crate::backend::{Array, ConvPass, Expr};
use crate::layout::{DType, Result, Window};

/// A convolution's sizes and its three arrays, which are contiguous and not empty. The pass writes one of them.
struct Conv<'a, T> {
    pass: ConvPass,
    window: Window,
    batch: usize,
    groups: usize,
    image: Planes<T>,
    result: Planes<T>,
    /// A row for each channel of the result.
    weight: Matrix<T>,
    finish: Finish<'a>,
}

/// The image or the result.
#[derive(Clone, Copy)]
struct Planes<T> {
    /// A row for each channel of each image.
    all: Matrix<T>,
    /// The channels in one group.
    channels: usize,
    /// The channels in one image.
    image_rows: usize,
    /// The height and width.
    size: [usize; 2],
}

impl<T: Number> Planes<T> {
    fn new(array: &Array, groups: usize) -> Self {
        let shape = array.shape();
        Self { all: as_rows(array, 2), channels: shape[1] / groups, image_rows: shape[1], size: [shape[2], shape[3]] }
    }

    /// Some channels of one group.
    #[inline(never)]
    fn select(&self, group: usize, channels: Range<usize>) -> Channels<T> {
        let first_row = group * self.channels + channels.start;
        Channels { first: self.all.rows(first_row..first_row + channels.len()), first_row, image_rows: self.image_rows }
    }
}

/// The same channels of every image.
#[derive(Clone, Copy)]
struct Channels<T> {
    /// Those of the first image, a row each.
    first: Matrix<T>,
    first_row: usize,
    image_rows: usize,
}

impl<T: Number> Channels<T> {
    fn of(&self, image: usize) -> Matrix<T> {
        self.first.shifted(image * self.image_rows * self.first.columns)
    }

    /// Which rows of the whole array those of `image` are.
    fn rows_of(&self, image: usize) -> Range<usize> {
        let first = self.first_row + image * self.image_rows;
        first..first + self.first.rows
    }
}

/// A contiguous array as the matrix whose rows are its first `row_dims` dims.
fn as_rows<T: Number>(array: &Array, row_dims: usize) -> Matrix<T> {
    let columns = array.shape()[row_dims..].iter().product();
    Matrix::new(array.memory().as_ptr(), array.layout.numel() / columns, columns, columns).shifted(array.layout.offset)
}

impl<'a, T: Number> Conv<'a, T> {
    fn new(pass: ConvPass, window: Window, groups: usize, arrays: [&Array; 3], finish: Finish<'a>) -> Self {
        let [image, weight, result] = arrays;
        let batch = image.shape()[0];
        let (image, result) = (Planes::new(image, groups), Planes::new(result, groups));
        Self { pass, window, batch, groups, image, result, weight: as_rows(weight, 1), finish }
    }

    fn taps(&self) -> usize {
        self.window.size[0] * self.window.size[1]
    }

    fn group_weight(&self, group: usize) -> Matrix<T> {
        let first = group * self.result.channels;
        self.weight.rows(first..first + self.result.channels)
    }
}

/// Runs [`Kernel::Conv`](crate::backend::Kernel::Conv).
pub fn run(
    pass: ConvPass,
    window: Window,
    groups: usize,
    epilogue: Option<&Expr>,
    inputs: &[Array],
    output: &Array,
) -> Result<()> {
    let row_dims = if pass == ConvPass::WeightGrad { 1 } else { 2 };
    with_epilogue(epilogue, inputs, output, 4 - row_dims, &|finish| {
        if inputs[..2].iter().any(|input| input.layout.numel() == 0) {
            // SAFETY: the output is its whole buffer, and zero bytes are a zero of either float type.
            unsafe { output.memory().as_ptr::<u8>().write_bytes(0, output.layout.numel() * output.dtype().width()) };
            let rows = output.shape()[..row_dims].iter().product();
            finish(0..rows, 0..output.layout.numel() / rows);
            return Ok(());
        }
        let (first, second) = (dense(&inputs[0])?, dense(&inputs[1])?);
        let arrays @ [_, weight, _] = match pass {
            ConvPass::Forward => [&*first, &*second, output],
            ConvPass::InputGrad => [output, &*second, &*first],
            ConvPass::WeightGrad => [&*second, output, &*first],
        };
        if output.dtype() == DType::F64 {
            return general::run(&Conv::<f64>::new(pass, window, groups, arrays, finish));
        }
        let conv = Conv::<f32>::new(pass, window, groups, arrays, finish);
        if depthwise::suits(&conv) {
            depthwise::run(&conv)
        } else if winograd::suits(&conv) && winograd::run(&conv, weight)? {
            Ok(())
        } else {
            general::run(&conv)
        }
    })
}

//! Plain grids of numbers, and a rig that puts them on a device in random layouts and reads them back.

use fastrand::Rng;
use gradlens::backend::{self, Array, Buffer, Kernel, Storage, cpu, gpu};
use gradlens::layout::{DType, Device, Element, Layout, Result};

/// What the elements of a buffer hold before a kernel runs, where they are not part of an input.
pub const FILLER: f64 = -7777.0;

/// Row-major numbers, each of which its dtype holds exactly.
#[derive(Clone, Debug)]
pub struct Grid {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

/// `value` as `dtype` would hold it.
pub fn convert(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::Bool => f64::from(value != 0.0),
        DType::I32 => f64::from(value as i32),
        DType::F32 => f64::from(value as f32),
        DType::F64 => value,
    }
}

impl Grid {
    /// The grid that has `value(i)` at row-major index `i`.
    pub fn from_fn(dtype: DType, shape: &[usize], value: impl FnMut(usize) -> f64) -> Self {
        let values = (0..shape.iter().product()).map(value).map(|value| convert(value, dtype)).collect();
        Self { dtype, shape: shape.to_vec(), values }
    }

    /// The elements that `layout` picks from this grid's values.
    pub fn view(&self, layout: &Layout) -> Self {
        Self::from_fn(self.dtype, &layout.shape, |i| self.values[layout.position(i)])
    }

    /// The runs of elements that the last `dims` dims span.
    pub fn rows(&self, dims: usize) -> impl Iterator<Item = &[f64]> {
        let (outer, inner) = self.shape.split_at(self.shape.len() - dims);
        let len: usize = inner.iter().product();
        (0..outer.iter().product()).map(move |row: usize| &self.values[row * len..][..len])
    }

    /// Asserts that each element is within `absolute + relative * |expected|`. NaN and infinities have to match.
    #[track_caller]
    pub fn assert_near(&self, expected: &[f64], relative: f64, absolute: f64, case: &str) {
        assert_eq!(self.values.len(), expected.len(), "{case}");
        for (i, (&actual, &expected)) in self.values.iter().zip(expected).enumerate() {
            let near = expected.is_finite() && (actual - expected).abs() <= absolute + relative * expected.abs();
            let same = actual == expected || (actual.is_nan() && expected.is_nan());
            assert!(near || same, "{case}: element {i} is {actual:e}, expected {expected:e}");
        }
    }

    /// Asserts that the elements are these.
    #[track_caller]
    pub fn assert_equals(&self, expected: &[f64], case: &str) {
        self.assert_near(expected, 0.0, 0.0, case);
    }
}

/// A kernel and its operands in words, for the message of a failed test.
pub fn describe(kernel: &Kernel, operands: &[Array]) -> String {
    let operands: Vec<_> = operands.iter().map(|array| (array.dtype(), &array.layout)).collect();
    format!("{kernel:?} on {operands:?}")
}

/// A device, and the seeded source of a test's choices.
pub struct Rig {
    pub device: Device,
    pub rng: Rng,
}

impl Rig {
    pub async fn new(device: Device) -> Self {
        if device == Device::WebGpu {
            gpu::init().await.expect("these tests need a WebGPU adapter");
        }
        Self { device, rng: Rng::with_seed(1) }
    }

    /// Whether the device has `float64` and subnormal numbers, and treats NaN and infinities as IEEE 754 says.
    pub fn is_ieee(&self) -> bool {
        self.device == Device::Cpu
    }

    /// The number of random cases to try: `on_cpu`, or fewer where each may have to compile a shader.
    pub fn trials(&self, on_cpu: usize) -> usize {
        if self.device == Device::Cpu { on_cpu } else { on_cpu.div_ceil(8) }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// The device's dtypes, from `least` up.
    pub fn dtypes(&self, least: DType) -> Vec<DType> {
        let all = [DType::Bool, DType::I32, DType::F32, DType::F64].into_iter();
        all.filter(|&dtype| dtype >= least && (dtype != DType::F64 || self.is_ieee())).collect()
    }

    /// One of the device's dtypes from `least` up, most often `float32`.
    pub fn dtype(&mut self, least: DType) -> DType {
        if self.rng.bool() { DType::F32 } else { self.pick(&self.dtypes(least)) }
    }

    /// A shape of at most `most` elements, now and then empty, with sizes on both sides of those of vectors and tiles.
    pub fn shape(&mut self, rank: impl std::ops::RangeBounds<usize>, most: usize) -> Vec<usize> {
        const SIZES: [usize; 20] = [1, 1, 2, 2, 3, 4, 5, 7, 8, 10, 16, 17, 23, 33, 64, 97, 130, 515, 1024, 1031];
        let mut room = most;
        let mut shape = Vec::new();
        for _ in 0..self.rng.usize(rank) {
            let size = self.pick(&SIZES[..SIZES.partition_point(|&size| size <= room)]);
            shape.push(if self.rng.usize(..60) == 0 { 0 } else { size });
            room /= size;
        }
        self.rng.shuffle(&mut shape);
        shape
    }

    /// Whole numbers from `-bound` to `bound`, on which arithmetic is exact and ties are common.
    pub fn integers(&mut self, dtype: DType, shape: &[usize], bound: i32) -> Grid {
        Grid::from_fn(dtype, shape, |_| self.rng.i32(-bound..=bound).into())
    }

    /// Numbers spread evenly between `-bound` and `bound`.
    pub fn reals(&mut self, dtype: DType, shape: &[usize], bound: f64) -> Grid {
        Grid::from_fn(dtype, shape, |_| (2.0 * self.rng.f64() - 1.0) * bound)
    }

    /// Now and then puts a few NaNs, infinities and negative zeros among floats, on a device that has them.
    pub fn sprinkle(&mut self, mut grid: Grid) -> Grid {
        if grid.dtype.is_float() && self.is_ieee() && !grid.values.is_empty() && self.rng.usize(..3) == 0 {
            for _ in 0..self.rng.usize(1..=grid.values.len().isqrt()) {
                let place = self.rng.usize(..grid.values.len());
                grid.values[place] = self.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0]);
            }
        }
        grid
    }

    /// A layout in which no two elements share a place, and the length of a buffer for it.
    /// It may be offset, permuted, gapped, stepped and reversed.
    pub fn layout(&mut self, shape: &[usize]) -> (Layout, usize) {
        let mut layout = Layout { offset: self.pick(&[0, 0, 1, 6]), ..Layout::contiguous(shape) };
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        if self.rng.usize(..3) == 0 {
            self.rng.shuffle(&mut order);
        }
        let (irregular, mut span) = (self.rng.usize(..3) == 0, 1);
        for dim in order {
            let (step, gap) = if irregular { (self.pick(&[1, 1, 1, 1, 2, -1]), self.pick(&[0, 0, 3])) } else { (1, 0) };
            layout.strides[dim] = step * span as isize;
            layout.offset += if step < 0 { shape[dim].saturating_sub(1) * span } else { 0 };
            span = span * step.unsigned_abs() * shape[dim].max(1) + gap;
        }
        (layout, span + 6)
    }

    /// The grid in a contiguous buffer of its own.
    pub fn upload(&self, grid: &Grid) -> Array {
        fn fill<T: Element>(memory: &mut cpu::Memory, values: &[f64]) {
            memory.as_mut_slice().iter_mut().zip(values).for_each(|(element, &value)| *element = T::from_f64(value));
        }
        let (dtype, len) = (grid.dtype, grid.values.len());
        let mut memory = cpu::Memory::allocate(dtype, len).unwrap();
        match dtype {
            DType::Bool | DType::I32 => fill::<i32>(&mut memory, &grid.values),
            DType::F32 => fill::<f32>(&mut memory, &grid.values),
            DType::F64 => fill::<f64>(&mut memory, &grid.values),
        }
        let storage = match self.device {
            Device::Cpu => Storage::Cpu(memory),
            Device::WebGpu => gradlens::backend::upload(dtype, memory.as_slice()).unwrap().storage,
        };
        Array::whole(Buffer { dtype, device: self.device, len, storage }, &grid.shape)
    }

    /// The grid in a random [layout](Self::layout).
    pub fn place(&mut self, grid: &Grid) -> Array {
        let (layout, len) = self.layout(&grid.shape);
        let mut buffer = Grid::from_fn(grid.dtype, &[len], |_| FILLER);
        for (i, &value) in grid.values.iter().enumerate() {
            buffer.values[layout.position(i)] = value;
        }
        self.upload(&buffer).view(layout)
    }

    /// An input of `shape` in a random layout that may repeat elements too, with its values. `make` gives the
    /// elements for a shape that broadcasts to it.
    pub fn input(&mut self, shape: &[usize], make: impl FnOnce(&mut Self, &[usize]) -> Grid) -> (Array, Grid) {
        let broadcast = self.rng.usize(..3) == 0;
        let stored: Vec<_> = shape.iter().map(|&size| if broadcast && self.rng.bool() { 1 } else { size }).collect();
        let grid = make(self, &stored);
        let array = self.place(&grid);
        (array.view(array.layout.expand(shape)), grid.view(&Layout::contiguous(&stored).expand(shape)))
    }

    /// An array with no memory, whose elements are those of `storage`.
    pub fn virtual_array(&self, storage: Storage, dtype: DType, layout: Layout) -> Array {
        Array { buffer: Buffer { dtype, device: self.device, len: layout.numel(), storage }.into(), layout }
    }

    /// An array whose every element is `value`.
    pub fn constant(&self, value: f64, dtype: DType, shape: &[usize]) -> Array {
        self.virtual_array(Storage::Constant(value), dtype, Layout::contiguous(&[]).expand(shape))
    }

    /// Every element of the array's buffer, or the fault that the device has met.
    pub async fn read_buffer(&self, array: &Array) -> Result<Grid> {
        let Buffer { dtype, len, .. } = *array.buffer;
        let downloaded;
        let memory = match &array.buffer.storage {
            Storage::Cpu(memory) => memory,
            Storage::Gpu(_) => {
                let memory = gradlens::backend::gpu_memory(&array.buffer).unwrap();
                downloaded = memory.download(0, len).await?;
                &downloaded
            }
            _ => panic!("the array has no memory"),
        };
        let values = match dtype {
            DType::Bool | DType::I32 => memory.as_slice::<i32>().iter().map(|&value| value.into()).collect(),
            DType::F32 => memory.as_slice::<f32>().iter().map(|&value| value.into()).collect(),
            DType::F64 => memory.as_slice().to_vec(),
        };
        Ok(Grid { dtype, shape: vec![len], values })
    }

    /// Runs a kernel on fresh outputs of the given dtypes and shapes, and reads them.
    pub async fn try_run<const N: usize>(
        &self,
        kernel: &Kernel,
        inputs: &[Array],
        outputs: [(DType, &[usize]); N],
    ) -> Result<[Grid; N]> {
        let mut grids = outputs.map(|(dtype, shape)| Grid::from_fn(dtype, shape, |_| FILLER));
        let outputs = grids.each_ref().map(|grid| self.upload(grid));
        backend::launch(kernel, inputs, &outputs)?;
        for (grid, output) in grids.iter_mut().zip(&outputs) {
            grid.values = self.read_buffer(output).await?.values;
        }
        Ok(grids)
    }

    /// Runs a kernel that has one output, and reads that.
    pub async fn run(&self, kernel: &Kernel, inputs: &[Array], dtype: DType, shape: &[usize]) -> Grid {
        match self.try_run(kernel, inputs, [(dtype, shape)]).await {
            Ok([output]) => output,
            Err(error) => panic!("{}: {error}", describe(kernel, inputs)),
        }
    }
}

/// `single` for `float32` and narrower dtypes, and as many units in the last place for `float64`.
pub fn tolerance(dtype: DType, single: f64) -> f64 {
    if dtype == DType::F64 { single * f64::EPSILON / f64::from(f32::EPSILON) } else { single }
}

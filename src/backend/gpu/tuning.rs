//! The two sets of sizes that kernels are cut to. They change speed, and results only by rounding.

/// The kind of adapter that kernels are shaped for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// A real GPU: many threads that share tiles through workgroup memory.
    Hardware,
    /// A rasteriser on the CPU, such as SwiftShader: few threads with much work each, since barriers are slow there.
    Software,
}

/// How a product's result is shared out.
#[derive(Clone, Copy)]
pub struct Tile {
    /// The rows and columns that one thread computes.
    pub each: [usize; 2],
    /// The threads, down and across, that share operands through workgroup memory. One by one shares nothing.
    pub threads: [usize; 2],
}

impl Tile {
    /// For `int32`, which the sharing kernel does not take.
    pub const WHOLE: Self = Self { each: [4, 4], threads: [1, 1] };

    pub fn size(self) -> [usize; 2] {
        [self.each[0] * self.threads[0], self.each[1] * self.threads[1]]
    }

    pub fn thread_count(self) -> usize {
        self.threads[0] * self.threads[1]
    }
}

pub struct Parameters {
    /// The size of a workgroup.
    pub threads: usize,
    /// Roughly how many threads keep the whole adapter busy.
    pub busy_threads: usize,
    /// The most cheap items that one thread takes in turn.
    pub turns: usize,
    /// The shortest row that several threads reduce together.
    pub shared_row: usize,
    /// The longest stretch of a row that one thread reduces while the adapter is not busy.
    pub serial_len: usize,
    /// The least depth that a product is split into.
    pub split_depth: usize,
    /// The most comparisons that a scatter-add makes before it sorts instead.
    pub scatter_work: usize,
    /// Tiles for products, best first.
    pub tiles: &'static [Tile],
    /// The tile for products with very few rows, which above all are depthwise convolutions.
    pub thin: Tile,
}

/// No thread loops much longer than this: drivers reset a GPU that seems stuck, and Mesa's software Vulkan leaves
/// loops after 65,535 rounds.
pub const MAX_STEPS: usize = 16_384;

/// From published sweeps on real GPUs, which favour 128×64 tiles with 8×4 outputs for each thread.
static HARDWARE: Parameters = Parameters {
    threads: 256,
    busy_threads: 32_768,
    turns: 4,
    shared_row: 0,
    serial_len: 256,
    split_depth: 256,
    scatter_work: 1 << 26,
    tiles: &[
        Tile { each: [8, 4], threads: [16, 16] },
        Tile { each: [8, 4], threads: [8, 32] },
        Tile { each: [4, 4], threads: [8, 8] },
    ],
    thin: Tile { each: [1, 4], threads: [1, 1] },
};

/// Measured on SwiftShader, where one load costs as much as many multiplications. Larger tiles run a little
/// faster still, but take twice as long to compile.
static SOFTWARE: Parameters = Parameters {
    threads: 8,
    busy_threads: 64,
    turns: 128,
    shared_row: 4096,
    serial_len: 8192,
    split_depth: 1024,
    scatter_work: 1 << 20,
    tiles: &[Tile { each: [16, 8], threads: [1, 1] }],
    thin: Tile { each: [1, 16], threads: [1, 1] },
};

impl Tuning {
    /// The tuning that an adapter gets.
    pub fn of(adapter: &wgpu::AdapterInfo) -> Self {
        if adapter.device_type == wgpu::DeviceType::Cpu { Self::Software } else { Self::Hardware }
    }

    pub(super) fn parameters(self) -> &'static Parameters {
        match self {
            Self::Hardware => &HARDWARE,
            Self::Software => &SOFTWARE,
        }
    }
}

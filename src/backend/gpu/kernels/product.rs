//! The one generator behind matmul and convolution: it picks a tile, splits the depth, and applies the epilogue.

use super::map::map;
use super::{EACH, scratch};
use crate::backend::gpu::call::{Call, fits, tuning};
use crate::backend::gpu::template::{Template, wgsl};
use crate::backend::gpu::tuning::{MAX_STEPS, Parameters, Tile};
use crate::backend::{Array, Expr};
use crate::layout::{DType, Layout, Result};

pub static PRODUCT: &str = wgsl!("product");
pub static DIRECT: &str = wgsl!("direct");
pub static TILED: &str = wgsl!("tiled");
static SPLITS: Template = Template(&[EACH, wgsl!("splits")]);

/// The taps that a workgroup stages at a time.
const SLAB: usize = 16;

/// A product with at most this many rows takes the thin tile.
pub const THIN_ROWS: usize = 2;

/// How an operand can be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Loads {
    Scalars,
    /// Four taps of one row or column at a time.
    ByTap,
    /// Four rows or columns at a time.
    Across,
}

/// Whether groups of four along `dim` are each one aligned vector.
pub fn has_vectors(layout: &Layout, dim: usize) -> bool {
    let aligned = |(other, (size, stride))| other == dim || size == 1 || stride % 4 == 0;
    let whole = layout.strides[dim] == 1 && layout.shape[dim].is_multiple_of(4) && layout.offset.is_multiple_of(4);
    whole && layout.dims().enumerate().all(aligned)
}

/// `count` products, each of `rows` by `depth` times `depth` by `columns`.
pub struct Product<'a> {
    /// With the direct kernel, and with the tiled one.
    pub templates: &'static [Template; 2],
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// A and B in the index space, and how each can be read.
    pub operands: [(Array, Loads); 2],
    /// Takes a layout of the output's shape to the index space.
    pub arrange: &'a dyn Fn(&Layout) -> Layout,
    /// Adds the axes and parameters that the template's own file needs.
    pub describe: &'a dyn Fn(&mut Call),
}

impl Product<'_> {
    /// Computes the output. `extras` are the epilogue's inputs from 1 on.
    pub fn run(&self, epilogue: Option<&Expr>, extras: &[Array], output: &Array) -> Result<()> {
        let (dtype, len) = (output.dtype(), output.layout.numel());
        if len == 0 {
            return Ok(());
        }
        let identity = Expr::identity(dtype);
        let epilogue = epilogue.unwrap_or(&identity);
        if !fits(extras, &[], 3) {
            let bare = scratch(dtype, output.shape())?;
            self.run(None, &[], &bare)?;
            return map(epilogue, &[&[bare], extras].concat(), std::slice::from_ref(output));
        }
        let tuning = tuning()?;
        let tile = self.tile(tuning, dtype);
        let span = self.span(tuning, tile);
        let splits = self.depth.div_ceil(span).max(1);
        if splits == 1 {
            return self.multiply(tile, span, 1, epilogue, extras, output);
        }
        let partial = scratch(dtype, &[splits, len])?;
        self.multiply(tile, span, splits, &identity, &[], &partial.view(output.layout.clone()))?;
        let mut call = Call::new(&SPLITS, dtype, output.shape());
        call.evaluate(epilogue, 1, extras, &[]).write("result", output).axis("item", 0..output.layout.rank());
        call.read("partial", &partial).size("splits", splits).each(len, splits)
    }

    /// The tiles that cover one product, down and across.
    fn grid(&self, tile: Tile) -> [usize; 2] {
        let [rows, columns] = tile.size();
        [self.rows.div_ceil(rows), self.columns.div_ceil(columns)]
    }

    fn threads(&self, tile: Tile) -> usize {
        let [down, across] = self.grid(tile);
        (self.count * down * across).saturating_mul(tile.thread_count())
    }

    /// The first tile that mostly lies inside the result and keeps half of the adapter busy, or else the last.
    fn tile(&self, tuning: &Parameters, dtype: DType) -> Tile {
        let filled = |tile: Tile| {
            let ([down, across], [rows, columns]) = (self.grid(tile), tile.size());
            self.rows as f32 / (down * rows) as f32 * (self.columns as f32 / (across * columns) as f32)
        };
        let suits = |&tile: &Tile| {
            let threads = self.threads(tile).saturating_mul(self.most_splits(tuning));
            filled(tile) > 0.7 && threads >= tuning.busy_threads / 2
        };
        let tile = tuning.tiles.iter().copied().find(suits).unwrap_or(tuning.tiles[tuning.tiles.len() - 1]);
        // Many tiny products would leave nearly all the threads of each workgroup idle.
        let wasteful = tile.thread_count() > 1 && filled(tile) < 0.1 && self.threads(tile) > tuning.busy_threads;
        match dtype {
            _ if self.rows <= THIN_ROWS || wasteful => tuning.thin,
            DType::I32 => Tile::WHOLE,
            _ => tile,
        }
    }

    /// Splitting costs a second dispatch, which fewer than four splits would not repay.
    fn most_splits(&self, tuning: &Parameters) -> usize {
        Some(self.depth / tuning.split_depth).filter(|&splits| splits >= 4).unwrap_or(1)
    }

    /// The depth of one split. A small result, as a weight's gradient is, has too few tiles to keep the adapter busy.
    fn span(&self, tuning: &Parameters, tile: Tile) -> usize {
        let splits = (tuning.busy_threads / self.threads(tile)).clamp(1, self.most_splits(tuning));
        self.depth.div_ceil(splits).clamp(1, MAX_STEPS).next_multiple_of(SLAB)
    }

    fn multiply(
        &self,
        tile: Tile,
        span: usize,
        splits: usize,
        epilogue: &Expr,
        extras: &[Array],
        result: &Array,
    ) -> Result<()> {
        let tiled = tile.thread_count() > 1;
        let arranged = |array: &Array| array.view((self.arrange)(&array.layout));
        let (result, extras) = (arranged(result), extras.iter().map(arranged).collect::<Vec<_>>());
        let mut call = Call::new(&self.templates[usize::from(tiled)], result.dtype(), result.shape());
        let names = [["a", "A_VECTORS", "A_BY_TAP"], ["b", "B_VECTORS", "B_BY_TAP"]];
        for ((array, loads), [name, vectors, by_tap]) in self.operands.iter().zip(names) {
            let loads = if tiled { *loads } else { Loads::Scalars };
            call.read_as(name, array, loads != Loads::Scalars);
            call.flag(vectors, loads != Loads::Scalars).flag(by_tap, loads == Loads::ByTap);
        }
        call.write("result", &result).evaluate(epilogue, 1, &extras, &[]);
        (self.describe)(call.flag("FLOAT", result.dtype().is_float()));

        let ([down, across], [tile_rows, tile_columns]) = (self.grid(tile), tile.size());
        call.constant("ROWS", tile.each[0]).constant("ROW_QUADS", tile.each[0] / 4).constant("QUADS", tile.each[1] / 4);
        call.constant("TILE_ROWS", tile_rows).constant("TILE_COLUMNS", tile_columns).constant("SLAB", SLAB);
        call.size("columns", self.columns).size("down", down).size("across", across);
        call.size("span", span).size("splits", splits).size("result_len", result.layout.numel());
        let tiles = self.count * splits * down * across;
        if tiled { call.run(tiles, tile.thread_count()) } else { call.each(tiles, self.depth.min(span)) }
    }
}

//! Batched matmul, as a product over the index space `[…, m, n]`.

use super::product::{DIRECT, Loads, PRODUCT, Product, THIN_ROWS, TILED, has_vectors};
use super::{EACH, pinned};
use crate::backend::gpu::template::{Template, wgsl};
use crate::backend::{Array, Expr};
use crate::layout::{Layout, Result, Shape};

static MATMUL: &str = wgsl!("matmul");
static TEMPLATES: [Template; 2] = [Template(&[MATMUL, PRODUCT, DIRECT, EACH]), Template(&[MATMUL, PRODUCT, TILED])];

pub fn matmul(inputs: &[Array], epilogue: Option<&Expr>, output: &Array) -> Result<()> {
    let rank = output.layout.rank();
    let (row, column) = (rank - 2, rank - 1);
    // The thin tile is for few rows, so a product with few columns is computed transposed.
    let transposed = output.shape()[column] <= THIN_ROWS && output.shape()[row] > THIN_ROWS;
    let order: Shape = (0..row).chain(if transposed { [column, row] } else { [row, column] }).collect();
    let arrange = |layout: &Layout| layout.permute(&order);
    let [a, b] = [transposed, !transposed].map(|second| &inputs[usize::from(second)]);
    let [a, b] = [a, b].map(|array| array.view(arrange(&array.layout)));
    let shape = arrange(&output.layout).shape;

    // Batch dims along which B stays the same are just more rows.
    let moves_b = |&dim: &usize| shape[dim] > 1 && b.layout.strides[dim] != 0;
    let batch = (0..row).rfind(moves_b).map_or(0, |dim| dim + 1);
    let operand = |array: &Array, tap, across| {
        let loads = match () {
            _ if has_vectors(&array.layout, tap) => Loads::ByTap,
            _ if has_vectors(&array.layout, across) => Loads::Across,
            _ => Loads::Scalars,
        };
        (pinned(array, tap..tap + 1), loads)
    };
    let depth = a.shape()[column];
    let product = Product {
        templates: &TEMPLATES,
        count: shape[..batch].iter().product(),
        rows: shape[batch..column].iter().product(),
        columns: shape[column],
        depth,
        operands: [operand(&a, column, row), operand(&b, row, column)],
        arrange: &arrange,
        describe: &|call| {
            call.axis("batch", 0..batch).axis("row", batch..column).axis("column", column..rank).size("depth", depth);
            call.step("a_step", a.layout.strides[column]).step("b_step", b.layout.strides[row]);
        },
    };
    product.run(epilogue, &inputs[2..], output)
}

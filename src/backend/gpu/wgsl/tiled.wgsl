// A product whose workgroup stages SLAB taps of both operands in workgroup memory at a time.
// A thread fetches a block of 4 taps by 4 rows or columns, which it can turn in registers however the operand lies.
// It does so one slab ahead, so that the arithmetic hides the wait.
const A_QUADS = TILE_ROWS / 4;
const B_QUADS = TILE_COLUMNS / 4;

// One line a tap: A's quads, B's quads, and a spare that spreads the lines over the memory banks.
var<workgroup> slab: array<array<vec4<f32>, A_QUADS + B_QUADS + 1>, SLAB>;
var<workgroup> shared_end: i32;

// Blocks have one column for each tap, and zeros from `end` on.
fn a_block(rows: vec4<i32>, k: i32, end: i32) -> mat4x4<f32> {
  var block = mat4x4<f32>();
  #A_BY_TAP if (k < end) {
  #A_BY_TAP   #i<4 block[$i] = read_a(rows[$i] + k);
  #A_BY_TAP }
  #A_BY_TAP return transpose(block);
  #!A_BY_TAP var tap = tap_at(k);
  #!A_BY_TAP #t<4 if (k + $t < end) { block[$t] = a_quad(rows + row_shift(tap)); } tap = next_tap(tap);
  #!A_BY_TAP return block;
}

fn a_quad(at: vec4<i32>) -> vec4<f32> {
  #A_VECTORS return read_a(at.x);
  #!A_VECTORS return vec4(read_a(at.x), read_a(at.y), read_a(at.z), read_a(at.w));
}

fn b_block(columns: array<Column, 4>, k: i32, end: i32) -> mat4x4<f32> {
  var block = mat4x4<f32>();
  #B_BY_TAP if (k < end) {
  #B_BY_TAP   #j<4 block[$j] = read_b(columns[$j] + k);
  #B_BY_TAP }
  #B_BY_TAP return transpose(block);
  #!B_BY_TAP var tap = tap_at(k);
  #!B_BY_TAP #t<4 if (k + $t < end) { block[$t] = b_quad(columns, column_shift(tap)); } tap = next_tap(tap);
  #!B_BY_TAP return block;
}

fn b_quad(columns: array<Column, 4>, shift: Column) -> vec4<f32> {
  #B_VECTORS return read_b(columns[0] + shift);
  #!B_VECTORS #j<4 let y$j = column_element(columns[$j] + shift);
  #!B_VECTORS return vec4(y0, y1, y2, y3);
}

fn run(group: i32, thread: i32) {
  let tile = enter_tile(group);
  if (thread == 0) {
    shared_end = tile.end;
  }
  let end = workgroupUniformLoad(&shared_end);

  let quad = thread / (SLAB / 4);
  let line = thread % (SLAB / 4) * 4;
  var rows: vec4<i32>;
  var columns: array<Column, 4>;
  #i<4 rows[$i] = row_at(tile.row + 4 * quad + $i);
  #j<4 columns[$j] = column_at(tile.column + 4 * max(quad - A_QUADS, 0) + $j);

  let my_row = thread / (B_QUADS / QUADS) * ROWS;
  let my_quad = thread % (B_QUADS / QUADS) * QUADS;
  var sums: Sums;
  let start = group / (params[0].across * params[0].down) % params[0].splits * params[0].span;
  for (var k = start; k < end + SLAB; k += SLAB) {
    var block = mat4x4<f32>();
    if (quad < A_QUADS) {
      block = a_block(rows, k + line, end);
    } else if (quad < A_QUADS + B_QUADS) {
      block = b_block(columns, k + line, end);
    }
    if (k > start) {
      for (var t = 0; t < SLAB; t++) {
        #r<ROW_QUADS let x$r = slab[t][my_row / 4 + $r];
        #q<QUADS let y$q = slab[t][A_QUADS + my_quad + $q];
        #r<ROW_QUADS #i<4 #q<QUADS sums[4 * $r + $i][$q] = fma(vec4(x$r[$i]), y$q, sums[4 * $r + $i][$q]);
      }
    }
    workgroupBarrier();
    if (quad < A_QUADS + B_QUADS) {
      #t<4 slab[line + $t][quad] = block[$t];
    }
    workgroupBarrier();
  }
  store(tile.row + my_row, tile.column + 4 * my_quad, tile.split, sums);
}

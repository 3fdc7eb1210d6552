// What both product kernels share. A thread sums ROWS rows by QUADS quads of columns, over one split of the depth.
alias Sums = array<array<vec4<T>, QUADS>, ROWS>;

struct Tile { row: i32, column: i32, split: i32, start: i32, end: i32 }

fn enter_tile(index: i32) -> Tile {
  let band = index / p.across;
  let job = band / p.down;
  let split = job % p.splits;
  let start = split * p.span;
  let end = start + min(p.span, enter(job / p.splits) - start);
  return Tile((band - job * p.down) * TILE_ROWS, (index - band * p.across) * TILE_COLUMNS, split, start, end);
}

// Rows and columns past the edge repeat the last one, so that the inner loops need no guard.
fn row_at(m: i32) -> i32 {
  seek_row(min(m, p.row_count - 1));
  return at_a();
}

fn column_at(n: i32) -> Column {
  return column_start(min(n, p.columns - 1));
}

// These are loops so that the epilogue is compiled once.
fn store(row: i32, column: i32, split: i32, finished: Sums) {
  var sums = finished;
  let rows = min(ROWS, p.row_count - row);
  let columns = min(4 * QUADS, p.columns - column);
  for (var j = 0; j < columns; j++) {
    if (seek_result(column + j)) {
      for (var i = 0; i < rows; i++) {
        seek_row(row + i);
        write_result(at_result() + split * p.result_len, evaluate(sums[i][j >> 2][j & 3]));
      }
    }
  }
}

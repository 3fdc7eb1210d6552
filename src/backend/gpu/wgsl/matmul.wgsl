// Shows a batched matmul to the product kernels. A tap is a position along the summed dim.
alias Tap = i32;
alias Column = i32;

// Moves to one product of the batch, and gives its depth.
fn enter(problem: i32) -> i32 {
  seek_batch(problem);
  return p.depth;
}

fn tap_at(k: i32) -> Tap {
  return k;
}

fn next_tap(tap: Tap) -> Tap {
  return tap + 1;
}

fn row_shift(tap: Tap) -> i32 {
  return tap * p.a_step;
}

fn column_shift(tap: Tap) -> Column {
  return tap * p.b_step;
}

fn column_start(n: i32) -> Column {
  seek_column(n);
  return at_b();
}

#!B_VECTORS fn column_element(place: Column) -> T { return read_b(place); }

// Moves to a column of the result, and says whether it exists.
fn seek_result(n: i32) -> bool {
  seek_column(n);
  return true;
}

// Scans one chunk of one row, starting from what the earlier chunks came to. With TOTALS it keeps only the last value.
fn combine(a: T, b: T) -> T {
  #PRODUCT return a * b;
  #!PRODUCT return a + b;
}

fn item(index: i32) {
  let row = index / p.chunks;
  let start = index % p.chunks * CHUNK;
  let end = start + min(CHUNK, p.len - start);
  seek_row(row);
  var before = T(PRODUCT);
  #CARRIED if (start > 0) { before = read_carried(index - 1); }
  var running = T(PRODUCT);
  for (var i = start; i < end; i++) {
    running = combine(running, read_source(at_source() + i * p.step));
    #!TOTALS write_result((row / p.inner * p.len + i) * p.inner + row % p.inner, combine(before, running));
  }
  #TOTALS write_result(index, running);
}

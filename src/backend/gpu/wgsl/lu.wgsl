// Step `p.k` of LU factorisation, from one matrix into another. A thread takes a column and finds the pivot itself.
fn element(i: i32, j: i32) -> f32 {
  return read_source(at_source() + dot(vec2(j, i), p.step));
}

fn item(index: i32) {
  let matrix = index / p.n;
  let j = index % p.n;
  seek_batch(matrix);
  var best = p.k;
  var pivot = element(p.k, p.k);
  for (var i = p.k + 1; i < p.n; i++) {
    let candidate = element(i, p.k);
    if (abs(candidate) > abs(pivot)) {
      best = i;
      pivot = candidate;
    }
  }
  let top = element(best, j);
  for (var i = 0; i < p.n; i++) {
    let row = select(select(i, p.k, i == best), best, i == p.k);
    var value = element(row, j);
    if ((i > p.k) & (j >= p.k) & !(pivot == 0)) {
      let factor = divide(element(row, p.k), pivot);
      value = select(value - factor * top, factor, j == p.k);
    }
    write_result((matrix * p.n + i) * p.n + j, value);
  }
  if (j == 0) {
    let rows = matrix * p.n;
    let displaced = read_rows(rows + p.k);
    write_rows(rows + p.k, read_rows(rows + best));
    write_rows(rows + best, displaced);
    write_sign(matrix, read_sign(matrix) * select(-1f, 1f, best == p.k));
  }
}

// Column `p.k` of a Cholesky factor, from the columns before it. A thread takes a row.
fn item(index: i32) {
  let i = index % p.n;
  seek_batch(index / p.n);
  var square = read_source(at_source() + dot(vec2(p.k), p.step));
  var value = read_source(at_source() + dot(vec2(p.k, i), p.step));
  for (var j = 0; j < p.k; j++) {
    let known = read_result((index - i + p.k) * p.n + j);
    square -= known * known;
    value -= known * read_result(index * p.n + j);
  }
  if (!(square > 0) | is_nan(square)) {
    fault(NOT_POSITIVE_DEFINITE);
  }
  write_result(index * p.n + p.k, select(0, value / sqrt(square), i >= p.k));
}

// Scatter-add along a short dim. Each output looks through all the indices, so nothing depends on timing.
fn item(i: i32) {
  seek_item(i);
  let slot = i / p.inner % p.size;
  var sum = T();
  var bad = false;
  for (var j = 0; j < p.len; j++) {
    let index = read_index(at_index() + j * p.index_step);
    bad |= u32(index) >= u32(p.size);
    if (index == slot) {
      sum += read_values(at_values() + j * p.step);
    }
  }
  write_result(i, sum);
  if (bad) {
    fault(OUT_OF_RANGE);
  }
}

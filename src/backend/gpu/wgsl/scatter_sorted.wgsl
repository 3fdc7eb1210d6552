// Scatter-add over sorted indices. Each output adds up its stretch of them, taking whole blocks from their totals so
// that an index that is repeated very often is not left to one thread. With TOTALS an output is such a block.
fn add_up(start: i32, end: i32) -> T {
  var sum = T();
  for (var j = start; j < end; j++) {
    sum += read_values(at_values() + read_order(at_order() + j) * p.step);
  }
  return sum;
}

fn first_at_least(slot: i32) -> i32 {
  var low = 0;
  var high = p.len;
  while (low < high) {
    let middle = low + ((high - low) >> 1);
    let before = read_keys(at_keys() + middle) < slot;
    low = select(low, middle + 1, before);
    high = select(middle, high, before);
  }
  return low;
}

fn item(i: i32) {
  seek_item(i);
  let slot = i / p.inner % p.size;
  #TOTALS write_result(i, add_up(slot * p.block, (slot + 1) * p.block));
  #!TOTALS let start = first_at_least(slot);
  #!TOTALS let end = first_at_least(slot + 1);
  #!TOTALS let first = (start + p.block - 1) / p.block;
  #!TOTALS let last = max(first, end / p.block);
  #!TOTALS var sum = add_up(start, min(end, first * p.block)) + add_up(last * p.block, end);
  #!TOTALS for (var block = first; block < last; block++) { sum += read_totals(at_totals() + block * p.inner); }
  #!TOTALS write_result(i, sum);
  #!TOTALS if (((slot == 0) & (start > 0)) | ((slot == p.size - 1) & (end < p.len))) { fault(OUT_OF_RANGE); }
}

// Adds up the splits of a product, in order, and applies the epilogue.
fn item(index: i32) {
  var sum = T();
  for (var split = 0; split < p.splits; split++) {
    sum += read_partial(split * p.item_count + index);
  }
  seek_item(index);
  write_result(index, evaluate(sum));
}

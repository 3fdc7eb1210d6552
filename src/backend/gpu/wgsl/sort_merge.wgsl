// Merges pairs of sorted runs: each element bisects the other run to find its place. Ties go to the first run.
fn item(index: i32) {
  let me = index % p.len;
  let row = index - me;
  let mine = read_old_keys(index);
  let own = me / p.run * p.run;
  let other = min(((me / p.run) ^ 1) * p.run, p.len);
  var low = other;
  var high = other + min(p.run, p.len - other);
  while (low < high) {
    let middle = low + ((high - low) >> 1);
    let key = read_old_keys(row + middle);
    let before = (key < mine) | ((key == mine) & (other < own));
    low = select(low, middle + 1, before);
    high = select(middle, high, before);
  }
  let place = row + min(own, other) + (me - own) + (low - other);
  write_keys(place, mine);
  write_order(place, read_old_order(index));
}

// Calls `item` once for each of `p.work` independent items. Neighbouring threads take neighbouring items.
fn run(group: i32, thread: i32) {
  let first = group * p.group_items;
  let count = min(p.group_items, p.work - first);
  for (var i = thread; i < count; i += THREADS) {
    item(first + i);
  }
}

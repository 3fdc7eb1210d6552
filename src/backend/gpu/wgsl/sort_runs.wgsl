// Sorts runs of RUN elements: each element counts those of its run that go before it.
// Keys are integers in the wanted order, with NaN as the largest float and both zeros alike.
fn key(i: i32) -> i32 {
  let x = read_source(at_source() + i * p.step);
  #!FLOAT return x ^ p.flip;
  #FLOAT let size = bitcast<i32>(x) & 0x7fffffff;
  #FLOAT return select(select(size, -size, bitcast<i32>(x) < 0), 0x7fffffff, size > 0x7f800000) ^ p.flip;
}

fn item(index: i32) {
  let me = index % p.len;
  seek_row(index / p.len);
  let mine = key(me);
  let start = me - me % RUN;
  let end = start + min(RUN, p.len - start);
  var place = index - me % RUN;
  for (var i = start; i < end; i++) {
    let other = key(i);
    place += i32((other < mine) | ((other == mine) & (i < me)));
  }
  write_keys(place, mine);
  write_order(place, me);
}

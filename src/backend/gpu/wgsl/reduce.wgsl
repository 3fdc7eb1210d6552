// Reduces one chunk of one row. An extreme carries its index, which is -1 until there is an element.
struct Part { value: T, index: i32 }

#SUM const NOTHING = Part(0, 0);
#PRODUCT const NOTHING = Part(1, 0);
#EXTREME const NOTHING = Part(0, -1);

fn combine(a: Part, b: Part) -> Part {
  #SUM return Part(a.value + b.value, 0);
  #PRODUCT return Part(a.value * b.value, 0);
  #EXTREME #FLOAT let nan = vec2(is_nan(a.value), is_nan(b.value));
  #EXTREME #!FLOAT let nan = vec2(false);
  #EXTREME let better = select((b.value < a.value), (b.value > a.value), LARGEST == 1) | nan.y;
  #EXTREME let tied = select(a.value == b.value, nan.y, nan.x);
  #EXTREME let wins = (b.index >= 0) & ((a.index < 0) | select(better & !nan.x, b.index < a.index, tied));
  #EXTREME return Part(select(a.value, b.value, wins), select(a.index, b.index, wins));
}

fn work(job: i32, wanted: bool, lane: i32, thread: i32) {
  let row = job % p.row_count;
  let chunk = job / p.row_count;
  let start = chunk * p.chunk_len;
  let len = min(p.chunk_len, p.item_count - start);
  seek_row(row);
  var total = NOTHING;
  for (var block = lane; block < len; block += BLOCK * p.lanes) {
    var part = NOTHING;
    let end = min(len, block + BLOCK * p.lanes);
    for (var i = block; i < end; i += p.lanes) {
      seek_item(start + i);
      #!CARRIED part = combine(part, Part(evaluate(), start + i));
      #CARRIED part = combine(part, Part(evaluate(), read_carried(at_carried())));
    }
    total = combine(total, part);
  }
  total = across_lanes(total, lane, thread);
  if (wanted & (lane == 0)) {
    #VALUES write_values(row * p.chunks + chunk, total.value);
    #INDICES write_indices(row * p.chunks + chunk, total.index);
  }
}

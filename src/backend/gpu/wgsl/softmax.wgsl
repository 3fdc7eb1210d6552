// Softmax of one row. A part is the largest element so far, and the sum of exponentials relative to it.
struct Part { peak: f32, sum: f32 }

fn combine(a: Part, b: Part) -> Part {
  let peak = max(a.peak, b.peak);
  return Part(peak, a.sum * exponential(a.peak - peak) + b.sum * exponential(b.peak - peak));
}

fn work(row: i32, wanted: bool, lane: i32, thread: i32) {
  seek_row(row);
  let start = at_source();
  // A finite seed keeps a lane that sees only masked elements from making NaN.
  var mine = Part(-0x1.fffffep127f, 0);
  for (var i = lane; i < p.len; i += p.lanes) {
    mine.peak = max(mine.peak, read_source(start + i * p.step));
  }
  for (var block = lane; block < p.len; block += BLOCK * p.lanes) {
    var sum = 0f;
    let end = min(p.len, block + BLOCK * p.lanes);
    for (var i = block; i < end; i += p.lanes) {
      sum += exponential(read_source(start + i * p.step) - mine.peak);
    }
    mine.sum += sum;
  }
  let whole = across_lanes(mine, lane, thread);
  #LOG let shift = logarithm(whole.sum);
  #!LOG let scale = 1 / whole.sum;
  let end = select(0, p.len, wanted);
  for (var i = lane; i < end; i += p.lanes) {
    let x = read_source(start + i * p.step) - whole.peak;
    #LOG write_result(row * p.len + i, x - shift);
    #!LOG write_result(row * p.len + i, exponential(x) * scale);
  }
}

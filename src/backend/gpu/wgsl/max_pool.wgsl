// The largest element of one window. The first of equals wins, and so does NaN.
fn item(i: i32) {
  seek_plane(i / (p.outputs.x * p.outputs.y));
  let corner = vec2(i % p.outputs.x, i / p.outputs.x % p.outputs.y) * p.stride - p.padding;
  let first = corner + (max(-corner, vec2(0)) + p.dilation - 1) / p.dilation * p.dilation;
  let end = min(corner + p.taps * p.dilation, p.size);
  var best = from_bits(0xff800000u);
  var position = -1;
  for (var y = first.y; y < end.y; y += p.dilation.y) {
    for (var x = first.x; x < end.x; x += p.dilation.x) {
      let value = read_image(at_image() + dot(vec2(x, y), p.step));
      let wins = (value > best) | is_nan(value) | (position < 0);
      best = select(best, value, wins);
      position = select(position, y * p.size.x + x, wins);
    }
  }
  write_result(i, best);
  #POSITIONS write_positions(i, position);
}

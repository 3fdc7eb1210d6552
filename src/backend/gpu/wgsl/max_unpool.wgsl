// One pixel collects from those windows that cover it and chose it.
fn item(i: i32) {
  seek_plane(i / (p.size.x * p.size.y));
  let position = i % (p.size.x * p.size.y);
  let reach = vec2(position % p.size.x, position / p.size.x) + p.padding;
  let first = (max(reach - (p.taps - 1) * p.dilation, vec2(0)) + p.stride - 1) / p.stride;
  let end = min(reach / p.stride + 1, p.outputs);
  var sum = 0f;
  for (var y = first.y; y < end.y; y++) {
    for (var x = first.x; x < end.x; x++) {
      if (read_positions(at_positions() + dot(vec2(x, y), p.position_step)) == position) {
        sum += read_values(at_values() + dot(vec2(x, y), p.step));
      }
    }
  }
  write_result(i, sum);
}

// Shows a convolution to the product kernels: A holds the filters, and a column of B is one window of an image.
// Output `o` and tap `t` meet the pixel `(o * stride + t * dilation - padding) / phases`, if that is whole. Only the
// image's gradient has several phases. Each is a product of its own, over just the taps that divide evenly.

// Across, down, and the plane.
alias Tap = vec3<i32>;

// A pixel's coordinates, and its place in the buffer.
alias Column = vec3<i32>;

var<private> phase: vec2<i32>;
var<private> first: vec2<i32>;
var<private> taps: vec2<i32>;
var<private> origin: vec2<i32>;

fn enter(problem: i32) -> i32 {
  #!PHASED seek_batch(problem);
  #!PHASED taps = p.taps;
  #PHASED let phases = min(p.phases, p.outputs);
  #PHASED seek_batch(problem / (phases.x * phases.y));
  #PHASED phase = vec2(problem % phases.x, problem / phases.x % phases.y);
  #PHASED first = p.taps;
  #PHASED for (var t = max(p.taps.x, p.taps.y) - 1; t >= 0; t--) {
  #PHASED   let reach = phase + t * p.dilation - p.padding;
  #PHASED   first = select(first, min(vec2(t), p.taps), reach / p.phases * p.phases == reach);
  #PHASED }
  #PHASED taps = (p.taps - first + p.period - 1) / p.period;
  origin = (phase + first * p.dilation - p.padding) / p.phases;
  return p.planes * taps.x * taps.y;
}

fn tap_at(k: i32) -> Tap {
  let line = k / taps.x;
  let plane = line / taps.y;
  return vec3(k - line * taps.x, line - plane * taps.y, plane);
}

fn next_tap(tap: Tap) -> Tap {
  let line_ends = tap.x + 1 == taps.x;
  let y = tap.y + i32(line_ends);
  let plane_ends = y == taps.y;
  return vec3(select(tap.x + 1, 0, line_ends), select(y, 0, plane_ends), tap.z + i32(plane_ends));
}

fn row_shift(tap: Tap) -> i32 {
  #!PHASED return dot(tap, vec3(p.a_step, p.a_plane));
  #PHASED return dot(vec3(first + tap.xy * p.period, tap.z), vec3(p.a_step, p.a_plane));
}

fn column_shift(tap: Tap) -> Column {
  let pixel = tap.xy * p.tap_step;
  return vec3(pixel, dot(pixel, p.b_step) + tap.z * p.b_plane);
}

// Moves to the image that column `n` lies in, and gives the column's place among the outputs of its phase.
fn seek_window(n: i32) -> vec2<i32> {
  let line = n / p.windows.x;
  let image = line / p.windows.y;
  seek_image(image);
  return vec2(n - line * p.windows.x, line - image * p.windows.y);
}

fn column_start(n: i32) -> Column {
  let pixel = seek_window(n) * p.stride + origin;
  return vec3(pixel, at_b() + dot(pixel, p.b_step));
}

fn column_element(place: Column) -> T {
  #!PADDED return read_b(place.z);
  #PADDED let inside = (u32(place.x) < u32(p.size.x)) & (u32(place.y) < u32(p.size.y));
  #PADDED return select(0, read_b(select(0, place.z, inside)), inside);
}

fn seek_result(n: i32) -> bool {
  let output = seek_window(n) * p.phases + phase;
  seek_x(output.x);
  seek_y(output.y);
  return all(output < p.outputs);
}

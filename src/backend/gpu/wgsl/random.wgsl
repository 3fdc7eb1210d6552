// Two uniform draws from each block of Threefry-2x32-20 (Salmon et al., 2011).
fn item(index: i32) {
  let key = vec3(u32(p.key_low), u32(p.key_high), 0x1bd11bdau ^ u32(p.key_low ^ p.key_high));
  let rotations = array(vec4(13u, 15u, 26u, 6u), vec4(17u, 29u, 16u, 24u));
  var x = vec2(u32(index), 0u) + key.xy;
  #r<5 x = four_rounds(x, rotations[$r % 2]) + vec2(key[($r + 1) % 3], key[($r + 2) % 3] + $r + 1);
  let draws = vec2<f32>(x >> vec2(8u)) * 0x1p-24f;
  write_result(2 * index, draws.x);
  if (2 * index + 1 < p.len) {
    write_result(2 * index + 1, draws.y);
  }
}

fn four_rounds(start: vec2<u32>, by: vec4<u32>) -> vec2<u32> {
  var a = start.x;
  var b = start.y;
  #i<4 a += b; b = ((b << by[$i]) | (b >> (32u - by[$i]))) ^ a;
  return vec2(a, b);
}

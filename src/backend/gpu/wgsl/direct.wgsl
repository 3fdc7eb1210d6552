// A product with no workgroup memory and no barrier: each thread reads its operands straight from their buffers.
fn item(index: i32) {
  let tile = enter_tile(index);
  #i<ROWS let a$i = row_at(tile.row + $i);
  #q<QUADS #j<4 let b$q_$j = column_at(tile.column + 4 * $q + $j);
  #i<ROWS #q<QUADS var sum$i_$q = vec4<T>();
  var tap = tap_at(tile.start);
  for (var k = tile.start; k < tile.end; k++) {
    let along_a = row_shift(tap);
    let along_b = column_shift(tap);
    #q<QUADS #j<4 let y$q_$j = column_element(b$q_$j + along_b);
    #i<ROWS let x$i = read_a(a$i + along_a);
    #q<QUADS let y$q = vec4(y$q_0, y$q_1, y$q_2, y$q_3);
    // SwiftShader does not fuse these by itself, and takes half as long again without.
    #FLOAT #i<ROWS #q<QUADS sum$i_$q = fma(vec4(x$i), y$q, sum$i_$q);
    #!FLOAT #i<ROWS #q<QUADS sum$i_$q += x$i * y$q;
    tap = next_tap(tap);
  }
  var sums: Sums;
  #i<ROWS #q<QUADS sums[$i][$q] = sum$i_$q;
  store(tile.row, tile.column, tile.split, sums);
}

// Rows `p.first..p.end` of forward substitution. A thread takes one column of the right-hand side.
fn item(index: i32) {
  seek_column(index);
  for (var i = p.first; i < p.end; i++) {
    var value = read_right(at_right() + i * p.right_step);
    for (var j = 0; j < i; j++) {
      value -= read_matrix(at_matrix() + dot(vec2(j, i), p.step)) * read_result(at_result() + j * p.result_step);
    }
    #!UNIT value = divide(value, read_matrix(at_matrix() + dot(vec2(i), p.step)));
    write_result(at_result() + i * p.result_step, value);
  }
}

// An elementwise expression.
fn item(index: i32) {
  seek_item(index);
  evaluate();
}

// Reads the source at an index along one dim.
fn item(i: i32) {
  seek_item(i);
  let slot = read_index(at_index());
  if (u32(slot) < u32(p.size)) {
    write_result(i, read_source(at_source() + slot * p.step));
  } else {
    write_result(i, 0);
    fault(OUT_OF_RANGE);
  }
}

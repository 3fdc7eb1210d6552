// The entry point of every shader. A count of workgroups past 65,535 is folded into two dims, and twins take the third.
@group(1) @binding(0) var<uniform> params: array<Params, TWINS>;

// A copy is quicker to read on a software adapter, but only `params` counts as uniform where a barrier depends on it.
var<private> p: Params;
var<private> twin: u32;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  twin = id.z;
  #!MERGED const index = 0;
  #MERGED let index = id.z;
  p = params[index];
  let group = i32(id.y) * params[0].line_groups + i32(id.x);
  var wanted = group < params[index].groups;
  // This changes nothing. A browser checks each access against the array's length, which on SwiftShader takes a
  // division: asking for the lengths up front lets it reuse them, and more than halves the time of a load.
  #i<BINDINGS wanted &= arrayLength(&buffer$i) > 0;
  if (wanted) {
    run(group, i32(thread));
  }
}

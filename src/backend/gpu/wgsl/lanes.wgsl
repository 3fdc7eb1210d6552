// Gives each of `p.jobs` jobs to `p.lanes` threads, which lie `p.lane_step` apart in their workgroup.
// Spare threads repeat the last job with `wanted` false, since every thread has to reach the barriers.
fn run(group: i32, thread: i32) {
  let lane = thread / p.lane_step % p.lanes;
  let job = group * (THREADS / p.lanes) + thread / (p.lane_step * p.lanes) + thread % p.lane_step;
  work(min(job, p.jobs - 1), job < p.jobs, lane, thread);
}

// Adding in blocks of this many keeps the rounding error of a long sum small.
const BLOCK = 64;

#SHARED var<workgroup> parts: array<Part, THREADS>;

// Combines the parts of a job's lanes in a fixed tree, and hands the result to each of them.
fn across_lanes(mine: Part, lane: i32, thread: i32) -> Part {
  #!SHARED return mine;
  #SHARED parts[thread] = mine;
  #SHARED for (var reach = params[0].lanes / 2; reach > 0; reach /= 2) {
  #SHARED   workgroupBarrier();
  #SHARED   if (lane < reach) { parts[thread] = combine(parts[thread], parts[thread + reach * p.lane_step]); }
  #SHARED }
  #SHARED workgroupBarrier();
  #SHARED return parts[thread - lane * p.lane_step];
}

// passes: builtin-polyfills
enable subgroups;
var<workgroup> count: atomic<u32>;

fn share(lane: i32) -> u32 {
  return subgroupShuffle(subgroupBroadcast(workgroupUniformLoad(&count), 1i), lane);
}

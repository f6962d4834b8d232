// passes: common-subexpressions
enable subgroups;

@group(0) @binding(0) var<uniform> size: u32;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<workgroup> tile: u32;
var<workgroup> count: atomic<u32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
  out[0] = tile + size;
  out[1] = tile + out[0];
  workgroupBarrier();
  out[2] = tile + size;
  out[3] = atomicLoad(&count) + atomicLoad(&count);
  out[4] = subgroupAdd(i) + subgroupAdd(i);
}

// passes: remove-bounds-checks
// setup: bounds-checks, promote-variables, fold, simplify-control-flow, common-subexpressions
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
var<workgroup> tile: array<u32, 64>;

@compute @workgroup_size(8, 4)
fn main(@builtin(local_invocation_id) local: vec3u, @builtin(global_invocation_id) id: vec3u) {
  if id.x >= arrayLength(&out) { return; }
  out[id.x] = tile[local.y * 16 + local.x] + tile[id.y % 64];
  for (var i = 0; i < 32; i++) { tile[i * 2 + 1] = 0; }
  for (var i = 63; i >= 0; i--) { tile[i] = 1; }
}

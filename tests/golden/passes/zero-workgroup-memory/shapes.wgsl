// passes: zero-workgroup-memory
struct Bins { total: atomic<u32>, counts: array<atomic<i32>, 100> }
var<workgroup> flag: bool;
var<workgroup> grid: array<array<vec2f, 5>, 20>;
var<workgroup> bins: Bins;
var<workgroup> unused: f32;

@compute @workgroup_size(8, 4)
fn main() {
  flag = grid[0][0].x > f32(atomicLoad(&bins.total));
}

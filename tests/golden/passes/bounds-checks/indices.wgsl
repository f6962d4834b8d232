// passes: bounds-checks
struct Data { count: u32, items: array<mat2x3f> }
override size = 16;
@group(0) @binding(0) var<storage> data: Data;
var<workgroup> tile: array<f32, size>;

fn read(i: i32, j: u32, values: array<f32, 4>) -> f32 {
  return data.items[i][j][2] + data.items[0][1][j] + data.items[7][0][0] + values[i] + tile[j];
}

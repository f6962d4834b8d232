// passes: bounds-checks
enable chromium_experimental_subgroup_matrix;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;

fn copy(offset: u32, stride: u32) {
  let tile = subgroupMatrixLoad<subgroup_matrix_result<f32, 8, 8>, row_major>(&data, offset, stride);
  subgroupMatrixStore<col_major>(&data, 0, tile, 8);
}

// passes: stride-in-components
enable f16;
enable subgroup_matrix;

alias Tile = subgroup_matrix_result<f16, 8, 8>;
var<workgroup> wide: array<vec4h, 64>;
var<workgroup> plain: array<f16, 64>;

@compute @workgroup_size(32)
fn main() { subgroupMatrixStore<row_major>(&plain, 0, subgroupMatrixLoad<Tile, row_major>(&wide, 0, 2), 8); }

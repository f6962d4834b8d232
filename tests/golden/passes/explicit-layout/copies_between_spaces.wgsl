// passes: block-structs, explicit-layout
struct Row { cells: array<f32, 3>, total: f32 }
@group(0) @binding(0) var<storage, read_write> rows: array<Row>;
var<workgroup> staged: Row;

fn copy() {
  staged = rows[0];
  rows[1] = staged;
  rows[2] = Row();
  rows[3].total = staged.total;
}

// passes: read-in-place
// setup: remove-copies
struct Table { count: u32, list: array<f32, 8> }
@group(0) @binding(0) var<storage> tables: array<Table>;
@group(0) @binding(1) var<storage, read_write> changing: Table;

fn pick(table: Table, i: u32) -> f32 { return table.list[i]; }
fn list_of(table: Table) -> array<f32, 8> { return table.list; }

fn passed(i: u32) -> f32 {
  return pick(tables[i], 1) + list_of(changing)[i];
}

fn named(i: u32) -> f32 {
  let whole = changing;
  var copy = tables[0];
  changing.count = 1;
  return whole.list[i] + copy.list[i];
}

fn overwritten(i: u32) -> f32 {
  let before = changing.list;
  changing.list[0] = 1;
  return before[i];
}

// passes: split-array-copies
struct Plain { a: f32 }
struct Table { count: u32, list: array<f32, 8> }
@group(0) @binding(0) var<storage> given: Table;
@group(0) @binding(1) var<storage, read_write> list: array<f32, 8>;
@group(0) @binding(2) var<storage, read_write> plain: Plain;

fn copies() {
  list = given.list;
  var local = list;
}

fn values() {
  let before = list;
  plain = Plain(1);
  list = before;
}

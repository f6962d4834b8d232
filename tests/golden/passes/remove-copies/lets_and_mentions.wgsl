// passes: remove-copies
@group(0) @binding(0) var<storage> data: u32;

fn f(x: u32) -> u32 {
  _ = &data;
  let same = x;
  let two = 2u;
  return same * two;
}

@group(0) @binding(0) var<storage> phony: array<u32>;
@group(0) @binding(1) var<storage> unused_pointer: u32;
@group(0) @binding(2) var<storage, read_write> unreachable: u32;
@group(0) @binding(3) var<storage> never_named: u32;
@group(0) @binding(4) var<storage> under_dropped_call: u32;
override dropped: u32;

fn inner() -> u32 { return under_dropped_call; }
fn outer() -> u32 { return inner(); }

@compute @workgroup_size(1)
fn main() {
  _ = &phony;
  _ = dropped;
  let p = &unused_pointer;
  return;
  unreachable = outer();
}

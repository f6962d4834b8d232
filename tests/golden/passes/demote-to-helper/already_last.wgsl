// passes: demote-to-helper
// Nothing runs after this discard, so it needs no flag.
@group(0) @binding(0) var<storage, read_write> seen: u32;

@fragment
fn fs(@location(0) alpha: f32) {
  if alpha < 0.5 {
    discard;
    return;
  }
  seen = 1;
}

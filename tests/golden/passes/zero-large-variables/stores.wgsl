// passes: zero-large-variables
@group(0) @binding(0) var<storage, read_write> large: array<u32, 1000>;
@group(0) @binding(1) var<storage, read_write> small: array<u32, 4>;

fn clear() {
  large = array<u32, 1000>();
  small = array<u32, 4>();
}

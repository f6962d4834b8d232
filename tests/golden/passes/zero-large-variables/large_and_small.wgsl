// passes: zero-large-variables
struct Stack { depth: u32, items: array<vec4f, 100> }
var<private> stack: Stack;

@compute @workgroup_size(1)
fn main() {
  var small: array<f32, 16>;
  var large = array<array<f32, 30>, 20>();
  large[stack.depth][0] = small[0];
}

/* Control flow, /* extensions */ and builtins. */
enable f16, subgroups;
requires packed_4x8_integer_dot_product;
diagnostic(off, derivative_uniformity);

@group(0) @binding(0) var<storage> program: array<u32>;
@group(1) @binding(0) var<storage, read_write> results: array<vec4<f16>, 16>;
var<immediate> budget: i32;

const IDENTITY = mat2x2(1, 0, 0, 1.0);
const Δ = vec3(1, 2, 3).zy * -2;

fn decode(word: u32) -> vec2i {
  return vec2i(vec2(extractBits(word, 0, 4), countOneBits(~word))) + Δ;
}

fn run(start: u32) -> f32 {
  var stack = array<f32, 4>();
  var turn = mat2x2f(IDENTITY);
  var at = start;
  var left = budget;
  loop {
    let code = decode(program[at]);
    switch code.x {
      case 0, 1: {
        stack[code.y] = frexp(stack[0]).fract + modf(2.5).whole;
      }
      case 2 {
        if code.y < 0 { continue; } else if code.y > 8 { break; } else { turn *= transpose(turn) - turn; }
      }
      case -3: {
        return determinant(turn);
      }
      default: {
        stack[1] = select(clamp(stack[2], 0, 1), f32(dot4U8Packed(at, 0x01010101)), left % code.y == 0);
      }
    }
    continuing {
      at++;
      left--;
      break if left <= 0 || at >= arrayLength(&program);
    }
  }
  _ = &results;
  return (turn * vec2(stack[0], stack[1]))[at & 1];
}

@compute @workgroup_size(4, 2, 2)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(subgroup_invocation_id) index: u32) {
  let sum = subgroupAdd(run(lane));
  @diagnostic(warning, subgroup_uniformity) {
    results[lane] = vec4(f16(sum), 1.5h, vec2h(unpack2x16unorm(subgroupShuffleXor(index, 1))));
  }
}

struct Varyings {
  @builtin(position) @invariant position: vec4f,
  @location(0) @interpolate(linear, centroid) shade: f32,
}

@vertex
fn corner(@builtin(vertex_index) index: u32) -> Varyings {
  return Varyings(vec4f(f32(index)), 0.5);
}

@fragment
fn paint(in: Varyings) -> @location(0) vec4f {
  if in.shade < 0 {
    discard;
  }
  return vec4(dpdx(in.shade));
}

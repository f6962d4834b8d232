// Structs, overrides, pointers, atomics and workgroup memory.
struct Particle {
  position: vec3f,
  mass: f32,
  @align(16) velocity: vec3<f32>,
  @size(8) flags: u32,
}

struct Settings {
  turn: mat3x3f,
  bounds: array<vec4f, 2>,
  step: f32,
}

struct Cloud {
  escaped: atomic<u32>,
  particles: array<Particle>,
}

alias Offsets = array<vec2i, 3>;

const SOFTENING = 0x1p-7;
const OFFSETS = Offsets(vec2(-1, 0), vec2(), vec2(1 << 2, 7 % 4));
const_assert OFFSETS[2].x == 4 && SOFTENING < 1;

@id(3) override tile_size: u32 = 8;
override damping = 1.0 - 0.5 / f32(tile_size);

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read_write> cloud: Cloud;
var<workgroup> tile: array<vec4f, tile_size>;
var<workgroup> rounds: u32;
var<private> seed = 0x9e3779b9u;

@must_use
fn random() -> f32 {
  seed ^= seed << 13u;
  seed = (seed >> 17u) | (seed * 5u);
  return bitcast<f32>((seed >> 9u) | 0x3f800000u) - 1f;
}

fn pull(acceleration: ptr<function, vec3f>, here: vec3f, other: vec4f) {
  let offset = other.xyz - here;
  *acceleration += offset * other.w * pow(dot(offset, offset) + SOFTENING, -1.5);
}

@compute @workgroup_size(tile_size, 1)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
  let count = arrayLength(&cloud.particles);
  if lane == 0 {
    rounds = (count + tile_size - 1) / tile_size;
  }
  let own = &cloud.particles[min(id.x, count - 1)];
  var acceleration: vec3f;
  let total = workgroupUniformLoad(&rounds);
  for (var round = 0u; round < total; round++) {
    let other = cloud.particles[round * tile_size + lane];
    tile[lane] = vec4(other.position, other.mass);
    workgroupBarrier();
    var k = 0u;
    while k < tile_size {
      pull(&acceleration, own.position, tile[k]);
      k += 1;
    }
    workgroupBarrier();
  }
  (*own).velocity = settings.turn * (own.velocity + acceleration * settings.step) * damping;
  own.position[lane % 3] += random() * f32(OFFSETS[lane].y);
  if any(own.position < settings.bounds[0].xyz) || !all(own.position <= settings.bounds[1].rgb) {
    own.flags = atomicAdd(&cloud.escaped, 1u);
  }
}

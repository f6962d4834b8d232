// passes:
// emit: wgsl
enable f16;
enable subgroups;
diagnostic(warning, subgroup_uniformity);

@id(3) override width: u32 = 4;
override on = width > 2 && width < 9;
override unused: f32;
alias Tile = array<f32, (width >> 1) + 1>;
struct Light { @size(32) color: vec3h, @align(32) steps: array<f32, 2> }
struct Corner { @builtin(position) at: vec4f, @location(0) @interpolate(flat) id: u32 }
const primes = array(2u, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71);

@group(1) @binding(2) var<uniform> light: Light;
@group(1) @binding(3) var<storage, read_write> out: array<u32, 8>;
@group(1) @binding(4) var<storage> untouched: u32;
var<workgroup> tile: Tile;
var<private> start = width * 2;

fn first(p: ptr<workgroup, Tile>) -> f32 { return (*p)[0]; }

@compute @workgroup_size(width, 2)
fn main(@builtin(local_invocation_index) i: u32) {
    _ = &untouched;
    var parts = modf(light.steps[0]);
    if on { parts = modf(1.5f); }
    let power = frexp(first(&tile));
    out[i] = primes[i] + primes[start] + subgroupAdd(dot4U8Packed(i, 1)) + u32(parts.whole) + u32(power.exp);
}

@vertex fn corner(@builtin(vertex_index) i: u32) -> Corner { return Corner(vec4f(), i); }
@fragment fn paint(c: Corner) -> @location(0) vec4f { if c.id == 0 { discard; } return dpdx(c.at); }

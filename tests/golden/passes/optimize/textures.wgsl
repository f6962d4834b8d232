// passes: optimize
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;
@group(0) @binding(2) var counts: texture_storage_1d<r32uint, read_write>;
@group(0) @binding(3) var unused: texture_3d<f32>;
@group(0) @binding(4) var<uniform> rounds: u32;

fn texel(t: texture_2d<f32>, at: vec2u) -> vec4f { return textureLoad(t, at, 0); }

@fragment
fn main(@location(0) uv: vec2f) -> @location(0) vec4f {
  _ = textureSampleLevel(unused, linear, vec3(0), 0); // The call goes, and the binding stays.
  var sum = texel(image, vec2u(uv)) + texel(image, vec2u(uv)); // One load serves both.
  for (var i = 0u; i < rounds; i++) {
    sum += f32(textureDimensions(image).x); // This leaves the loop.
    sum += textureSample(image, linear, uv); // This stays, as it takes derivatives.
    sum += textureLoad(image, vec2(rounds), 0); // This stays, as it may be out of range if no round runs.
    let before = textureLoad(counts, 0);
    textureStore(counts, 0, before + 1);
    sum += vec4f(textureLoad(counts, 0)); // This is loaded again after the store.
  }
  return sum;
}

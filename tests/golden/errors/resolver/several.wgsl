// Each mistake gets one error, on the line marked, and nothing that follows from it gets another.
struct Particle {
    position: vec3f,
    mass: float, // error
}
alias Color = vec4f;
const limit: u32 = -1; // error
const twice = limit * 2;

@group(0) var<storage, read_write> colors: array<Color>; // error
@group(0) @binding(1) var<storage> particles: array<Particle>;

fn weigh(particle: Particle) -> f32 {
    let scale: f16 = 1h; // error
    return particle.mass * f32(scale + 1h);
}

fn tint(color: Color, amount: f32) -> Color {
    if amount { // error
        return color.rgb; // error
    }
    return color * amuont + amuont; // error
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var total: f32 = id.x; // error
    let weight = weigh(particles[id.x]);
    total += weight * amuont;
    total += id.y; // error
    for (var i = 0; i < twice; i++) {
        colors[i] = tint(total); // error
    }
}

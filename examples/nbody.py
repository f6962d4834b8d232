"""Steps of an n-body simulation: structs with vec3 members, and a batch that is replayed."""

import numpy as np

import shaderir

SOURCE = """
struct Body { position: vec3f, velocity: vec3f, mass: f32 }
struct Step { dt: f32, softening: f32 }

@group(0) @binding(0) var<uniform> params: Step;
@group(0) @binding(1) var<storage> before: array<Body>;
@group(0) @binding(2) var<storage, read_write> after: array<Body>;

@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    let count = arrayLength(&before);
    if id.x >= count {
        return;
    }
    var body = before[id.x];
    var pull = vec3f();
    for (var i = 0u; i < count; i++) {
        let offset = before[i].position - body.position;
        let inverse = inverseSqrt(dot(offset, offset) + params.softening);
        pull += before[i].mass * inverse * inverse * inverse * offset;
    }
    body.velocity += params.dt * pull;
    body.position += params.dt * body.velocity;
    after[id.x] = body;
}
"""
PARAMS = {"dt": 0.01, "softening": 0.1}


def make_bodies(count):
    # An ordinary packed dtype of 28 bytes. WGSL's Body takes 32, with a gap after `position`.
    bodies = np.zeros(count, [("position", "f4", 3), ("velocity", "f4", 3), ("mass", "f4")])
    random = np.random.default_rng(0)
    bodies["position"], bodies["velocity"] = random.normal(size=(2, count, 3))
    bodies["mass"] = random.uniform(0.5, 1.5, count) / count
    return bodies


def reference(bodies, steps):
    position, velocity, mass = (bodies[name].astype(np.float64) for name in bodies.dtype.names)
    for _ in range(steps):
        offset = position[None] - position[:, None]
        weight = mass * ((offset**2).sum(-1) + PARAMS["softening"]) ** -1.5
        velocity += PARAMS["dt"] * (weight[..., None] * offset).sum(1)
        position += PARAMS["dt"] * velocity
    return position


def main():
    device = shaderir.Device()
    kernel = device.kernel(SOURCE)
    bodies = make_bodies(300)

    moved = np.zeros_like(bodies)
    kernel.launch(len(bodies), params=PARAMS, before=bodies, after=moved)
    np.testing.assert_allclose(moved["position"], reference(bodies, 1), atol=1e-5)

    # Arrays that stay on the device are fastest in the binding's own dtype.
    dtype = kernel.bindings[1].dtype
    even, odd = device.array(bodies, dtype), device.empty(len(bodies), dtype)
    with device.batch(run=False) as two_steps:
        kernel.launch(len(bodies), params=PARAMS, before=even, after=odd)
        kernel.launch(len(bodies), params=PARAMS, before=odd, after=even)
    for _ in range(10):
        two_steps.run()
    np.testing.assert_allclose(even.numpy()["position"], reference(bodies, 20), atol=1e-4)
    print(f"20 steps of {len(bodies)} bodies match NumPy on {device.info.name}")


if __name__ == "__main__":
    main()

"""Shaders that several of the interpreter's test files use."""

import numpy as np

import shaderir

TILED_MATMUL = """\
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
override N = 32u;
var<workgroup> tile_a: array<array<f32, 8>, 8>;
var<workgroup> tile_b: array<array<f32, 8>, 8>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < N; start += 8) {
        tile_a[local.y][local.x] = a[id.y * N + start + local.x];
        tile_b[local.y][local.x] = b[(start + local.y) * N + id.x];
        workgroupBarrier(); // filled
        for (var k = 0u; k < 8; k++) {
            sum += tile_a[local.y][k] * tile_b[k][local.x];
        }
        workgroupBarrier(); // used
    }
    c[id.y * N + id.x] = sum;
}
"""


def shader(body, declarations="", *, size=4, out="array<u32>", enable=""):
    """The body stands on line 2, if the declarations take one line. It sees `out`, `i` and `group`."""
    return (
        f"{enable and f'enable {enable};'} @group(0) @binding(0) var<storage, read_write> out: {out}; "
        f"{declarations} @compute @workgroup_size({size}) "
        "fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) group: vec3u) {\n"
        f"{body}\n}}"
    )


def run(source, workgroups=1, count=4, dtype=np.uint32, runner=None, **options):
    out = np.zeros(count, dtype)
    (runner or shaderir.Interpreter(**options)).kernel(source, path="k.wgsl").dispatch(workgroups, out=out)
    return out.tolist()


def line_of(source, text):
    return source[: source.index(text)].count("\n") + 1

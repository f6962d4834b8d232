"""Shaders and helpers that several of the device tests use."""

import os
import subprocess
import sys
import textwrap

SCALE = """
@group(0) @binding(0) var<uniform> factor: f32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(64) fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) { out[id.x] = factor * a[id.x]; }
}"""

INCREMENT = """
var<immediate> step: u32;
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(64) fn increment(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&x) { x[id.x] += step; }
}"""

# Many workgroups of short loops, so that it is slow even on a driver that cuts loops short.
SLOW = """
@group(0) @binding(0) var<storage, read_write> x: array<atomic<u32>>;
@compute @workgroup_size(1) fn slow(@builtin(workgroup_id) id: vec3u) {
    var state = id.x;
    for (var i = 0u; i < 60000; i++) { state = state * state + i; }
    atomicXor(&x[0], state);
}"""


def run_python(code, **environment):
    """In a new process, after importing what every such test needs."""
    head = "import numpy as np, shaderir\nfrom shaderir.device import *\nfrom tests.device.support import *\n"
    return subprocess.run(
        [sys.executable, "-c", head + textwrap.dedent(code)],
        cwd=os.path.dirname(os.path.dirname(os.path.dirname(__file__))),
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )


def output_of(code, **environment):
    """Of a process that must end well, and say nothing but our notices about the driver."""
    result = run_python(code, **environment)
    complaints = [line for line in result.stderr.splitlines() if not line.startswith("shaderir: ")]
    assert (result.returncode, complaints) == (0, []), result.stderr
    return result.stdout.strip()

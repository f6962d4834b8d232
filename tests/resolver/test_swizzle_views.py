"""A swizzle of memory is a view of it, and one component of a view is a reference."""

import numpy as np
import pytest

import shaderir

# `f` turns p from (1, 2, 3) into (10, 20, 30), and gives 0.
READS = {
    "p.zyx[f()]": 30,
    "(p.zyx)[f()]": 30,
    "p.zyx.yx[f()]": 20,
    "(&p).zyx[f()]": 30,
    "p.zzx[f() + 2]": 10,
    "p.zy.x + f()": 3,
    "f() + p.zy[1]": 20,
    "vec3i(p.zyx)[f()]": 3,
    "vec3i(p).zyx[f()]": 3,
    "bitcast<vec3i>(p).zyx[f()]": 3,
    "(p.zyx + 0)[f()]": 3,
}
SOURCE = """
@group(0) @binding(0) var<storage, read_write> o: array<i32>;
var<private> p: vec3i;
fn f() -> i32 {{ p *= 10; return 0; }}
@compute @workgroup_size(1) fn main() {{ {} }}"""


def run(runner, source):
    o = np.zeros(len(READS), np.int32)
    runner.kernel(source).dispatch(1, o=o)
    return o.tolist()


def test_a_component_is_read_after_its_index_has_run(device):
    source = SOURCE.format("".join(f"p = vec3(1, 2, 3); o[{k}] = {read};" for k, read in enumerate(READS)))
    rewritten = shaderir.to_wgsl(shaderir.ir.parse(str(shaderir.parse(source))))
    assert run(device, source) == list(READS.values())
    assert run(shaderir.Interpreter(), source) == list(READS.values())
    assert run(shaderir.Interpreter(), rewritten) == list(READS.values())


def test_a_component_can_be_incremented():
    source = SOURCE.format("p.zy.x++; p.zy[1]--; p.yx[o[0] + 1]++; o[0] = p.x; o[1] = p.y; o[2] = p.z;")
    assert run(shaderir.Interpreter(), source)[:3] == [1, -1, 1]


def test_a_component_has_no_address():
    with pytest.raises(shaderir.CompileError, match="address of a vector's component"):
        shaderir.parse(SOURCE.format("let q = &p.zy.x;"))

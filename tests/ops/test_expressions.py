"""Typed expressions, the struct of `params`, and operands that each have a dtype of their own."""

import numpy as np
import pytest

from shaderir import ArgumentError, ops
from shaderir.graph import Graph
from shaderir.ops.dtypes import F32, I32, STORABLE
from shaderir.ops.expression import Formula, Load, Parameter
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor
from tests.graph.support import kernels
from tests.ops.support import planned_as, random

pytestmark = pytest.mark.usefixtures("device")


def test_a_struct_lays_its_bytes_out_as_the_compiler_does(device):
    rows = [Struct("Row", n=i, at=(1, 2, 3 + i), last=np.int32(-i)) for i in (1, 2)]
    params = Struct(
        "Params", a=7, pair=(8, 2**32 + 9), scale=np.float32(2), rows=rows, points=[(4, 5, 6)] * 2
    )
    source = (
        "\n".join(params.declarations)
        + """
        @group(0) @binding(0) var<storage> p: Params;
        @group(0) @binding(1) var<storage, read_write> out: array<u32, 6>;
        @compute @workgroup_size(1) fn main() {
            out = array(p.a, p.pair.y, u32(p.scale), p.rows[1].at.z, u32(-p.rows[1].last), p.points[1].x);
        }"""
    )
    out = np.zeros(6, np.uint32)
    device.kernel(source).dispatch(1, p=params.data, out=out)
    assert out.tolist() == [7, 9, 2, 5, 2, 4]


def test_a_formula_reads_like_its_expression():
    x = Load(Tensor(0, (3,), (1,), 0, I32))
    twice = x + x
    assert Formula((twice * twice).converted(F32) / 4).wgsl.splitlines() == [
        "fn formula(e0: i32, s0: f32) -> f32 {",
        "    let t0 = e0 + e0;",
        "    let t1 = t0 * t0;",
        "    let t2 = f32(t1);",
        "    let t3 = t2 / s0;",
        "    return t3;",
        "}",
    ]
    with pytest.raises(TypeError, match="int32 is combined with one of float32"):
        x + Parameter(1, F32)


@pytest.mark.parametrize("dtype", STORABLE, ids=str)
def test_every_dtype_converts_and_moves(dtype):
    x = (np.arange(64 * 68) % 100 * 1.25).astype(np.float32).reshape(64, 68)
    converted = ops.astype(x, dtype)
    np.testing.assert_array_equal(converted, x.astype(dtype), strict=True)
    np.testing.assert_array_equal(ops.transpose(converted[:3, :5]), converted[:3, :5].T, strict=True)
    np.testing.assert_array_equal(ops.astype(converted, "int32"), converted.astype(np.int32), strict=True)


@pytest.mark.parametrize(
    ("dtype", "number"), [(np.float16, -0.5), (np.int8, -7), (np.int64, 2**40), (bool, 1)]
)
def test_where_takes_a_dtype_for_each_input(device, dtype, number):
    if dtype is np.int64 and "shaderInt64" not in device.info.features:
        number = 2**30
    condition, x = random((5, 1)) > 0, np.arange(3).astype(dtype)
    expected = np.where(condition, x, np.array(number, dtype))
    np.testing.assert_array_equal(ops.where(condition, x, number), expected, strict=True)
    with pytest.raises(ArgumentError, match="where: condition is float32, but must be bool"):
        ops.where(random(3), x, x)


def test_rounding_to_float16_over_the_whole_range():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    g = Graph()
    g.output("y", g.node("astype", g.node("astype", g.input("x", ("n",)), dtype="f2"), dtype="f4"))
    with np.errstate(all="ignore"):
        ties = halves[:-1].astype("f4") / 2 + halves[1:].astype("f4") / 2
        x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.float32([65519, 65520, -1e38, 1e-30])])
        np.testing.assert_array_equal(g.compile().run(x=x)["y"], x.astype("f2").astype("f4"), strict=True)


def test_a_fused_conversion_still_rounds_and_wraps():
    g = Graph()
    g.output("half", g.node("astype", g.node("astype", g.input("x", (1,)), dtype="f2"), dtype="f4"))
    g.output("byte", g.node("astype", g.node("astype", g.input("i", (1,), "i4"), dtype="i1"), dtype="i4"))
    compiled = g.compile()
    assert compiled.run(x=np.float32([2049]), i=np.int32([200])) == {"half": 2048, "byte": -56}
    assert kernels(compiled.plan()) == ["map", "map"]


@pytest.mark.parametrize("kind", ["cpu", "discrete"])
@pytest.mark.parametrize(("weights", "sums", "rows"), [("f2", "f4", 1), ("i1", "f4", 9), ("u1", "i4", 1)])
def test_a_product_converts_small_weights_as_it_loads_them(device, kind, weights, sums, rows):
    w, x = (np.arange(80 * 36) % 23 - 3).astype(weights).reshape(80, 36), np.ones((rows, 80), sums)
    g = Graph()
    y = g.node("matmul", g.input("x", x.shape, sums), g.node("astype", g.weight("w", w), dtype=sums))
    g.output("y", g.node("astype", y, dtype="i8"))
    with planned_as(device, kind):
        compiled = g.compile()
        np.testing.assert_array_equal(compiled.run(x=x)["y"], (x @ w.astype(sums)).astype("i8"), strict=True)
    plan = compiled.plan()
    assert kernels(plan) == ["matmul"]
    assert all(d.name == "matmul_pack" for d in plan.setup)
    assert max(plan.buffers[i].nbytes for i in plan.constants) < 2 * w.nbytes


def test_an_expression_is_rounded_once_wherever_it_is_cut():
    g = Graph()
    x = g.input("x", (2,), np.float16)
    for step in [30000] * 40 + [-30000] * 40:
        x = g.node("add", x, step)
    g.output("y", x)
    compiled = g.compile()
    assert len(compiled.plan().dispatches) == 10
    assert compiled.run(x=np.float16([1, -0.5]))["y"].tolist() == [1, -0.5]

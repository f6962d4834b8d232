"""What the interpreter computes: against values worked out in Python, and against the device."""

import subprocess
import sys

import numpy as np
import pytest

import shaderir
from tests.interpreter.kernels import run, shader

STAGES = [(), ("optimize",), ("bounds-checks", "legalize"), ("bounds-checks", "optimize", "legalize")]

DIVERGENT = """
fn steps(start: u32, budget: ptr<function, u32>) -> u32 {
    var n = start;
    for (var count = 0u; ; count++) {
        if n == 1 { return count; }
        switch n % 2 {
            case 0: { n /= 2; continue; }
            default: { if *budget == 0 { break; } n = 3 * n + 1; *budget -= 1; continue; }
        }
        break;
    }
    return 999;
}
"""


def collatz(n, budget):
    for count in range(1000):
        if n == 1 or (n % 2 and not budget):
            return (count if n == 1 else 999) * 100 + budget
        n, budget = (3 * n + 1, budget - 1) if n % 2 else (n // 2, budget)


@pytest.mark.parametrize("passes", STAGES)
def test_divergent_control_flow(passes):
    body = """let n = group.x * 8 + i; if n == 5 { return; }
        var budget = 6u; let count = steps(n + 1, &budget); var k = 0u;
        loop { out[n] += 1; continuing { k++; break if k > n; } }
        out[n] += count * 100 + budget;"""
    module = shaderir.parse(shader(body, DIVERGENT, size=8))
    shaderir.transforms.run(module, passes)
    assert run(module, 4, 32) == [(collatz(n + 1, 6) + n + 1) * (n != 5) for n in range(32)]


@pytest.mark.parametrize("passes", STAGES)
def test_layout_and_padding(passes):
    source = """enable f16;
        struct Item { h: vec3h, m: mat2x3f, @size(8) flag: u32 }
        @group(0) @binding(0) var<storage, read_write> items: array<Item>;
        @group(0) @binding(1) var<uniform> scale: mat3x2f;
        var<immediate> bias: f32;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            var flags = array(false, true);
            let made = array(Item(), Item(vec3h(1, 2, 3), transpose(scale) * bias, u32(flags[i])));
            items[i] = made[i];
        }"""
    kernel = shaderir.Interpreter().kernel(source, passes=passes)
    data, scale = np.full(128, 0xAB, np.uint8), np.arange(6, dtype=np.float32).reshape(2, 3)
    kernel.dispatch(1, items=data, scale=scale, bias=2)
    expected = np.full(128, 0xAB, np.uint8)
    for start, factor in ((0, 0), (64, 1)):
        expected[start : start + 6].view("f2")[:] = np.array([1, 2, 3]) * factor
        expected[start + 16 : start + 48].view("f4").reshape(2, 4)[:, :3] = scale * 2 * factor
        expected[start + 48 : start + 52].view("u4")[:] = factor
    assert data.tolist() == expected.tolist()


def test_a_buffer_that_a_pass_has_wrapped_in_a_larger_struct():
    kernel = shaderir.Interpreter().kernel(
        shader("out = vec3u(1, 2, 3);", size=1, out="vec3u"), passes=["legalize"]
    )
    out = np.zeros(3, np.uint32)
    kernel.dispatch(1, out=out)
    assert out.tolist() == [1, 2, 3]


def test_builtin_inputs_over_several_batches():
    source = """struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u }
        @group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
        @compute @workgroup_size(2, 3, 4) fn main(ids: Ids, @builtin(global_invocation_index) n: u32,
                @builtin(workgroup_index) w: u32, @builtin(num_workgroups) count: vec3u) {
            let linear = ids.group.x + count.x * (ids.group.y + count.y * ids.group.z);
            out[n] = vec4u(ids.group * vec3u(2, 3, 4) + ids.local, u32(w == linear));
        }"""
    out = np.zeros((28, 18, 10, 4), np.uint32)
    shaderir.Interpreter().kernel(source).launch((9, 17, 28), out=out)
    z, y, x = np.indices(out.shape[:3])
    assert (out == np.stack([x, y, z, np.ones_like(x)], -1)).all()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("atomicAdd(&out[0], 0x7fffffff)", -4),
        ("atomicSub(&out[0], i32(i))", -6),
        ("atomicMin(&out[0], 1 - i32(i))", -2),
        ("atomicMax(&out[0], i32(i) - 1)", 2),
        ("atomicOr(&out[0], 1 << i); atomicAnd(&out[0], -3); atomicXor(&out[0], i32(i) + 1)", 9),
        ("let r = atomicCompareExchangeWeak(&out[0], 0, 10); if r.exchanged { atomicAdd(&out[0], 1); }", 11),
        ("atomicAdd(&out[0], atomicExchange(&out[1], 5))", 15),
    ],
)
def test_atomics(call, expected):
    assert run(shader(f"{call};", out="array<atomic<i32>>"), dtype=np.int32)[0] == expected


SUBGROUP_CALLS = [
    *[f"subgroup{name}(x)" for name in ("Add", "Mul", "Min", "Max", "And", "Or", "Xor", "BroadcastFirst")],
    *[f"subgroup{kind}clusive{name}(x)" for kind in ("In", "Ex") for name in ("Add", "Mul")],
    *[
        "u32(subgroupAll(x > 4))",
        "u32(subgroupAny(x > 60))",
        "u32(subgroupElect())",
        "subgroupBallot(x > 9).x",
    ],
    *["subgroupBroadcast(x, 2)", "subgroupShuffle(x, 2 + i % 2)", "u32(subgroupAdd(vec2f(f32(x), 1)).y)"],
]
SHUFFLES = [
    "quadSwapX(x)",
    "quadSwapY(x)",
    "quadSwapDiagonal(x)",
    "quadBroadcast(x, 1)",
    "subgroupShuffleXor(x, 3)",
]
SHUFFLES += ["subgroupShuffleUp(x, 1) * (i % 2)", "subgroupShuffleDown(x, 1) * (1 - i % 2)"]


def test_subgroup_operations_agree_with_the_device(device):
    size = device.info.subgroup_size
    stores = [f"out[{k * 2 * size} + i] = {call};" for k, call in enumerate(SUBGROUP_CALLS + SHUFFLES)]
    split = len(SUBGROUP_CALLS)
    body = f"let x = i * 7 + 3; if i % 4 != 0 {{ {''.join(stores[:split])} }} {''.join(stores[split:])}"
    source = "diagnostic(off, subgroup_uniformity);" + shader(body, size=2 * size, enable="subgroups")
    count = len(stores) * 2 * size
    assert run(source, 1, count, subgroup_size=size) == run(source, 1, count, runner=device)


@pytest.mark.parametrize("size", [4, 8, 32, 128])
def test_the_subgroup_size_is_chosen(size):
    source = shader("out[group.x * 70 + i] = subgroupAdd(1u);", size=70, enable="subgroups")
    assert (
        run(source, 2, 140, subgroup_size=size) == [min(size, 70 - i // size * size) for i in range(70)] * 2
    )


SUBGROUP_MATRICES = """enable f16, subgroup_matrix;
    @group(0) @binding(0) var<storage> a: array<f16>;
    @group(0) @binding(1) var<storage> b: array<vec4h>;
    @group(0) @binding(2) var<storage, read_write> c: array<f32>;
    @compute @workgroup_size(16) fn main(@builtin(subgroup_id) half: u32) {
        var sums = array(subgroup_matrix_result<f32, 2, 3>(1));
        let left = subgroupMatrixLoad<subgroup_matrix_left<f16, 4, 3>, row_major>(&a, half * 12, 4);
        let right = subgroupMatrixLoad<subgroup_matrix_right<f16, 2, 4>, col_major>(&b, 0, 1);
        sums[0] = subgroupMatrixMultiplyAccumulate(left, right, sums[0]);
        subgroupMatrixStore<row_major>(&c, half * 6, subgroupMatrixScalarMultiply(sums[0], 2), 2);
    }"""


def test_subgroup_matrices():
    a, b = np.arange(24, dtype=np.float16).reshape(6, 4), np.arange(8, dtype=np.float16).reshape(2, 4)
    c, interpreter = np.zeros((6, 2), np.float32), shaderir.Interpreter(subgroup_size=8)
    interpreter.kernel(SUBGROUP_MATRICES).dispatch(1, a=a, b=b, c=c)
    assert (c == 2 * (a @ b.T + 1)).all()
    with pytest.raises(shaderir.Error, match="index 11 is out of range for 'c'"):
        interpreter.kernel(SUBGROUP_MATRICES).dispatch(1, a=a, b=b, c=c[:5])
    short = np.zeros((5, 2), np.float32)
    shaderir.Interpreter(checks=False).kernel(SUBGROUP_MATRICES).dispatch(1, a=a, b=b, c=short)
    assert (short[:3] == c[:3]).all() and not short[3:].any()
    with pytest.raises(shaderir.Error, match="data race within a workgroup on 'c"):
        interpreter.kernel(SUBGROUP_MATRICES.replace("half * 6", "half * 4")).dispatch(1, a=a, b=b, c=c)


def test_deep_nesting():
    chain = " else ".join(f"if i == {k} {{ out[0] = {k}; }}" for k in range(500, 2, -1))
    assert run(shader(chain))[0] == 3


def test_a_large_zeroed_array_is_not_expanded():
    assert (
        run(shader("big[i + 5] = 2; out[i] = big[5];", "var<private> big: array<u32, 100000000>;", size=1))[0]
        == 2
    )


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: shaderir.Interpreter(subgroup_size=3), "subgroup_size is one of 4, 8"),
        (lambda: shaderir.Interpreter().kernel(shader(""), passes=None), "a pass is given by its name"),
        (lambda: shaderir.Interpreter(max_steps=0), "max_steps"),
        (lambda: run(shader("out[i] = 1;"), dtype=np.float64), "'out' is array<u32>"),
        (lambda: run(shader("out[i] = 1;"), (65535, 65535)), "at most 16,777,215 workgroups"),
        (lambda: run(shader("out[i] = 1;", size=8192)), "at most 4,096 invocations"),
        (lambda: run(shader("big[i] = 1;", "var<private> big: array<u32, 900000000>;")), "limit"),
        (lambda: run(shaderir.compile(shader("out[i] = 1;"))), "not a compiled shader"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(shaderir.ArgumentError, match=message):
        action()


def test_vulkan_is_not_imported():
    script = (
        "import sys, shaderir;"
        "shaderir.Interpreter().kernel('@compute @workgroup_size(1) fn f() {}').dispatch(1);"
        "assert not [name for name in sys.modules if 'vulkan' in name or 'vk_runtime' in name]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

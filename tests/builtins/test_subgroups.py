"""Subgroup, quad and subgroup-matrix builtins, with all lanes active and with only some."""

import numpy as np
import pytest

import shaderir
from tests.builtins.cases import DTYPES, ENABLE, STANDARD, spelled
from tests.builtins.integer_reference import RANGES, wrap
from tests.builtins.shared_functions import ON_INTEGERS, ON_NUMBERS, VOTES

THREADS = 128
CLASSES = [
    "subgroupArithmetic",
    "subgroupBallot",
    "subgroupShuffle",
    "subgroupShuffleRelative",
    "subgroupQuad",
]


def lanes_source(kind, calls):
    """Each call is (the expression for `v`, the call, its width, its reference).

    Workgroup 0 runs whole, and in workgroup 1 a third of the invocations sit out.
    """
    steps = []
    for j, (v, call, width, _) in enumerate(calls):
        type_ = spelled((kind, width)) if width > 1 else kind
        steps.append(f"{{ let v = {v}; out[i][{j}] = vec4({type_}({call}){', 0' * (4 - width)}); }}")
    return f"""
        enable subgroups; {ENABLE}
        diagnostic(off, subgroup_uniformity);
        @group(0) @binding(0) var<storage> values: array<vec4<{kind}>>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<vec4<{kind}>, {len(calls)}>>;
        @group(0) @binding(2) var<storage, read_write> places: array<vec3u>;
        @compute @workgroup_size({THREADS})
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(subgroup_id) subgroup: u32,
                @builtin(subgroup_invocation_id) lane: u32) {{
            let i = id.x;
            let x = values[i];
            if i < {THREADS} || i % 3 != 2 {{
                places[i] = vec3(1 + i / {THREADS}, subgroup, lane);
                {" ".join(steps)}
            }}
        }}"""


def check(runner, kind, values, calls):
    out, places = np.zeros((len(values), len(calls), 4), values.dtype), np.zeros((len(values), 3), np.uint32)
    runner.kernel(lanes_source(kind, calls)).dispatch(2, values=values, out=out, places=places)

    subgroups = {}
    for i, (group, subgroup, lane) in enumerate(places.tolist()):
        if group:
            subgroups.setdefault((group, subgroup), {})[lane] = i
    assert sum(map(len, subgroups.values())) == THREADS + THREADS * 2 // 3
    given, found, wrong, compared = values.tolist(), out.tolist(), set(), set()
    for lanes in subgroups.values():
        for j, (v, call, width, reference) in enumerate(calls):
            for component in range(width):
                active = {lane: given[i][component] for lane, i in lanes.items()}
                for lane, i in lanes.items():
                    whole_quad = all(lane ^ other in lanes for other in (1, 2, 3))
                    if (expected := reference(active, lane)) is not None and (
                        whole_quad or "quad" not in call
                    ):
                        compared.add(j)
                        if found[i][j][component] != (wrap(kind, expected) if kind in RANGES else expected):
                            wrong.add(f"{call} of {v}")
    assert len(compared) == len(calls)
    assert not wrong


def calls_on(kind):
    functions = ON_NUMBERS | (ON_INTEGERS if kind in RANGES else {})
    widths = (1, 3) if kind in STANDARD else (2,)
    return [(f"x.{'xyzw'[:n]}", call, n, function) for call, function in functions.items() for n in widths]


VOTE_CALLS = [("x.x == 1", call, 1, function) for call, function in VOTES.items()]


@pytest.mark.parametrize("kind", DTYPES)
def test_reductions_scans_and_shuffles(runner, needs, kind):
    needs(
        *CLASSES, *["shaderSubgroupExtendedTypes"] * (kind not in ("i32", "u32", "f32", "f64")), kinds=[kind]
    )
    rng = np.random.default_rng(1)
    if kind in RANGES:
        values = (rng.integers(0, 2**64, (2 * THREADS, 4), np.uint64) | 0x4001).astype(DTYPES[kind])
    else:  # Small powers of two, whose sums and products are exact in any order.
        values = rng.choice([-2, -1, -0.5, 0.5, 1, 2], (2 * THREADS, 4), p=[0.1, 0.3, 0.1, 0.1, 0.3, 0.1])
    check(runner, kind, values.astype(DTYPES[kind]), calls_on(kind))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_votes(runner, needs, share):
    needs("subgroupVote", "subgroupBallot")
    values = (np.random.default_rng(2).random((2 * THREADS, 4)) < share).astype(np.uint32)
    check(runner, "u32", values, VOTE_CALLS)


def matrices_source(m, n, k, threads):
    return f"""
        enable f16, subgroups, chromium_experimental_subgroup_matrix;
        @group(0) @binding(0) var<storage> a: array<f16>;
        @group(0) @binding(1) var<storage> b: array<f16>;
        @group(0) @binding(2) var<storage, read_write> out: array<f32>;
        @compute @workgroup_size({threads}) fn main() {{
            let left = subgroupMatrixLoad<subgroup_matrix_left<f16, {k}, {m}>, row_major>(&a, {k}, {k});
            let right = subgroupMatrixLoad<subgroup_matrix_right<f16, {n}, {k}>, col_major>(&b, 0, {k});
            let product = subgroupMatrixMultiply<subgroup_matrix_result<f32, {n}, {m}>>(left, right);
            let sum = subgroupMatrixMultiplyAccumulate(left, right, subgroupMatrixScalarAdd(product, 3));
            subgroupMatrixStore<row_major>(&out, 0, subgroupMatrixScalarSubtract(sum, 1), {n});
            subgroupMatrixStore<col_major>(&out, {m * n}, subgroupMatrixScalarMultiply(product, -2), {m});
        }}"""


def test_subgroup_matrices(runner, needs):
    needs("cooperativeMatrix", "shaderFloat16")
    m = n = k = threads = 8
    if isinstance(runner, shaderir.Device):
        configs = [c for c in runner.info.matrix_configs if (c.component, c.result) == ("f16", "f32")]
        (m, n, k), threads = configs[0][:3], runner.info.subgroup_size
    else:
        runner = shaderir.Interpreter(checks=False, subgroup_size=threads)
    source = matrices_source(m, n, k, threads)
    rng = np.random.default_rng(3)
    a, b = rng.integers(-9, 9, (m + 1, k)), rng.integers(-9, 9, (n, k))
    out = np.zeros(2 * m * n, np.float32)
    runner.kernel(source).dispatch(1, a=a.astype(np.float16), b=b.astype(np.float16), out=out)
    product = a[1:] @ b.T
    assert out.tolist() == [*(2 * product + 2).flat, *(-2 * product.T).flat]


def sources():
    """Shaders that the tests above run, for test_coverage."""
    return [lanes_source("u32", calls_on("u32") + VOTE_CALLS), matrices_source(8, 8, 8, 8)]

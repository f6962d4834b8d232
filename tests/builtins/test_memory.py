"""Atomics, barriers and arrayLength."""

from functools import reduce
from itertools import product

import numpy as np
import pytest

from tests.builtins.cases import DTYPES
from tests.builtins.integer_reference import wrap
from tests.builtins.samples import edges
from tests.builtins.shared_functions import ATOMICS

SPACES = {"storage": "Buffer", "workgroup": "Shared"}  # As the names of Vulkan's features have them.
each_atomic_type = pytest.mark.parametrize(
    ("kind", "space"), list(product(["i32", "u32", "i64", "u64"], SPACES))
)


@pytest.fixture
def atomics(needs, kind, space):
    needs(*[f"shader{SPACES[space]}Int64Atomics"] * kind.endswith("64"), kinds=[kind])


def cells(kind, space, count):
    if space == "workgroup":
        return f"var<workgroup> cells: array<atomic<{kind}>, {count}>;", {}
    declaration = f"@group(0) @binding(2) var<storage, read_write> cells: array<atomic<{kind}>>;"
    return declaration, {"cells": np.zeros(count, DTYPES[kind])}


def each_atomic_source(kind, space, count):
    steps = [
        f"atomicStore(cell, pair.x); let old{i} = {name}(cell, pair.y);"
        f"out[i][{i}] = vec2(old{i}, atomicLoad(cell));"
        for i, name in enumerate(ATOMICS)
    ]
    return f"""
        @group(0) @binding(0) var<storage> pairs: array<vec2<{kind}>>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<vec2<{kind}>, {len(ATOMICS) + 2}>>;
        {cells(kind, space, count)[0]}
        @compute @workgroup_size({count}) fn main(@builtin(local_invocation_index) i: u32) {{
            let pair = pairs[i];
            let cell = &cells[i];
            {" ".join(steps)}
            atomicStore(cell, pair.x);
            var swap = atomicCompareExchangeWeak(cell, pair.y, 42);
            while swap.old_value == pair.y && !swap.exchanged {{  // It may fail for no reason.
                swap = atomicCompareExchangeWeak(cell, pair.y, 42);
            }}
            out[i][{len(ATOMICS)}] = vec2(swap.old_value, atomicLoad(cell));
            out[i][{len(ATOMICS) + 1}] = vec2({kind}(swap.exchanged));
        }}"""


@each_atomic_type
def test_each_atomic_returns_the_old_value_and_stores_the_new(runner, atomics, kind, space):
    pairs = list(product(edges(kind, False)[:8], repeat=2))
    source, (_, arguments) = each_atomic_source(kind, space, len(pairs)), cells(kind, space, len(pairs))
    out = np.zeros((len(pairs), len(ATOMICS) + 2, 2), DTYPES[kind])
    runner.kernel(source).dispatch(1, pairs=np.array(pairs, DTYPES[kind]), out=out, **arguments)
    for (a, b), found in zip(pairs, out.tolist(), strict=True):
        expected = [[a, wrap(kind, function(a, b))] for function in ATOMICS.values()]
        assert found == [*expected, [a, 42 if a == b else a], [a == b] * 2]


COMBINING = [name for name in ATOMICS if name != "atomicExchange"]


def contended_source(kind, space):
    return f"""
        @group(0) @binding(0) var<storage> values: array<{kind}>;
        @group(0) @binding(1) var<storage, read_write> out: array<{kind}>;
        {cells(kind, space, len(ATOMICS))[0]}
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            if i < {len(ATOMICS)} {{ atomicStore(&cells[i], 0x70ff); }}
            {space}Barrier();
            {" ".join(f"{name}(&cells[{j}], values[i]);" for j, name in enumerate(COMBINING))}
            out[{len(ATOMICS)} + i] = atomicExchange(&cells[{len(COMBINING)}], values[i]);
            {space}Barrier();
            if i < {len(ATOMICS)} {{ out[i] = atomicLoad(&cells[i]); }}
        }}"""


@each_atomic_type
def test_contended_atomics_lose_no_update(runner, atomics, kind, space):
    values = np.random.default_rng(0).integers(0, 2**64, 64, np.uint64).astype(DTYPES[kind]) | 0x1010
    out, (_, arguments) = np.zeros(len(ATOMICS) + 64, DTYPES[kind]), cells(kind, space, len(ATOMICS))
    runner.kernel(contended_source(kind, space)).dispatch(1, values=values, out=out, **arguments)
    combined = [wrap(kind, reduce(ATOMICS[name], values.tolist(), 0x70FF)) for name in COMBINING]
    assert out[: len(COMBINING)].tolist() == combined
    assert sorted(out[len(COMBINING) :].tolist()) == sorted([0x70FF, *values.tolist()])


@pytest.mark.parametrize("space", SPACES)
def test_float_atomics_add_subtract_and_exchange(runner, needs, space):
    needs(f"shader{SPACES[space]}Float32Atomics", f"shader{SPACES[space]}Float32AtomicAdd")
    declaration, arguments = cells("f32", space, 3)
    source = f"""
        @group(0) @binding(0) var<storage, read_write> out: array<f32>;
        {declaration}
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            if i == 0 {{ atomicStore(&cells[2], 16777216); }}
            {space}Barrier();
            out[4 + i] = atomicAdd(&cells[0], 0.25);
            atomicSub(&cells[1], f32(i));
            atomicAdd(&cells[2], 0.5);  // Each sum is rounded, so this changes nothing.
            {space}Barrier();
            if i < 3 {{ out[i] = atomicExchange(&cells[i], -1.5); }}
            if i == 0 {{ out[3] = atomicLoad(&cells[0]); }}
        }}"""
    out = np.zeros(68, np.float32)
    runner.kernel(source).dispatch(1, out=out, **arguments)
    assert out[:4].tolist() == [16, -sum(range(64)), 2**24, -1.5]
    assert sorted(out[4:].tolist()) == [i / 4 for i in range(64)]


UNIFORM_LOAD = """
        struct Record { a: vec3f, b: array<u32, 2>, c: bool }
        var<workgroup> record: Record;
        var<workgroup> counter: atomic<u32>;
        @group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            if i == 63 { record = Record(vec3(1, 2, 3), array(4, 5), true); }
            atomicAdd(&counter, i);
            let seen = workgroupUniformLoad(&record);
            if i == 0 { record.b[1] = 9; }
            textureBarrier();
            let later = vec2(workgroupUniformLoad(&record.b[1]), workgroupUniformLoad(&counter));
            out[i] = vec4(u32(seen.a.z) + u32(seen.c), seen.b[1], later);
        }"""


def test_workgroup_uniform_load_sees_another_invocations_store(runner):
    out = np.zeros((64, 4), np.uint32)
    runner.kernel(UNIFORM_LOAD).dispatch(1, out=out)
    assert out.tolist() == [[4, 5, 9, sum(range(64))]] * 64


ARRAY_LENGTH = """
        struct Tailed { head: u32, tail: array<vec3f> }
        @group(0) @binding(0) var<storage> plain: array<u32>;
        @group(0) @binding(1) var<storage> tailed: Tailed;
        @group(0) @binding(2) var<storage, read_write> out: array<u32, 2>;
        @compute @workgroup_size(1) fn main() {
            out = array(arrayLength(&plain), arrayLength(&tailed.tail));
        }"""


@pytest.mark.parametrize("nbytes", [32, 47, 48, 1000])
def test_array_length_counts_whole_elements(runner, nbytes):
    data, out = np.zeros(nbytes // 4 * 4, np.uint8), np.zeros(2, np.uint32)
    runner.kernel(ARRAY_LENGTH).dispatch(1, plain=data, tailed=data, out=out)
    assert out.tolist() == [nbytes // 4, (nbytes - 16) // 16]


def sources():
    """Shaders that the tests above run, for test_coverage."""
    return [
        each_atomic_source("u32", "storage", 8),
        *[contended_source("u32", space) for space in SPACES],
        UNIFORM_LOAD,
        ARRAY_LENGTH,
    ]

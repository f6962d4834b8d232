"""The checks are silent on our own kernels and examples, which also give the right answers here."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import shaderir
from shaderir import ops
from shaderir.device import strided_copy
from shaderir.ops.library.matmul import variants
from shaderir.ops.library.matmul.tuning import matmul_with
from tests.ops.matmuls.reference import check_product, random, transposed
from tests.ops.support import interpret

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("sizes", "flip", "splits"), [((35, 37, 23), False, 1), ((12, 36, 72), True, 2)])
@pytest.mark.parametrize("kind", ["small", "vector", "dots", "narrow"])
@pytest.mark.parametrize("table", [variants.CPU_VARIANTS, variants.GPU_VARIANTS], ids=["cpu", "gpu"])
def test_matmul(device, table, kind, sizes, flip, splits):
    m, n, k = sizes
    a, b = random((2, m, k)), random((2, k, n))
    a, b = (transposed(a), transposed(b)) if flip else (a, b)
    check_product(interpret(device, matmul_with, table[kind][0], a, b, splits), a, b)


def test_matmul_on_subgroup_matrices(device):
    *_, variant = variants.subgroup_variants(device.info) or pytest.skip(
        "the device has no subgroup matrices"
    )
    a, b = random((19, 39), "f2"), random((39, 21), "f2")
    check_product(interpret(device, matmul_with, variant, a, b, 1), a, b)


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize(
    ("operator", "reference", "shapes", "options"),
    [
        (ops.addmm, lambda bias, a, b: bias + a @ b, [(7,), (5, 9), (9, 7)], {}),
        (ops.add, np.add, [(1001,), (1001,)], {}),
        (ops.multiply, np.multiply, [(5, 1, 7), (3, 1)], {}),
        (ops.tanh, np.tanh, [(3, 5)], {}),
        (ops.transpose, np.transpose, [(70, 45)], {}),
        (ops.transpose, np.transpose, [(3, 5, 7)], {"axes": (1, 0, 2)}),
        (ops.softmax, softmax, [(5, 7)], {"axis": 0}),
        (ops.softmax, softmax, [(3, 3001)], {"axis": 1}),
        (ops.softmax, softmax, [(300_001,)], {"axis": 0}),
        (ops.softmax, softmax, [(512, 256)], {"axis": 1}),
    ],
)
def test_other_operators(device, operator, reference, shapes, options):
    arrays = [random(shape) for shape in shapes]
    result = interpret(device, operator, *arrays, **options)
    np.testing.assert_allclose(result, reference(*arrays, **options), rtol=1e-4, atol=1e-5)


def test_copying_halves_that_share_a_word():
    source, destination = np.arange(70, dtype=np.uint16), np.zeros(70, np.uint16)
    text = strided_copy._source(strided_copy._ITEM_TYPES[4], 2, 4)
    walk = (21, 1, (0, 0), (10, (1, 7)), [(7, (10, 1))] * 32)
    shaderir.Interpreter().kernel(text, "copy_parts_of_words").launch(
        21, walk=walk, source_words=source.view(np.uint8), destination_words=destination.view(np.uint8)
    )
    np.testing.assert_array_equal(destination.reshape(10, 7), source.reshape(7, 10).T)


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_the_histogram_example():
    found, counts = example("histogram"), np.zeros(64, np.uint32)
    samples = found["make_samples"](5001)
    kernel = shaderir.Interpreter().kernel(found["SOURCE"], overrides={"bins": 64})
    kernel.launch(len(samples), range={"low": -4, "high": 4}, samples=samples, counts=counts)
    np.testing.assert_array_equal(counts, np.histogram(samples, 64, (-4, 4))[0])


def test_the_nbody_example():
    found = example("nbody")
    bodies = found["make_bodies"](100)
    moved = np.zeros_like(bodies)
    kernel = shaderir.Interpreter(find_nan=True).kernel(found["SOURCE"])
    kernel.launch(len(bodies), params=found["PARAMS"], before=bodies, after=moved)
    np.testing.assert_allclose(moved["position"], found["reference"](bodies, 1), atol=1e-5)


def test_the_prefix_sum_example():
    source, numbers = example("prefix_sum")["SOURCE"], np.arange(1000, dtype=np.uint32)
    scan, carry = (shaderir.Interpreter().kernel(source, name, {"block": 128}) for name in ("scan", "carry"))
    values, totals = numbers.copy(), np.zeros(8, np.uint32)
    scan.launch(len(values), values=values, totals=totals)
    carry.launch(len(values), values=values, totals=totals.cumsum(dtype=np.uint32))
    np.testing.assert_array_equal(values, numbers.cumsum())

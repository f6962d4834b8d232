"""Quantized tensors and their products against NumPy."""

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError, ops
from shaderir.device import MatrixConfig
from shaderir.graph import Graph
from shaderir.ops.definition import find
from shaderir.ops.library.matmul import tuning
from shaderir.ops.library.matmul.operators import MatrixProduct
from shaderir.ops.library.matmul.variants import Variant
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.spirv_emit.tools import validate
from tests.graph import support as graphs
from tests.ops.matmuls.devices import as_gpu
from tests.ops.support import assert_close, interpret, planned_as, random


def expected(name, *arrays, **attributes):
    operator = find(name)
    return operator.evaluate(arrays, operator.checked_attributes(attributes))[0]


def positive(shape, dtype=np.float32):
    return np.asarray(np.abs(random(shape, dtype)) / 16 + 0.01, dtype)


def test_ties_go_to_even_and_codes_saturate(device):
    codes = ops.quantize(np.float32([1, 3, -1000, np.inf]), 2, -1, np.int8)
    np.testing.assert_array_equal(codes, np.int8([-1, 1, -128, 127]), strict=True)
    np.testing.assert_array_equal(ops.dequantize(codes, 2, -1), np.float32([0, 4, -254, 256]), strict=True)


@pytest.mark.parametrize(("shape", "along"), [((7,), {}), ((3, 3, 2), {"axis": -2, "block_size": 3})])
def test_scales_along_an_axis_and_in_ragged_blocks(device, shape, along):
    x, scale, zero_point = random((3, 7, 2), np.float16), positive(shape, np.float16), random(shape, np.uint8)
    codes = ops.quantize(x, scale, zero_point, **along)
    assert_close(codes, expected("quantize", x, scale, zero_point, **along), np.uint8)
    values = ops.dequantize(codes, scale, zero_point, **along)
    assert_close(values, expected("dequantize", codes, scale, zero_point, **along), np.float16)


@pytest.mark.parametrize("x", [random(70001) + 1, np.zeros(3, np.float32), np.zeros(0, np.float32)], ids=len)
def test_dynamic_codes_span_the_range(device, x):
    codes, scale, zero_point = ops.quantize_dynamic(x)
    assert scale == pytest.approx((x.max(initial=0) - x.min(initial=0)) / 255 or 1)
    np.testing.assert_allclose((codes - np.float64(zero_point)) * scale, x, rtol=0, atol=0.501 * scale)


@pytest.mark.parametrize(("kind", "dispatches"), [("cpu", 4), ("discrete", 5)])
def test_a_dynamically_quantized_layer_takes_few_dispatches(device, kind, dispatches):
    """The range, the scale and zero point, the codes, and the product. A GPU also makes the codes signed."""
    graph = Graph()
    x, weight = graph.input("x", (96, 128)), graph.weight("weight", random((128, 128), "i1"))
    codes = graph.node("quantize_dynamic", x)
    y = graph.node("astype", graph.node("matmul_integer", codes, weight, codes[2]), dtype="f4")
    y = graph.node("add", graph.node("multiply", y, codes[1]), graph.weight("bias", random(128)))
    graph.output("y", graph.node("add", y, x))
    with planned_as(device, kind):
        plan = graphs.assert_matches_reference(graph, tolerance=1e-3)
    assert len(plan.dispatches) == dispatches


INTEGER_CASES = {
    "per tensor": ((2, 37, 40), (40, 35), "u1", "i1", (), None),
    "per line": ((2, 5, 12), (2, 12, 7), "i1", "u1", (2, 5, 1), (7,)),
    "odd depth": ((5, 7), (7, 3), "u1", "u1", (5,), (1,)),
    "vector by matrix": ((8,), (2, 8, 3), "u1", "u1", (), (2, 1, 3)),
    "matrix by vector": ((5, 8), (8,), "i1", "i1", (5,), ()),
    "no depth": ((2, 0), (0, 3), "i1", "i1", (), ()),
}


def integer_operands(case):
    a, b, a_dtype, b_dtype, a_zero, b_zero = INTEGER_CASES[case]
    parts = (a, a_dtype), (b, b_dtype), (a_zero, a_dtype), (b_zero, b_dtype)
    return [None if s is None else np.array(random(s, dtype, i)) for i, (s, dtype) in enumerate(parts)]


@pytest.mark.parametrize("case", INTEGER_CASES)
def test_products_of_bytes(device, case):
    operands = integer_operands(case)
    assert_close(ops.matmul_integer(*operands), expected("matmul_integer", *operands), np.int32)


@pytest.mark.parametrize("case", ["per tensor", "per line"])
def test_a_gpu_takes_dot_products_of_words(device, case):
    operands = integer_operands(case)
    with planned_as(device, "discrete"):
        assert_close(ops.matmul_integer(*operands), expected("matmul_integer", *operands), np.int32)
        product = ops.explain(ops.matmul_integer, *operands).dispatches[-1]
    assert "dot4I8Packed" in product.wgsl
    assert ("SDot" in product.ir) == ("shaderIntegerDotProduct" in device.info.features)


@pytest.mark.parametrize(("half", "whole", "depth"), [((16, 8, 16), 32, 80), ((16, 16, 16), 16, 68)])
def test_bytes_on_tensor_cores_in_the_interpreter(device, monkeypatch, half, whole, depth):
    units = MatrixConfig(*half, "f16", "f32"), MatrixConfig(*half[:2], whole, "i8", "i32")
    info = as_gpu(device.info, subgroup_size=32, matrix_configs=units)
    monkeypatch.setattr(tuning, "try_tensor_cores", lambda _: Variant("subgroup", (64, 64, 32), (32, 32)))
    a, b = random((67, depth), np.int8), random((64, depth), np.int8, 1).T
    p = PlanBuilder(info)
    tensors = p.input(a.shape, a.dtype), p.input(b.shape, b.dtype, b.strides)
    product = MatrixProduct(*tensors, np.dtype(np.int32))
    product.write(p, product, p.input((67, 64), product.dtype))
    (step,), out = p.dispatches, np.zeros((67, 64), np.int32)
    assert step.name == "matmul_subgroup"
    validate(shaderir.compile(step.wgsl, passes=step.kernel.passes, bounds_checks=False).spirv)
    memory = {name: x.reshape(-1).view(np.uint8) for name, x in zip("abc", (a, b.T, out), strict=True)}
    kernel = shaderir.Interpreter(subgroup_size=32).kernel(step.wgsl)
    kernel.dispatch(step.workgroups, params=step.params, **memory)
    np.testing.assert_array_equal(out, a.astype(int) @ b)


def nbits_operands(rows, bits, zeros, dtype=np.float32, outputs=37, depth=72):
    blocks = -(-depth // 16)
    zero_points = {
        None: None,
        "packed": random((outputs, -(-blocks * bits // 8)), np.uint8, 1),
        "floats": random((outputs, blocks), dtype, 1),
    }[zeros]
    weight, scales = random((outputs, blocks, 2 * bits), np.uint8), positive(outputs * blocks, dtype)
    return random((rows, depth), dtype), weight, scales, zero_points, random(outputs, dtype)


def test_the_block_reference_on_numbers_worked_by_hand():
    weight, scales = np.uint8([[[0x9A], [0x01]]]), np.float32([[1, 10]])
    assert expected("linear_nbits", np.eye(3, dtype=np.float32), weight, scales).T.tolist() == [[2, 1, -70]]


@pytest.mark.parametrize(
    ("rows", "bits", "zeros", "dtype", "kind", "depth"),
    [
        (1, 4, "packed", np.float32, None, 72),
        (40, 4, None, np.float32, None, 72),
        (40, 8, "packed", np.float16, "discrete", 70),
        (2, 2, "floats", np.float16, None, 8300),
    ],
)
def test_block_weights(device, rows, bits, zeros, dtype, kind, depth):
    operands = nbits_operands(rows, bits, zeros, dtype, depth=depth)
    with planned_as(device, kind):
        found = ops.linear_nbits(*operands, bits=bits)
    exact = expected("linear_nbits", *operands, bits=bits)
    assert_close(found, exact, dtype, scale=float(np.abs(exact).max()))


def test_only_the_quantized_factor_is_loaded_through_the_loader(device):
    with planned_as(device, "cpu", lacking=["bufferDeviceAddress"]):
        (step,) = ops.explain(ops.linear_nbits, *nbits_operands(40, 4, None)).dispatches
    assert step.name == "matmul_cpu" and "fn quad(" not in step.ir


def test_block_weights_larger_than_a_binding_in_the_interpreter(device):
    operands = nbits_operands(1, 4, "packed", outputs=30)
    with planned_as(device, "discrete", maxStorageBufferRange=1024):
        found = interpret(device, ops.linear_nbits, *operands)
    assert_close(found, expected("linear_nbits", *operands), scale=10)


@pytest.mark.parametrize(
    ("scales", "along", "transposed"),
    [((), {}, False), ((40,), {"axis": 1}, False), ((6, 40), {"axis": 0, "block_size": 7}, True)],
)
def test_a_dequantized_weight_stays_small(device, scales, along, transposed):
    x, arrays = (
        random((2, 40)),
        [random((40, 40), np.int8), positive(scales), np.array(random(scales, np.int8))],
    )
    graph = Graph()
    weight = graph.node("dequantize", *(graph.weight(f"w{i}", a) for i, a in enumerate(arrays)), **along)
    weight = graph.node("transpose", weight) if transposed else weight
    graph.output("y", graph.node("matmul", graph.input("x", x.shape), weight))
    compiled, values = graph.compile(device=device), expected("dequantize", *arrays, **along)
    assert_close(compiled.run(x=x)["y"], x @ (values.T if transposed else values), scale=100)
    (product,) = compiled.plan().dispatches
    assert max(window.stop - window.start for window in product.windows) == arrays[0].nbytes


X, CODES = np.zeros((2, 32), np.float32), np.zeros((3, 2, 8), np.uint8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.quantize(X, X[:, 0]), r"have shape \(32,\) with one for each index along axis 1"),
        (lambda: ops.quantize(X, X[:, :2], block_size=8), r"have shape \(2, 4\) with one for each block"),
        (lambda: ops.quantize(X, 1.0, 300), "zero_point is 300"),
        (lambda: ops.quantize(X, 1.0, np.int8(0), np.uint8), "dtype is uint8, but zero_point is int8"),
        (lambda: ops.dequantize(CODES, 1.0, dtype=np.int32), "must be float32 or float16"),
        (lambda: ops.matmul_integer(CODES, CODES[0].T, CODES[0, 0]), r"a_zero_point has shape \(8,\)"),
        (lambda: ops.linear_nbits(X, CODES, X[0, :6], bits=3), "bits must be 2, 4 or 8"),
        (lambda: ops.linear_nbits(X, CODES, X[0, :6], bits=8), "2 blocks of 8"),
        (lambda: ops.linear_nbits(X, CODES, X[0, :5]), r"scales has shape \(5,\), but must have \(3, 2\)"),
    ],
)
def test_refusals(device, call, message):
    with pytest.raises(ArgumentError, match=message):
        call()

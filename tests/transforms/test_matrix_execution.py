"""Every operand combination and shape of the matrix pass, on the device against NumPy."""

import itertools

import numpy as np
import pytest

SIZES = (2, 3, 4)
SHAPES = list(itertools.product(SIZES, SIZES))
# The operands' NumPy shapes, the WGSL operator, and what NumPy calls it.
COMBINATIONS = {
    "add": ([(shape, shape) for shape in SHAPES], "+", np.add),
    "subtract": ([(shape, shape) for shape in SHAPES], "-", np.subtract),
    "matrix-scalar": ([(shape, ()) for shape in SHAPES], "*", np.multiply),
    "scalar-matrix": ([((), shape) for shape in SHAPES], "*", np.multiply),
    "matrix-vector": ([(shape, shape[1:]) for shape in SHAPES], "*", np.matmul),
    "vector-matrix": ([(shape[:1], shape) for shape in SHAPES], "*", np.matmul),
    "matrix-matrix": ([((m, k), (k, n)) for m, n in SHAPES for k in SIZES], "*", np.matmul),
}


def wgsl_type(shape, scalar):
    spellings = ("{scalar}", "vec{0}<{scalar}>", "mat{1}x{0}<{scalar}>")
    return spellings[len(shape)].format(*shape, scalar=scalar)


@pytest.mark.parametrize(("scalar", "dtype"), [("f32", np.float32), ("f16", np.float16)])
@pytest.mark.parametrize("combination", COMBINATIONS)
def test_matches_numpy(device, combination, scalar, dtype):
    shapes, operator, reference = COMBINATIONS[combination]
    random = np.random.default_rng(0)
    inputs, expected, statements = {}, {}, []
    for case, pair in enumerate(shapes):
        a, b = (random.integers(-9, 10, shape).astype(dtype) for shape in pair)  # Exact even in f16.
        inputs |= {f"a{case}": a, f"b{case}": b}
        expected[f"r{case}"] = reference(a, b)
        statements.append(f"out.r{case} = src.a{case} {operator} src.b{case};")
        if expected[f"r{case}"].shape == a.shape:
            expected[f"c{case}"] = expected[f"r{case}"]
            statements.append(f"out.c{case} = src.a{case}; out.c{case} {operator}= src.b{case};")

    def members(arrays):
        return ", ".join(f"{name}: {wgsl_type(array.shape, scalar)}" for name, array in arrays.items())

    kernel = device.kernel(f"""
        {"enable f16;" * (scalar == "f16")}
        struct Inputs {{ {members(inputs)} }}
        struct Outputs {{ {members(expected)} }}
        @group(0) @binding(0) var<uniform> src: Inputs;
        @group(0) @binding(1) var<storage, read_write> out: Outputs;
        @compute @workgroup_size(1) fn main() {{ {" ".join(statements)} }}
    """)
    out = np.zeros((), [(name, dtype, array.shape) for name, array in expected.items()])
    kernel.dispatch(1, src=inputs, out=out)
    for name, array in expected.items():
        np.testing.assert_array_equal(out[name], array, err_msg=name)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import shaderir
from shaderir import ops
from shaderir.device import DeviceArray
from tests.ops.matmuls.reference import check_product, random, transposed
from tests.ops.support import examples

pytestmark = pytest.mark.usefixtures("device")


def kernels(function, *operands, **options):
    return [dispatch.name for dispatch in ops.explain(function, *operands, **options).dispatches]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((1, 1), (1, 1)),
        ((7,), (7,)),
        ((7,), (7, 3)),
        ((3, 7), (7,)),
        ((7,), (2, 5, 7, 3)),
        ((2, 5, 3, 7), (7,)),
        ((1, 331), (331, 257)),
        ((257, 331), (331, 1)),
        ((101, 67), (67, 131)),
        ((131, 67), (67, 11)),
        ((3, 37, 41), (3, 41, 43)),
        ((2, 1, 3, 4), (5, 4, 2)),
        ((2, 1, 3, 1, 2, 4), (2, 1, 2, 4, 3)),
        ((0, 3), (3, 4)),
        ((3, 4), (4, 0)),
        ((3, 0), (0, 4)),
        ((0,), (0,)),
        ((0, 2, 3), (3, 4)),
    ],
    ids=str,
)
def test_matmul_follows_numpy_in_one_dispatch(a, b):
    a, b = random(a), random(b, seed=1)
    result = ops.matmul(a, b)
    check_product(result, a, b)
    assert len(kernels(ops.matmul, a, b)) == (result.size > 0)


LAYOUTS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[..., ::-1],
    "gaps": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "repeated": lambda x: np.broadcast_to(x[..., :1], x.shape),
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
}


@examples(80)
@given(
    mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, min_side=0, max_side=6),
    st.sampled_from(["f4", "f2", "i4", "u4"]),
    st.lists(st.sampled_from(list(LAYOUTS)), min_size=2, max_size=2),
)
def test_any_shapes_strides_and_dtypes(shapes, dtype, layouts):
    a, b = (
        LAYOUTS[name](random(shape, dtype)) for shape, name in zip(shapes.input_shapes, layouts, strict=True)
    )
    check_product(ops.matmul(a, b), a.astype(dtype), b.astype(dtype))


@examples(40)
@given(st.lists(st.integers(1, 45).map(lambda n: 2 * n - 1), min_size=3, max_size=3), st.data())
def test_views_of_device_arrays_with_nan_and_infinity(device, sizes, data):
    m, n, k = sizes
    operands = []
    for shape in (m, k), (k, n):
        whole = np.full((shape[0] + 2, shape[1] + 3), np.nan, np.float32)  # Shows any read past an edge.
        inside = np.s_[1:-1, 2:-1]
        whole[inside] = random(shape)
        for value in data.draw(st.lists(st.sampled_from([np.nan, np.inf, -np.inf, 0]), max_size=2)):
            whole[inside][data.draw(st.sampled_from([0, -1])), data.draw(st.sampled_from([0, -1]))] = value
        on_device = device.array(whole.T).T if data.draw(st.booleans()) else device.array(whole)
        operands.append((whole[inside], on_device[inside]))
    (a, a_view), (b, b_view) = operands
    check_product((a_view @ b_view).numpy(), a, b)


def test_transposed_operands_are_read_in_place():
    a, b = transposed(random((37, 41))), transposed(random((41, 43)))
    check_product(ops.matmul(a, b), a, b)
    assert len(kernels(ops.matmul, a, b)) == 1


def test_half_sums_in_single_precision():
    ones = np.ones((3, 4099), np.float16)  # In f16, 2048 + 1 is 2048.
    assert (ops.matmul(ones, ones.T) == np.float16(4099)).all()


def test_a_long_k_is_right_and_accurate():
    a, b = abs(random((2, 300_007))), abs(random((300_007, 3)))
    check_product(ops.matmul(a, b), a, b)


def test_out_is_filled_and_returned_even_when_it_is_an_operand(device):
    a, b = random((9, 9)), random((9, 9), seed=1)
    for out in np.empty((9, 9), np.float32).T, device.empty((9, 9)), device.empty((9, 18))[:, ::2]:
        assert ops.matmul(a, b, out=out) is out
        check_product(np.asarray(out), a, b)
    x = device.array(a)
    assert isinstance(ops.matmul(x, b, out=x), DeviceArray)
    check_product(x.numpy(), a, b)


@pytest.mark.parametrize("bias_shape", [(), (5,), (3, 1), (3, 5), (2, 1, 5)], ids=str)
@pytest.mark.parametrize(("beta", "alpha"), [(1, 1), (-0.5, 3), (1, 0.25), (2, 1)])
def test_addmm(bias_shape, beta, alpha):
    bias, a, b = random(bias_shape), random((2, 3, 4)), random((4, 5))
    check_product(ops.addmm(bias, a, b, beta, alpha), a, b, beta * bias.astype(np.float64), alpha)
    assert len(kernels(ops.addmm, bias, a, b, beta, alpha)) == 1


def test_addmm_of_integers_wraps():
    bias, a, b = (random(shape, np.int32) for shape in ((5,), (3, 4), (4, 5)))
    np.testing.assert_array_equal(ops.addmm(bias, a, b, -3, 7), -3 * bias + 7 * (a @ b), strict=True)


def test_addmm_with_no_k_is_the_bias():
    bias = random((4,))
    assert (ops.addmm(bias, random((3, 0)), random((0, 4)), beta=2) == 2 * bias).all()


def test_beta_0_does_not_read_the_bias():
    bias, a, b = np.full(5, np.nan, np.float32), random((3, 4)), random((4, 5))
    check_product(ops.addmm(bias, a, b, beta=0), a, b)
    assert len(ops.explain(ops.addmm, bias, a, b, beta=0).dispatches[0].windows) == 3


def test_a_factor_of_1_emits_no_multiply_and_others_share_a_shader():
    operands = random((5,)), random((3, 4)), random((4, 5))
    plain, scaled, other = (
        ops.explain(ops.addmm, *operands, *factors) for factors in ((1, 1), (2, 3), (4, 5))
    )
    assert "let t0 = x + e0;\n    return t0;" in plain.wgsl
    assert plain.ir.count("mul") < scaled.ir.count("mul")
    assert scaled.wgsl == other.wgsl


@pytest.mark.parametrize("shape", [(7,), (3, 7), (2, 3, 7), (0, 7)], ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_linear(shape, dtype):
    x, weight, bias = random(shape, dtype), random((5, 7), dtype), random((5,), dtype)
    check_product(ops.linear(x, weight), x, weight.T)
    check_product(ops.linear(x, weight, bias), x, weight.T, bias.astype(np.float64))


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (ops.matmul, [(2, 3), (4, 5)], r"matmul: .*\(2, 3\) and \(4, 5\).*3 columns.*4 rows"),
        (ops.matmul, [(2, 3, 4), (5, 4, 3)], r"\(2, 3, 4\) and \(5, 4, 3\).*do not broadcast"),
        (ops.matmul, [(), (3,)], "a scalar is not a matrix"),
        (ops.addmm, [(4,), (2, 3), (3, 5)], r"addmm: bias of shape \(4,\).*\(2, 5\)"),
        (ops.addmm, [(7, 2, 5), (2, 3), (3, 5)], r"bias of shape \(7, 2, 5\)"),
        (ops.linear, [(2, 3), (3, 5)], r"linear: x of shape \(2, 3\).*weight of shape \(3, 5\)"),
        (ops.linear, [(2, 3), (3,)], r"\[out, in\]"),
    ],
)
def test_a_mismatch_names_the_shapes(function, shapes, message):
    with pytest.raises(shaderir.Error, match=message):
        function(*map(random, shapes))


def test_bad_dtypes_and_factors_are_refused():
    whole = random((2, 2), np.uint32)
    with pytest.raises(shaderir.Error, match=r"float64.*astype\(np.float32\)"):
        ops.matmul(np.eye(2), np.eye(2))
    with pytest.raises(shaderir.Error, match=r"alpha is 0\.5"):
        ops.addmm(whole, whole, whole, alpha=0.5)
    with pytest.raises(shaderir.Error, match="beta must be a number"):
        ops.addmm(whole, whole, whole, beta="2")

import pickle

import numpy as np
import pytest

from shaderir.core.layout import align_of, size_of
from shaderir.core.types import SCALARS
from shaderir.ir import types
from shaderir.ir.types import BOOL, F16, F64, I8, I64, U8, U16, U64, Atomic, Scalar, ScalarKind, Vector


@pytest.mark.parametrize(
    ("scalar", "dtype", "low", "high"),
    [
        (I8, np.int8, -128, 127),
        (U16, np.uint16, 0, 65535),
        (I64, np.int64, -(2**63), 2**63 - 1),
        (U64, np.uint64, 0, 2**64 - 1),
        (F16, np.float16, -65504, 65504),
    ],
)
def test_dtype_and_range_follow_from_kind_and_width(scalar, dtype, low, high):
    assert (scalar.dtype, scalar.min, scalar.max) == (dtype, low, high)
    assert Scalar.of(scalar.kind, scalar.bits) is scalar


def test_layout_follows_from_width():
    cases = [U8, Vector(U8, 3), Vector(U16, 2), Vector(F64, 3), Atomic(U64), BOOL]
    assert [(size_of(t), align_of(t)) for t in cases] == [(1, 1), (3, 4), (4, 4), (24, 32), (8, 8), (4, 4)]


def test_a_scalar_is_one_object_however_it_is_made():
    for name, scalar in SCALARS.items():
        assert Scalar(name) is scalar is pickle.loads(pickle.dumps(scalar))
    with pytest.raises(ValueError, match="no number type f8"):
        Scalar.of(ScalarKind.FLOAT, 8)


def test_the_public_module_lists_its_names():
    assert {"F32", "I8", "Vector", "scalar_of", "element_type"} <= set(types.__all__)
    assert all(hasattr(types, name) for name in types.__all__)

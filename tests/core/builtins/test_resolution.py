import pytest

from shaderir.core import builtins
from shaderir.core.builtins.ranks import result_struct
from shaderir.core.operators import Op
from shaderir.core.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    F16,
    F32,
    I32,
    U32,
    AccessMode,
    Array,
    Atomic,
    Matrix,
    Pointer,
    Space,
    SubgroupMatrix,
    Vector,
)

AI, AF = ABSTRACT_INT, ABSTRACT_FLOAT
LEFT, RIGHT = SubgroupMatrix("left", F16, 4, 3), SubgroupMatrix("right", F16, 2, 4)
RESULT = SubgroupMatrix("result", F32, 2, 3)


def storage(store, access=AccessMode.READ_WRITE):
    return Pointer(Space.STORAGE, store, access)


@pytest.mark.parametrize(
    ("name", "arguments", "constant", "parameters", "result"),
    [
        (Op.ADD, (AI, AI), None, (AI, AI), AI),
        (Op.ADD, (AI, AF), None, (AF, AF), AF),
        (Op.MUL, (AI, Vector(F16, 3)), None, (F16, Vector(F16, 3)), Vector(F16, 3)),
        (
            Op.MUL,
            (Matrix(F32, 2, 3), Matrix(AF, 4, 2)),
            None,
            (Matrix(F32, 2, 3), Matrix(F32, 4, 2)),
            Matrix(F32, 4, 3),
        ),
        (Op.SHL, (AI, U32), (True, True), (AI, U32), AI),
        (Op.SHL, (AI, U32), (True, False), (I32, U32), I32),
        ("select", (AI, AF, BOOL), (True, True, False), (F32, F32, BOOL), F32),
        ("sqrt", (AI,), None, (AF,), AF),
        ("ldexp", (AF, I32), None, (F32, I32), F32),
        ("ldexp", (AI, AI), None, (AF, AI), AF),
        ("countOneBits", (AI,), None, (I32,), I32),
        ("atomicAdd", (storage(Atomic(U32)), AI), (False, True), (storage(Atomic(U32)), U32), U32),
        ("subgroupMatrixMultiplyAccumulate", (LEFT, RIGHT, RESULT), None, (LEFT, RIGHT, RESULT), RESULT),
    ],
)
def test_the_preferred_overload(name, arguments, constant, parameters, result):
    assert builtins.resolve(name, arguments, (), constant)[:2] == (parameters, result)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (Op.ADD, (I32, U32)),
        (Op.ADD, (I32, AF)),
        (Op.ADD, (Matrix(F32, 2, 2), F32)),
        (Op.MUL, (Matrix(F32, 2, 3), Vector(F32, 3))),
        (Op.NEG, (U32,)),
        (Op.XOR, (BOOL, BOOL)),
        (Op.SHL, (Vector(I32, 2), U32)),
        ("determinant", (Matrix(F32, 2, 3),)),
        ("max", (F32,)),
        ("arrayLength", (storage(Array(F32, 4)),)),
        ("atomicLoad", (storage(Atomic(U32), AccessMode.READ),)),
        ("atomicAdd", (storage(Atomic(U32)),)),
        ("subgroupMatrixMultiplyAccumulate", (RIGHT, LEFT, RESULT)),
    ],
)
def test_no_overload(name, arguments):
    with pytest.raises(builtins.NoOverload) as caught:
        builtins.resolve(name, arguments)
    assert caught.value.candidates == builtins.lookup(name).signatures


def test_an_unknown_name_has_no_candidates():
    with pytest.raises(builtins.NoOverload) as caught:
        builtins.resolve("sine", (F32,))
    assert caught.value.candidates == () and builtins.lookup("sine") is None


def test_abstract_composites_convert():
    abstract = builtins.resolve("frexp", (Vector(AF, 2),)).result
    assert builtins.concretize(Array(abstract, 2)) is Array(result_struct("__frexp_result_vec2_f32"), 2)
    assert builtins.conversion_rank(abstract, result_struct("__frexp_result_vec2_f16")) == 2
    assert builtins.conversion_rank(abstract, result_struct("__modf_result_vec2_f32")) is None
    assert builtins.common_type([AI, F16, AF]) is F16
    assert builtins.common_type([AF, I32]) is None

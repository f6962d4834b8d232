"""Nothing in the builtin table escapes the tests of this folder."""

from itertools import product
from pathlib import Path

import pytest

import shaderir
from shaderir.core import builtins, types
from shaderir.core.operators import Op
from tests.builtins.cases import GROUPS, KINDS, MATRICES, SHAPES

CASES = [case for cases in GROUPS.values() for case in cases]
DERIVATIVES = [name + detail for name in ("dpdx", "dpdy", "fwidth") for detail in ("", "Coarse", "Fine")]
SCALARS = dict(
    zip(
        KINDS,
        [types.BOOL, types.I32, types.U32, types.F32, types.F16, types.ABSTRACT_INT, types.ABSTRACT_FLOAT],
        strict=True,
    )
)


def type_of(kind, *shape):
    return [lambda scalar: scalar, types.Vector, types.Matrix][len(shape)](SCALARS[kind], *shape)


def test_every_name_is_covered():
    files = ["shared_functions.py", "test_memory.py", "test_subgroups.py"]
    text = "".join(Path(__file__).with_name(file).read_text() for file in files)
    text += "storageBarrier( workgroupBarrier(" * ("{space}Barrier(" in text)
    called = {name for name in builtins.names() if any(name + after in text for after in '(<"')}
    # print returns nothing; its output is checked with the debugger's other features.
    assert set(builtins.names()) - {case.name for case in CASES} - called == {*DERIVATIVES, "print"}


def test_every_overload_on_one_type_is_covered():
    covered = {(case.name, tuple(type_of(*t) for t in case.parameters)) for case in CASES}
    all_types = [type_of(kind, *shape) for kind, shape in product(KINDS, SHAPES)]
    all_types += [type_of(kind, *shape) for kind, shape in product(["f32", "f16", "float"], MATRICES)]
    names = [name for name in builtins.names() if builtins.lookup(name).const]
    missing = []
    for name, type_, count in product([*names, *Op], all_types, [1, 2, 3]):
        try:
            parameters = tuple(builtins.resolve(name, (type_,) * count).parameters)
        except builtins.NoOverload:
            continue
        if (getattr(name, "symbol", name), parameters) not in covered:
            missing.append(f"{name}({', '.join(map(str, parameters))})")
    assert not missing


@pytest.mark.parametrize("name", DERIVATIVES)
def test_derivatives_are_for_fragment_shaders_only(name):
    shaderir.parse(f"@fragment fn main() {{ _ = {name}(vec2f(1)); }}")
    with pytest.raises(shaderir.CompileError, match=name):
        shaderir.parse(f"@compute @workgroup_size(1) fn main() {{ _ = {name}(vec2f(1)); }}")

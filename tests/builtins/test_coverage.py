"""Nothing in the builtin table escapes the tests of this folder."""

from itertools import product

import pytest

import shaderir
from shaderir import ir
from shaderir.core import builtins, types
from shaderir.core.operators import Op
from shaderir.ir.usage import callees_first
from tests.builtins import test_memory, test_run_time, test_subgroups
from tests.builtins.cases import FLOATS, GROUPS, KINDS, matrices_of, shapes_of
from tests.textures import test_builtins as test_textures

CASES = [case for cases in GROUPS.values() for case in cases]
DERIVATIVES = [name + detail for name in ("dpdx", "dpdy", "fwidth") for detail in ("", "Coarse", "Fine")]
SCALARS = types.SCALARS | {"int": types.ABSTRACT_INT, "float": types.ABSTRACT_FLOAT}


def type_of(kind, *shape):
    return [lambda scalar: scalar, types.Vector, types.Matrix][len(shape)](SCALARS[kind], *shape)


def called_by(source):
    """The operators and builtins that the shader's entry points reach."""
    functions = callees_first(shaderir.parse(source).entry_points)
    instructions = [inst for function in functions for inst in function.walk()]
    operators = {inst.op for inst in instructions if isinstance(inst, ir.Binary | ir.Unary)}
    return operators | {inst.builtin for inst in instructions if isinstance(inst, ir.Builtin)}


def test_every_name_is_called_by_a_shader_that_is_run():
    sources = [
        source
        for tests in (test_run_time, test_memory, test_subgroups, test_textures)
        for source in tests.sources()
    ]
    called = set().union(*map(called_by, sources))
    # print and assert return nothing; they are checked with the debugger's other features.
    assert {*builtins.names(), *Op} - called == {
        *DERIVATIVES,
        *test_textures.FRAGMENT_ONLY,
        "print",
        "assert",
    }


def test_a_name_that_is_only_written_down_does_not_count():
    source = """
        var<private> x: f32;
        fn unused() { x = cos(x); }
        @compute @workgroup_size(1) fn main() { x = sin(x) + exp(1.0); /* tan(x) */ }"""
    assert called_by(source) == {"sin", Op.ADD}


def test_the_cases_know_every_scalar():
    assert set(KINDS) == set(SCALARS)


def test_every_overload_on_one_type_is_covered():
    covered = {(case.name, tuple(type_of(*t) for t in case.parameters)) for case in CASES}
    all_types = [type_of(kind, *shape) for kind in KINDS for shape in shapes_of(kind)]
    all_types += [type_of(kind, *shape) for kind in FLOATS for shape in matrices_of(kind)]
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

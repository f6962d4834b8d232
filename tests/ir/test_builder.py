"""Building, editing and cloning IR from Python."""

from pathlib import Path

import numpy as np
import pytest

import shaderir
from shaderir import ir
from shaderir.ir import Op
from shaderir.ir.types import (
    BOOL,
    F32,
    I32,
    U32,
    AccessMode,
    Array,
    Atomic,
    Matrix,
    Member,
    Pointer,
    Space,
    Struct,
    Vector,
)

VEC3 = Vector(F32, 3)
PAIR = Struct("Pair", (Member("count", U32), Member("place", VEC3)))
SAMPLE = (Path(__file__).parent / "version_1.ir").read_text(encoding="utf-8")


@pytest.fixture
def function():
    return ir.Function("f", [ir.Parameter(Matrix(F32, 3, 2), "m"), ir.Parameter(VEC3, "v")])


def test_types_are_inferred(function):
    b, (m, v) = ir.Builder(function.body), function.parameters
    assert b.binary(Op.MUL, m, v).type is Vector(F32, 2)
    assert b.binary(Op.LT, v, v).type is Vector(BOOL, 3)
    assert b.access(m, 2, 1).type is F32
    assert b.swizzle(v, [2, 0]).type is Vector(F32, 2)
    assert b.swizzle(v, "zx").components == (2, 0)
    assert b.builtin("transpose", m).type is Matrix(F32, 2, 3)
    assert b.access(b.var(Array(VEC3, 4)), 1).type is Pointer(Space.FUNCTION, VEC3, AccessMode.READ_WRITE)
    assert b.intrinsic("MatrixTimesScalar", m, b.constant(F32, 2)).type is m.type


def test_numbers_take_the_type_beside_them(function):
    b, (m, v) = ir.Builder(function.body), function.parameters
    assert b.binary(Op.SUB, 1, v).lhs == ir.Constant.of(VEC3, 1)
    assert b.binary(Op.MUL, m, 2).rhs == ir.Constant.of(F32, 2)
    assert b.builtin("clamp", v, 0, 1).arguments[2] == ir.Constant.of(VEC3, 1)
    assert b.binary(Op.SHL, b.convert(Vector(I32, 3), v), 3).rhs == ir.Constant.of(Vector(U32, 3), 3)


def test_numbers_take_the_type_that_their_place_needs(function):
    b, (_, v) = ir.Builder(function.body), function.parameters
    x, of = b.access(v, 0), ir.Constant.of
    counter = b.var(Atomic(I32), space=Space.WORKGROUP)
    assert b.builtin("atomicAdd", counter, 1).arguments[1] == of(I32, 1)
    assert b.builtin("ldexp", v, 2).arguments[1] == of(Vector(I32, 3), 2)
    assert b.builtin("extractBits", b.convert(I32, x), 1, 2).arguments[1:] == [of(U32, 1), of(U32, 2)]
    assert b.builtin("select", v, 0, True).arguments[1] == of(VEC3, 0)
    assert b.construct(Vector(F32, 4), [v, 1]).arguments[1] == of(F32, 1)
    assert b.construct(PAIR, [2, v]).arguments[0] == of(U32, 2)
    assert b.var(VEC3, 1).initializer == of(VEC3, 1)
    assert b.call(ir.Function("g", [ir.Parameter(I32)]), -1).arguments == [of(I32, -1)]


def test_members_by_name(function):
    b = ir.Builder(function.body)
    pairs = b.var(Array(PAIR, 2))
    found = b.access(pairs, 0, "place", 2)
    assert [index.value for index in found.indices] == [0, 1, 2]
    assert ir.root_of(found) is pairs
    with pytest.raises(ir.IRError, match="did you mean 'place'"):
        b.access(pairs, 0, "plaec")


def test_a_counted_loop_may_end_in_a_jump(function):
    b = ir.Builder(function.body)
    with b.for_range(0, 4):
        last = b.break_()
    assert function.body.first.body.last is last


def test_a_value_can_be_replaced_by_one_made_from_it(function):
    b, (_, v) = ir.Builder(function.body), function.parameters
    old = b.unary(Op.NEG, v)
    user = b.binary(Op.ADD, old, v)
    new = ir.Builder.after(old).builtin("abs", old)
    old.replace_all_uses_with(new)
    new.replace_with(new)
    assert (function.walk(), new.operands, user.operands) == ([old, new, user], [old], [new, v])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda b, m, v: b.binary(Op.ADD, m, v),
        lambda b, m, v: b.construct(Vector(F32, 4), [v]),
        lambda b, m, v: b.store(v, v),
        lambda b, m, v: b.if_(v),
        lambda b, m, v: b.builtin("dot", v),
        lambda b, m, v: b.binary(Op.ADD, 1, 2),
        lambda b, m, v: b.binary(Op.MUL, b.constant(I32, 3), 0.5),
        lambda b, m, v: b.binary(Op.MUL, v, None),
        lambda b, m, v: b.binary(Op.MUL, v, 1e39),
        lambda b, m, v: b.constant(I32, 0.5),
        lambda b, m, v: b.constant(U32, -1),
        lambda b, m, v: b.access(v, 1.5),
        lambda b, m, v: b.access(v, "member"),
        lambda b, m, v: b.builtin("ldexp", v, 0.5),
        lambda b, m, v: b.construct(Array(VEC3, 1), [v, 1]),
        lambda b, m, v: b.yield_(v, 1),
        lambda b, m, v: b.loop([v, 0]),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing_behind(function, mistake):
    with pytest.raises(ir.IRError):
        mistake(ir.Builder(function.body), *function.parameters)
    assert function.walk() == []
    assert not any(parameter.uses for parameter in function.parameters)


def test_a_module_built_by_hand_runs():
    module = ir.Module()
    out = ir.Builder(module.root).var(
        Array(U32), name="out", space=Space.STORAGE, access=AccessMode.READ_WRITE
    )
    out.group = out.binding = 0
    main = ir.Function("main")
    main.stage, main.workgroup_size = "compute", (1, 1, 1)
    module.functions.append(main)
    b = ir.Builder(main.body)
    with b.for_range(1, 6) as i, b.when(b.binary(Op.NE, i, 3)):
        b.store(b.access(out, i), b.binary(Op.MUL, i, i))
    b.return_()
    array = np.zeros(7, np.uint32)
    shaderir.Interpreter().kernel(module).dispatch(1, out=array)
    assert array.tolist() == [0, 1, 4, 0, 16, 25, 0]


def test_replacing_keeps_use_lists_and_the_name(function):
    b, (_, v) = ir.Builder(function.body), function.parameters
    old = b.let("kept", v)
    user = b.binary(Op.ADD, old, old)
    new = ir.Builder.before(old).unary(Op.NEG, v)
    old.replace_with(new)
    assert (user.operands, new.users, len(new.uses), new.name) == ([new, new], [user], 2, "kept")
    assert (function.walk(), v.users, old.block) == ([new, user], [new], None)


def test_erasing_a_branch_frees_what_it_used(function):
    b, (_, v) = ir.Builder(function.body), function.parameters
    with b.when(b.constant(BOOL, True)):
        b.unary(Op.NEG, v)
    function.body.first.erase()
    assert not v.uses


def test_a_cloned_module_shares_nothing():
    module = ir.parse(SAMPLE)
    copy = module.clone()
    assert str(copy) == SAMPLE
    ir.verify(copy)
    assert not set(copy.walk()) & set(module.walk())
    shaderir.transforms.run(copy, "optimize")
    assert str(copy) != SAMPLE == str(module)
    ir.verify(module)


def test_a_cloned_function_can_join_its_module():
    module = ir.parse(SAMPLE)
    module.functions.append(ir.clone_function(module.functions[1]))
    ir.verify(module)
    assert "fn weight.1(" in str(module)


def test_cloning_an_instruction_maps_its_operands():
    module = ir.parse(SAMPLE)
    switch = next(inst for inst in module.walk() if isinstance(inst, ir.Switch))
    mapping = {switch.selector: ir.Constant.of(U32, 9)}
    ir.Builder.before(switch).insert(copy := ir.clone_instruction(switch, mapping))
    ir.verify(module)
    assert mapping[switch.results[0]] is copy.results[0]
    assert "convert 9u" in str(module)


def test_spaces_access_modes_and_operators_may_be_spelled_out():
    module = ir.Module()
    builder = ir.Builder(module.root)
    var = builder.var(Array(U32), name="counts", space="storage", access="read_write")
    var.group, var.binding = 0, 0
    assert var.type.space is Space.STORAGE and var.type.access is AccessMode.READ_WRITE
    assert builder.binary("add", builder.override(U32, "n"), 1).op is Op.ADD
    ir.verify(module)


@pytest.mark.parametrize(
    ("build", "fault"),
    [
        (lambda b: b.var(U32, space="global"), "'global' is not an address space; choose from function, "),
        (lambda b: b.var(U32, space="storage", access="rw"), "'rw' is not an access mode"),
        (lambda b: b.binary("+", b.constant(U32, 1), 1), "'[+]' is not an operator; choose from add, "),
    ],
)
def test_an_unknown_spelling_is_refused_at_once(build, fault):
    with pytest.raises(ir.IRError, match=fault):
        build(ir.Builder(ir.Module().root))


def test_a_type_made_from_strings_holds_the_members_of_those_names():
    pointer = ir.types.Pointer("storage", ir.types.Array(ir.types.F32, 12345), "read")
    assert pointer.space is ir.types.Space.STORAGE and pointer.access is ir.types.AccessMode.READ
    assert ir.types.Texture("depth", "cube-array").kind is ir.types.TextureKind.DEPTH

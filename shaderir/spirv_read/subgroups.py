"""Subgroup operations. Those that WGSL lacks are made from ballots and shuffles."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shaderir import ir
from shaderir.core.types import BOOL, U32, Type, scalar_of, with_scalar
from shaderir.ir import Builder, IRError, Op, Value
from shaderir.spirv_format.grammar import enumerant, name_of
from shaderir.spirv_read.arithmetic import Reading, as_it_is, as_signed, as_unsigned
from shaderir.spirv_read.scope import VALUE_READERS, Scope, position
from shaderir.spirv_read.stage_io import BALLOT, builtin_input, lanes_below

_MOST_LANES = 128
# WGSL's name for the operation, and how the opcode reads its operand.
_REDUCTIONS: dict[str, tuple[str, Reading]] = {
    **{kind + name: (name, as_it_is) for kind in "IF" for name in ("Add", "Mul")},
    **{kind + name: (name, as_it_is) for kind in ("Bitwise", "Logical") for name in ("And", "Or", "Xor")},
    **{
        kind + name: (name, read)
        for kind, read in (("F", as_it_is), ("S", as_signed), ("U", as_unsigned))
        for name in ("Min", "Max")
    },
}
_SCANS = {"InclusiveScan": "Inclusive", "ExclusiveScan": "Exclusive"}


def _exchange(s: Scope, name: str, value: Value, *lane: Value) -> Value:
    """WGSL's subgroup functions take no bools."""
    carried = s.b.convert(with_scalar(value.type, U32), value) if scalar_of(value.type) is BOOL else value
    return s.b.convert(value.type, s.b.builtin(name, carried, *lane))


def _reduce(
    name: str, read: Reading, s: Scope, result: Type, kind: int, operand: int, *cluster: int
) -> Value:
    b, value, operation = s.b, read(s, result, operand), name_of("GroupOperation", kind)
    if operation == "Reduce":
        return s.cast(_exchange(s, f"subgroup{name}", value), result)
    if operation in _SCANS and name in ("Add", "Mul"):
        return b.builtin(f"subgroup{_SCANS[operation]}{name}", value)
    lane = builtin_input(s, "SubgroupLocalInvocationId")
    if operation in _SCANS:
        count = builtin_input(s, "SubgroupSize")
        first: Value = position(0)
        end: Value = b.binary(Op.ADD, lane, 1) if operation == "InclusiveScan" else lane
    elif operation == "ClusteredReduce" and cluster:
        count = s.word(cluster[0])
        first = b.binary(Op.SUB, lane, b.binary(Op.REM, lane, count))
        end = b.binary(Op.ADD, first, count)
    else:
        raise IRError(f"the group operation {operation} cannot be read into the IR")
    number = b.convert(with_scalar(value.type, U32), value) if scalar_of(value.type) is BOOL else value
    parameters = [number.type, U32, U32, U32, U32]
    helper = s.globals.helper(f"{name.lower()}_of_lanes", parameters, number.type, partial(_fold_lanes, name))
    return s.cast(b.convert(value.type, b.call(helper, number, lane, first, count, end)), result)


def _fold_lanes(
    name: str, b: Builder, value: Value, lane: Value, first: Value, count: Value, end: Value
) -> Value:
    """Combines the active lanes from `first` to `end`. All go round `count` times, to shuffle together."""
    active = b.builtin("subgroupBallot", ir.Constant.of(BOOL, True))
    total = b.var(value.type, _identity(name, value.type), name="total")
    with b.for_range(0, count) as step:
        source = b.binary(Op.ADD, first, step)
        counts = b.binary(Op.AND, b.binary(Op.LT, source, end), _has_lane(b, active, source))
        other = b.builtin("subgroupShuffle", value, b.select(counts, source, lane))
        with b.when(counts):
            if name in ("Min", "Max"):
                b.store(total, b.builtin(name.lower(), b.load(total), other))
            else:
                b.store(total, b.binary(Op(name.lower()), b.load(total), other))
    return b.load(total)


def _identity(name: str, type_: Type) -> ir.Constant:
    element = scalar_of(type_)
    if element is None:
        raise IRError(f"numbers are needed here, not {type_}")
    least, greatest = (-np.inf, np.inf) if element.is_float else (element.min, element.max)
    all_ones = greatest if element.is_unsigned else -1
    return ir.Constant.of(type_, {"Mul": 1, "Min": greatest, "Max": least, "And": all_ones}.get(name, 0))


def _has_lane(b: Builder, ballot: Value, lane: Value) -> Value:
    word = b.access(ballot, b.binary(Op.AND, b.binary(Op.SHR, lane, 5), 3))
    return b.binary(Op.NE, b.binary(Op.AND, b.binary(Op.SHR, word, lane), 1), 0)


def _vote(name: str, s: Scope, result: Type, *operands: int) -> Value:
    return s.cast(s.b.builtin(name, *[s.value(operand) for operand in operands]), result)


def _from_lane(name: str, s: Scope, result: Type, value: int, *lane: int) -> Value:
    return _exchange(s, name, s.value(value), *[s.word(operand) for operand in lane])


def _broadcast(s: Scope, result: Type, value: int, lane_id: int) -> Value:
    """From SPIR-V 1.5 on, the lane need not be a constant."""
    lane = s.word(lane_id)
    is_fixed = isinstance(lane, ir.Constant) and lane.type is U32 and lane.value < _MOST_LANES
    return _exchange(s, "subgroupBroadcast" if is_fixed else "subgroupShuffle", s.value(value), lane)


def _quad_broadcast(s: Scope, result: Type, value: int, lane_id: int) -> Value:
    b, lane = s.b, s.word(lane_id)
    if isinstance(lane, ir.Constant) and lane.type is U32 and lane.value < 4:
        return _exchange(s, "quadBroadcast", s.value(value), lane)
    quad = b.binary(Op.AND, builtin_input(s, "SubgroupLocalInvocationId"), U32.max - 3)
    return _exchange(s, "subgroupShuffle", s.value(value), b.binary(Op.OR, quad, lane))


def _quad_swap(s: Scope, result: Type, value: int, direction: int) -> Value:
    axis = {0: "X", 1: "Y", 2: "Diagonal"}.get(s.number(direction))
    if axis is None:
        raise IRError("the direction is 0, 1 or 2")
    return _exchange(s, f"quadSwap{axis}", s.value(value))


def _rotate(s: Scope, result: Type, value: int, delta: int, *cluster: int) -> Value:
    b, lane = s.b, builtin_input(s, "SubgroupLocalInvocationId")
    size = s.word(cluster[0]) if cluster else builtin_input(s, "SubgroupSize")
    first = b.binary(Op.SUB, lane, b.binary(Op.REM, lane, size))
    source = b.binary(Op.ADD, first, b.binary(Op.REM, b.binary(Op.ADD, lane, s.word(delta)), size))
    return _exchange(s, "subgroupShuffle", s.value(value), source)


def _all_equal(s: Scope, result: Type, operand: int) -> Value:
    b, value = s.b, s.value(operand)
    same = b.binary(Op.EQ, value, _exchange(s, "subgroupBroadcastFirst", value))
    return b.builtin("subgroupAll", b.builtin("all", same))


def _ballot(s: Scope, id_: int) -> Value:
    return s.cast(s.value(id_), BALLOT)


def _extract_lane(s: Scope, result: Type, ballot: int, *lane: int) -> Value:
    chosen = s.word(lane[0]) if lane else builtin_input(s, "SubgroupLocalInvocationId")
    return _has_lane(s.b, _ballot(s, ballot), chosen)


def _within(s: Scope, ballot: int, end: Value) -> Value:
    return s.b.binary(Op.AND, _ballot(s, ballot), lanes_below(s.b, end))


def _count_lanes(s: Scope, result: Type, kind: int, ballot: int) -> Value:
    b, operation = s.b, name_of("GroupOperation", kind)
    end = builtin_input(s, "SubgroupLocalInvocationId" if operation in _SCANS else "SubgroupSize")
    counts = b.builtin(
        "countOneBits", _within(s, ballot, b.binary(Op.ADD, end, int(operation == "InclusiveScan")))
    )
    return s.convert(b.builtin("dot", counts, 1), result)


def _find_lane(builtin: str, words: tuple[int, ...], s: Scope, result: Type, ballot: int) -> Value:
    """The last of `words` that has any bit set gives the answer."""
    b, bits = s.b, _within(s, ballot, builtin_input(s, "SubgroupSize"))
    found: Value = position(U32.max)
    for index in words:
        word = b.access(bits, index)
        found = b.select(
            b.binary(Op.NE, word, 0), b.binary(Op.ADD, b.builtin(builtin, word), 32 * index), found
        )
    return s.convert(found, result)


_READERS: dict[str, Callable[..., Value]] = {
    **{opcode: partial(_reduce, *row) for opcode, row in _REDUCTIONS.items()},
    **{name: partial(_vote, f"subgroup{name}") for name in ("Elect", "All", "Any", "Ballot")},
    **{
        name: partial(_from_lane, f"subgroup{name}")
        for name in ("BroadcastFirst", "Shuffle", "ShuffleXor", "ShuffleUp", "ShuffleDown")
    },
    "Broadcast": _broadcast,
    "QuadBroadcast": _quad_broadcast,
    "QuadSwap": _quad_swap,
    "RotateKHR": _rotate,
    "AllEqual": _all_equal,
    "InverseBallot": _extract_lane,
    "BallotBitExtract": _extract_lane,
    "BallotBitCount": _count_lanes,
    "BallotFindLSB": partial(_find_lane, "firstTrailingBit", (3, 2, 1, 0)),
    "BallotFindMSB": partial(_find_lane, "firstLeadingBit", (0, 1, 2, 3)),
}


def _in_subgroup(reader: Callable[..., Value], s: Scope, result: Type, scope: int, *operands: int) -> Value:
    if s.number(scope) != enumerant("Scope", "Subgroup"):
        raise IRError("Vulkan allows only the subgroup scope here")
    return reader(s, result, *operands)


VALUE_READERS |= {
    f"GroupNonUniform{name}": partial(_in_subgroup, reader) for name, reader in _READERS.items()
}

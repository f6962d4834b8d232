"""Reaches storage buffers through their device addresses, which the runtime adds to the immediate data.

lavapipe checks the range of every scalar that it loads from a binding, and of none that it loads from an
address. An address is a host pointer there, so the accesses cannot go unchecked, even in a shader that
guards its indices: the driver makes a load whose address is the same in all lanes even when no lane is
active, as after a loop's last test. So neighbouring accesses share one check, and when that fails they all
go to spare memory.

Where lanes have addresses of their own, the driver gathers or scatters each component apart, at the same
cost for any width. So such vectors move as the fewest and widest integers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from shaderir import ir
from shaderir.core.layout import size_of, stride_of, struct_layout
from shaderir.core.types import (
    U32,
    U64,
    AccessMode,
    Member,
    Pointer,
    Scalar,
    Space,
    Struct,
    Type,
    Vector,
    element_type,
)
from shaderir.host.addresses import PASS_NAME, SPARE_BYTES, VARIABLE_NAME
from shaderir.host.prints import BUFFER_NAME
from shaderir.ir import Op
from shaderir.ir.addressed_buffers import member_for
from shaderir.ir.instructions import path_of, root_of
from shaderir.transforms.analysis.linear import MODULUS, Linear, LinearForms
from shaderir.transforms.editing.lowering import unsigned
from shaderir.transforms.optimize.dead_code import dead_code
from shaderir.transforms.registry import transform

_SHARED_INPUTS = ("workgroup_id", "num_workgroups", "subgroup_id", "subgroup_size", "num_subgroups")
_ORDERING = ("storageBarrier", "__storageFence", "__subgroupBarrier")


@transform(PASS_NAME)
def storage_to_addresses(module: ir.Module) -> None:
    """Takes off its binding each storage buffer in which only scalars and vectors are loaded and stored.

    It is for shaders that keep their indices in range. In others a stray access cannot leave the buffers,
    but it spoils the accesses beside it. Run it after `optimize`, which shows it which ones are neighbours.
    """
    variables = [inst for inst in module.root if isinstance(inst, ir.Var)]
    immediates = [var for var in variables if var.type.space is Space.IMMEDIATE]
    # Barriers order only what is decorated as coherent, and an address has no variable to decorate.
    is_ordered = any(isinstance(inst, ir.Builtin) and inst.builtin in _ORDERING for inst in module.walk())
    buffers = [
        var
        for var in variables
        if var.type.space is Space.STORAGE
        and var.name != BUFFER_NAME
        and not (var.aliased or (is_ordered and var.type.access is AccessMode.READ_WRITE))
        and _has_plain_accesses(var)
    ]
    if not buffers or len(immediates) > 1 or any(var.name == VARIABLE_NAME for var in immediates):
        return
    table = _add_table(module, immediates, buffers)
    for function in module.functions:
        _rewrite(function, table, set(buffers))
    for buffer in buffers:
        for inst in reversed([buffer, *_derived(buffer)]):
            inst.erase()
    dead_code(module)  # Most indices are no longer needed.


def _derived(pointer: ir.Value) -> list[ir.Instruction]:
    """All that uses the pointer or a pointer made from it. Each comes after the pointer that it uses."""
    found = list(pointer.users)
    for user in found:
        if isinstance(user, ir.Access | ir.Let):
            found += user.users
    return found


def _has_plain_accesses(buffer: ir.Var) -> bool:
    def is_plain(user: ir.Instruction) -> bool:
        if isinstance(user, ir.Load | ir.Store):
            return isinstance(_stored_at(user.pointer), Scalar | Vector)
        return isinstance(user, ir.Access | ir.Let | ir.Mention)

    return all(map(is_plain, _derived(buffer)))


def _stored_at(pointer: ir.Value) -> Type:
    assert isinstance(pointer.type, Pointer)
    return pointer.type.store


def _add_table(module: ir.Module, immediates: list[ir.Var], buffers: list[ir.Var]) -> ir.Var:
    """The new immediate data, laid out as `host.addresses` says. It takes in the old, if there is any."""
    members = (
        *(Member("own", var.type.store) for var in immediates),
        Member("spare", U64),
        *(Member(member_for(buffer), U64) for buffer in buffers),
        *(Member(f"size_at_{member_for(buffer)}", U32) for buffer in buffers),
    )
    table = ir.Builder(module.root).var(
        Struct("Addresses", members), name=VARIABLE_NAME, space=Space.IMMEDIATE
    )
    for var in immediates:
        for user, index in list(var.uses):
            if isinstance(user, ir.Access):
                user.set_operands([table, ir.Constant.of(U32, 0), *user.indices])
            elif isinstance(user, ir.Mention):
                user.erase()
            else:
                user.set_operand(index, ir.Builder.before(user).access(table, 0))
        var.erase()
    return table


@dataclass
class _Run:
    """Accesses to one buffer that always happen together, at constant distances from the first of them."""

    buffer: ir.Var
    first: Linear  # The first one's offset in the buffer, in bytes.
    start: int = 0  # The bytes that they cover, counted from there.
    stop: int = 0
    accesses: list[tuple[ir.Load | ir.Store, int]] = field(default_factory=list)

    def take(self, access: ir.Load | ir.Store, offset: Linear) -> bool:
        """Adds the access, unless the run would then be longer than the spare memory."""
        distance = (offset.constant - self.first.constant + MODULUS // 2) % MODULUS - MODULUS // 2
        start = min(self.start, distance)
        stop = max(self.stop, distance + size_of(_stored_at(access.pointer)))
        if stop - start > SPARE_BYTES:
            return False
        self.start, self.stop = start, stop
        self.accesses.append((access, distance))
        return True


def _runs(function: ir.Function, buffers: set[ir.Var]) -> list[_Run]:
    forms, runs = LinearForms(), []
    blocks = [function.body]
    for block in blocks:
        growing: dict[object, _Run] = {}
        for inst in block:
            if isinstance(inst, ir.Control):
                blocks += inst.blocks
                growing = {}  # Control flow may leave the block, so what follows need not run.
            elif isinstance(inst, ir.Load | ir.Store) and (buffer := root_of(inst.pointer)) in buffers:
                assert isinstance(buffer, ir.Var)
                offset = Linear()
                for index, stride in _steps(inst.pointer):
                    offset = offset.plus(forms.of(index), stride)
                key = buffer, offset.terms
                if key not in growing or not growing[key].take(inst, offset):
                    runs.append(run := _Run(buffer, offset))
                    run.take(inst, offset)
                    growing[key] = run
    return runs


def _steps(pointer: ir.Value) -> Iterator[tuple[ir.Value, int]]:
    """Indices and strides whose products add up to the pointer's offset in its buffer."""
    type_ = _stored_at(root_of(pointer))
    for index in path_of(pointer):
        if isinstance(type_, Struct):
            assert isinstance(index, ir.Constant)
            yield ir.Constant.of(U32, struct_layout(type_).offsets[index.value]), 1
            type_ = element_type(type_, index.value)
        else:
            yield index, size_of(type_.element) if isinstance(type_, Vector) else stride_of(type_)
            type_ = element_type(type_)


def _rewrite(function: ir.Function, table: ir.Var, buffers: set[ir.Var]) -> None:
    runs, divergent = _runs(function, buffers), _differs_by_lane(function)
    # What no loop should repeat is computed before the function's first instruction. That may be an access,
    # so the old instructions stay until the end.
    opening = ir.Builder(function.body, function.body.first, function.span)

    @cache
    def member(name: str) -> ir.Value:
        return opening.load(opening.access(table, name))

    @cache
    def limit(buffer: ir.Var, length: int) -> ir.Value:
        """The least offset from which so many bytes do not fit in the buffer."""
        size = member(f"size_at_{member_for(buffer)}")
        return opening.binary(Op.SUB, size, opening.builtin("min", size, length - 1))

    checks = [
        (member("spare"), member(member_for(run.buffer)), limit(run.buffer, run.stop - run.start))
        for run in runs
    ]
    for run, (spare, base, too_far) in zip(runs, checks, strict=True):
        first, _ = run.accesses[0]
        b, by_lane = ir.Builder.before(first), first.pointer in divergent
        offset = _offset(b, first.pointer, run.start)
        inside = b.binary(Op.ADD, base, b.convert(U64, offset))
        start = b.select(b.binary(Op.LT, offset, too_far), inside, spare)
        for access, distance in run.accesses:
            b = ir.Builder.before(access)
            address = b.binary(Op.ADD, start, distance - run.start) if distance > run.start else start
            if isinstance(access, ir.Store):
                b.builtin("__storeAddress", address, b.bitcast(_in_words(access.value.type), access.value))
                access.erase()
            else:
                moved = _in_words(access.type) if by_lane else access.type
                loaded = b.builtin("__loadAddress", address, template=(moved,))
                access.replace_with(b.bitcast(access.type, loaded))


def _in_words(type_: Type) -> Type:
    """The fewest integers that a vector's bits fill. A vector of two or four is aligned for them."""
    if not isinstance(type_, Vector) or type_.size == 3:
        return type_
    return {4: U32, 8: U64, 16: Vector(U64, 2)}.get(size_of(type_), type_)


def _differs_by_lane(function: ir.Function) -> set[ir.Value]:
    """A guess at the values that differ between a subgroup's lanes. A wrong one costs only speed."""
    found: set[ir.Value] = {
        parameter
        for parameter in function.parameters
        if not any(
            attribute.arguments[0] in _SHARED_INPUTS
            for attribute in parameter.attributes
            if attribute.arguments
        )
    }
    for inst in function.walk():
        if isinstance(inst, ir.Loop):
            found.update(
                own for own, first in zip(inst.body.parameters, inst.initial, strict=True) if first in found
            )
        elif not found.isdisjoint(inst.operands):
            found.update((inst, *inst.results))
    return found


def _offset(b: ir.Builder, pointer: ir.Value, added: int) -> ir.Value:
    parts: list[ir.Value] = []
    for index, stride in _steps(pointer):
        if isinstance(index, ir.Constant):
            added += index.value * stride
        else:
            parts.append(b.binary(Op.MUL, unsigned(b, index), stride))
    if added or not parts:
        parts.append(ir.Constant.of(U32, added % MODULUS))
    offset = parts[0]
    for part in parts[1:]:
        offset = b.binary(Op.ADD, offset, part)
    return offset

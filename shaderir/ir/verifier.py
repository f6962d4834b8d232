"""Checks the invariants that `ir.values` states."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shaderir.core import builtins, limits, traits
from shaderir.core.stage_io import stages_barred_from
from shaderir.core.types import (
    BOOL,
    I32,
    U32,
    VOID,
    Array,
    Pointer,
    Space,
    Struct,
    Type,
    Vector,
    is_constructible,
    is_handle,
)
from shaderir.ir import declaration_rules, stage_rules, type_rules
from shaderir.ir import instructions as ir
from shaderir.ir.nesting import walks_module
from shaderir.ir.type_validity import check_type
from shaderir.ir.usage import callees_first, sizing_names
from shaderir.ir.values import Block, Constant, Function, Instruction, IRError, Module, Result, Value

# In a function, no rule of `placement` concerns these. They are most of a module.
_PLACED_ANYWHERE = frozenset([ir.Access, ir.Binary, ir.Load, ir.Store, ir.Construct, ir.If, ir.Yield])
_NOT_IN_ROOT = (ir.Load, ir.Store, ir.Call, ir.Discard, ir.Mention, ir.Loop, ir.Switch, ir.Return)


@walks_module
def verify(module: Module) -> None:
    """Raises IRError at the first broken rule: types, dominance, terminators, block arguments, use lists."""
    _Verifier(module).run()


def verify_declarations(module: Module) -> None:
    """The rules that neither `Builder` nor sound nesting upholds: on types, variables, calls and stages.

    It takes a fraction of `verify`'s time, and does not recurse through blocks.
    """
    _DeclarationVerifier(module).run()


class _Place(NamedTuple):
    """Where the terminators of a block may go."""

    function: Function | None
    breaks: ir.Control | None = None
    continues: ir.Loop | None = None
    in_continuing: bool = False


class _Verifier:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.functions = set(module.functions)
        self.visible: dict[Value, None] = {}  # A stack: leaving a block pops what it defined.
        self.use_counts: dict[Value, int] = {}
        self.overrides: dict[str | None, ir.Override] = {}
        self.interface: set[object] = set()
        self.checked_types: set[Type] = set()
        self.traits = traits.Traits()
        self.notable: dict[Function | None, dict[Instruction, None]] = {}  # What `stage` looks at.
        self.continued: set[ir.Loop] = set()

    def run(self) -> None:
        self.block(self.module.root, _Place(None))
        outer = len(self.visible)
        for function in self.module.functions:
            try:
                self.signature(function)
                self.block(function.body, _Place(function))
            except IRError as error:
                raise IRError(f"in '{function.name}': {error.message}", error.span or function.span) from None
            self.leave(outer)
        callees_first(self.module.functions)
        for entry_point in self.module.entry_points:
            self.stage(entry_point)
        for value, count in self.use_counts.items():
            if len(value.uses) != count:
                span = value.span if isinstance(value, Instruction) else None
                fault = "has users that are not in the module; erase the instructions that you drop"
                raise IRError(f"the use list of {_named(value)} {fault}", span)

    def signature(self, function: Function) -> None:
        declaration_rules.check_signature(function)
        self.type(function.return_type)
        if function.stage:
            self.unique(f"the entry point '{function.name}'")
        sizes = [self.sizing_override(size) for size in function.workgroup_size if isinstance(size, str)]
        if len({override.type for override in sizes}) > 1:
            raise IRError("the overrides in a workgroup size have one type")
        largest = max([size for size in function.workgroup_size if isinstance(size, int)], default=1)
        if sizes and sizes[0].type is I32 and largest > I32.max:
            raise IRError(
                f"the workgroup size {largest} does not fit i32, the type of the override beside it"
            )
        if isinstance(function.subgroup_size, str):
            self.sizing_override(function.subgroup_size)

    def stage(self, entry_point: Function) -> None:
        """What an entry point can reach must suit its stage."""
        slots: dict[tuple[int | None, int | None], ir.Var] = {}
        inputs_and_outputs: dict[ir.Var, None] = {}
        reached = [entry_point]
        seen = {entry_point}
        for function in reached:
            for inst in self.notable.get(function, ()):
                if isinstance(inst, ir.Call):
                    reached += {inst.callee} - seen
                    seen.add(inst.callee)
                elif isinstance(inst, ir.Var):
                    barred, noun = stages_barred_from(inst.type)
                    if entry_point.stage in barred:
                        message = f"the {noun} %{inst.name} cannot be used in a {entry_point.stage} shader"
                        raise IRError(message, inst.span)
                    if inst.type.space.is_stage_io:
                        inputs_and_outputs[inst] = None
                    elif not inst.type.space.is_bound:
                        continue
                    elif (other := slots.setdefault((inst.group, inst.binding), inst)) is not inst:
                        if declaration_rules.can_share_binding(other, inst):
                            continue
                        shared = "are both immediate" if inst.group is None else "share a group and a binding"
                        message = f"'{entry_point.name}' uses %{other.name} and %{inst.name}, which {shared}"
                        raise IRError(message, inst.span)
                else:
                    name = inst.builtin if isinstance(inst, ir.Builtin) else "discard"
                    entry = builtins.lookup(name)
                    if entry_point.stage not in (entry.stages if entry else ("fragment",)):
                        raise IRError(f"'{name}' cannot be used in a {entry_point.stage} shader", inst.span)
        try:
            stage_rules.check_entry_point(entry_point, list(inputs_and_outputs))
        except IRError as error:
            raise IRError(f"in '{entry_point.name}': {error.message}", entry_point.span) from None

    def unique(self, what: str) -> None:
        if what in self.interface:
            raise IRError(f"{what} is declared twice")
        self.interface.add(what)

    def sizing_override(self, name: str) -> ir.Override:
        if name not in self.overrides or self.overrides[name].type not in (I32, U32):
            raise IRError(f"'{name}' is not an integer override declared before this")
        return self.overrides[name]

    def define(self, value: Value) -> None:
        if value in self.use_counts:
            raise IRError(f"{_named(value)} is defined twice")
        if value.name is not None and not isinstance(value.name, str):
            raise IRError(f"a name is a str or None, not {value.name!r}")
        self.visible[value] = None
        self.use_counts[value] = 0
        if value.type not in self.checked_types:
            self.type(value.type)

    def type(self, type_: Type) -> None:
        if type_ in self.checked_types:
            return
        self.checked_types.add(type_)
        match type_:
            case Struct(members=members):
                for member in members:
                    self.type(member.type)
                stage_rules.check_members(type_)
            case Pointer(store=inner) | Array(inner) | Vector(inner):
                self.type(inner)
        check_type(type_, self.traits)
        for name in sizing_names(type_):
            self.sizing_override(name)

    def leave(self, depth: int) -> None:
        while len(self.visible) > depth:
            self.visible.popitem()

    def parameters(self, block: Block) -> None:
        for parameter in block.parameters:
            if parameter.block is not block:
                raise IRError(f"{_named(parameter)} does not know its block")
            if not _can_be_passed(parameter.type, to_function=isinstance(block.owner, Function)):
                raise IRError(f"a parameter here cannot be {parameter.type}")
            self.define(parameter)

    def block(self, block: Block, place: _Place) -> int:
        """Leaves the block's values visible. Returns how many were when its loop was first continued."""
        self.parameters(block)
        before_continue, previous = len(self.visible), None
        for inst in block:
            if block.owner not in self.continued:
                before_continue = len(self.visible)
            try:
                if inst.block is not block or inst.previous is not previous:
                    raise IRError("the instruction is not linked into its block")
                self.instruction(inst, place)
            except IRError as error:
                raise IRError(error.message, error.span or inst.span) from None
            previous = inst
        if block is not self.module.root and not isinstance(previous, ir.Terminator):
            raise IRError("a block does not end in a terminator", previous.span if previous else None)
        return before_continue

    def instruction(self, inst: Instruction, place: _Place) -> None:
        for index, operand in enumerate(inst.operands):
            if isinstance(operand, Constant):
                if operand.type not in self.checked_types:
                    self.type(operand.type)
                continue
            if operand not in self.visible:
                if not isinstance(operand, Value):
                    raise IRError(f"an operand is a value, such as a Constant, not {operand!r}")
                if isinstance(operand, Instruction) and operand.block is None:
                    raise IRError(f"{_named(operand)} is used, but has been erased or was never inserted")
                raise IRError(f"{_named(operand)} is used where its definition is not visible")
            if operand.type is VOID:
                raise IRError("an instruction that gives no value is used as an operand")
            if (inst, index) not in operand.uses:
                raise IRError(f"the use list of {_named(operand)} lacks a use; use set_operand to change one")
            self.use_counts[operand] += 1
            if type(operand) is ir.Var and operand.block is self.module.root:
                self.note(operand, place)
        self.type(inst.type)
        type_rules.check(inst)
        if place.function is None or type(inst) not in _PLACED_ANYWHERE:
            self.placement(inst, place)
        if isinstance(inst, ir.Terminator):
            self.terminator(inst, place)
        elif isinstance(inst, ir.Control):
            self.control(inst, place)
        self.define(inst)

    def placement(self, inst: Instruction, place: _Place) -> None:
        at_top = inst.block is self.module.root
        derives_pointer = isinstance(inst.type, Pointer) and not isinstance(inst, ir.Var)
        if place.function is None and (derives_pointer or isinstance(inst, _NOT_IN_ROOT)):
            raise IRError("only declarations and override-expressions stand outside a function")
        if isinstance(inst, ir.Override):
            if not at_top or inst.name is None:
                raise IRError("an override has a name, and stands in the root block")
            self.unique(f"the override '{inst.name}'")
            if inst.id is not None:
                if not 0 <= inst.id <= limits.OVERRIDE_ID or inst.derived:
                    raise IRError(
                        f"an override's id is from 0 to {limits.OVERRIDE_ID}, and a derived one has none"
                    )
                self.unique(f"the override id {inst.id}")
            self.overrides[inst.name] = inst
        elif isinstance(inst, ir.Var):
            space = inst.type.space
            if not (place.function if space is Space.FUNCTION else at_top):
                raise IRError(f"a {space} variable cannot be declared here")
            declaration_rules.check_variable(inst)
            if space.is_bound:
                self.unique(f"the binding '{inst.name}'")
        elif isinstance(inst, ir.Call):
            if inst.callee not in self.functions or inst.callee.stage:
                raise IRError(f"'{inst.callee.name}' is an entry point, or is not in the module")
            self.note(inst, place)
        elif isinstance(inst, ir.Builtin):
            self.builtin(inst, place)
        elif isinstance(inst, ir.Discard):
            self.note(inst, place)
        elif isinstance(inst, ir.Mention) and not self.in_root(inst.operand):
            raise IRError("only a module's variables and overrides are mentioned")

    def in_root(self, value: Value) -> bool:
        inst = value.owner if isinstance(value, Result) else value
        return isinstance(inst, Instruction) and inst.block is self.module.root

    def note(self, inst: Instruction, place: _Place) -> None:
        self.notable.setdefault(place.function, {})[inst] = None

    def builtin(self, inst: ir.Builtin, place: _Place) -> None:
        entry = builtins.lookup(inst.builtin)
        assert entry is not None
        for part in inst.template:
            if isinstance(part, Type):
                self.type(part)
        if place.function is None and not entry.const:
            raise IRError(f"'{inst.builtin}' cannot be part of an override-expression")
        if entry.const_arguments or entry.const_names:
            overload = builtins.resolve(inst.builtin, tuple(_types(inst.operands)))
            for index in entry.constant_positions(overload):
                if not isinstance(inst.operands[index], Constant):
                    raise IRError(f"argument {index + 1} of '{inst.builtin}' must be a constant")
            known = [value.data if isinstance(value, Constant) else None for value in inst.operands]
            try:
                builtins.check_constant_arguments(inst.builtin, overload, known)
            except builtins.EvaluationError as error:
                raise IRError(str(error)) from None
        if len(entry.stages) < 3:
            self.note(inst, place)

    def control(self, inst: ir.Control, place: _Place) -> None:
        outer = len(self.visible)
        if any(block.owner is not inst for block in inst.blocks):
            raise IRError("a block does not know its owner")
        if isinstance(inst, ir.Loop):
            self.leave(self.block(inst.body, place._replace(breaks=inst, continues=inst)))
            self.block(inst.continuing, _Place(place.function, in_continuing=True))
            self.leave(outer)
        else:
            for block in inst.blocks:
                if block.parameters:
                    raise IRError("only a loop's blocks have parameters")
                self.block(block, place._replace(breaks=inst) if isinstance(inst, ir.Switch) else place)
                self.leave(outer)
        for result in inst.results:
            if result.owner is not inst or not is_constructible(result.type):
                raise IRError(f"{_named(result)} of type {result.type} cannot be a result here")
            self.define(result)

    def terminator(self, inst: ir.Terminator, place: _Place) -> None:
        if inst.next is not None:
            raise IRError("a terminator is followed by more instructions")
        parent = inst.parent
        ends_continuing = isinstance(parent, ir.Loop) and inst.block is parent.continuing
        expected: Sequence[Type]
        match inst:
            case ir.Next() if isinstance(parent, ir.Loop) and ends_continuing:
                expected = _types(parent.body.parameters)
            case ir.BreakIf() if isinstance(parent, ir.Loop) and ends_continuing:
                expected = [BOOL, *_types(parent.body.parameters), *_types(parent.results)]
            case _ if ends_continuing:
                raise IRError("a continuing block ends in next or break_if")
            case ir.Yield() if isinstance(parent, ir.If):
                expected = _types(parent.results)
            case ir.Break() if place.breaks:
                expected = _types(place.breaks.results)
            case ir.Continue() if place.continues:
                expected = _types(place.continues.continuing.parameters)
                self.continued.add(place.continues)
            case ir.Return() if place.function and not place.in_continuing:
                expected = [] if place.function.return_type is VOID else [place.function.return_type]
            case ir.Unreachable() if place.function:
                expected = []
            case _:
                raise IRError(f"'{type(inst).__name__.lower()}' has nowhere to go from here")
        type_rules.expect(f"this '{type(inst).__name__.lower()}'", inst.operands, expected)


class _DeclarationVerifier(_Verifier):
    def block(self, block: Block, place: _Place) -> int:
        self.parameters(block)
        checked, root = self.checked_types, self.module.root
        for inst in block.walk():
            try:
                for value in (inst, *inst.operands):
                    if value.type not in checked:
                        self.type(value.type)
                    if type(value) is ir.Var and value.block is root and value is not inst:
                        self.note(value, place)
                if place.function is None or type(inst) not in _PLACED_ANYWHERE:
                    self.placement(inst, place)
            except IRError as error:
                raise IRError(error.message, error.span or inst.span) from None
        self.use_counts.clear()  # Uses are not counted here.
        return 0


def _can_be_passed(type_: Type, to_function: bool) -> bool:
    """A loop passes only plain values to its blocks. A texture is passed by value, never by its pointer."""
    if isinstance(type_, Pointer):
        return to_function and type_.space is not Space.HANDLE
    return is_constructible(type_) or (to_function and is_handle(type_))


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _named(value: Value) -> str:
    return f"%{value.name}" if value.name else f"a value of type {value.type}"

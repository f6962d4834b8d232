"""The scope of one function: its parameters, its values, and the variables that carry them between blocks."""

from __future__ import annotations

from dataclasses import dataclass

from shaderir import ir
from shaderir.core.types import VOID, Pointer, Type
from shaderir.ir import IRError
from shaderir.spirv_format.grammar import name_of
from shaderir.spirv_read import handles
from shaderir.spirv_read.binary import Instruction
from shaderir.spirv_read.constants import zero
from shaderir.spirv_read.declarations import OWN_SPACES
from shaderir.spirv_read.memory import pointer_to
from shaderir.spirv_read.scope import Globals, Handle, Place, Scope, position, reads
from shaderir.spirv_read.sections import BasicBlock, FunctionText
from shaderir.spirv_read.types import VARIABLE_POINTERS, HandleType, PointerType

_LINE_MARKS = ("Line", "NoLine", "ExtInst")


@dataclass(slots=True)
class Region:
    """A stretch of one IR block. While it is open, the values that were defined in it are visible."""

    is_open: bool = True


class FunctionScope(Scope):
    """SPIR-V sees a value wherever its definition dominates; the IR only until the end of its block.

    A value that is needed later than that goes through a variable, as a phi does. `promote-variables`
    turns both kinds into results and block parameters.
    """

    def __init__(self, globals_: Globals, text: FunctionText, function: ir.Function) -> None:
        self.text, self.function = text, function
        # Declarations are put before this placeholder, so that they come first whenever they are made.
        self._start = ir.Builder(function.body).let(None, position(0))
        super().__init__(globals_, ir.Builder(function.body))
        self.prologue = ir.Builder(function.body, self._start, function.span)
        self.region = Region()
        self._values: dict[int, tuple[ir.Value, Region]] = {}
        self._carriers: dict[int, ir.Var] = {}
        self._phis: dict[int, list[tuple[Instruction, dict[int, int]]]] = {}
        self._bind_parameters()

    def finish(self) -> None:
        self._start.erase()
        self.globals.sections.line = None

    def _bind_parameters(self) -> None:
        parameters = iter(self.function.parameters)
        for _, (type_id, id_), _ in self.text.parameters:
            if handle := _handle_type(self.globals, type_id):
                texture = next(parameters) if handle.image else None
                self.handles[id_] = Handle(texture, next(parameters) if handle.sampler else None)
            elif isinstance((parameter := next(parameters)).type, Pointer):
                self.places[id_] = Place(parameter, parameter.type.store)
            else:
                self.keep(id_, parameter)

    def keep(self, id_: int, value: ir.Value) -> None:
        self._values[id_] = value, self.region

    def value(self, id_: int) -> ir.Value:
        found = self._values.get(id_)
        if found is None:
            return super().value(id_)
        value, region = found
        if region.is_open or not isinstance(value, ir.Instruction | ir.Result):
            return value
        if id_ not in self._carriers:
            at_top = ir.Builder(self.function.body, self.function.body.first, self.function.span)
            carrier = self._carriers[id_] = at_top.var(value.type, name=value.name)
            ir.Builder.after(value.owner if isinstance(value, ir.Result) else value).store(carrier, value)
        return self.b.load(self._carriers[id_])

    def start(self, instruction: Instruction) -> None:
        """Makes this the instruction that errors name, and that new IR is located at."""
        sections = self.globals.sections
        sections.current = instruction
        self.b.span = sections.line or sections.listing.span(instruction.number)

    def read_block(self, block: BasicBlock) -> None:
        """All but its terminator. The first line of source becomes the place of the function too."""
        sections = self.globals.sections
        for instruction in block.instructions:
            opcode, operands, _ = instruction
            self.start(instruction)
            if opcode == "Phi":
                self.define(operands[1], self.types.value_type(operands[0]), self.b.load(self._phi(operands)))
            elif not (opcode in _LINE_MARKS and self._note_line(opcode, operands)):
                self.read(opcode, operands)
            elif sections.line and self.function.span and self.function.span.source is sections.listing:
                self.function.span = self.prologue.span = sections.line
        self.start(block.terminator)

    def _note_line(self, opcode: str, operands: list[int]) -> bool:
        """Says whether the instruction is debug information.

        SPIR-V ends a line's reach with its block. Here it lasts, as it is a better guess than none.
        """
        sections = self.globals.sections
        if opcode != "ExtInst":
            sections.line = sections.files.span(*operands) if operands else None
            return True
        if not sections.is_debug_info(operands[2]):
            return False
        name = name_of("DebugInfo", operands[3])
        if name == "DebugLine" and len(operands) >= 9:
            sections.line = sections.files.span(
                operands[4], self.number(operands[5]), self.number(operands[7])
            )
        elif name == "DebugNoLine":
            sections.line = None
        return True

    def _phi(self, operands: list[int]) -> ir.Var:
        type_id, id_ = operands[:2]
        key = -id_  # The loaded value may need a carrier of its own, which the next round does not overwrite.
        if key not in self._carriers:
            name = self.globals.sections.names.get(id_) or None
            self._carriers[key] = self.prologue.var(self.types.value_type(type_id), name=name)
        return self._carriers[key]

    def pass_phis(self, source: int, target: int) -> None:
        """Stores what the phis of `target` take from `source`."""
        if target not in self._phis:
            self._phis[target] = [
                (phi, dict(zip(phi.operands[3::2], phi.operands[2::2], strict=False)))
                for phi in self.text.blocks[target].instructions
                if phi.opcode == "Phi"
            ]
        sections = self.globals.sections
        branch = sections.current
        for phi, incoming in self._phis[target]:
            sections.current = phi
            if source not in incoming:
                raise IRError(f"it has no value for the branch from %{source}")
            self.b.store(self._phi(phi.operands), self.value(incoming[source]))
        sections.current = branch

    def any_result(self) -> ir.Value | None:
        """What the function returns where SPIR-V never returns from it."""
        return None if self.function.return_type is VOID else zero(self.function.return_type)


def _handle_type(globals_: Globals, type_id: int) -> HandleType | None:
    """Images and samplers are passed by value, also where SPIR-V passes a pointer to one."""
    declared = globals_.types[type_id]
    if isinstance(declared, PointerType):
        declared = globals_.types[declared.pointee]
    return declared if isinstance(declared, HandleType) else None


def function_for(globals_: Globals, id_: int) -> ir.Function:
    """The function with its signature. A new one is added to `globals_.functions`, to be read later."""
    if id_ in globals_.functions:
        return globals_.functions[id_]
    sections = globals_.sections
    if id_ not in sections.functions:
        raise IRError(f"the function %{id_} is missing; is the module cut short?")
    text = sections.functions[id_]
    parameters: list[ir.Parameter] = []
    for _, (type_id, parameter), _ in text.parameters:
        name = sections.names.get(parameter) or None
        parameters += [ir.Parameter(type_, name) for type_ in _parameter_types(globals_, type_id, parameter)]
    result = globals_.types.value_type(text.header.operands[0])
    function = ir.Function(sections.names.get(id_) or f"function_{id_}", parameters, result)
    function.span = sections.span(text.header)
    globals_.functions[id_] = function
    globals_.unread.append(id_)
    globals_.module.functions.append(function)
    return function


def _parameter_types(globals_: Globals, type_id: int, id_: int) -> list[Type]:
    if handle := _handle_type(globals_, type_id):
        return [type_ for type_ in handles.types_of(globals_, id_, handle) if type_]
    declared = globals_.types[type_id]
    if not isinstance(declared, PointerType):
        return [globals_.types.value_type(type_id)]
    stored = globals_.types.value_type(declared.pointee)
    if declared.storage_class not in OWN_SPACES:
        raise IRError(VARIABLE_POINTERS)
    space = OWN_SPACES[declared.storage_class]
    return [Pointer(space, stored, space.default_access)]


@reads("FunctionCall")
def _call(s: Scope, type_id: int, id_: int, callee: int, *operands: int) -> None:
    s.globals.called.add(callee)
    arguments: list[ir.Value] = []
    for operand in operands:
        if s.is_handle(operand):
            arguments += [handles.loaded(s, part) for part in s.handle(operand) if part]
        else:
            arguments.append(pointer_to(s, s.place(operand)) if s.is_pointer(operand) else s.value(operand))
    s.define(id_, s.types.value_type(type_id), s.b.call(function_for(s.globals, callee), *arguments))

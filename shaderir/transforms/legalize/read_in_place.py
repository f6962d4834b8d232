"""WGSL copies an array or a struct to pass it or to name it, and a driver would do so in every invocation.

So the load of such a value moves down to each of its uses, as long as nothing may write the variable on the
way. There it shrinks to the element that is wanted. At a call it moves on into a copy of the function.
"""

from collections.abc import Sequence

from shaderir import ir
from shaderir.core import limits
from shaderir.core.layout import size_of
from shaderir.core.types import Array, Space, Struct, Type
from shaderir.ir.instructions import path_of, root_of
from shaderir.ir.usage import callees_first
from shaderir.transforms.analysis.control import height_of
from shaderir.transforms.analysis.writes import Changes, History, region_of
from shaderir.transforms.budget import Budget
from shaderir.transforms.editing.blocks import remove_functions
from shaderir.transforms.editing.calls import Places, inline, specialize, take_apart
from shaderir.transforms.editing.lowering import holds_array
from shaderir.transforms.registry import transform

_LARGE_STRUCT_BYTES = 256  # A smaller struct without arrays fits in registers, and drivers trim its load.


@transform("read-in-place")
def read_in_place(module: ir.Module) -> None:
    """Reads an element of a module's array or struct from the variable, not from a copy of the whole."""
    instructions = module.walk()
    variables = {root_of(inst.operands[0]) for inst in instructions if _is_large_load(inst)}
    if not variables:
        return
    called = {inst.callee for inst in instructions if isinstance(inst, ir.Call)}
    uncalled = [function for function in module.functions if function not in called]
    budget = Budget(module)
    for inst in instructions:
        if isinstance(inst, ir.Var) and inst.type.space is Space.FUNCTION and _is_large(inst.type.store):
            _read_as_value(inst)
    _inline_getters(module, budget)
    reader = _Reader(module, Changes(module, variables), budget)
    reached, pending = set(uncalled), uncalled
    for function in pending:
        reader.sink_loads(function)
        for inst in function.walk():
            if isinstance(inst, ir.Call) and inst.callee not in reached:
                reached.add(inst.callee)
                pending.append(inst.callee)
    module.functions += reader.copies.values()
    remove_functions(module, set(module.functions) - reached)
    module.functions = callees_first(module.functions)


def _is_large(type_: Type) -> bool:
    return isinstance(type_, Array | Struct) and (holds_array(type_) or size_of(type_) > _LARGE_STRUCT_BYTES)


def _is_large_load(value: ir.Value) -> bool:
    if not isinstance(value, ir.Load) or not _is_large(value.type):
        return False
    variable = root_of(value.pointer)
    return isinstance(variable, ir.Var) and variable.type.space is not Space.FUNCTION


def _read_as_value(variable: ir.Var) -> None:
    """Removes a `var` that starts as a copy of a variable's or a parameter's array, and is only read."""
    copied = variable.initializer
    if copied is None or not _may_be_in_memory(copied):
        return
    pointers: list[ir.Instruction] = [variable]
    loads = []
    for pointer in pointers:
        for user in pointer.users:
            if isinstance(user, ir.Access):
                pointers.append(user)
            elif isinstance(user, ir.Load):
                loads.append(user)
            else:
                return
    for load in loads:
        path = path_of(load.pointer)
        load.replace_with(ir.Builder.before(load).access(copied, *path) if path else copied)
    for pointer in pointers:
        pointer.erase()


def _may_be_in_memory(value: ir.Value) -> bool:
    """Whether the value is a part of a large load, or of what a call may take or give in place of one."""
    source = root_of(value)
    return isinstance(source, ir.Parameter | ir.Call) or _is_large_load(source)


def _inline_getters(module: ir.Module, budget: Budget) -> None:
    """Inlines the functions that only pick an array out of a variable or a parameter, and return it."""
    getter_sizes: dict[ir.Function, int] = {}
    for function in callees_first(module.functions):
        for inst in function.walk():
            match inst:
                case ir.Call(callee) if callee in getter_sizes and budget.take(getter_sizes[callee]):
                    inline(inst)
        end = function.body.last
        gives_array = isinstance(end, ir.Return) and _is_large(function.return_type)
        if end and gives_array and _may_be_in_memory(end.operands[0]) and height_of(function.body) == 0:
            getter_sizes[function] = len(function.walk())


class _Reader:
    def __init__(self, module: ir.Module, changes: Changes, budget: Budget) -> None:
        self.changes = changes
        self.budget = budget
        self.sizes = {function: len(function.walk()) for function in module.functions}
        self.copies: dict[tuple[ir.Function, Places], ir.Function] = {}
        self.history = History()
        self.load_times: dict[ir.Value, int] = {}  # Of the current function's large loads.

    def sink_loads(self, function: ir.Function) -> None:
        inside = self.changes.inside_controls(function)
        self.history, self.load_times = History(), {}
        for inst in function.walk():
            # What a loop changes in one round comes before all that it reads in the next.
            changes = inside[inst] if isinstance(inst, ir.Loop) else self.changes.of(inst)
            self.visit(inst)
            self.history.record(changes)
        for load in self.load_times:
            if isinstance(load, ir.Load) and not load.uses:
                load.erase()

    def visit(self, inst: ir.Instruction) -> None:
        match inst:
            case ir.Load() if _is_large_load(inst):
                self.load_times[inst] = self.history.time
            case ir.Access(ir.Load() as whole, indices) if self.is_current(whole, indices):
                b = ir.Builder.before(inst)
                inst.replace_with(element := b.load(b.access(whole.pointer, *indices)))
                self.visit(element)
            case ir.Call() if any(map(self.is_current, inst.arguments)):
                self.pass_places(inst)
            case ir.Store(_, ir.Load() as whole) | ir.Var(ir.Load() as whole) if self.is_current(whole):
                # Next to its only use, split-array-copies can make the load a copy from place to place.
                inst.set_operand(len(inst.operands) - 1, ir.Builder.before(inst).load(whole.pointer))

    def is_current(self, value: ir.Value, indices: Sequence[ir.Value] = ()) -> bool:
        """Whether the value is a large load, and loading that element of it now would give the same."""
        if not isinstance(value, ir.Load) or value not in self.load_times:
            return False
        region = region_of(value.pointer, indices)
        return not self.changes.may_differ(region, self.history, self.load_times[value])

    def pass_places(self, call: ir.Call) -> None:
        """Calls a copy of the function that loads these arguments itself, if the budget allows for one."""
        b = ir.Builder.before(call)
        parts = [
            take_apart(b, argument.pointer)
            if isinstance(argument, ir.Load) and self.is_current(argument)
            else (None, [argument])
            for argument in call.arguments
        ]
        passed = [value for _, values in parts for value in values]
        key = call.callee, tuple(place for place, _ in parts)
        if len(passed) > limits.PARAMETERS:
            return
        if key not in self.copies:
            if not self.budget.take(self.sizes[call.callee]):
                return
            copy = self.copies[key] = specialize(*key)
            self.sizes[copy] = self.sizes[call.callee]
            self.changes.of_function[copy] = self.changes.of_function[call.callee]
        call.callee = self.copies[key]
        call.set_operands(passed)

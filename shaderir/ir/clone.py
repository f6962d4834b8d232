"""Copies of instructions, functions and modules."""

from shaderir.ir.instructions import Call, Control
from shaderir.ir.nesting import walks_module
from shaderir.ir.values import Block, Function, Instruction, Module, Parameter, Result, Value


def clone_instruction(inst: Instruction, values: dict[Value, Value]) -> Instruction:
    """A detached deep copy. Operands are looked up in `values`, which gains all that the copy defines."""
    copy = inst.with_operands([values.get(operand, operand) for operand in inst.operands])
    values[inst] = copy
    if isinstance(copy, Control):
        copy.results = [Result(result.type, copy, result.name) for result in inst.results]
        values.update(zip(inst.results, copy.results, strict=True))
        copy.blocks = [Block(copy) for _ in inst.blocks]
        for source, target in zip(inst.blocks, copy.blocks, strict=True):
            _fill(target, source, values)
    return copy


def clone_function(function: Function, values: dict[Value, Value] | None = None) -> Function:
    """A copy that calls the same functions, and is in no module yet."""
    copy = Function(function.name)
    vars(copy).update(vars(function), body=copy.body)
    _fill(copy.body, function.body, {} if values is None else values)
    return copy


@walks_module
def clone_module(module: Module) -> Module:
    copy = Module()
    copy.span, copy.source = module.span, module.source
    copy.relaxed_rules, copy.warnings = set(module.relaxed_rules), list(module.warnings)
    values: dict[Value, Value] = {}
    _fill(copy.root, module.root, values)
    functions = {function: clone_function(function, values) for function in module.functions}
    copy.functions = list(functions.values())
    for value in values.values():
        if isinstance(value, Call):
            value.callee = functions.get(value.callee, value.callee)
    return copy


def _fill(target: Block, source: Block, values: dict[Value, Value]) -> None:
    for parameter in source.parameters:
        values[parameter] = target.add_parameter(
            Parameter(parameter.type, parameter.name, parameter.attributes)
        )
    for inst in source:
        target.insert(clone_instruction(inst, values))

"""Pipeline creation: overrides become constants, and the errors that depend on their values are found."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shaderir import ir
from shaderir.core import builtins, limits
from shaderir.core.diagnostics import CompileError, Span
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.layout import size_of
from shaderir.core.stage_io import subgroup_size_fault
from shaderir.core.traits import Traits
from shaderir.core.types import (
    BOOL,
    Array,
    Pointer,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    element_count,
    element_type,
)
from shaderir.core.unwinding import Steps, unwind
from shaderir.ir import type_rules
from shaderir.ir.type_validity import check_type
from shaderir.transforms.analysis.evaluation import evaluate
from shaderir.transforms.editing.retyping import retype
from shaderir.transforms.registry import transform


@transform("substitute-overrides")
def substitute_overrides(module: ir.Module, *, overrides: Mapping[str, float] | None = None) -> None:
    """Replaces each override, and each expression over overrides, with its value or its default."""
    expressions = [inst for inst in module.root if not isinstance(inst, ir.Var)]
    pipeline = _Pipeline(expressions, {} if overrides is None else overrides)
    for function in module.entry_points:
        _settle_sizes(function, pipeline)
    if not expressions:
        return
    changed = _resize(module, pipeline)
    inside = {inst for top in expressions for block in top.blocks for inst in block.walk()} | {*expressions}
    for value in [value for inst in expressions for value in (inst, *inst.results)]:
        for user, index in list(value.uses):
            if user not in inside:
                user.set_operand(index, pipeline.value(value))
                changed[user] = None
    for inst in changed:
        if isinstance(inst, ir.Mention) and isinstance(inst.operand, ir.Constant):
            inst.erase()
        else:
            _check_known_operands(inst)
    for inst in expressions:
        inst.erase()


def _settle_sizes(entry: ir.Function, pipeline: "_Pipeline") -> None:
    sizes = [pipeline.extent(size, "a workgroup size", entry.span) for size in entry.workgroup_size]
    entry.workgroup_size = tuple(sizes)
    if math.prod(sizes) > limits.INVOCATIONS:
        problem = f"a workgroup has {math.prod(sizes):,} invocations; the limit is {limits.INVOCATIONS:,}"
        raise CompileError.at(entry.span, f"with these overrides, {problem}")
    if entry.subgroup_size is not None:
        entry.subgroup_size = pipeline.extent(entry.subgroup_size, "a subgroup size", entry.span)
        if fault := subgroup_size_fault(entry.subgroup_size, sizes[0]):
            raise CompileError.at(entry.span, fault)


class _Pipeline:
    """The values of a module's override-expressions.

    An error is raised only when its value is asked for. So an override that the entry point never reaches
    needs no value, and cannot fail.
    """

    def __init__(self, expressions: list[ir.Instruction], given: Mapping[str, float]) -> None:
        self.named = {inst.name: inst for inst in expressions if isinstance(inst, ir.Override)}
        self.known: dict[ir.Value, ir.Constant] = {}
        settable = {str(inst.name): inst for inst in self.named.values() if not inst.derived}
        keys = settable | {str(inst.id): inst for inst in settable.values() if inst.id is not None}
        if not isinstance(given, Mapping):
            raise ArgumentError(f"overrides are a dict of names to numbers, not {type(given).__name__}")
        for key, number in given.items():
            override = keys.get(str(key))
            if override is None:
                hint = did_you_mean(str(key), keys) or f"; the shader has {', '.join(settable) or 'none'}"
                raise ArgumentError(f"there is no override '{key}'{hint}")
            if override in self.known:
                raise ArgumentError(f"the override '{override.name}' is given twice, by name and by id")
            self.known[override] = _converted(override, number)

    def extent(self, size: int | str, what: str, span: Span | None) -> int:
        if isinstance(size, int):
            return size
        number: int = self.value(self.named[size]).value
        if number < 1:
            raise CompileError.at(span, f"{what} must be at least 1, but the overrides make it {number}")
        return number

    def value(self, value: ir.Value) -> ir.Constant:
        return unwind(self.begin(value), self.begin)

    def begin(self, value: ir.Value) -> ir.Constant | Steps[ir.Value, ir.Constant]:
        if isinstance(value, ir.Constant):
            return value
        return self.known[value] if value in self.known else self.remember(value)

    def remember(self, value: ir.Value) -> Steps[ir.Value, ir.Constant]:
        self.known[value] = yield from self.compute(value)
        return self.known[value]

    def compute(self, value: ir.Value) -> Steps[ir.Value, ir.Constant]:
        match value:
            case ir.Result(owner=ir.If(condition, then, otherwise) as branch):
                end = (then if (yield condition).value else otherwise).last
                assert end is not None
                return (yield end.operands[branch.results.index(value)])
            case ir.Override(None):
                raise CompileError.at(
                    value.span, f"the override '{value.name}' has no default; give it a value"
                )
            case ir.Override(ir.Value() as default):
                return (yield default)
        assert isinstance(value, ir.Instruction)
        operands = []
        for operand in value.operands:
            operands.append((yield operand))
        try:
            result = _evaluate_strictly(value, operands)
        except builtins.EvaluationError as error:
            raise CompileError.at(value.span, f"with these overrides, {error}") from None
        if result is None:
            raise CompileError.at(value.span, "this cannot be evaluated when the pipeline is created")
        return result


def _converted(override: ir.Override, number: Any) -> ir.Constant:
    """The number in the override's type. As in WebGPU, non-zero is true and integers are truncated."""
    scalar = override.type
    assert isinstance(scalar, Scalar)
    exact: Any = number.item() if isinstance(number, np.generic) else number
    if not isinstance(exact, int | float) or not -math.inf < exact < math.inf:
        raise ArgumentError(f"the override '{override.name}' takes a finite number, not {number!r}")
    if scalar is BOOL:
        return ir.Constant.of(BOOL, bool(exact))
    if scalar.is_float:
        fits = abs(exact) < (scalar.max + 2 ** scalar.max.bit_length()) // 2  # What rounds to a finite value.
    else:
        exact = int(exact)
        fits = scalar.min <= exact <= scalar.max
    if not fits:
        raise ArgumentError(f"the override '{override.name}' has type {scalar}, which cannot hold {number}")
    return ir.Constant.of(scalar, float(exact) if scalar.is_float else exact)


def _operation(inst: ir.Instruction) -> ir.Op | str | None:
    if isinstance(inst, ir.Builtin):
        return inst.builtin
    return inst.op if isinstance(inst, ir.Binary | ir.Unary) else None


def _evaluate_strictly(inst: ir.Instruction, operands: list[ir.Constant]) -> ir.Constant | None:
    if isinstance(inst, ir.Convert | ir.Bitcast):
        cast = builtins.convert if isinstance(inst, ir.Convert) else builtins.bitcast
        return ir.Constant(inst.type, cast(operands[0].data, operands[0].type, inst.type, strict=True))
    if (name := _operation(inst)) and (entry := builtins.lookup(name)) and entry.const:
        overload = builtins.resolve(name, tuple(operand.type for operand in operands))
        data = builtins.evaluate(name, overload, [operand.data for operand in operands], strict=True)
        return ir.Constant(inst.type, data)
    if isinstance(inst, ir.Access):
        _check_indices(inst.base.type, operands[1:])
    return evaluate(inst, operands)


def _resize(module: ir.Module, pipeline: _Pipeline) -> dict[ir.Instruction, None]:
    """Puts numbers in the place of overrides in types. Returns the users of what it has resized."""
    traits = Traits()

    def sized(type_: Type, span: Span | None) -> Type:
        if isinstance(type_, Array) and isinstance(type_.count, str):
            type_ = replace(type_, count=pipeline.extent(type_.count, "an array's count", span))
        elif isinstance(type_, SubgroupMatrix):
            sides = [pipeline.extent(side, "a subgroup matrix's side", span) for side in type_.sides]
            type_ = SubgroupMatrix.of(type_.role, type_.element, *sides)
        if isinstance(type_, Array) and size_of(type_) > limits.TYPE_SIZE:
            raise ir.IRError(
                f"{type_} takes {size_of(type_):,} bytes; the limit is {limits.TYPE_SIZE:,}", span
            )
        if isinstance(type_, Struct | SubgroupMatrix):
            check_type(type_, traits)
        return type_

    try:
        users = retype(module, sized)
        for inst in users:
            if isinstance(inst, ir.Builtin):
                type_rules.check(inst)  # The sides of a product's matrices must turn out to agree.
    except ir.IRError as error:
        raise CompileError.at(error.span or module.span, f"with these overrides, {error.message}") from None
    return dict.fromkeys(users)


def _check_known_operands(inst: ir.Instruction) -> None:
    try:
        if isinstance(inst, ir.Access):
            _check_indices(inst.base.type, inst.indices)
        elif (name := _operation(inst)) and builtins.has_constant_checks(name):
            template = inst.template if isinstance(inst, ir.Builtin) else ()
            overload = builtins.resolve(name, tuple(operand.type for operand in inst.operands), template)
            known = [operand.data if isinstance(operand, ir.Constant) else None for operand in inst.operands]
            builtins.check_constant_arguments(name, overload, known, template)
    except builtins.EvaluationError as error:
        raise CompileError.at(inst.span, f"with these overrides, {error}") from None


def _check_indices(base: Type, indices: list[ir.Value] | list[ir.Constant]) -> None:
    current = base.store if isinstance(base, Pointer) else base
    for index in indices:
        position = index.value if isinstance(index, ir.Constant) else 0
        if not 0 <= position < (element_count(current) or math.inf):
            raise builtins.EvaluationError(f"index {position} is out of range for {current}")
        current = element_type(current, position)

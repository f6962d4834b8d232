"""The values of instructions whose operands are constants, as they would be at run time."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from shaderir import ir
from shaderir.core import builtins, constants
from shaderir.core.constants import Data
from shaderir.core.layout import size_of
from shaderir.core.types import Array, Struct, SubgroupMatrix, Type, element_count, element_type, shape_of
from shaderir.ir.intrinsics import CONVERT, INTRINSICS

# `array(a, a)` doubles a constant in one instruction, so a few of them could make one of any size. A new
# constant may take this many bytes, and some more for each operand that it is written with.
_LARGEST_BYTES, _LARGEST_BYTES_PER_OPERAND = 1024, 64


def evaluate(inst: ir.Instruction, operands: Sequence[ir.Value]) -> ir.Constant | None:
    """What the instruction gives for these operands, if that is known and WGSL can write it down."""
    if not operands or not isinstance(operands[0], ir.Constant):
        return None  # By far the most common case, so it is tested first.
    known = [operand for operand in operands if isinstance(operand, ir.Constant)]
    if len(known) < len(operands) or isinstance(inst.type, SubgroupMatrix):
        return None
    match inst:
        case ir.Binary(op) | ir.Unary(op):
            return operate(op, inst.type, *known)
        case ir.Builtin(name):
            return operate(name, inst.type, *known)
        case ir.Intrinsic(opcode):
            return operate(INTRINSICS[opcode], inst.type, *known)
        case ir.Convert():
            return operate(CONVERT, inst.type, *known)
        case ir.Bitcast():
            return operate("bitcast", inst.type, *known)
        case ir.Let():
            return known[0]
        case ir.Access():
            return _element(known[0], known[1:])
        case ir.Swizzle(components=components):
            return ir.Constant(inst.type, np.asarray(known[0].data)[list(components)])
        case ir.Construct() if size_of(inst.type) <= _LARGEST_BYTES_PER_OPERAND * len(known) + _LARGEST_BYTES:
            return _composite(inst.type, known)
    return None


@lru_cache(maxsize=4096)  # Unrolled loops ask for the same few sums over and over.
def operate(operation: ir.Op | str, result: Type, *operands: ir.Constant) -> ir.Constant | None:
    """Applies an operator, a builtin, CONVERT or "bitcast"."""
    if operation in (CONVERT, "bitcast"):
        cast = builtins.convert if operation == CONVERT else builtins.bitcast
        data = cast(operands[0].data, operands[0].type, result, strict=False)
    elif (entry := builtins.lookup(operation)) and entry.const:
        overload = builtins.resolve(operation, tuple(operand.type for operand in operands))
        data = builtins.evaluate(operation, overload, [operand.data for operand in operands], strict=False)
    else:
        return None
    return ir.Constant(result, data) if _is_finite(data) else None


def _is_finite(data: Data) -> bool:
    if isinstance(data, tuple):
        return all(map(_is_finite, data))
    return data is None or data.dtype.kind != "f" or bool(np.isfinite(data).all())


def _element(composite: ir.Constant, indices: Sequence[ir.Constant]) -> ir.Constant | None:
    type_, data = composite.type, composite.data
    for index in indices:
        if not 0 <= index.value < (element_count(type_) or 0):
            return None
        type_, data = element_type(type_, index.value), constants.element(type_, data, index.value)
    return ir.Constant(type_, data)


def _composite(type_: Type, parts: Sequence[ir.Constant]) -> ir.Constant:
    data: list[Any] = [part.data for part in parts]
    if isinstance(type_, Array | Struct):
        return ir.Constant(type_, constants.compose(type_, data))
    return ir.Constant(type_, np.resize(np.concatenate(data, axis=None), shape_of(type_)))

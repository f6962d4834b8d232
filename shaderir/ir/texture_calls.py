"""Reads the calls of texture functions."""

from shaderir.core import builtins
from shaderir.core.types import Texture
from shaderir.ir.instructions import Builtin, Call, Load, root_of
from shaderir.ir.usage import callees_first
from shaderir.ir.values import Function, Instruction, Value


def texture_of(inst: Instruction) -> Texture | None:
    """The type of the texture that a builtin call works on, if it is a call of a texture function."""
    if isinstance(inst, Builtin):
        for operand in inst.operands[:2]:  # Only textureGather's component comes before the texture.
            if isinstance(operand.type, Texture):
                return operand.type
    return None


def named_arguments(call: Builtin) -> dict[str, Value]:
    """A texture function's arguments in order, under the names that WGSL's spec gives its parameters."""
    overload = builtins.resolve(call.builtin, tuple(operand.type for operand in call.operands))
    return dict(zip(overload.names, call.operands, strict=True))


def source_of(handle: Value) -> Value:
    """The variable or parameter that a texture or sampler comes from."""
    root = root_of(handle)
    return root_of(root.pointer) if isinstance(root, Load) else root


def sampled_pairs(entry_point: Function) -> list[tuple[Value, Value]]:
    """The variables of each texture and sampler that meet in one call, in the order of first use."""
    # Within a function, either half of a pair may be a parameter, which its callers replace.
    pairs: dict[Function, dict[tuple[Value, Value], None]] = {}
    for function in callees_first([entry_point]):
        found = pairs[function] = {}
        for inst in function.walk():
            if isinstance(inst, Call):
                given: dict[Value, Value] = dict(zip(inst.callee.parameters, inst.arguments, strict=True))
                for pair in pairs[inst.callee]:
                    texture, sampler = (source_of(given.get(half, half)) for half in pair)
                    found[texture, sampler] = None
            elif isinstance(inst, Builtin) and texture_of(inst):
                arguments = named_arguments(inst)
                if "s" in arguments:
                    found[source_of(arguments["t"]), source_of(arguments["s"])] = None
    return list(pairs[entry_point])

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


def sampled_pairs(entry_point: Function) -> frozenset[tuple[str, str]]:
    """The names of the texture and sampler variables that the entry point uses together."""
    pairs: dict[Function, set[tuple[Value, Value]]] = {}  # Of variables, and of the function's parameters.
    for function in callees_first([entry_point]):
        found = pairs[function] = set()
        for inst in function.walk():
            if isinstance(inst, Call):
                given: dict[Value, Value] = dict(zip(inst.callee.parameters, inst.arguments, strict=True))
                for texture, sampler in pairs[inst.callee]:
                    found.add(
                        (source_of(given.get(texture, texture)), source_of(given.get(sampler, sampler)))
                    )
            elif (
                isinstance(inst, Builtin) and texture_of(inst) and "s" in (arguments := named_arguments(inst))
            ):
                found.add((source_of(arguments["t"]), source_of(arguments["s"])))
    return frozenset((str(texture.name), str(sampler.name)) for texture, sampler in pairs[entry_point])

"""Reads the calls of texture functions."""

from shaderir.core import builtins
from shaderir.core.types import Texture
from shaderir.ir.instructions import Builtin, Load, root_of
from shaderir.ir.values import Instruction, Value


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

"""The part of the pass bounds-checks that keeps a texel's address inside its texture.

Sampling needs nothing: the sampler decides what lies beyond an edge, and Vulkan clamps levels and layers.
"""

from shaderir import ir
from shaderir.core.types import I32, U32, Vector, scalar_of, with_scalar
from shaderir.ir import Builder, Op, Value
from shaderir.ir.texture_calls import named_arguments
from shaderir.transforms.editing.lowering import unsigned

# For each part of a texel's address, the function that gives its limit. The level comes first, as the limit
# of the coordinates depends on it.
_LIMITS = {
    "level": "textureNumLevels",
    "array_index": "textureNumLayers",
    "sample_index": "textureNumSamples",
    "coords": "textureDimensions",
}


def clamp_address(call: ir.Builtin) -> None:
    """A textureLoad or textureDimensions that is out of range takes the nearest texel or level."""
    b, arguments = Builder.before(call), named_arguments(call)
    for name in _LIMITS:
        if name in arguments and not _is_zero(arguments[name]):
            index = arguments[name]
            if scalar_of(index.type) is I32:
                index = b.bitcast(with_scalar(index.type, U32), b.builtin("max", index, 0))
            arguments[name] = b.builtin("min", index, b.binary(Op.SUB, _limit(b, name, arguments), 1))
    call.set_operands(arguments.values())


def guard_store(call: ir.Builtin) -> None:
    """A textureStore that is out of range does nothing."""
    b, arguments = Builder.before(call), named_arguments(call)
    inside: Value = b.binary(Op.LT, unsigned(b, arguments["coords"]), _limit(b, "coords", arguments))
    if isinstance(inside.type, Vector):
        inside = b.builtin("all", inside)
    if "array_index" in arguments:
        has_layer = b.binary(
            Op.LT, unsigned(b, arguments["array_index"]), _limit(b, "array_index", arguments)
        )
        inside = b.binary(Op.AND, inside, has_layer)
    with b.when(inside):
        b.insert(call)


def _is_zero(index: Value) -> bool:
    """No texture is empty, so that index is always in range."""
    return isinstance(index, ir.Constant) and index.value == 0


def _limit(b: Builder, name: str, arguments: dict[str, Value]) -> Value:
    level = [arguments["level"]] if name == "coords" and "level" in arguments else []
    return b.builtin(_LIMITS[name], arguments["t"], *level)

"""Arrays of buffers, textures or samplers on one binding, which SPIR-V has and WGSL does not.

The caller gives a list. From here on each element is a binding of its own, named as `parts[2]`.
"""

from dataclasses import replace
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.host.bindings import Binding
from shaderir.host.shader import Shader


def elements(binding: Binding) -> list[Binding]:
    """A binding for each descriptor in an array of them, or else just this one."""
    if binding.count == 1:
        return [binding]
    return [replace(binding, name=f"{binding.name}[{index}]", count=1) for index in range(binding.count)]


def spread(binding: Binding, arguments: dict[str, Any]) -> None:
    """Adds an argument for each element of the array."""
    names = [element.name for element in elements(binding)]
    arguments.update(zip(names, _values(binding, arguments), strict=True))


def with_lengths(shader: Shader, arguments: dict[str, Any]) -> Shader:
    """The shader, where each array that it leaves open has the length of its argument."""
    bindings = []
    for binding in shader.bindings:
        if not binding.count:
            values = _values(binding, arguments)
            binding = replace(binding, count=len(values))
            if len(values) == 1:  # It is now an ordinary binding.
                arguments[binding.name] = values[0]
        bindings.append(binding)
    return replace(shader, bindings=tuple(bindings))


def _values(binding: Binding, arguments: dict[str, Any]) -> list[Any]:
    values = arguments[binding.name]
    if not isinstance(values, list | tuple) or not values or binding.count not in (0, len(values)):
        count = binding.count or "one or more"
        raise ArgumentError(f"'{binding.name}' needs a list of {count} values, each for {binding.type}")
    return list(values)

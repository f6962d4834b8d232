"""Every operator that a node can name: its shape rule, and its implementation on each backend."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.graph import reference
from shaderir.graph.builtin_operators import BUILTINS
from shaderir.graph.user_kernels import WgslKernel

BACKENDS = ("vulkan", "numpy")


class Definition(NamedTuple):
    name: str
    infer: Callable[..., Any]
    backends: Mapping[str, Any]


_definitions = {
    name: Definition(
        name, builtin.infer, {"vulkan": builtin.vulkan, "numpy": reference.widened(reference.FUNCTIONS[name])}
    )
    for name, builtin in BUILTINS.items()
}


def operators() -> Mapping[str, Definition]:
    """The registered operators, by name."""
    return MappingProxyType(dict(_definitions))


def register_operator(
    name: str,
    infer: Callable[..., Any],
    *,
    vulkan: WgslKernel | str | None = None,
    numpy: Callable[..., Any] | None = None,
    replace: bool = False,
) -> None:
    """Adds an operator for graphs to use.

    `infer(*inputs, **attributes)` takes a `Spec` for each input and returns one, or a list with one
    for each output; it raises ValueError to refuse. `vulkan` is a `WgslKernel`, or just its source.
    `numpy(*arrays, **attributes)` returns an array or a list of them.
    """
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"an operator's name must be a string, not {name!r}")
    if name in BUILTINS:
        raise ArgumentError(f"{name!r} is a built-in operator; choose another name")
    if name in _definitions and not replace:
        raise ArgumentError(f"operator {name!r} is already registered; pass replace=True to replace it")
    if not callable(infer) or not (numpy is None or callable(numpy)):
        raise ArgumentError(f"operator {name!r}: infer and numpy must be functions")
    kernel = vulkan if vulkan is None or isinstance(vulkan, WgslKernel) else WgslKernel(vulkan)
    backends = {backend: given for backend, given in zip(BACKENDS, (kernel, numpy), strict=True) if given}
    if not backends:
        raise ArgumentError(f"operator {name!r} needs an implementation: vulkan=, numpy= or both")
    _definitions[name] = Definition(name, infer, backends)


def unregister_operator(name: str) -> None:
    """Removes a user's operator. Graphs that are already compiled keep it."""
    if find(name).name in BUILTINS:
        raise ArgumentError(f"{name!r} is a built-in operator, and stays")
    del _definitions[name]


def find(name: str) -> Definition:
    if not isinstance(name, str) or name not in _definitions:
        hint = did_you_mean(str(name).lower(), _definitions) or "; register_operator adds one"
        raise ArgumentError(f"there is no operator {name!r}{hint}")
    return _definitions[name]

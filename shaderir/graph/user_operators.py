"""The public face of the operator registry: what it holds, and adding one's own operators to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.graph.user_kernels import WgslKernel
from shaderir.ops.definition import BUILT_IN, REGISTRY, Input, Operator, Spec, as_list, find, register
from shaderir.ops.dtypes import STORABLE

BACKENDS = ("vulkan", "numpy")
# Users may take any other name. So when a release adds an operator, programs that have their own keep it.
_RESERVED = frozenset(
    """add addmm divide eltwise flatten gelu identity linear matmul matrix_transpose multiply negative relu
    reshape sigmoid softmax split subtract tanh transpose""".split()  # noqa: SIM905
)
_ANY_ARRAYS = (Input("inputs", STORABLE, group=None, repeated=True),)


class Definition(NamedTuple):
    """A read-only view of an operator: its shape rule, and its implementation on each backend."""

    name: str
    infer: Callable[..., Any]
    backends: Mapping[str, Any]


def operators() -> Mapping[str, Definition]:
    """The registered operators, by name."""
    return MappingProxyType({name: _view_of(operator) for name, operator in REGISTRY.items()})


def backends_of(operator: Operator) -> dict[str, Any]:
    implementations = zip(BACKENDS, (operator.plan, operator.reference), strict=True)
    return {backend: function for backend, function in implementations if function}


def register_operator(
    name: str,
    infer: Callable[..., Any],
    *,
    vulkan: WgslKernel | str | None = None,
    numpy: Callable[..., Any] | None = None,
    replace: bool = False,
) -> None:
    """Adds an operator for graphs to use. It hides a built-in one of that name, unless the name is reserved.

    `infer(*inputs, **attributes)` takes a `Spec` for each input and returns one, or a list with one
    for each output; it raises ValueError to refuse. `vulkan` is a `WgslKernel`, or just its source.
    `numpy(*arrays, **attributes)` returns an array or a list of them.
    """
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"an operator's name must be a string, not {name!r}")
    if name in _RESERVED:
        raise ArgumentError(f"{name!r} is a built-in operator; choose another name")
    if name in REGISTRY and not REGISTRY[name].built_in and not replace:
        raise ArgumentError(f"operator {name!r} is already registered; pass replace=True to replace it")
    if not callable(infer) or not (numpy is None or callable(numpy)):
        raise ArgumentError(f"operator {name!r}: infer and numpy must be functions")
    kernel = vulkan if vulkan is None or isinstance(vulkan, WgslKernel) else WgslKernel(vulkan)
    if kernel is None and numpy is None:
        raise ArgumentError(f"operator {name!r} needs an implementation: vulkan=, numpy= or both")
    register(Operator(name, _ANY_ARRAYS, infer, kernel, numpy, built_in=False))


def unregister_operator(name: str) -> None:
    """Removes a user's operator. Graphs that are already compiled keep it."""
    if find(name).built_in:
        raise ArgumentError(f"{name!r} is a built-in operator, and stays")
    if name in BUILT_IN:
        REGISTRY[name] = BUILT_IN[name]
    else:
        del REGISTRY[name]


def _view_of(operator: Operator) -> Definition:
    if not operator.built_in:
        return Definition(operator.name, operator.infer, backends_of(operator))
    # A built-in operator's own rules take checked arguments, so the view puts the checks in front.
    backends = {"vulkan": operator.plan, "numpy": partial(_evaluate, operator)}
    return Definition(operator.name, partial(_infer, operator), backends)


def _infer(operator: Operator, /, *inputs: Spec, **attributes: Any) -> list[Spec]:
    return as_list(operator.result(operator.checked_inputs(inputs), operator.checked_attributes(attributes)))


def _evaluate(operator: Operator, /, *inputs: Any, **attributes: Any) -> Any:
    outputs = operator.evaluate(inputs, operator.checked_attributes(attributes))
    return outputs if len(outputs) > 1 else outputs[0]

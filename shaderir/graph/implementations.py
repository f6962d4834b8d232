"""The ways in which an operator can run on Vulkan, which decide what it fuses with."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from shaderir.ops.elementwise import Rule
from shaderir.ops.formulas import Term
from shaderir.ops.tensors import Tensor


class Planned(NamedTuple):
    """`plan(planner, *tensors, **attributes)` adds dispatches, or just returns views."""

    plan: Callable[..., Tensor | list[Tensor]]


class Elementwise(NamedTuple):
    """Arithmetic that joins a formula. `unfused` plans a node with more inputs than a kernel takes."""

    rule: Rule
    unfused: Callable[..., Tensor] | None = None


class Product(NamedTuple):
    """A matrix product of two inputs, which `finish(formula, product, rest, **attributes)` completes."""

    factors: slice
    rest: slice
    finish: Callable[..., Term]
    transposes_right: bool = False

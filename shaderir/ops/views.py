"""Views of tensors that operators share, and expressions that read their tensors through a view."""

from __future__ import annotations

from collections.abc import Callable

from shaderir.ops.expression import Expression, Load, nodes_of, substituted
from shaderir.ops.plan.tensor import Tensor


def with_trailing_axes(tensor: Tensor, count: int) -> Tensor:
    """With `count` more axes of length 1, so that it broadcasts along an earlier axis."""
    return tensor.viewed(tensor.shape + (1,) * count, tensor.strides + (0,) * count)


def split_axis(tensor: Tensor, axis: int, parts: int) -> Tensor:
    """The tensor with one axis as two, of which the first counts equal parts."""
    each = tensor.shape[axis] // parts
    return tensor.sliced(axis, 0, each).with_axis(axis, parts, each * tensor.strides[axis])


def with_views(expression: Expression, view: Callable[[Tensor], Tensor]) -> Expression:
    """The expression for a result that is seen through `view`: it loads each tensor through it too."""
    loads = [node for node in nodes_of(expression) if isinstance(node, Load)]
    return substituted(expression, {load: Load(view(load.tensor)) for load in loads})

"""Operands while a plan is made: strided views of numbered buffers, with no data behind them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from shaderir.host import strides as views
from shaderir.host.strides import Shape
from shaderir.ops.dtypes import DType


class Tensor(NamedTuple):
    """Strides and offset count elements and are never negative. A broadcast axis has stride 0."""

    buffer: int
    shape: Shape
    strides: Shape
    offset: int
    dtype: DType
    constant: bool = False  # The same in every run, so work on it alone is done once.
    loader: Any = None  # The `Loader` that stands in for a buffer. Only a factor of a product has one.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def extent(self) -> int:
        """The number of elements from the first to the last, with the gaps."""
        return views.extent(self.shape, self.strides, 1)

    @property
    def contiguous(self) -> bool:
        return views.is_contiguous(self.shape, self.strides, 1)

    def viewed(self, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
        return Tensor(self.buffer, tuple(shape), tuple(strides), *self[3:])

    def permuted(self, axes: Sequence[int]) -> Tensor:
        return self.viewed([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def swapped(self, first: int = -1, second: int = -2) -> Tensor:
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.permuted(axes)

    def sliced(self, axis: int, start: int, stop: int) -> Tensor:
        shape = list(self.shape)
        shape[axis] = min(stop, shape[axis]) - start
        return self._replace(shape=tuple(shape), offset=self.offset + start * self.strides[axis])

    def with_axis(self, axis: int, length: int = 1, stride: int = 0) -> Tensor:
        """The tensor with one more axis, whose place in the result is `axis`."""
        at = axis % (self.ndim + 1)
        shape, strides = self.shape, self.strides
        return self.viewed((*shape[:at], length, *shape[at:]), (*strides[:at], stride, *strides[at:]))

    def broadcast_to(self, shape: Shape) -> Tensor:
        return self.viewed(shape, views.broadcast_strides(self.shape, self.strides, shape))

    def reshaped(self, shape: Shape) -> Tensor | None:
        """The same elements in another shape, or None where that takes a copy."""
        strides = views.reshaped(self.shape, self.strides, shape, 1)
        return None if strides is None else self.viewed(shape, strides)


def merge_axes(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Tensors of one shape, without axes of length 1, and with neighbours merged where all allow it."""
    shape, layouts = views.merged_axes(tensors[0].shape, [tensor.strides for tensor in tensors])
    return [tensor.viewed(shape, strides) for tensor, strides in zip(tensors, layouts, strict=True)]


def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


def power_of_two_from(least: int) -> int:
    return 1 << (least - 1).bit_length()


def power_of_two_within(most: int) -> int:
    return 1 << (max(most, 1).bit_length() - 1)

"""Operands while a plan is made: strided views of numbered buffers, with no data behind them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shaderir.device import strides as views

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]

F16, F32, I32, U32 = map(np.dtype, ("float16", "float32", "int32", "uint32"))
WGSL_TYPES: dict[DType, str] = {F32: "f32", F16: "f16", I32: "i32", U32: "u32"}
FLOATS = (F32, F16)
NUMBERS = tuple(WGSL_TYPES)


class Tensor(NamedTuple):
    """Strides and offset count elements and are never negative. A broadcast axis has stride 0."""

    buffer: int
    shape: Shape
    strides: Shape
    offset: int
    dtype: DType
    constant: bool = False  # The same in every run, so work on it alone is done once.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def extent(self) -> int:
        """The number of elements from the first to the last, with the gaps."""
        return extent_of(self.shape, self.strides)

    @property
    def contiguous(self) -> bool:
        dense = dense_strides(self.shape)
        return all(n == 1 or s == d for n, s, d in zip(self.shape, self.strides, dense, strict=True))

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

    def broadcast_to(self, shape: Shape) -> Tensor:
        kept = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.viewed(shape, [0] * (len(shape) - self.ndim) + kept)

    def viewed(self, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
        return self._replace(shape=tuple(shape), strides=tuple(strides))

    def reshaped(self, shape: Shape) -> Tensor | None:
        """The same elements in another shape, or None where that takes a copy."""
        if self.size <= 1:
            return self.viewed(shape, dense_strides(shape))
        strides = views.reshaped(self.shape, self.strides, shape, 1)
        return None if strides is None else self.viewed(shape, strides)


def dense_strides(shape: Shape) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def extent_of(shape: Shape, strides: Shape) -> int:
    return 0 if 0 in shape else 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))


def merge_axes(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Tensors of one shape, without axes of length 1, and with neighbours merged where all allow it."""
    shape: list[int] = []
    columns: list[list[int]] = []
    for axis, n in enumerate(tensors[0].shape):
        if n == 1:
            continue
        strides = [tensor.strides[axis] for tensor in tensors]
        if columns and columns[-1] == [stride * n for stride in strides]:
            shape[-1] *= n
            columns[-1] = strides
        else:
            shape.append(n)
            columns.append(strides)
    return [tensor.viewed(shape, [column[i] for column in columns]) for i, tensor in enumerate(tensors)]


def ceil_div(total: int, part: int) -> int:
    return -(-total // part)

"""Every matrix product in one form, in which batches, transposes and pieces are all changes of view."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.ops.operands import broadcast_shape
from shaderir.ops.tensors import Shape, Tensor, merge_axes

MAX_EPILOGUE_OPERANDS = 4
MAX_EPILOGUE_SCALARS = 4
M, N, K = -3, -2, -1


class Epilogue(NamedTuple):
    """What becomes of each sum before it is stored.

    `body` is that of `fn epilogue(x: Acc, e0: Acc, ..., s0: Acc, ...) -> Acc`, where the `e` are the
    elements of `operands`, which broadcast to the result, and the `s` are `scalars`, which may change
    with no new compile. `helpers` is more WGSL for it to call.
    """

    body: str = "return x;"
    operands: tuple[Tensor, ...] = ()
    scalars: tuple[float, ...] = ()
    helpers: str = ""


class Product(NamedTuple):
    """All tensors have the axes (*batch, m, n, k), with stride 0 along those that they lack.

    For `out` and the epilogue's operands the length of k is 1.
    """

    a: Tensor
    b: Tensor
    out: Tensor
    epilogue: Epilogue

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.a, self.b, self.out, *self.epilogue.operands

    @property
    def batch(self) -> Shape:
        return self.a.shape[:M]

    @property
    def matrices(self) -> int:
        return prod(self.batch)

    @property
    def sizes(self) -> Shape:
        """m, n and k."""
        return self.a.shape[M:]

    def with_tensors(self, a: Tensor, b: Tensor, out: Tensor, *operands: Tensor) -> Product:
        return Product(a, b, out, self.epilogue._replace(operands=operands))

    def map(self, view: Callable[[Tensor], Tensor]) -> Product:
        return self.with_tensors(*map(view, self.tensors))

    def sliced(self, axis: int, start: int, stop: int) -> Product:
        return self.map(lambda tensor: tensor.sliced(axis, start, stop))

    def transposed(self) -> Product:
        """The same work as bᵀ @ aᵀ, written to the result's transpose."""
        swapped = self.map(lambda tensor: tensor.swapped(M, N))
        return swapped._replace(a=swapped.b, b=swapped.a)

    def simplified(self) -> Product:
        """With the fewest batch axes. Matrices that share one `b` become more rows where they can."""
        outer = [tensor.viewed(tensor.shape[:N], tensor.strides[:N]) for tensor in self.tensors]
        merged = merge_axes(outer)
        if merged[0].ndim == 0 or merged[1].strides[-1]:  # No axis is left that can serve as m.
            merged = [tensor.viewed((*tensor.shape, 1), (*tensor.strides, 0)) for tensor in merged]
        pairs = zip(merged, self.tensors, strict=True)
        return self.with_tensors(
            *(x.viewed(x.shape + t.shape[N:], x.strides + t.strides[N:]) for x, t in pairs)
        )


def product_shape(a: Shape, b: Shape) -> Shape:
    """The shape of `numpy.matmul`'s result."""
    problem = f"cannot multiply shapes {a} and {b}"
    if not a or not b:
        raise ArgumentError(f"{problem}: a scalar is not a matrix; scale with multiply")
    depth = b[-2] if len(b) > 1 else b[0]
    if a[-1] != depth:
        raise ArgumentError(f"{problem}: the first has {a[-1]} columns, but the second has {depth} rows")
    try:
        batch = broadcast_shape(a[:-2], b[:-2])
    except ArgumentError:
        raise ArgumentError(f"{problem}: their batches, {a[:-2]} and {b[:-2]}, do not broadcast") from None
    return batch + a[-2:-1] + b[1:][-1:]


def product_of(a: Tensor, b: Tensor, out: Tensor, epilogue: Epilogue) -> Product:
    """`out` has the shape that `product_shape` gives."""
    results = [out, *(operand.broadcast_to(out.shape) for operand in epilogue.operands)]
    if b.ndim == 1:
        b, *results = (with_axis(tensor, -1) for tensor in (b, *results))
    if a.ndim == 1:
        a, *results = (with_axis(tensor, -2) for tensor in (a, *results))
    shape = (*results[0].shape, a.shape[-1])
    out, *operands = (with_axis(tensor, K) for tensor in results)
    a, b = with_axis(a, N).broadcast_to(shape), with_axis(b.swapped(), M).broadcast_to(shape)
    return Product(a, b, out, epilogue._replace(operands=tuple(operands))).simplified()


def with_axis(tensor: Tensor, axis: int, length: int = 1, stride: int = 0) -> Tensor:
    """The tensor with one more axis, whose place in the result is the negative `axis`."""
    at = tensor.ndim + 1 + axis
    shape, strides = tensor.shape, tensor.strides
    return tensor.viewed((*shape[:at], length, *shape[at:]), (*strides[:at], stride, *strides[at:]))


def lies_along_k(operand: Tensor, lines: int) -> bool:
    """Whether k is nearer in memory than the operand's other axis, `lines`, which is M or N."""
    return operand.shape[lines] == 1 or 0 < operand.strides[K] < operand.strides[lines]

"""Every matrix product in one form, in which batches, transposes and pieces are all changes of view."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.host.strides import Shape
from shaderir.ops.arguments import broadcast_shape
from shaderir.ops.dtypes import F16, F32, I8, I32, DType
from shaderir.ops.expression import Expression, Formula, KernelResult
from shaderir.ops.plan.tensor import Tensor, merge_axes

M, N, K = -3, -2, -1


class Product(NamedTuple):
    """All tensors have the axes (*batch, m, n, k), with stride 0 along those that they lack.

    For `out` and the `operands` the length of k is 1.
    """

    a: Tensor
    b: Tensor
    out: Tensor
    sums: DType  # The dtype in which the terms are added.
    epilogue: Formula | None = None  # What becomes of each sum before it is stored.
    operands: tuple[Tensor, ...] = ()  # The views from which the epilogue reads its tensors.
    dots: bool = False  # Each element of `a` and `b` is four int8, and a term is their dot product.

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.a, self.b, self.out, *self.operands

    @property
    def factor_dtype(self) -> DType:
        """What `a` and `b` are converted to as they are loaded. Two float16 factors stay as they are."""
        return F16 if self.a.dtype == self.b.dtype == F16 and self.sums == F32 else self.sums

    @property
    def of_bytes(self) -> bool:
        """Whether both factors are int8, in aligned fours along k, as dot products and tensor cores want."""
        return self.sums == I32 and all(x.dtype == I8 and lies_in_groups(x, K, 4) for x in (self.a, self.b))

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
        return Product(a, b, out, self.sums, self.epilogue, operands, self.dots)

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
    rows = a[-2:-1]  # A factor of one axis adds none to the result.
    columns = b[-1:] if len(b) > 1 else ()
    return batch + rows + columns


def product_of(a: Tensor, b: Tensor, out: Tensor, sums: DType, epilogue: Expression | None = None) -> Product:
    """`a @ b`, or an `epilogue` of it, written to `out`, which has the shape that `product_shape` gives."""
    formula = (
        None if epilogue is None or isinstance(epilogue, KernelResult) else Formula(epilogue, 1, "epilogue")
    )
    results = [out, *(tensor.broadcast_to(out.shape) for tensor in (formula.tensors if formula else ()))]
    if b.ndim == 1:
        b, *results = (tensor.with_axis(-1) for tensor in (b, *results))
    if a.ndim == 1:
        a, *results = (tensor.with_axis(-2) for tensor in (a, *results))
    shape = (*results[0].shape, a.shape[-1])
    out, *operands = (tensor.with_axis(K) for tensor in results)
    a, b = a.with_axis(N).broadcast_to(shape), b.swapped().with_axis(M).broadcast_to(shape)
    return Product(a, b, out, sums, formula, tuple(operands)).simplified()


def lies_along_k(operand: Tensor, lines: int) -> bool:
    """Whether k is nearer in memory than the operand's other axis, `lines`, which is M or N."""
    return operand.shape[lines] == 1 or 0 < operand.strides[K] < operand.strides[lines]


def lies_in_groups(tensor: Tensor, axis: int, width: int) -> bool:
    """Whether the tensor lies in whole, aligned groups of `width` elements along the axis."""
    if tensor.loader and not tensor.loader.in_quads:
        return False
    others = [s for i, s in enumerate(tensor.strides) if i != axis % tensor.ndim and tensor.shape[i] > 1]
    return tensor.strides[axis] == 1 and not any(
        n % width for n in (tensor.shape[axis], tensor.offset, *others)
    )

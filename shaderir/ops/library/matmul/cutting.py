"""Plans a product of any size: cuts a long k into parts, and large operands or long work into pieces."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from shaderir.device import DeviceInfo
from shaderir.ops.library.matmul.kernel_call import dispatch_product, dispatch_sum, grid
from shaderir.ops.library.matmul.product import K, M, Product
from shaderir.ops.library.matmul.variants import Variant, compute_units
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div

# No thread sums more terms in a row than this. It bounds the rounding error, and keeps every loop
# well under the 65,535 iterations after which one driver ends it.
LONGEST_SUM = 2**13
_ROUND = 32  # Cuts fall on multiples of this, so that the pieces stay aligned for wide loads.
_MOST_SPLITS = 64
_MOST_PARTIAL_BYTES = 2**26  # Past this, a split product goes in pieces, which take turns with the memory.


def plan_product(p: PlanBuilder, product: Product, variant: Variant, splits: int | None = None) -> None:
    """Plans a product whose `out` is not empty and overlaps no operand.

    k is cut into at least `splits` parts, by default as many as keep the device busy.
    """
    k = product.sizes[2]
    splits = splits or _splits_to_fill(p.info, variant, product)
    depth = min(max(k // splits, 1), _deepest(p, product))
    if depth >= k:
        _plan_pieces(p, variant, product)
    else:
        _plan_split(p, variant, product, _rounded(depth))


def _splits_to_fill(info: DeviceInfo, variant: Variant, product: Product) -> int:
    """Into how many parts to cut k, where the tiles alone would leave cores idle."""
    if info.is_cpu:
        wanted, least_depth = compute_units(info), 4096
    else:  # It takes more workgroups to keep the memory busy than the arithmetic.
        wanted, least_depth = compute_units(info) * (4 if variant.kernel == "gemv" else 2), 512
    return max(1, min(wanted // prod(grid(variant, product)), product.sizes[2] // least_depth, _MOST_SPLITS))


def _deepest(p: PlanBuilder, product: Product) -> int:
    """The longest k for which one row of `a`, and one column of `b`, fit a binding."""
    depths = (1 + (p.room(x.dtype) - 1) // max(x.strides[K], 1) for x in (product.a, product.b))
    return min(LONGEST_SUM, *depths)


def _plan_split(p: PlanBuilder, variant: Variant, product: Product, depth: int) -> None:
    """The parts of k become one more batch axis. What is left over is a product of its own."""
    a, b, sums, k = product.a, product.b, product.sums, product.sizes[2]
    parts, count, results = k // depth, ceil_div(k, depth), product.out.shape[:K]
    if prod(results) > 1 and prod(results) * count * sums.itemsize > min(
        _MOST_PARTIAL_BYTES, p.binding_bytes
    ):
        for half in _halves(product, _longest_axis(product)):
            _plan_split(p, variant, half, depth)
        return
    # The parts lie outermost, so that each is a result like any other, with its neighbours side by side.
    partial = p.temporary((count, *results), sums).permuted((*range(1, len(results) + 1), 0))

    def in_parts(tensor: Tensor, length: int) -> Tensor:
        return tensor.sliced(K, 0, length).with_axis(M - 1, parts, length * tensor.strides[K])

    _plan_pieces(p, variant, Product(in_parts(a, depth), in_parts(b, depth), in_parts(partial, 1), sums))
    if k % depth:
        a, b = a.sliced(K, parts * depth, k), b.sliced(K, parts * depth, k)
        _plan_pieces(p, variant, Product(a, b, partial.sliced(K, parts, parts + 1), sums))
    for piece in _pieces(p, product._replace(a=partial, b=partial)):
        dispatch_sum(p, piece)


def _plan_pieces(p: PlanBuilder, variant: Variant, product: Product) -> None:
    for piece in _pieces(p, product):
        dispatch_product(p, variant, piece)


def _pieces(p: PlanBuilder, product: Product) -> Iterator[Product]:
    """The product, halved along any axis but k until bindings hold its tensors and a submission its work."""
    large = next((tensor for tensor in product.tensors if not p.fits(tensor)), None)
    if large is not None:
        axis = max(range(large.ndim - 1), key=lambda axis: (large.shape[axis] - 1) * large.strides[axis])
    else:
        axis = _longest_axis(product)
    # Where nothing is left to cut, `p.dispatch` refuses a tensor that is too large.
    if (large is None and product.a.size <= p.most_work) or product.a.shape[axis] == 1:
        yield product
        return
    for half in _halves(product, axis):
        yield from _pieces(p, half)


def _longest_axis(product: Product) -> int:
    """Of all but k."""
    lengths = product.a.shape[:K]
    return lengths.index(max(lengths))


def _halves(product: Product, axis: int) -> tuple[Product, Product]:
    length = product.a.shape[axis]
    half = _rounded(length // 2)
    return product.sliced(axis, 0, half), product.sliced(axis, half, length)


def _rounded(length: int) -> int:
    return length // _ROUND * _ROUND or length

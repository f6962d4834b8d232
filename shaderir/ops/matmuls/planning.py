"""Plans a product of any size: cuts a long k into parts, and large operands into pieces."""

from __future__ import annotations

from collections.abc import Iterator

from shaderir.ops.formulas import accumulator
from shaderir.ops.matmuls.dispatching import dispatch_product, dispatch_sum
from shaderir.ops.matmuls.products import Epilogue, K, M, Product, product_of, with_axis
from shaderir.ops.matmuls.selection import choose, splits_to_fill
from shaderir.ops.matmuls.variants import Variant
from shaderir.ops.planner import Planner
from shaderir.ops.tensors import Tensor

# No thread sums more terms in a row than this. It bounds the rounding error, and keeps every loop
# well under the 65,535 iterations after which one driver ends it.
LONGEST_SUM = 2**13
_ROUND = 32  # Cuts fall on multiples of this, so that the pieces stay aligned for wide loads.


def plan_product(
    p: Planner,
    a: Tensor,
    b: Tensor,
    out: Tensor,
    epilogue: Epilogue | None = None,
    *,
    variant: Variant | None = None,
    splits: int | None = None,
) -> None:
    """Writes the epilogue of `a @ b` to `out`, which has `product_shape` and overlaps no operand.

    `variant`, and the least number of `splits` of k, are chosen for the device unless they are given.
    """
    if not out.size:
        return
    product = product_of(a, b, out, epilogue or Epilogue())
    k = product.sizes[2]
    if variant is None or k == 0:
        variant, product = choose(p.info, product)
    depth = min(k // (splits or splits_to_fill(p.info, variant, product)) or 1, _deepest(p, product))
    if depth >= k:
        _plan_pieces(p, variant, product)
    else:
        _plan_split(p, variant, product, _rounded(depth))


def _deepest(p: Planner, product: Product) -> int:
    """The longest k for which one row of `a`, and one column of `b`, fit a binding."""
    room = (p.binding_bytes - p.alignment) // product.a.dtype.itemsize
    return min(LONGEST_SUM, 1 + (room - 1) // max(product.a.strides[K], product.b.strides[K], 1))


def _plan_split(p: Planner, variant: Variant, product: Product, depth: int) -> None:
    """The parts of k become one more batch axis. What is left over is a product of its own."""
    k = product.sizes[2]
    parts = k // depth
    partial = p.temporary((*product.out.shape[:K], parts + (k % depth > 0)), accumulator(product.out.dtype))

    def in_parts(tensor: Tensor, length: int) -> Tensor:
        return with_axis(tensor.sliced(K, 0, length), M - 1, parts, length * tensor.strides[K])

    a, b = product.a, product.b
    _plan_pieces(
        p, variant, Product(in_parts(a, depth), in_parts(b, depth), in_parts(partial, 1), Epilogue())
    )
    if k % depth:
        a, b = a.sliced(K, parts * depth, k), b.sliced(K, parts * depth, k)
        _plan_pieces(p, variant, Product(a, b, partial.sliced(K, parts, parts + 1), Epilogue()))
    for piece in _pieces(p, product._replace(a=partial, b=partial)):
        dispatch_sum(p, piece)


def _plan_pieces(p: Planner, variant: Variant, product: Product) -> None:
    for piece in _pieces(p, product):
        dispatch_product(p, variant, piece)


def _pieces(p: Planner, product: Product) -> Iterator[Product]:
    """The product, halved along any axis but k until a binding can hold each of its tensors."""
    large = next((tensor for tensor in product.tensors if not p.fits(tensor)), None)
    if large is None:
        yield product
        return
    axis = max(range(large.ndim - 1), key=lambda axis: (large.shape[axis] - 1) * large.strides[axis])
    length = large.shape[axis]
    if length == 1:
        yield product  # Nothing is left to cut, so the planner refuses it.
        return
    half = _rounded(length // 2)
    yield from _pieces(p, product.sliced(axis, 0, half))
    yield from _pieces(p, product.sliced(axis, half, length))


def _rounded(length: int) -> int:
    return length // _ROUND * _ROUND or length

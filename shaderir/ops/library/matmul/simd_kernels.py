"""The kernels for CPU drivers that have addresses, simd and dots: their preludes, and what they cost."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from shaderir.device import DeviceInfo
from shaderir.host.strides import Shape
from shaderir.ops.dtypes import in_memory
from shaderir.ops.expression import wgsl_function
from shaderir.ops.kernels.copy import contiguous_copy, plan_copy
from shaderir.ops.kernels.lanes import (
    ENABLES,
    STRAIGHT_LINE,
    lanes_function,
    load_in_lanes,
    quad_lanes_function,
    simd_lanes,
)
from shaderir.ops.library.matmul.product import K, M, N, Product, lies_in_groups
from shaderir.ops.library.matmul.variants import Variant, compute_units
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div, power_of_two_from, power_of_two_within

SIMD_KERNELS = ("dots", "simd")
PACK = "matmul_pack"
_QUAD = 4
_SHORT_K = 64  # Below this, the steps that are left over after whole rounds take much of the time.
# From each k on, the sums that one round stores. After a long k more rounds cost little, and compile sooner.
_STORED = (512, 2), (256, 4)
_MOST_PACKED = 2**24  # Elements of a `b` that is packed in every run.
_CACHED_ELEMENTS = 2**17  # The rows of a smaller `b` are read as fast in place as in panels.

# Roughly the cycles that lavapipe 26 takes on AMD's Zen 4. They only have to rank the kernels.
_WORKGROUP, _ROUND, _MULTIPLY_ADD, _STORE, _GATHER = 150, 45, 0.8, 20, 20
_LOAD = 0.5  # A register of neighbours, or one element for all lanes.
_SHARE_OF_A = 0.9  # Loading an element of `a` for a span, against one register of that span's work.
_CHECKED_LOAD = 1.5  # An element whose range check no neighbour shares.
_FAR_ROW, _FAR_LOAD = 20, 2  # A row of a large `b`, which the CPU does not prefetch, and each register of it.
_PACKING = 4  # For each element.
_DISPATCH = 100_000  # To start one more, with the time that Python takes.


class SimdKernel(NamedTuple):
    """What a kernel adds to matmul_common.wgsl."""

    name: str
    grid: Shape
    product: Product  # Where `b` is packed, its view tells where each panel starts.
    b: Tensor  # What to bind.
    settings: dict[str, Any]
    widths: tuple[int, int, int]
    generated: tuple[str, ...]


class _Cost(NamedTuple):
    copied: int  # Elements that each run first copies.
    tiles: int
    each: float  # The cycles of one tile.


class _Tiling(NamedTuple):
    """A variant of simd, shrunk to a product that is smaller than its tile."""

    rows: int
    spans: int
    vectors: int  # In a span.
    span: int  # Its columns. They depend only on n, so that products of any m share their panels.
    steps: int
    grid: Shape


def simd_kernel(p: PlanBuilder, variant: Variant, product: Product) -> SimdKernel:
    """Also plans the packing of `b`. A product that does not suit dots, as a short part of k, gets simd."""
    lanes = simd_lanes(p.info)
    if variant.kernel == "dots" and suits_dots(product, lanes):
        return _dots(p, variant, product, lanes)
    tiling = _tiling(variant, product, lanes)
    a, b = product.a, product.b
    in_panels = _is_packed(tiling, product, lanes) and _panel_size(tiling, product) <= p.room(b.dtype)
    in_rows = not in_panels and _lies_in_rows(b, lanes)
    settings = {
        **_common(lanes, tiling.rows, tiling.vectors),
        "TILE_K": tiling.steps,
        "RAGGED": product.sizes[2] % tiling.steps > 0,
        "MOST_STORED": _most_stored(tiling, product),
        "SPANS": tiling.spans,
        "A_ALONG_K": _is_contiguous(a),
        "B_ALONG_K": not (in_panels or in_rows) and _is_contiguous(b),
        "B_IN_PANELS": in_panels,
        "B_IN_ROWS": in_rows,
        "CACHED_ELEMENTS": _CACHED_ELEMENTS,
    }
    if in_panels:
        b, starts = _pack(p, product, tiling.span)
        product = product._replace(b=starts)
    a_width = _width(a, K)
    b_width = _QUAD if in_panels else _width(b, N) if in_rows else 1
    a_word = "word(A, index * A_WIDTH)" if a.loader else "vec4<T>(vec4<AElement>(a[index]))"
    word_of_a = wgsl_function("word_of_a(index: u32) -> vec4<T>", [f"return {a_word};"])
    generated = word_of_a, _lanes_of("b", b_width), *_finish_lanes(product, lanes)
    down, across, matrices = tiling.grid
    grid = (across, down, matrices) if _is_cached(product) else tiling.grid
    return SimdKernel("simd", grid, product, b, settings, (a_width, b_width, 1), generated)


def suits_dots(product: Product, lanes: int) -> bool:
    """`b` must lie along k. `a`, which has the few lines, can be copied so that it does."""
    return _is_contiguous(product.b) and not product.a.loader and product.sizes[2] >= lanes


def cycles(info: DeviceInfo, variant: Variant, product: Product) -> float:
    """An estimate of the time that the variant takes, which may also be one of the small kernel."""
    estimate = {"small": _small_cost, "dots": _dots_cost, "simd": _simd_cost}[variant.kernel]
    copied, tiles, each = estimate(variant, product, simd_lanes(info))
    cores = compute_units(info)
    copying = (_DISPATCH + copied * _PACKING) / cores if copied else 0
    return copying + ceil_div(tiles, cores) * (_WORKGROUP + each)


def _small_cost(variant: Variant, product: Product, lanes: int) -> _Cost:
    (m, n, k), rows = product.sizes, variant.tile[0]
    a_round = _ROUND + (rows + 1) * _GATHER
    return _Cost(
        0, ceil_div(product.matrices * ceil_div(m, rows) * n, lanes), (k + 1) * a_round + rows * _STORE
    )


def _dots_cost(variant: Variant, product: Product, lanes: int) -> _Cost:
    a, (m, _, k) = product.a, product.sizes
    rows, vectors, grid = _dots_tiling(variant, product, lanes)
    loads = (rows + lanes) * (_CHECKED_LOAD + vectors * 2 * _LOAD)  # Half of them span two cache lines.
    a_round = _ROUND + vectors * lanes * rows * _MULTIPLY_ADD + loads
    each = ceil_div(k, vectors * lanes) * a_round + rows * (_STORE + _GATHER + 3 * lanes)
    return _Cost(0 if _is_contiguous(a) else prod(_own_batch(a)) * m * k, prod(grid), each)


def _simd_cost(variant: Variant, product: Product, lanes: int) -> _Cost:
    tiling, k = _tiling(variant, product, lanes), product.sizes[2]
    rows, registers = tiling.rows, tiling.spans * tiling.vectors
    is_packed = _is_packed(tiling, product, lanes)
    load_a = 0 if _is_contiguous(product.a) or _loads_words(product.a) else rows * _CHECKED_LOAD
    if load_a and not (product.a.loader or _is_cached(product.transposed())):
        load_a += _FAR_ROW
    load_b = registers * _LOAD + (0 if is_packed else _cost_in_place(tiling, product, lanes))
    a_step = rows * registers * _MULTIPLY_ADD + load_a + load_b
    each = ceil_div(k, tiling.steps) * _ROUND + k * a_step + rows * registers * _STORE
    copied = _panel_size(tiling, product) if is_packed and not product.b.constant else 0
    return _Cost(copied, prod(tiling.grid), each)


def _common(lanes: int, rows: int, vectors: int) -> dict[str, Any]:
    return {"LANES": lanes, "TILE_M": rows, "VECTORS": vectors, "enables": ENABLES, "passes": STRAIGHT_LINE}


def _is_contiguous(factor: Tensor) -> bool:
    """Whether its steps of k are neighbours in memory."""
    return factor.strides[K] == 1 and not factor.loader


def _loads_words(a: Tensor) -> bool:
    """Whether a loader finds four steps of k with one load, and has no more to do for them."""
    return a.loader is not None and not a.loader.computes and _width(a, K) == _QUAD


def _lies_in_rows(b: Tensor, lanes: int) -> bool:
    return b.strides[N] == 1 and b.shape[N] >= lanes and not b.loader


def _tiling(variant: Variant, product: Product, lanes: int) -> _Tiling:
    (m, n, k), (most_rows, columns, steps) = product.sizes, variant.tile
    rows = min(most_rows, power_of_two_from(m))
    # One row by a weight runs at the speed of memory, so a longer round would only be more code.
    waits_for_memory = rows == 1 and product.b.constant
    if rows < most_rows and not waits_for_memory:
        columns *= 2  # So that a round still has enough to do.
    if variant.kernel == "dots" or waits_for_memory or (k < _SHORT_K and k % steps >= _QUAD):
        steps = _QUAD
    # A wider span makes better use of each element of `a`, but may repeat more columns at the edge.
    widths = range(min(max(min(n, columns) // lanes, 1), _QUAD), 0, -1)
    vectors = min(widths, key=lambda count: ceil_div(n, count * lanes) * (count + _SHARE_OF_A))
    span = vectors * lanes
    needed = ceil_div(n, span)  # Rounded up where it is large, so that few kernels serve all widths.
    spans = min(power_of_two_within(columns // span), needed if needed < _QUAD else power_of_two_from(needed))
    grid = ceil_div(m, rows), ceil_div(n, spans * span), product.matrices
    return _Tiling(rows, spans, vectors, span, steps, grid)


def _most_stored(tiling: _Tiling, product: Product) -> int:
    """The sums that one round stores, each of which has its own copy of the epilogue."""
    k = product.sizes[2]
    is_layer = product.epilogue or product.b.constant
    if is_layer and k >= _SHORT_K:  # With one count, layers of any depth share a kernel.
        return min(tiling.rows, _QUAD)
    return next((count for least, count in _STORED if k >= least), tiling.rows * tiling.spans)


def _dots_tiling(variant: Variant, product: Product, lanes: int) -> tuple[int, int, Shape]:
    """The rows of a tile, the registers that a round reads from each line, and the grid."""
    (m, n, k), (most_rows, _, steps) = product.sizes, variant.tile
    rows = min(most_rows, power_of_two_from(m))
    vectors = power_of_two_within(min(k, steps) // lanes)
    return rows, vectors, (ceil_div(m, rows), ceil_div(n, lanes), product.matrices)


def _dots(p: PlanBuilder, variant: Variant, product: Product, lanes: int) -> SimdKernel:
    a, (m, _, k) = product.a, product.sizes
    if not _is_contiguous(a):
        lines = a.viewed((*_own_batch(a), m, 1, k), a.strides)
        product = product._replace(a=contiguous_copy(p, lines).broadcast_to(a.shape))
    rows, vectors, grid = _dots_tiling(variant, product, lanes)
    settings = _common(lanes, rows, vectors) | {"RAGGED": product.sizes[2] % (vectors * lanes) > 0}
    a_width, b_width = _width(product.a, K), _width(product.b, K)
    generated = _lanes_of("a", a_width), _lanes_of("b", b_width)
    return SimdKernel("dots", grid, product, product.b, settings, (a_width, b_width, 1), generated)


def _width(factor: Tensor, axis: int) -> int:
    return _QUAD if lies_in_groups(factor, axis, _QUAD) else 1


def _lanes_of(factor: str, width: int) -> str:
    return (quad_lanes_function if width == _QUAD else lanes_function)(factor, f"{factor.upper()}Element")


def _is_cached(product: Product) -> bool:
    """Whether one matrix of `b` stays in the cache. matmul_simd.wgsl makes the same test."""
    _, n, k = product.sizes
    return n <= _CACHED_ELEMENTS // max(k, 1)


def _cost_in_place(tiling: _Tiling, product: Product, lanes: int) -> float:
    """How many more cycles a tile takes for one step of `b` where that is not packed."""
    registers = tiling.spans * tiling.vectors
    if not _lies_in_rows(product.b, lanes):
        return registers * lanes * _CHECKED_LOAD
    return 0 if _is_cached(product) else _FAR_ROW + registers * _FAR_LOAD


def _own_batch(factor: Tensor) -> Shape:
    """The batch, with a length of 1 along the axes over which the factor is repeated."""
    return tuple(n if stride else 1 for n, stride in zip(factor.shape[:M], factor.strides, strict=False))


def _panel_size(tiling: _Tiling, product: Product) -> int:
    _, n, k = product.sizes
    return prod(_own_batch(product.b)) * ceil_div(n, tiling.span) * tiling.span * k


def _is_packed(tiling: _Tiling, product: Product, lanes: int) -> bool:
    """A constant is packed once. Anything else is packed if enough tiles read it to repay the copy."""
    b, size = product.b, _panel_size(tiling, product)
    if b.loader or b.shape[N] < lanes or not size:
        return False
    saved = prod(tiling.grid) * product.sizes[2] * _cost_in_place(tiling, product, lanes)
    return b.constant or (saved > size * _PACKING + _DISPATCH and size <= _MOST_PACKED)


def _pack(p: PlanBuilder, product: Product, span: int) -> tuple[Tensor, Tensor]:
    """Copies each span of `b` to a panel, a run of memory that the kernel reads in order.

    Returns the panels, and a view of them that tells where each one starts.
    """
    b, (_, n, k), batch = product.b, product.sizes, _own_batch(product.b)
    whole, count = n // span, ceil_div(n, span)
    panels = p.temporary((*batch, count, k, span), b.dtype)
    first = len(p.dispatches)
    strides = (*b.strides[:M], span * b.strides[N], b.strides[K], b.strides[N])
    plan_copy(p, b.viewed((*batch, whole, k, span), strides), panels.sliced(M, 0, whole))
    if whole < count:  # The last span is moved back.
        last = b.sliced(N, n - span, n).viewed((*batch, 1, k, span), strides)
        plan_copy(p, last, panels.sliced(M, whole, count))
    # Plans and timings show these copies under a name that says what they are for.
    p.dispatches[first:] = [d._replace(kernel=d.kernel._replace(name=PACK)) for d in p.dispatches[first:]]
    starts = panels.viewed((*batch, 1, n, k), (*panels.strides[:M], 0, k, span))
    return panels, starts.broadcast_to(b.shape)


def _finish_lanes(product: Product, lanes: int) -> list[str]:
    """`finish` for the columns from `first` on, one to a lane, and the functions that it needs."""
    signature = "finish_lanes(sum: Acc, matrix: u32, row: u32, first: u32, lane: u32) -> Out"
    if not product.epilogue or product.sizes[1] < lanes:
        return [
            wgsl_function(signature, ["return finish(sum, matrix, row, min(first + lane, params.n - 1));"])
        ]
    functions, loaded = [], []
    for i, operand in enumerate(product.operands):
        name = f"operand{i}"
        functions.append(lanes_function(name, in_memory(operand.dtype)))
        first = f"locate(params.{name}, matrix, {'row' if operand.strides[M] else 0}, first)"
        loaded.append(load_in_lanes(name, first, operand.strides[N], f"params.{name}.column"))
    return [
        *functions,
        wgsl_function(signature, [f"return Out({product.epilogue.call(loaded, own='sum')});"]),
    ]

"""Chooses a kernel for a product, by its shape and the device."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from shaderir.device import DeviceInfo
from shaderir.ops.dtypes import F16
from shaderir.ops.kernels.lanes import simd_lanes
from shaderir.ops.library.matmul import tuning, tuning_file
from shaderir.ops.library.matmul.product import K, N, Product, lies_along_k
from shaderir.ops.library.matmul.simd_kernels import PACK, cycles, suits_dots
from shaderir.ops.library.matmul.variants import (
    CPU_VARIANTS,
    SIMD_VARIANTS,
    Variant,
    byte_unit,
    candidates,
    compute_units,
)
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div

_TRIVIAL_WORK = 2**15  # Multiply-adds that take less time than a submission, whatever the kernel.
_TRIVIAL_CYCLES = 2**14  # The same as a time, for a CPU driver.
# A convolution leaves the large tile only for one that is so many times as fast. A network has many sizes of
# them, and each further tile means more shaders to compile and to hold.
_ANOTHER_TILE = 1.15
_LARGE_WEIGHT = 2**24  # Bytes.
_ENOUGH_THREADS = 2**14
_SPLIT_FROM = 1024
_TENSOR_CORES_FROM = 64  # Where a side is shorter, memory sets the pace.

# The device's variants and tuned winners, looked up once for each plan and not for each of its products.
_tables: WeakKeyDictionary[PlanBuilder, tuple[dict[str, list[Variant]], dict[str, str]]] = WeakKeyDictionary()


def classify(info: DeviceInfo, product: Product) -> tuple[str, Product]:
    """The kind of product, and the product turned so that a short side is m."""
    m, n, k = product.sizes
    short, long = sorted((m, n))
    shallow, results = k <= 64, product.matrices * m * n
    many_small = long <= 16 and (shallow or (short > 4 and results >= _ENOUGH_THREADS))
    if many_small or (shallow and results * k <= _TRIVIAL_WORK):
        return "small", product
    turned = product.transposed() if n < m else product
    if short <= (2 if info.is_cpu else 4):
        return "dots" if long < 16 or lies_along_k(turned.b, N) else "vector", turned
    if info.is_cpu:
        for each in product, product.transposed():
            if each.a.loader and each.a.loader.computes and each.a.strides[K] == 1:
                # Four steps share a load's work only as `b` of "dots", and as `a` of the CPU kernel.
                return ("dots", each.transposed()) if each.sizes[1] <= 8 else ("large", each)
    if short <= (16 if info.is_cpu else 32):
        return "narrow", turned
    if info.is_cpu:
        return "large", product
    # Large tiles make better use of each core, so they may leave a few idle, or need a long k split in two.
    tiles = product.matrices * ceil_div(m, 128) * ceil_div(n, 128) * (2 if k >= _SPLIT_FROM else 1)
    return "large" if short > 64 and 4 * tiles >= 3 * compute_units(info) else "medium", product


def _cheapest(info: DeviceInfo, product: Product) -> tuple[str, Product]:
    """The kind, and the way round, that a CPU driver with addresses is estimated to run fastest.

    The estimates grow with the sizes, so no product takes much longer than a larger one.
    """

    def estimate(choice: tuple[str, Product]) -> float:
        kind, turned = choice
        is_convolution = turned.a.loader and not turned.a.loader.computes
        surcharge = _ANOTHER_TILE if is_convolution and kind != "large" else 1
        return surcharge * cycles(info, SIMD_VARIANTS[kind][0], turned)

    choices = [("small", product)]
    if not product.sizes[2] or estimate(choices[0]) <= _TRIVIAL_CYCLES:
        return choices[0]  # One shader serves all such products, and compiles quickly.
    for each in product, product.transposed():
        if not each.b.loader:  # Only as `a` does a loader's work serve several registers.
            choices += [(kind, each) for kind in ("large", "narrow", "vector")]
        if suits_dots(each, simd_lanes(info)):
            choices.append(("dots", each))
    return min(choices, key=estimate)


def _unless_held_twice(p: PlanBuilder, factor: Tensor) -> Tensor:
    """A large weight that another kernel reads in place, as a tied embedding is, does not count as constant.

    A constant is packed, and both forms would then stay in memory.
    """
    if not factor.constant or factor.loader or factor.extent * factor.dtype.itemsize < _LARGE_WEIGHT:
        return factor
    readers = (step for step in p.dispatches if step.name != PACK)
    is_shared = any(w.buffer == factor.buffer and not w.written for step in readers for w in step.windows)
    return factor._replace(constant=not is_shared)


def choose(p: PlanBuilder, product: Product) -> tuple[Variant, Product]:
    """The tuned variant for this kind of product, or else the default."""
    info = p.info
    kind, turned = classify(info, product)
    if simd_lanes(info):
        if kind == "dots" and turned.b.loader and turned.b.loader.computes:
            return CPU_VARIANTS[kind][0], turned  # Only the vector kernel dequantizes in all lanes at once.
        a, b = (_unless_held_twice(p, factor) for factor in (product.a, product.b))
        kind, turned = _cheapest(info, product._replace(a=a, b=b))
    product = turned
    if p not in _tables:
        _tables[p] = candidates(info), tuning_file.load(info)
    table, winners = _tables[p]

    def tuned(kind: str) -> Variant | None:
        return next((variant for variant in table[kind] if str(variant) == winners.get(kind)), None)

    # Tensor cores that win the race for f16 take int8 too, in the same layout with twice the steps.
    of_bytes = product.of_bytes and byte_unit(info) is not None
    if (
        (product.factor_dtype == F16 or of_bytes)
        and "half" in table
        and min(product.sizes) >= _TENSOR_CORES_FROM
    ):
        half = tuned("half")
        if half is None and not info.is_cpu:
            half = tuning.try_tensor_cores(info)
        if half is not None and half.kernel == "subgroup":
            rows, columns, depth = half.tile
            return half._replace(tile=(rows, columns, 2 * depth)) if of_bytes else half, product
    return tuned(kind) or table[kind][0], product

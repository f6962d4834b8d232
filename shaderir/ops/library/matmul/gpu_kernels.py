"""The preludes of the kernels that are made for GPUs: gemv, tiled and subgroup."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from shaderir.device import DeviceInfo
from shaderir.ops.dtypes import F16, I8, NUMBERS, U32, WgslType
from shaderir.ops.expression import wgsl_function
from shaderir.ops.library.matmul.product import K, M, N, Product, lies_along_k, lies_in_groups
from shaderir.ops.library.matmul.variants import CELL_BYTES, Variant, byte_unit, matrix_unit, subgroup_size
from shaderir.ops.plan.tensor import Tensor

GPU_KERNELS = ("gemv", "subgroup", "tiled")
_QUAD = 4
_LOADS = Path(__file__).with_name("matmul_gpu_loads.wgsl")
_SLICES = Path(__file__).with_name("matmul_slices.wgsl")
# Only in straight-line code do the sums stay in registers and the indices' fixed parts leave the loop.
_STRAIGHT_LINE = ("optimize:inline_budget=2048:unroll_budget=4096:growth_budget=200000",)


class GpuKernel(NamedTuple):
    """What a kernel adds to matmul_common.wgsl."""

    settings: dict[str, Any]
    widths: tuple[int, int, int]  # The elements of A, of B and of the result that one access moves.
    files: tuple[Path, ...] = ()
    generated: tuple[str, ...] = ()


def gpu_kernel(info: DeviceInfo, variant: Variant, product: Product) -> GpuKernel:
    rows, columns, depth = variant.tile
    settings = {
        "TILE_M": rows,
        "TILE_N": columns,
        "TILE_K": depth,
        "PART_M": variant.part[0],
        "PART_N": variant.part[1],
        "A_ALONG_K": lies_along_k(product.a, M),
        "B_ALONG_K": lies_along_k(product.b, N),
        "passes": _STRAIGHT_LINE,
    }
    if variant.kernel == "gemv":
        kernel = _gemv(product, settings)
    elif variant.kernel == "tiled":
        kernel = _sliced(product, settings)
    else:
        kernel = _subgroup(info, product, settings)
    loads = _quad_of_word(product, kernel.widths)
    return kernel._replace(files=(*kernel.files, _LOADS), generated=(*kernel.generated, loads))


def _gemv(product: Product, settings: dict[str, Any]) -> GpuKernel:
    m, b_width = product.sizes[0], _load_width(product.b, N, _QUAD)
    steps_apart = settings["B_ALONG_K"] and b_width == 1
    a_width = _QUAD if lies_in_groups(product.a, K, _QUAD) and not steps_apart else 1
    rows = m if m <= 2 else settings["TILE_M"]
    return GpuKernel(settings | {"TILE_M": rows, "A_ALONG_K": True}, (a_width, b_width, 1))


def _sliced(product: Product, settings: dict[str, Any], cell: int = _QUAD) -> GpuKernel:
    """A kernel on matmul_slices.wgsl, whose cells hold `cell` elements."""
    out = product.out
    out_width = _QUAD if out.dtype in NUMBERS and lies_in_groups(out, N, _QUAD) else 1
    widths = _load_width(product.a, M, cell), _load_width(product.b, N, cell), out_width
    body = "return results;" if out_width > 1 else "return results.x;"
    out_word = wgsl_function("out_word(results: vec4<Out>) -> OutWord", [body])
    return GpuKernel(settings, widths, (_SLICES,), (out_word,))


def _subgroup(info: DeviceInfo, product: Product, settings: dict[str, Any]) -> GpuKernel:
    dtype, unit = (I8, byte_unit(info)) if product.sums.kind == "i" else (F16, matrix_unit(info))
    assert unit is not None
    cell = CELL_BYTES // dtype.itemsize
    kernel = _sliced(product, settings, cell)
    direct = not product.epilogue and product.out.dtype == product.sums and kernel.widths[2] == _QUAD
    own = {
        "T": WgslType(dtype),
        "UNIT_M": unit.m,
        "UNIT_N": unit.n,
        "UNIT_K": unit.k,
        "SUBGROUP": subgroup_size(info),
        "CELL": cell,
        "DIRECT": direct,
        "enables": ("subgroups", "chromium_experimental_subgroup_matrix"),
    }
    store = "subgroupMatrixStore<row_major>(&c, index / OUT_WIDTH, sums, params.c.row / OUT_WIDTH);"
    bits = ", ".join(f"bitcast<{WgslType(U32, dtype.itemsize)}>(quads[{i}])" for i in range(cell // _QUAD))
    generated = (
        wgsl_function("cell_of(quads: Quads) -> vec4u", [f"return vec4({bits});"]),
        wgsl_function("store_directly(index: u32, sums: Result)", [store] if direct else []),
    )
    return kernel._replace(settings=settings | own, generated=kernel.generated + generated)


def _quad_of_word(product: Product, widths: tuple[int, int, int]) -> str:
    statements = []
    for name, factor, width in zip("ab", (product.a, product.b), widths, strict=False):
        if width > 1 and not factor.loader:
            bits = "word[i]" if factor.dtype == I8 else "select(word.xy, word.zw, i == 1)"
            quad = "vec4<T>(word)" if width == _QUAD else f"bitcast<vec4<T>>({bits})"
            statements.append(f"if operand == {name.upper()} {{ let word = {name}[index]; return {quad}; }}")
    signature = "quad_of_word(operand: u32, index: u32, i: u32) -> vec4<T>"
    return wgsl_function(signature, [*statements, "return vec4<T>();"])


def _load_width(factor: Tensor, lines: int, widest: int) -> int:
    """How many elements one load reads, along the factor's nearest axis. A loader gives four at most."""
    axis = K if lies_along_k(factor, lines) else lines
    widths = (_QUAD,) if factor.loader else (widest, _QUAD)
    return next((width for width in widths if lies_in_groups(factor, axis, width)), 1)

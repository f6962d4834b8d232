"""One dispatch of a matmul kernel: its prelude, its parameters and its grid."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

from shaderir.device import DeviceInfo
from shaderir.host.strides import Shape
from shaderir.ops.dtypes import I32, U32, WgslType, in_memory
from shaderir.ops.expression import wgsl_function
from shaderir.ops.library.matmul.gpu_kernels import GPU_KERNELS, gpu_kernel
from shaderir.ops.library.matmul.product import K, M, N, Product, lies_along_k, lies_in_groups
from shaderir.ops.library.matmul.simd_kernels import SIMD_KERNELS, simd_kernel
from shaderir.ops.library.matmul.variants import Variant, threads
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.loader import LoaderCode
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div

IN_PLACE = Path(__file__).with_name("matmul_in_place.wgsl")
_WIDE = 4
_NEITHER = 2  # The kernels' LOADED says which factor has a loader: 0 for A, 1 for B, or this for none.
_PACKED_ROWS = 8  # One workgroup of matmul_pack.wgsl copies so many rows.
_SUM_THREADS = 64
_PACK_FROM_BYTES = 2**18  # A smaller matrix stays in a CPU's cache however it lies.
_PACK_FROM_TILES = 4  # Fewer tiles down a panel do not repay the copy.
_UNROLL_STEPS = ("optimize:unroll_budget=4096",)
# Unless the loads are inlined, each one of either factor holds the loader's code. SwiftShader then
# compiles until memory runs out.
_INLINE_LOADS = ("optimize:inline_budget=2048",)
_FILES = {
    name: Path(__file__).with_name(f"matmul_{name}.wgsl")
    for name in ("common", "cpu", "pack", "small", "sum", "vector", *GPU_KERNELS, *SIMD_KERNELS)
}


def grid(variant: Variant, product: Product) -> Shape:
    (m, n, _), (rows, columns, _) = product.sizes, variant.tile
    if variant.kernel == "small":
        return (ceil_div(product.matrices * ceil_div(m, rows) * n, columns),)
    if variant.kernel == "vector" and not lies_along_k(product.b, N):
        columns *= _WIDE
    return ceil_div(n, columns), ceil_div(m, rows), product.matrices


def dispatch_product(p: PlanBuilder, variant: Variant, product: Product) -> None:
    """`product` fits the device's bindings."""
    if variant.kernel != "subgroup":
        product = _with_dots(p.info, product)
    a, b = product.a, product.b
    if variant.kernel in GPU_KERNELS:
        made = gpu_kernel(p.info, variant, product)
        _dispatch(p, variant.kernel, grid(variant, product), product, {"a": a, "b": b}, product.out, *made)
        return
    if variant.kernel in SIMD_KERNELS:
        name, workgroups, product, b, settings, widths, generated = simd_kernel(p, variant, product)
        factors = {"a": product.a, "b": b}
        _dispatch(p, name, workgroups, product, factors, product.out, settings, widths, (), generated)
        return
    rows, columns, depth = variant.tile
    b_along_k = lies_along_k(b, N)
    settings = {"TILE_M": rows, "TILE_N": columns, "TILE_K": depth}
    workgroups = grid(variant, product)
    wide = False, False  # Whether A and B are read four elements at a time.
    match variant.kernel:
        case "small":
            settings = {"TILE_M": rows, "THREADS": threads(variant, p.info)}
        case "cpu":
            packed = _panels(p, variant, product)
            wide = _in_quads(a, K), packed is not None or _in_quads(b, N)
            settings["PACKED"] = packed is not None
            if packed is not None:
                b, starts = packed
                product = product._replace(b=starts)
        case "vector":
            wide = b_along_k and _in_quads(a, K), _in_quads(b, K if b_along_k else N)
            m = product.sizes[0]
            settings |= {"TILE_M": m if m <= 2 else rows, "B_ALONG_K": b_along_k}
    widths = _WIDE if wide[0] else 1, _WIDE if wide[1] else 1, 1
    _dispatch(p, variant.kernel, workgroups, product, {"a": a, "b": b}, product.out, settings, widths)


def dispatch_sum(p: PlanBuilder, product: Product) -> None:
    """Sums `product.a` along k, which counts the parts of a split product. `b` is not read."""
    workgroups = (ceil_div(product.out.size, _SUM_THREADS),)
    _dispatch(p, "sum", workgroups, product, {"a": product.a}, product.out, {"THREADS": _SUM_THREADS})


def in_words(info: DeviceInfo, depth: int) -> bool:
    """Whether int8 factors that lie along k are multiplied four steps at a time, as 32-bit words."""
    return not info.is_cpu and depth % _WIDE == 0


def _with_dots(info: DeviceInfo, product: Product) -> Product:
    """The product of words that a product of int8 becomes, where it can."""
    if not (product.of_bytes and in_words(info, product.sizes[2])):
        return product

    def words(x: Tensor) -> Tensor:
        view = x.viewed((*x.shape[:K], x.shape[K] // _WIDE), (*(n // _WIDE for n in x.strides[:K]), 1))
        return view._replace(offset=x.offset // _WIDE, dtype=I32)

    return product._replace(a=words(product.a), b=words(product.b), dots=True)


def _in_quads(tensor: Tensor, axis: int) -> bool:
    return lies_in_groups(tensor, axis, _WIDE)


def _panels(p: PlanBuilder, variant: Variant, product: Product) -> tuple[Tensor, Tensor] | None:
    """Packs `b` into panels if it is constant or its columns lie apart; else it is read as fast in place.

    Returns the panels, and a view of them that tells where each one starts.
    """
    b, (m, n, k), (rows, columns, _) = product.b, product.sizes, variant.tile
    scattered = b.strides[N] > 1 and n * k * b.dtype.itemsize >= _PACK_FROM_BYTES
    pays = scattered and m >= _PACK_FROM_TILES * rows
    batch = [length if stride else 1 for length, stride in zip(product.batch, b.strides, strict=False)]
    shape = (*batch, ceil_div(n, columns), k, columns)
    if b.loader or not (pays or b.constant) or prod(shape) * b.dtype.itemsize > p.binding_bytes:
        return None
    panels = p.temporary(shape, b.dtype)
    source = b.viewed((*batch, 1, n, k), b.strides)
    starts = panels.viewed(source.shape, (*panels.strides[:M], 0, k, columns))
    workgroups = ceil_div(n, columns), ceil_div(k, _PACKED_ROWS), prod(batch)
    settings = {"TILE_N": columns, "TILE_K": _PACKED_ROWS, "passes": _UNROLL_STEPS}
    copy = Product(source, source, starts, product.sums)
    _dispatch(p, "pack", workgroups, copy, {"b": source}, panels, settings)
    return panels, starts.broadcast_to(b.shape)


def _dispatch(
    p: PlanBuilder,
    name: str,
    workgroups: Shape,
    product: Product,
    factors: dict[str, Tensor],
    out: Tensor,
    settings: dict[str, Any],
    widths: Sequence[int] = (1, 1, 1),
    files: Sequence[Path] = (),
    generated: Sequence[str] = (),
) -> None:
    """`widths` are the elements of A, of B and of the result that one access moves."""
    prelude: dict[str, Any] = settings | {"OutWord": in_memory(out.dtype, widths[2]), "OUT_WIDTH": widths[2]}
    for letter, factor, width in zip("AB", (product.a, product.b), widths, strict=False):
        prelude |= {
            f"{letter}Element": in_memory(factor.dtype),
            f"{letter}Word": in_memory(factor.dtype, width) if width <= _WIDE else WgslType(U32, 4),
            f"{letter}_WIDTH": width,
        }
    if product.epilogue:
        prelude["enables"] = (*prelude.get("enables", ()), *product.epilogue.enables)
    if product.dots and "shaderIntegerDotProduct" in p.info.features:
        prelude["passes"] = (*prelude.get("passes", ["optimize"]), "integer-dot-products")
    loaded, loader = _loader_code(p, product, widths)
    if loader:
        prelude.setdefault("passes", _INLINE_LOADS)
    kernel = kernel_source(
        _FILES[name],
        *files,
        _FILES["common"],
        *(loader.files if loader else [IN_PLACE]),
        generated="\n\n".join([_generated(product), *generated]),
        LOADED=loaded,
        T=prelude.pop("T", WgslType(product.factor_dtype)),
        Acc=WgslType(product.sums),
        Out=in_memory(out.dtype),
        RANK=max(len(product.batch), 1),
        **prelude,
        **(loader.prelude if loader else {}),
    )
    size = settings.get("SUBGROUP")
    in_buffers = {name: factor for name, factor in factors.items() if not factor.loader}
    p.dispatch(
        kernel,
        workgroups,
        _params(p, product, loader),
        reads={**in_buffers, **_operands(product), **(loader.reads if loader else {})},
        writes={"c": out},
        subgroup_size=size if size in p.info.subgroup_sizes else None,
        work=product.a.size,
    )


def _loader_code(p: PlanBuilder, product: Product, widths: Sequence[int]) -> tuple[int, LoaderCode | None]:
    """Which factor comes through a loader, and what that adds to the dispatch."""
    for index, factor in enumerate((product.a, product.b)):
        if factor.loader:
            rows, _ = factor.loader.located(factor)
            return index, factor.loader.code(p, rows, widths[index])
    return _NEITHER, None


def _operands(product: Product) -> dict[str, Tensor]:
    return {f"operand{i}": operand for i, operand in enumerate(product.operands)}


def _params(p: PlanBuilder, product: Product, loader: LoaderCode | None) -> Struct:
    def per_batch_axis(values: Shape) -> Shape | list[int]:
        """A vec2u where that is enough, because an array would keep `params` out of push constants."""
        return (*values, 0, 0)[:2] if len(values) <= 2 else list(values)

    def view(tensor: Tensor) -> Struct:
        row, column, depth = tensor.strides[M:]
        batch = per_batch_axis(tensor.strides[:M])
        offset = tensor.loader.located(tensor)[1] if tensor.loader else p.offset(tensor)
        return Struct("View", offset=offset, row=row, column=column, depth=depth, batch=batch)

    m, n, k = product.sizes
    tensors = {"a": product.a, "b": product.b, "c": product.out} | _operands(product)
    return Struct(
        "Params",
        m=m,
        n=n,
        k=k,
        matrices=product.matrices,
        batch=per_batch_axis(product.batch),
        **{name: view(tensor) for name, tensor in tensors.items()},
        **(product.epilogue.fields if product.epilogue else {}),
        **({"loader": loader.params} if loader else {}),
    )


def _generated(product: Product) -> str:
    """What matmul_common.wgsl leaves to the product: `word`, `mad`, `finish`, and the epilogue."""
    epilogue, operands = product.epilogue, _operands(product)
    bindings = [
        f"@group(0) @binding({binding}) var<storage> {name}: array<{in_memory(operand.dtype)}>;"
        for binding, (name, operand) in enumerate(operands.items(), 3)
    ]
    loaded = [f"{name}[locate(params.{name}, matrix, row, column)]" for name in operands]
    mad = "fma(x, y, z)" if product.sums.kind == "f" else "x * y + z"
    if product.dots:
        mad = f"vec4({', '.join(f'dot4I8Packed(u32(x.{i}), u32(y.{i}))' for i in 'xyzw')}) + z"
    result = epilogue.call(loaded, own="sum") if epilogue else "sum"
    a_word = "load(index)" if product.a.loader else "vec4<AElement>(a[index / A_WIDTH])"
    b_word = "load(index)" if product.b.loader else "vec4<BElement>(b[index / B_WIDTH])"
    parts = [
        "\n".join(bindings),
        wgsl_function(
            "word(operand: u32, index: u32) -> vec4<T>",
            [f"if operand == A {{ return vec4<T>({a_word}); }}", f"return vec4<T>({b_word});"],
        ),
        wgsl_function("mad(x: vec4<Acc>, y: vec4<Acc>, z: vec4<Acc>) -> vec4<Acc>", [f"return {mad};"]),
        wgsl_function(
            "finish(sum: Acc, matrix: u32, row: u32, column: u32) -> Out", [f"return Out({result});"]
        ),
        epilogue.wgsl if epilogue else "",
    ]
    return "\n\n".join(filter(None, parts))

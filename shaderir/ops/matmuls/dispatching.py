"""One dispatch of a matmul kernel: its prelude, its parameters and its grid."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

from shaderir.ops.formulas import accumulator
from shaderir.ops.matmuls.products import Epilogue, K, M, N, Product, lies_along_k
from shaderir.ops.matmuls.variants import Variant, matrix_unit, subgroup_size, threads
from shaderir.ops.planner import Planner
from shaderir.ops.programs import program
from shaderir.ops.tensors import WGSL_TYPES, Shape, Tensor, ceil_div

_WIDE = 4
_PACKED_ROWS = 8  # That one workgroup of matmul_pack.wgsl copies.
_SUM_THREADS = 64
_PACK_FROM_BYTES = 2**18  # A smaller matrix stays in a CPU's cache however it lies.
_PACK_FROM_TILES = 4  # Fewer tiles down a panel do not repay the copy.
_UNROLL_STEPS = ("optimize:unroll_budget=4096",)  # A GPU overlaps one step's loads with the last one's sums.


def grid(variant: Variant, product: Product) -> Shape:
    (m, n, _), (rows, columns, _) = product.sizes, variant.tile
    if variant.kernel == "small":
        return (ceil_div(product.matrices * ceil_div(m, rows) * n, columns),)
    if variant.kernel == "vector" and not lies_along_k(product.b, N):
        columns *= _WIDE
    return ceil_div(n, columns), ceil_div(m, rows), product.matrices


def dispatch_product(p: Planner, variant: Variant, product: Product) -> None:
    """`product` fits the device's bindings."""
    a, b = product.a, product.b
    rows, columns, depth = variant.tile
    along_k = {"A_ALONG_K": lies_along_k(a, M), "B_ALONG_K": lies_along_k(b, N)}
    parts = {"PART_M": variant.part[0], "PART_N": variant.part[1]}
    settings: dict[str, Any] = {"TILE_M": rows, "TILE_N": columns, "TILE_K": depth}
    workgroups = grid(variant, product)
    wide: Sequence[bool] = (False, False)
    match variant.kernel:
        case "small":
            settings = {"TILE_M": rows, "THREADS": threads(variant, p.info)}
        case "cpu":
            panels = _panels(p, variant, product)
            wide = _in_quads(a, K), panels is not None or _in_quads(b, N)
            settings["PACKED"] = panels is not None
            if panels is not None:
                b, product = panels[0], product._replace(b=panels[1])
        case "vector":
            across = not along_k["B_ALONG_K"]
            wide = not across and _in_quads(a, K), _in_quads(b, N if across else K)
            settings |= {
                "TILE_M": product.sizes[0] if product.sizes[0] <= 2 else rows,
                "B_ALONG_K": not across,
            }
        case "tiled":
            wide = _in_quads(a, M), _in_quads(b, N)
            settings |= parts | along_k | {"passes": _UNROLL_STEPS}
        case "subgroup":
            unit = matrix_unit(p.info)
            assert unit is not None
            wide = (
                _in_quads(a, K if along_k["A_ALONG_K"] else M),
                _in_quads(b, K if along_k["B_ALONG_K"] else N),
            )
            settings |= parts | along_k | {"UNIT_M": unit.m, "UNIT_N": unit.n, "UNIT_K": unit.k}
            settings |= {"SUBGROUP": subgroup_size(p.info), "passes": _UNROLL_STEPS}
            settings["enables"] = ("subgroups", "chromium_experimental_subgroup_matrix")
    _dispatch(p, variant.kernel, workgroups, product, {"a": a, "b": b}, product.out, settings, wide)


def dispatch_sum(p: Planner, product: Product) -> None:
    """Sums `product.a` along k, in which it is contiguous. `b` is not read."""
    workgroups = (ceil_div(product.out.size, _SUM_THREADS),)
    _dispatch(p, "sum", workgroups, product, {"a": product.a}, product.out, {"THREADS": _SUM_THREADS})


def _in_quads(tensor: Tensor, axis: int) -> bool:
    """Whether the tensor lies in whole, aligned quads along the axis."""
    others = [s for i, s in enumerate(tensor.strides) if i != axis % tensor.ndim and tensor.shape[i] > 1]
    return tensor.strides[axis] == 1 and not any(
        n % _WIDE for n in (tensor.shape[axis], tensor.offset, *others)
    )


def _panels(p: Planner, variant: Variant, product: Product) -> tuple[Tensor, Tensor] | None:
    """Packs a `b` that is constant, or whose columns lie apart. Rows are read as fast where they are.

    Gives the panels, and a view that tells where each one starts.
    """
    b, (m, n, k), (rows, columns, _) = product.b, product.sizes, variant.tile
    scattered = b.strides[N] > 1 and n * k * b.dtype.itemsize >= _PACK_FROM_BYTES
    pays = scattered and m >= _PACK_FROM_TILES * rows
    batch = [length if stride else 1 for length, stride in zip(product.batch, b.strides, strict=False)]
    shape = (*batch, ceil_div(n, columns), k, columns)
    if not (pays or b.constant) or prod(shape) * b.dtype.itemsize > p.binding_bytes:
        return None
    panels = p.temporary(shape, b.dtype)
    source = b.viewed((*batch, 1, n, k), b.strides)
    starts = panels.viewed(source.shape, (*panels.strides[:M], 0, k, columns))
    workgroups = ceil_div(n, columns), ceil_div(k, _PACKED_ROWS), prod(batch)
    settings = {"TILE_N": columns, "TILE_K": _PACKED_ROWS, "passes": _UNROLL_STEPS}
    _dispatch(
        p, "pack", workgroups, Product(source, source, starts, Epilogue()), {"b": source}, panels, settings
    )
    return panels, starts.broadcast_to(b.shape)


def _dispatch(
    p: Planner,
    kernel: str,
    workgroups: Shape,
    product: Product,
    reads: dict[str, Tensor],
    out: Tensor,
    settings: dict[str, Any],
    wide: Sequence[bool] = (False, False),
) -> None:
    epilogue, scalar = product.epilogue, WGSL_TYPES[product.a.dtype]
    params, rank = _params(p, product), max(len(product.batch), 1)
    immediate = rank <= 2 and len(params) <= p.info.limits["maxPushConstantsSize"]  # They hold no arrays.
    for name, in_quads in zip("AB", wide, strict=True):
        settings[f"{name}Word"] = f"vec4<{scalar}>" if in_quads else scalar
        settings[f"{name}_WIDTH"] = _WIDE if in_quads else 1
    shader = program(
        f"matmul_{kernel}",
        "matmul_common",
        functions=_functions(product, immediate),
        T=scalar,
        Acc=accumulator(out.dtype),
        Out=out.dtype,
        Batch="vec2u" if rank <= 2 else "array<u32, RANK>",
        RANK=rank,
        **settings,
    )
    size = settings.get("SUBGROUP")
    p.dispatch(
        shader,
        workgroups,
        params,
        reads=reads | {f"operand{i}": operand for i, operand in enumerate(epilogue.operands)},
        writes={"c": out},
        subgroup_size=size if size in p.info.subgroup_sizes else None,
    )


def _params(p: Planner, product: Product) -> bytes:
    """The `Params` that `_functions` declares."""
    unused = [0] * (2 - len(product.batch))
    words = [*product.sizes, product.matrices, *product.batch, *unused]
    for tensor in product.tensors:
        words += p.offset(tensor), *tensor.strides[M:], *tensor.strides[:M], *unused
    scalars = product.epilogue.scalars
    kind = {"f": "f", "i": "i", "u": "I"}[product.out.dtype.kind]
    # A stride may be huge where its axis has one element, and is then never multiplied.
    data = struct.pack(f"{len(words)}I{len(scalars)}{kind}", *(word % 2**32 for word in words), *scalars)
    return data + bytes(-len(data) % 8)


def _functions(product: Product, immediate: bool) -> str:
    """What matmul_common.wgsl leaves to the product: `params`, `mad`, and `finish` with its operands."""
    epilogue = product.epilogue
    operands = [f"operand{i}" for i in range(len(epilogue.operands))]
    scalars = [f"s{i}" for i in range(len(epilogue.scalars))]
    fields = ["m: u32, n: u32, k: u32, matrices: u32, batch: Batch"]
    fields += [f"{name}: View" for name in ("a", "b", "c", *operands)] + [f"{name}: Acc" for name in scalars]
    space = "var<immediate>" if immediate else "@group(0) @binding(3) var<uniform>"
    lines = [f"struct Params {{ {', '.join(fields)} }}", f"{space} params: Params;"]
    values = {"x": "sum"}
    for i, name in enumerate(operands):
        lines.append(f"@group(0) @binding({4 + i}) var<storage> {name}: array<Out>;")
        values[f"e{i}"] = f"Acc({name}[locate(params.{name}, matrix, row, column)])"
    values |= {name: f"params.{name}" for name in scalars}
    mad = "fma(x, y, z)" if product.out.dtype.kind == "f" else "x * y + z"
    for signature, body in [
        ("mad(x: vec4<Acc>, y: vec4<Acc>, z: vec4<Acc>) -> vec4<Acc>", f"return {mad};"),
        (
            "finish(sum: Acc, matrix: u32, row: u32, column: u32) -> Acc",
            f"return epilogue({', '.join(values.values())});",
        ),
        (f"epilogue({', '.join(f'{name}: Acc' for name in values)}) -> Acc", epilogue.body),
    ]:
        lines += "", f"fn {signature} {{", *(f"    {line}" for line in body.splitlines()), "}"
    return "\n".join([*lines, "", epilogue.helpers])

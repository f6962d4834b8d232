"""The kernels' tile shapes as data, and which of them suit each kind of product on each device."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from shaderir.device import DeviceInfo
    from shaderir.vk_runtime.info import MatrixConfig

CPU_LANES = 8
_QUAD_BYTES = 16
_USUAL_COMPUTE_UNITS = 32  # For a driver that does not tell.


class Variant(NamedTuple):
    """One of the kernels matmul_*.wgsl with its sizes, whose meanings that file gives."""

    kernel: str
    tile: tuple[int, int, int]  # TILE_M, TILE_N, TILE_K
    part: tuple[int, int] = (1, 1)  # PART_M, PART_N

    def __str__(self) -> str:
        sizes = [self.tile] if self.part == (1, 1) else [self.tile, self.part]
        return " ".join([self.kernel, *("x".join(map(str, size)) for size in sizes)])

    @property
    def parts(self) -> int:
        return self.tile[0] * self.tile[1] // (self.part[0] * self.part[1])


def _cpu(*tiles: tuple[int, int, int]) -> list[Variant]:
    return [Variant("cpu", tile) for tile in tiles]


def _small(*shapes: tuple[int, int]) -> list[Variant]:
    return [Variant("small", (rows, threads, 1)) for rows, threads in shapes]


def _vector(*threads: tuple[int, int]) -> list[Variant]:
    return [Variant("vector", (4, across, along)) for across, along in threads]


def _tiled(*shapes: tuple[int, int, int, int, int]) -> list[Variant]:
    return [Variant("tiled", shape[:3], shape[3:]) for shape in shapes]


# For each kind of product, the default and then what else is worth timing. A device's default is
# the first that fits it. The last of each list fits the least that Vulkan allows.
CPU_VARIANTS = {
    "small": _small((4, 64), (1, 64), (2, 128)),
    "vector": [*_vector((16, 1), (64, 1)), *_cpu((1, 128, 4))],
    "dots": _vector((16, 1), (4, 8)),
    "narrow": _cpu((8, 32, 4), (16, 32, 4), (8, 64, 4), (4, 64, 4)),
    "large": _cpu((32, 32, 4), (64, 32, 4), (32, 64, 4), (32, 32, 8), (16, 64, 4)),
}
GPU_VARIANTS = {
    "small": _small((4, 128), (4, 256), (2, 128), (1, 128), (4, 64)),
    "vector": _vector((32, 8), (16, 16), (64, 4), (8, 32), (16, 8)),
    "dots": _vector((4, 64), (8, 32), (1, 256), (2, 128), (4, 32)),
    "narrow": _tiled((32, 32, 16, 4, 4), (32, 64, 16, 4, 4), (16, 64, 16, 4, 4), (32, 32, 8, 4, 4)),
    "medium": _tiled((64, 64, 16, 4, 4), (64, 64, 16, 8, 4), (64, 64, 8, 8, 8), (64, 64, 8, 8, 4)),
    "large": _tiled(
        (128, 128, 8, 8, 8),
        (128, 128, 16, 8, 8),
        (128, 256, 8, 8, 16),
        (128, 64, 16, 8, 4),
        (64, 64, 16, 4, 4),
        (128, 64, 8, 8, 8),
    ),
}
# Only these vendors' GPUs give a thread room for 64 sums; others start from the medium tiles.
_MANY_REGISTERS = ("nvidia", "amd")

# Subgroups down and across, then subgroup matrices down, across and along k in each.
_SUBGROUP_LAYOUTS = [
    (2, 2, 4, 4, 2),
    (2, 4, 4, 2, 2),
    (2, 4, 4, 4, 2),
    (2, 2, 4, 4, 4),
    (2, 2, 2, 2, 2),
    (2, 2, 1, 1, 2),
]


def candidates(info: DeviceInfo) -> dict[str, list[Variant]]:
    """For each kind of product, the variants that the device can run, with the default first.

    "half" is a large product in f16, for which subgroup matrices compete with the default "large".
    """
    table = dict(CPU_VARIANTS if info.is_cpu else GPU_VARIANTS)
    if not info.is_cpu and info.vendor not in _MANY_REGISTERS:
        table["large"] = list(dict.fromkeys([*table["medium"][:1], *table["large"]]))
    table = {kind: [v for v in variants if fits(v, info)] for kind, variants in table.items()}
    if on_tensor_cores := subgroup_variants(info):
        table["half"] = [table["large"][0], *on_tensor_cores]
    return table


def compute_units(info: DeviceInfo) -> int:
    return info.compute_units or _USUAL_COMPUTE_UNITS


def matrix_unit(info: DeviceInfo) -> MatrixConfig | None:
    """The device's preferred shape for products of f16 with sums in f32."""
    usable = (c for c in info.matrix_configs if (c.component, c.result) == ("f16", "f32"))
    return next((c for c in usable if not any(size % 8 for size in (c.m, c.n, c.k))), None)


def subgroup_size(info: DeviceInfo) -> int:
    """The size that subgroup matrices run with. AMD's GPUs offer 64 too, but are built around 32."""
    return 32 if info.vendor == "amd" and 32 in info.subgroup_sizes else info.subgroup_size


def subgroup_variants(info: DeviceInfo) -> list[Variant]:
    unit = matrix_unit(info)
    if unit is None:
        return []
    variants = []
    # A CPU driver emulates them, and takes half a minute to compile the larger layouts.
    for down, across, m, n, k in _SUBGROUP_LAYOUTS[-2:] if info.is_cpu else _SUBGROUP_LAYOUTS:
        part = m * unit.m, n * unit.n
        variants.append(Variant("subgroup", (down * part[0], across * part[1], k * unit.k), part))
    return [variant for variant in variants if fits(variant, info)]


def threads(variant: Variant, info: DeviceInfo) -> int:
    _, columns, depth = variant.tile
    return {
        "cpu": CPU_LANES,
        "small": columns,
        "vector": columns * depth,
        "tiled": variant.parts,
        "subgroup": variant.parts * subgroup_size(info),
    }[variant.kernel]


def fits(variant: Variant, info: DeviceInfo) -> bool:
    """Whether the device has room for a workgroup, and its threads can share each slice evenly."""
    (rows, columns, depth), size = variant.tile, threads(variant, info)
    shared = 0
    if variant.kernel == "vector":
        shared = rows * size * _QUAD_BYTES
    elif variant.kernel == "tiled":
        shared = 2 * depth * ((rows + columns) // 4 + 2) * _QUAD_BYTES
    elif variant.kernel == "subgroup" and (unit := matrix_unit(info)):
        halves = sum(lines * depth + 8 * max(lines, depth) for lines in (rows, columns))
        shared = 2 * halves + 4 * variant.parts * unit.m * unit.n
    uneven = any(
        lines * depth // 4 % size or size % (lines // 4 or 1) or size % depth for lines in (rows, columns)
    )
    return (
        size <= min(info.limits["maxComputeWorkGroupInvocations"], info.limits["maxComputeWorkGroupSize"][0])
        and shared <= info.limits["maxComputeSharedMemorySize"]
        and not (uneven and variant.kernel in ("tiled", "subgroup"))
    )

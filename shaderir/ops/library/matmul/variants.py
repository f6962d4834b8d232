"""The kernels' tile shapes as data, and which of them suit each kind of product on each device."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from shaderir.ops.kernels.lanes import simd_lanes

if TYPE_CHECKING:
    from shaderir.device import DeviceInfo
    from shaderir.vk_runtime.info import MatrixConfig

CPU_LANES = 8
CELL_BYTES = 16  # What a thread moves at once in workgroup memory.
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


def _simd(*tiles: tuple[int, int, int]) -> list[Variant]:
    return [Variant("simd", tile) for tile in tiles]


def _dots(*shapes: tuple[int, int]) -> list[Variant]:
    return [Variant("dots", (rows, CPU_LANES, steps)) for rows, steps in shapes]


def _small(*shapes: tuple[int, int]) -> list[Variant]:
    return [Variant("small", (rows, threads, 1)) for rows, threads in shapes]


def _vector(*threads: tuple[int, int]) -> list[Variant]:
    return [Variant("vector", (4, across, along)) for across, along in threads]


def _gemv(*shapes: tuple[int, int, int]) -> list[Variant]:
    return [Variant("gemv", (4, columns, along), (4, part)) for columns, along, part in shapes]


def _subgroup(*shapes: tuple[int, int, int, int, int]) -> list[Variant]:
    return [Variant("subgroup", shape[:3], shape[3:]) for shape in shapes]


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
# In their place, for a CPU driver that has addresses.
SIMD_VARIANTS = {
    "small": CPU_VARIANTS["small"],
    "vector": _simd((4, 128, 8), (4, 256, 4), (4, 64, 8)),
    "dots": _dots((4, 64), (4, 32), (2, 64)),
    "narrow": _simd((8, 64, 8), (8, 128, 4), (8, 32, 8), (4, 128, 8)),
    "large": _simd((16, 32, 8), (16, 32, 4), (32, 16, 8), (32, 32, 4)),
}
GPU_VARIANTS = {
    "small": _small((4, 128), (4, 256), (2, 128), (1, 128), (4, 64)),
    "vector": _gemv((128, 8, 8), (64, 16, 8), (128, 8, 4), (256, 4, 8), (32, 32, 4), (64, 8, 4)),
    "dots": _gemv((32, 32, 8), (16, 64, 8), (16, 64, 4), (4, 256, 4), (16, 32, 4)),
    "narrow": _tiled((32, 32, 16, 4, 4), (32, 64, 16, 4, 4), (16, 64, 16, 4, 4), (32, 32, 8, 4, 4)),
    "medium": _tiled((64, 64, 16, 4, 4), (64, 64, 16, 8, 4), (64, 64, 8, 8, 4), (64, 64, 8, 8, 8)),
    "large": _tiled(
        (128, 128, 8, 8, 8),
        (128, 128, 16, 8, 8),
        (256, 128, 8, 16, 8),
        (128, 128, 8, 16, 8),
        (128, 64, 16, 8, 4),
        (64, 64, 16, 4, 4),
        (128, 64, 8, 8, 8),
    ),
}
# Only these vendors' GPUs give a thread room for 64 sums; others start from the medium tiles.
_MANY_REGISTERS = ("nvidia", "amd")
# From RDNA 3 on, AMD's GPUs multiply twice as fast, but read workgroup memory 8 bytes at a time.
_ON_RDNA_3 = Variant("tiled", (256, 128, 8), (16, 8))

# The first few race for a GPU's default. Parts of 64×32 leave registers for twice the warps of 64×64.
_ON_TENSOR_CORES = _subgroup(
    (128, 128, 32, 64, 32),
    (128, 128, 32, 64, 64),
    (64, 64, 32, 32, 32),
    (128, 64, 32, 32, 32),
    (32, 32, 32, 16, 16),
)
# A CPU driver emulates them, and takes half a minute to compile the larger layouts.
_ON_EMULATED_CORES = _subgroup((32, 32, 16, 16, 16), (16, 16, 16, 8, 8))
# NVIDIA's own instruction. NVK loads a row-major B quickly only in this shape.
_NVIDIA_UNIT = (16, 8, 16)


def candidates(info: DeviceInfo) -> dict[str, list[Variant]]:
    """For each kind of product, the variants that the device can run, with the default first.

    "half" is a large product in f16, for which subgroup matrices compete with the default "large".
    """
    table = dict(SIMD_VARIANTS if simd_lanes(info) else CPU_VARIANTS if info.is_cpu else GPU_VARIANTS)
    if not info.is_cpu and info.vendor == "amd" and info.matrix_configs:
        table["large"] = list(dict.fromkeys([_ON_RDNA_3, *table["large"]]))
    table = {kind: [v for v in variants if fits(v, info)] for kind, variants in table.items()}
    # On Pascal, known here by its lack of float16, NVK 26.1 fails to allocate registers for some large tiles.
    is_nvk_on_pascal = info.driver == "NVK" and "shaderFloat16" not in info.features
    if not info.is_cpu and (info.vendor not in _MANY_REGISTERS or is_nvk_on_pascal):
        table["large"] = list(dict.fromkeys([*table["medium"][:1], *table["large"]]))
    if on_tensor_cores := subgroup_variants(info):
        table["half"] = [table["large"][0], *on_tensor_cores]
    return table


def compute_units(info: DeviceInfo) -> int:
    return info.compute_units or _USUAL_COMPUTE_UNITS


def matrix_unit(info: DeviceInfo) -> MatrixConfig | None:
    """The device's preferred shape for products of f16 with sums in f32."""
    usable = [
        config
        for config in info.matrix_configs
        if (config.component, config.result) == ("f16", "f32") and not any(size % 8 for size in config[:3])
    ]
    return max(usable, key=lambda config: config[:3] == _NVIDIA_UNIT, default=None)


def byte_unit(info: DeviceInfo) -> MatrixConfig | None:
    """The device's shape for int8 with sums in int32 that suits the layouts made for f16.

    Its k is whole cells, and it takes no more room than the shape for f16.
    """
    half = matrix_unit(info)
    usable = [
        config
        for config in info.matrix_configs
        if (config.component, config.result) == ("i8", "i32") and half and config[:2] == half[:2]
        if config.k in (half.k, 2 * half.k) and config.k % CELL_BYTES == 0
    ]
    return max(usable, key=lambda config: config.k, default=None)


def subgroup_size(info: DeviceInfo) -> int:
    """The size that subgroup matrices run with. AMD's GPUs offer 64 too, but are built around 32."""
    return 32 if info.vendor == "amd" and 32 in info.subgroup_sizes else info.subgroup_size


def subgroup_variants(info: DeviceInfo) -> list[Variant]:
    return [v for v in (_ON_EMULATED_CORES if info.is_cpu else _ON_TENSOR_CORES) if fits(v, info)]


def threads(variant: Variant, info: DeviceInfo) -> int:
    _, columns, depth = variant.tile
    return {
        "cpu": CPU_LANES,
        "simd": info.subgroup_size,
        "dots": info.subgroup_size,
        "small": columns,
        "vector": columns * depth,
        "gemv": variant.parts * depth,
        "tiled": variant.parts,
        "subgroup": variant.parts * subgroup_size(info),
    }[variant.kernel]


def fits(variant: Variant, info: DeviceInfo) -> bool:
    """Whether the device has room for a workgroup, and its threads can share each slice evenly."""
    (rows, columns, depth), size, limits = variant.tile, threads(variant, info), info.limits
    cells = 0  # Of workgroup memory, in the layout that takes most.
    if variant.kernel in ("vector", "gemv"):
        cells = rows * size * max(variant.part[1] // 4, 1)
    elif variant.kernel in ("tiled", "subgroup"):
        on_tensor_cores = variant.kernel == "subgroup"
        slices = [lines * depth // (8 if on_tensor_cores else 4) for lines in (rows, columns)]
        spare = [max(depth, lines if on_tensor_cores else lines // 4) for lines in (rows, columns)]
        cells = 2 * (sum(slices) + sum(spare))
        if any(count % size for count in slices):
            return False
        if on_tensor_cores:
            unit = matrix_unit(info)
            if unit is None or variant.part[0] % unit.m or variant.part[1] % unit.n or depth % unit.k:
                return False
            cells = max(cells, 2 * variant.parts * unit.m * (variant.part[1] // 4 + 1))
    return bool(
        size <= min(limits["maxComputeWorkGroupInvocations"], limits["maxComputeWorkGroupSize"][0])
        and cells * CELL_BYTES <= limits["maxComputeSharedMemorySize"]
    )

"""How the threads of attention.wgsl share their work, on each kind of device."""

from __future__ import annotations

from typing import NamedTuple

from shaderir.device import DeviceInfo
from shaderir.ops.kernels.lanes import simd_lanes
from shaderir.ops.plan.tensor import ceil_div, power_of_two_from, power_of_two_within

_CPU_LANES = 8  # A CPU driver runs a workgroup this small as one SIMD register.
_FEW_ROWS, _LONGEST_ROW = 8, 256  # For attention_row.wgsl, which reads all keys again for each row.
_GPU_THREADS = 128
_GPU_WORKGROUPS = 256  # Enough to fill a large GPU.
_KEYS_TO_A_PART = 256  # Fewer do not pay for the dispatch that merges the parts.
_MOST_PARTS = 32
_NARROWEST_ON_INTEL = 8  # Its compilers choose a subgroup size for each shader, whatever the device reports.
_MANY_REGISTERS = ("nvidia", "amd")  # Other vendors' compilers spill the largest tile.


class Tile(NamedTuple):
    """attention.wgsl explains each of these."""

    ROWS: int
    TEAM: int
    SLICES: int
    BANDS: int
    KEYS: int
    PARTS: int = 1

    @property
    def height(self) -> int:
        """The rows of one workgroup."""
        return self.ROWS * self.BANDS


def choose_tile(info: DeviceInfo, matrices: int, rows: int, keys: int, columns: int) -> Tile:
    quads = ceil_div(columns, 4)
    # A team adds up its dot products by shuffles, so it must lie within one subgroup.
    widest = min(info.subgroup_sizes) if "subgroupShuffle" in info.features else 1
    if info.vendor == "intel" and len(info.subgroup_sizes) == 1:  # No size can be asked for, as on MoltenVK.
        widest = min(widest, _NARROWEST_ON_INTEL)
    if info.is_cpu:
        return _for_cpu(rows, quads, min(widest, _CPU_LANES))
    tile = _for_gpu(rows, quads, min(widest, 32), 16 if info.vendor in _MANY_REGISTERS else 8)
    wanted = _GPU_WORKGROUPS // (matrices * ceil_div(rows, tile.height))
    return tile._replace(PARTS=power_of_two_within(min(wanted, keys // _KEYS_TO_A_PART, _MOST_PARTS)))


def lanes_for_rows(info: DeviceInfo, rows: int, key_size: int, value_size: int) -> int:
    """The lanes of attention_row.wgsl, or 0 where attention.wgsl is the kernel to use."""
    lanes = simd_lanes(info)
    is_small = rows <= _FEW_ROWS and max(key_size, value_size) <= _LONGEST_ROW
    return lanes if lanes and is_small and not (key_size % lanes or value_size % lanes) else 0


def _for_cpu(rows: int, quads: int, widest: int) -> Tile:
    """Loads are dear, and cheapest where all lanes read one address. So each lane takes rows of its own."""
    if rows <= 2:
        team = min(widest, power_of_two_from(quads))
        return Tile(1, team, 1, _CPU_LANES // team, 2)
    team = min(widest, power_of_two_from(ceil_div(quads, 64)))
    own_quads, bands = ceil_div(quads, team), _CPU_LANES // team
    # These bounds keep the unrolled loop at a size that compiles quickly.
    own_rows = min(4 if rows > 2 * bands else 1, power_of_two_within(64 // own_quads))
    return Tile(own_rows, team, 1, bands, min(4, power_of_two_within(128 // (own_rows * own_quads))))


def _for_gpu(rows: int, quads: int, widest: int, room: int) -> Tile:
    """A thread keeps at most `room` quads each of queries and sums in registers."""
    if rows <= 8:  # The speed is that of reading the keys and values, so a team reads whole lines of memory.
        team = min(widest, power_of_two_from(ceil_div(quads, 2)))
        own_rows = min(4, power_of_two_from(rows), power_of_two_within(room // 2 // ceil_div(quads, team)))
        return Tile(own_rows, team, min(16, _GPU_THREADS // team), 1, 4)
    team = min(widest, power_of_two_from(ceil_div(quads, 4)))
    own_rows = min(4, power_of_two_within(room // ceil_div(quads, team)))
    # With small teams, the full number of threads would make tiles taller than most inputs.
    threads = _GPU_THREADS if team >= 8 else _GPU_THREADS // 2
    return Tile(own_rows, team, 1, threads // team, 4)

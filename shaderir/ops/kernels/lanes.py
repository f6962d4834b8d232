"""What the kernels for CPU drivers share. Such a driver runs a subgroup as the lanes of one SIMD register.

It gathers the lanes' elements one by one, at about 20 cycles a register, unless all lanes load from the
same address. So these kernels have every lane load all the neighbouring elements and pick its own, which
the driver's compiler turns into one vector load. That needs addresses, as bindings check each element.
"""

from __future__ import annotations

from shaderir.device import DeviceInfo
from shaderir.ops.dtypes import WgslType
from shaderir.ops.expression import wgsl_function
from shaderir.ops.plan.builder import uses_addresses

ENABLES = ("subgroups", "subgroup_size_control")
_TO_VALUES = "split-variables", "promote-variables", "fold"
# Neighbouring loads become one only in straight-line code. This is `optimize` with larger budgets, less the
# steps that find nothing in these kernels, because a process's first call waits for it.
STRAIGHT_LINE = (
    "inline-functions:inline_budget=2048:growth_budget=200000",
    *_TO_VALUES,
    "simplify-control-flow",
    "dead-code",  # This and the next leave less for unrolling to copy.
    "hoist-invariants",
    "unroll-loops:unroll_budget=16384:growth_budget=200000",
    *_TO_VALUES,
    "common-subexpressions",
    "simplify-control-flow",
    "hoist-invariants",
)
_FEATURES = frozenset({"subgroupBasic", "subgroupShuffle"})


def simd_lanes(info: DeviceInfo) -> int:
    """The lanes of a register, or 0 if these kernels do not suit the device."""
    suits = uses_addresses(info) and info.features >= _FEATURES
    return info.subgroup_size if suits and info.subgroup_size >= 4 else 0


def lanes_function(array: str, element: WgslType | str) -> str:
    """WGSL for `{array}_lanes`, which gives each lane the element `first + lane * step`.

    `first` and `step` are the same in all lanes, and the prelude has LANES.
    """
    return wgsl_function(
        f"{array}_lanes(first: u32, step: u32, lane: u32) -> {element}",
        [
            f"var own = {array}[first];",
            "for (var i = 1u; i < LANES; i++) {",
            f"    own = select(own, {array}[first + i * step], lane == i);",
            "}",
            "return own;",
        ],
    )


def quad_lanes_function(array: str, element: WgslType | str) -> str:
    """The same for an array of vec4s, from the vec4 `first` on, with a `step` of 1. It compiles sooner."""
    return wgsl_function(
        f"{array}_lanes(first: u32, step: u32, lane: u32) -> {element}",
        [
            f"var own = {array}[first];",
            "for (var i = 1u; i < LANES / 4; i++) {",
            f"    own = select(own, {array}[first + i], lane / 4 == i);",
            "}",
            "return own[lane % 4];",
        ],
    )


def load_in_lanes(array: str, first: str, stride: int, stride_text: str) -> str:
    """WGSL for each lane's own element, where they lie `stride` apart. `stride_text` is that in WGSL."""
    if not stride:
        return f"{array}[{first}]"
    if stride == 1:
        return f"{array}_lanes({first}, 1, lane)"
    return f"{array}[{first} + lane * {stride_text}]"  # A gather is as quick here, and far less code.

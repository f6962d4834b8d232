"""The Vulkan versions that we emit SPIR-V for."""

from typing import NamedTuple

from shaderir.core.errors import ArgumentError


class Target(NamedTuple):
    name: str  # As SPIRV-Tools spells it.
    vulkan: tuple[int, int]
    spirv: tuple[int, int]

    @property
    def can_demote(self) -> bool:
        """Whether every device of this version has OpDemoteToHelperInvocation."""
        return self.vulkan >= (1, 3)


TARGETS = {
    target.name: target
    for target in (
        Target("vulkan1.1", (1, 1), (1, 3)),
        Target("vulkan1.2", (1, 2), (1, 5)),
        Target("vulkan1.3", (1, 3), (1, 6)),
    )
}
DEFAULT_TARGET = "vulkan1.1"

# For each width of float, what a device has if it can be asked to keep NaN, infinity and -0.0.
SPECIAL_FLOAT_FEATURES = {bits: f"shaderSignedZeroInfNanPreserveFloat{bits}" for bits in (16, 32, 64)}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise ArgumentError(f"unknown target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]

"""The Vulkan versions that we emit SPIR-V for."""

from typing import NamedTuple

from shaderir.core.errors import ArgumentError

STANDARD_UNIFORM_LAYOUT = "uniformBufferStandardLayout"  # Every device of Vulkan 1.2 has it.
_FLOAT_CONTROLS = tuple(
    f"shader{control}Float{bits}"
    for control in ("RoundingModeRTE", "SignedZeroInfNanPreserve")
    for bits in (16, 32, 64)
)
# The device features that the compiler uses where it may, and can do without.
OPTIONAL_FEATURES = (STANDARD_UNIFORM_LAYOUT, *_FLOAT_CONTROLS)


class Target(NamedTuple):
    name: str  # As SPIRV-Tools spells it.
    vulkan: tuple[int, int]
    spirv: tuple[int, int]

    @property
    def can_demote(self) -> bool:
        """Whether every device of this version has OpDemoteToHelperInvocation."""
        return self.vulkan >= (1, 3)

    @property
    def assumed_features(self) -> tuple[str, ...]:
        """Which of the optional features a shader may use when no device is known."""
        return OPTIONAL_FEATURES if self.vulkan >= (1, 2) else _FLOAT_CONTROLS


TARGETS = {
    target.name: target
    for target in (
        Target("vulkan1.1", (1, 1), (1, 3)),
        Target("vulkan1.2", (1, 2), (1, 5)),
        Target("vulkan1.3", (1, 3), (1, 6)),
    )
}
DEFAULT_TARGET = "vulkan1.1"


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise ArgumentError(f"unknown target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]

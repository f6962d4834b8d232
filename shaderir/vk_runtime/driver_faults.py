"""Known faults of drivers, and what we do about each. Those of GPUs are as Dawn reports them."""

import re
from typing import NamedTuple

from shaderir.vk_runtime.info import DeviceInfo

RADV, INTEL_MESA, QUALCOMM, ARM, LAVAPIPE = 3, 6, 8, 9, 13  # Values of VkDriverId.


class Fault(NamedTuple):
    driver_id: int
    mended_in_mesa: tuple[int, int] | None = None

    def is_in(self, driver_id: int, driver_version: str) -> bool:
        # Old Mesa drivers give 0.0.1 as their version's number, so its text is read instead.
        release = re.search(r"Mesa (\d+)\.(\d+)", driver_version)
        is_mended = (
            release and self.mended_in_mesa and (int(release[1]), int(release[2])) >= self.mended_in_mesa
        )
        return driver_id == self.driver_id and not is_mended


# Each pass's file in transforms/workarounds says what its fault is.
_WORKAROUNDS = {
    "bound-wide-shifts": Fault(LAVAPIPE),
    "scalar-min-max": Fault(QUALCOMM),
    "sign-by-bits": Fault(RADV, (25, 3)),
    "pack-by-arithmetic": Fault(ARM),
    "stride-in-components": Fault(ARM),
}
BROKEN_SUBGROUP_MATRICES = Fault(INTEL_MESA, (25, 2))
# lavapipe offers subgroup matrices with subgroups wider than this too, but crashes on compiling any.
NARROW_SUBGROUP_MATRICES, WIDEST_MATRIX_SUBGROUP = Fault(LAVAPIPE), 8
# lavapipe 22.3 ends loops at this count and 26.2 does not. To be safe, we assume that those between do.
SHORT_LOOPS, LOOP_LIMIT = Fault(LAVAPIPE, (26, 2)), 65535
# lavapipe's pipeline cache is always empty, so it would optimize each shader anew in every process.
SAVES_NO_PIPELINES = Fault(LAVAPIPE)


def workarounds_for(device: DeviceInfo) -> tuple[str, ...]:
    """The passes that shaders need on this device."""
    return tuple(
        name for name, fault in _WORKAROUNDS.items() if fault.is_in(device.driver_id, device.driver_version)
    )

"""What a device is and can do, and which of several to use."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.vk_runtime.errors import NoDeviceError

KINDS = ("discrete", "integrated", "virtual", "other", "cpu")  # The best first.


class MatrixConfig(NamedTuple):
    """A product of subgroup matrices that the device has: m×k by k×n `component`s into m×n `result`s."""

    m: int
    n: int
    k: int
    component: str
    result: str


@dataclass(frozen=True, eq=False, repr=False)
class DeviceInfo:
    """`limits` and `features` go by Vulkan's names."""

    index: int
    name: str
    kind: str
    vendor: str
    vendor_id: int
    device_id: int
    driver: str
    driver_id: int
    driver_version: str
    api_version: tuple[int, int]
    key: str  # Names this model of device with this build of its driver; safe as a file name.
    memory: int
    compute_units: int | None
    subgroup_size: int
    subgroup_sizes: tuple[int, ...]
    loop_limit: int | None  # The driver silently ends loops after this many iterations.
    limits: Mapping[str, Any]
    features: frozenset[str]
    matrix_configs: tuple[MatrixConfig, ...]
    extensions: frozenset[str] = frozenset()  # Those that we enable, or that the device's version includes.
    # For each of WebGPU's formats, which of "sample", "filter" and "store" the device can do with it.
    texture_formats: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def is_cpu(self) -> bool:
        return self.kind == "cpu"

    @property
    def summary(self) -> str:
        version = "{}.{}".format(*self.api_version)
        return f"{self.name} ({self.kind}; {self.driver} {self.driver_version}; Vulkan {version})"

    def as_dict(self) -> dict[str, Any]:
        """Everything, in the types of JSON."""
        return asdict(self) | {
            "api_version": "{}.{}".format(*self.api_version),
            "features": sorted(self.features),
            "extensions": sorted(self.extensions),
            "matrix_configs": [config._asdict() for config in self.matrix_configs],
        }

    def __repr__(self) -> str:
        return f"<DeviceInfo {self.index}: {self.summary}>"


def choose_device(devices: Sequence[DeviceInfo], selector: int | str | None = None) -> DeviceInfo:
    """The best device that fits: an index, a kind, "gpu", or part of a device's or a driver's name.

    With no selector, the environment's SHADERIR_DEVICE is taken.
    """
    if isinstance(selector, bool) or not isinstance(selector, int | str | None):
        raise ArgumentError(f"a device is chosen by an index or a name, not by {selector!r}")
    wanted = os.environ.get("SHADERIR_DEVICE", "") if selector is None else str(selector)
    fitting = [device for device in devices if _fits(device, wanted.strip().lower())]
    if not fitting:
        origin = " (from SHADERIR_DEVICE)" if selector is None else ""
        known = "; ".join(f"{device.index}: {device.name}" for device in devices)
        raise NoDeviceError(f"no device matches '{wanted}'{origin}; the devices are {known}")
    return min(fitting, key=lambda d: (KINDS.index(d.kind), d.loop_limit is not None, -d.memory))


def _fits(device: DeviceInfo, wanted: str) -> bool:
    if wanted.removeprefix("-").isdecimal():
        return wanted == str(device.index)
    if wanted in KINDS or wanted == "gpu":
        return wanted == device.kind or (wanted == "gpu" and not device.is_cpu)
    names = f"{device.name} {device.driver} {device.vendor}".lower()
    return wanted.replace("lavapipe", "llvmpipe") in names

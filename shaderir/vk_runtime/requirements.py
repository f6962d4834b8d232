"""Refuses a shader that needs what a device lacks, before the driver sees it."""

import math
from collections.abc import Iterator, Sequence

from shaderir.core.target import TARGETS
from shaderir.core.types import Space, SubgroupMatrix
from shaderir.host.bindings import Binding
from shaderir.host.shader import Shader
from shaderir.vk_runtime.errors import UnsupportedError
from shaderir.vk_runtime.info import DeviceInfo, MatrixConfig

# Vulkan states no limit, but drivers make tables as long as the highest number.
HIGHEST_BINDING = 65535
# Nor is there one for an invocation's own variables. SwiftShader aborts at 128 KiB, and lavapipe by 512 KiB.
MOST_PRIVATE_BYTES, MOST_PRIVATE_BYTES_ON_A_CPU = 512 << 10, 64 << 10
RANGE_LIMITS = {
    Space.STORAGE: "maxStorageBufferRange",
    Space.UNIFORM: "maxUniformBufferRange",
    Space.IMMEDIATE: "maxPushConstantsSize",
}


def check_requirements(
    shader: Shader, bindings: Sequence[Binding], device: DeviceInfo, subgroup_size: int | None
) -> None:
    """`bindings` are the shader's own and any that passes added."""
    faults = [
        f"{needed:,} {what}, but the device allows {allowed:,} ({limit})"
        for needed, what, limit, allowed in _amounts(shader, bindings, device)
        if needed > allowed
    ]
    faults += _missing(shader, device)
    faults += _subgroup_faults(shader, device, subgroup_size)
    if faults:
        needs = "; and ".join(faults)
        raise UnsupportedError(f"'{shader.entry_point}' cannot run on {device.name}: it needs {needs}")


def _amounts(
    shader: Shader, bindings: Sequence[Binding], device: DeviceInfo
) -> Iterator[tuple[int, str, str, int]]:
    spaces = [binding.space for binding in bindings]
    amounts = [
        (math.prod(shader.workgroup_size), "invocations in a workgroup", "maxComputeWorkGroupInvocations"),
        (shader.workgroup_memory, "bytes of workgroup memory", "maxComputeSharedMemorySize"),
        (spaces.count(Space.STORAGE), "storage buffers", "maxPerStageDescriptorStorageBuffers"),
        (spaces.count(Space.UNIFORM), "uniform buffers", "maxPerStageDescriptorUniformBuffers"),
        (max((b.group or 0 for b in bindings), default=0) + 1, "bind groups", "maxBoundDescriptorSets"),
        *((b.min_size, f"bytes for '{b.name}'", RANGE_LIMITS[b.space]) for b in bindings),
    ]
    for needed, what, limit in amounts:
        yield needed, what, limit, device.limits[limit]
    limit = "maxComputeWorkGroupSize"
    for axis, size, allowed in zip("xyz", shader.workgroup_size, device.limits[limit], strict=True):
        yield size, f"invocations along a workgroup's {axis}", limit, allowed
    private = MOST_PRIVATE_BYTES_ON_A_CPU if device.is_cpu else MOST_PRIVATE_BYTES
    yield shader.private_memory, "bytes of private and function variables", "our limit", private
    for binding in bindings:
        yield binding.binding or 0, f"as the @binding of '{binding.name}'", "our limit", HIGHEST_BINDING


def _missing(shader: Shader, device: DeviceInfo) -> Iterator[str]:
    if (version := TARGETS[shader.target].vulkan) > device.api_version:
        yield "Vulkan {}.{}, but the device has {}.{}".format(*version, *device.api_version)
    if lacking := sorted(shader.features - device.features):
        yield f"the feature{'s' * (len(lacking) > 1)} {', '.join(lacking)}, which the device lacks"
    elif odd := [m for m in shader.subgroup_matrices if not any(_has(c, m) for c in device.matrix_configs)]:
        offered = ", ".join("{}×{}×{} {} into {}".format(*config) for config in device.matrix_configs)
        yield f"{', '.join(sorted(map(str, odd)))}, but the device multiplies only (M×N×K) {offered}"


def _has(config: MatrixConfig, matrix: SubgroupMatrix) -> bool:
    return (matrix.element.name, matrix.rows, matrix.columns) == {
        "left": (config.component, config.m, config.k),
        "right": (config.component, config.k, config.n),
        "result": (config.result, config.m, config.n),
    }[matrix.role]


def _subgroup_faults(shader: Shader, device: DeviceInfo, asked: int | None) -> Iterator[str]:
    size = device.subgroup_size if asked is None else asked
    if size not in device.subgroup_sizes:
        yield f"subgroups of {size}, but the device has {', '.join(map(str, device.subgroup_sizes))}"
    elif shader.subgroup_matrices and shader.workgroup_size[0] % size:
        yield (
            f"whole subgroups for its matrices, but its workgroup is {shader.workgroup_size[0]} wide "
            f"and the device's subgroups hold {size}"
        )
    elif size != device.subgroup_size and not can_fix_subgroup_size(shader, device, size):
        yield (
            f"{-(-math.prod(shader.workgroup_size) // size)} subgroups in a workgroup, but the device "
            f"allows {device.limits['maxComputeWorkgroupSubgroups']} (maxComputeWorkgroupSubgroups)"
        )


def can_fix_subgroup_size(shader: Shader, device: DeviceInfo, size: int) -> bool:
    most: int = device.limits.get("maxComputeWorkgroupSubgroups", 0)
    return math.prod(shader.workgroup_size) <= size * most

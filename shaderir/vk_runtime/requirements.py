"""Refuses a shader that needs what a device lacks, before the driver sees it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from shaderir.core.target import TARGETS
from shaderir.core.types import Sampler, Space, SubgroupMatrix, Texture, TextureKind
from shaderir.host.addresses import immediate_size
from shaderir.host.bindings import Binding
from shaderir.host.shader import Shader
from shaderir.spirv_format.vulkan import CAPABILITIES, vulkan_extension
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
    faults += _missing_for_spirv(shader, device)
    faults += _missing_formats(bindings, device)
    faults += _subgroup_faults(shader, device, subgroup_size)
    if faults:
        needs = "; and ".join(faults)
        raise UnsupportedError(f"'{shader.entry_point}' cannot run on {device.name}: it needs {needs}")


def _amounts(
    shader: Shader, bindings: Sequence[Binding], device: DeviceInfo
) -> Iterator[tuple[int, str, str, int]]:
    descriptors: Counter[str] = Counter()
    for binding in bindings:
        descriptors.update(dict.fromkeys(_descriptor_kinds(binding), binding.count))
    amounts = [
        (math.prod(shader.workgroup_size), "invocations in a workgroup", "maxComputeWorkGroupInvocations"),
        (shader.workgroup_memory, "bytes of workgroup memory", "maxComputeSharedMemorySize"),
        *(
            (n, kind, f"maxPerStageDescriptor{kind.title().replace(' ', '')}")
            for kind, n in descriptors.items()
        ),
        (max((b.group or 0 for b in bindings), default=0) + 1, "bind groups", "maxBoundDescriptorSets"),
        *(
            (b.min_size, f"bytes for '{b.name}'", RANGE_LIMITS[b.space])
            for b in bindings
            if b.space.host_shared
        ),
    ]
    if shader.addressed:
        own_bytes = sum(b.min_size for b in bindings if b.space is Space.IMMEDIATE)
        with_addresses = immediate_size(own_bytes, len(shader.addressed))
        amounts.append((with_addresses, "bytes of immediate data and addresses", "maxPushConstantsSize"))
    for needed, what, limit in amounts:
        yield needed, what, limit, device.limits[limit]
    limit = "maxComputeWorkGroupSize"
    for axis, size, allowed in zip("xyz", shader.workgroup_size, device.limits[limit], strict=True):
        yield size, f"invocations along a workgroup's {axis}", limit, allowed
    private = MOST_PRIVATE_BYTES_ON_A_CPU if device.is_cpu else MOST_PRIVATE_BYTES
    yield shader.private_memory, "bytes of private and function variables", "our limit", private
    for binding in bindings:
        yield binding.binding or 0, f"as the @binding of '{binding.name}'", "our limit", HIGHEST_BINDING


def _descriptor_kinds(binding: Binding) -> tuple[str, ...]:
    """The limits that the binding counts against."""
    if isinstance(binding.type, Sampler):
        return ("samplers",)
    if not isinstance(binding.type, Texture):
        return () if binding.space is Space.IMMEDIATE else (f"{binding.space} buffers",)
    if binding.combined:
        return "sampled images", "samplers"
    return ("storage images",) if binding.type.kind is TextureKind.STORAGE else ("sampled images",)


def _missing_formats(bindings: Sequence[Binding], device: DeviceInfo) -> Iterator[str]:
    for binding in bindings:
        format_ = binding.type.format if isinstance(binding.type, Texture) else None
        if format_ and "store" not in device.texture_formats[format_]:
            yield f"storage textures of the format {format_} for '{binding.name}', which the device lacks"


def needed_features(shader: Shader) -> frozenset[str]:
    """Those that the shader names, and any that its SPIR-V capabilities may stand for."""
    return shader.features.union(*(CAPABILITIES.get(name, ()) for name in shader.capabilities))


def _missing_for_spirv(shader: Shader, device: DeviceInfo) -> Iterator[str]:
    """What a module that is run as it came declares, and the device was not opened with."""
    offered = device.features | device.extensions
    for capability in sorted(shader.capabilities):
        choices = CAPABILITIES.get(capability)
        if choices is None:
            yield f"the SPIR-V capability {capability}, which shaderir does not enable"
        elif choices and offered.isdisjoint(choices):
            yield f"{' or '.join(choices)} for the SPIR-V capability {capability}, which the device lacks"
    for extension in sorted(shader.extensions):
        if (needed := vulkan_extension(extension)) not in offered:
            yield f"{needed} for {extension}, which the device lacks or shaderir does not enable"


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

"""Asks a physical device what it offers, and opens it with all that shaders may need."""

import hashlib
import os
import re
from typing import Any, NamedTuple

from shaderir.core.texel_formats import FORMATS
from shaderir.spirv_format.vulkan import FLOAT_CONTROLS, SUBGROUP_OPERATIONS
from shaderir.vk_runtime.additions import (
    ADDITIONS,
    CORE_FEATURES,
    SHADER_OBJECTS,
    Addition,
    Flags,
    booleans_of,
    is_wanted,
)
from shaderir.vk_runtime.api import (
    NULL,
    Handle,
    array,
    c_string,
    chain,
    check,
    ffi,
    instance_function,
    listed,
    struct,
    text_of,
    vk,
)
from shaderir.vk_runtime.driver_faults import (
    BROKEN_SUBGROUP_MATRICES,
    LOOP_LIMIT,
    NARROW_SUBGROUP_MATRICES,
    SAVES_NO_PIPELINES,
    SHORT_LOOPS,
    WIDEST_MATRIX_SUBGROUP,
    Fault,
)
from shaderir.vk_runtime.info import DeviceInfo, MatrixConfig

NEWEST_API = (1, 3)
_LIMITS = (
    "maxComputeWorkGroupCount",
    "maxComputeWorkGroupSize",
    "maxComputeWorkGroupInvocations",
    "maxComputeSharedMemorySize",
    "maxStorageBufferRange",
    "maxUniformBufferRange",
    "maxPushConstantsSize",
    "maxBoundDescriptorSets",
    "maxPerStageDescriptorStorageBuffers",
    "maxPerStageDescriptorUniformBuffers",
    "maxPerStageDescriptorSampledImages",
    "maxPerStageDescriptorStorageImages",
    "maxPerStageDescriptorSamplers",
    "maxImageDimension1D",
    "maxImageDimension2D",
    "maxImageDimension3D",
    "maxImageDimensionCube",
    "maxImageArrayLayers",
    "maxSamplerAnisotropy",
    "maxMemoryAllocationCount",
    "maxMemoryAllocationSize",
    "maxBufferSize",
    "minStorageBufferOffsetAlignment",
    "minUniformBufferOffsetAlignment",
    "minImportedHostPointerAlignment",
    "nonCoherentAtomSize",
    "timestampPeriod",
)
_FORMAT_USES = {
    "sample": vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT,
    "filter": vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT,
    "store": vk.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT,
}
_KINDS = {
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: "discrete",
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: "integrated",
    vk.VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: "virtual",
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU: "cpu",
}
_VENDORS = {
    0x1002: "amd",
    0x1010: "imagination",
    0x106B: "apple",
    0x10DE: "nvidia",
    0x13B5: "arm",
    0x14E4: "broadcom",
    0x1AE0: "google",
    0x5143: "qualcomm",
    0x8086: "intel",
    vk.VK_VENDOR_ID_MESA: "mesa",
}
_COMPONENTS = {
    vk.VK_COMPONENT_TYPE_FLOAT16_KHR: "f16",
    vk.VK_COMPONENT_TYPE_FLOAT32_KHR: "f32",
    vk.VK_COMPONENT_TYPE_SINT8_KHR: "i8",
    vk.VK_COMPONENT_TYPE_UINT8_KHR: "u8",
    vk.VK_COMPONENT_TYPE_SINT32_KHR: "i32",
    vk.VK_COMPONENT_TYPE_UINT32_KHR: "u32",
}


class MemoryType(NamedTuple):
    number: int
    flags: int
    heap_size: int


class Adapter(NamedTuple):
    handle: Handle
    info: DeviceInfo
    queue_family: int
    timestamp_bits: int
    can_draw: bool
    memory_types: list[MemoryType]
    additions: list[Addition]

    def open(self) -> Handle:
        """Creates the logical device."""
        features = []
        for flags in _feature_structs(self.additions):
            features.append(flags.new())
            booleans_of(features[-1])[0 : len(flags.names)] = [
                name in self.info.features for name in flags.names
            ]
        extensions = [a.extension for a in self.additions if not a.is_core(self.info.api_version)]
        info = struct(
            "VkDeviceCreateInfo",
            pNext=chain(features),
            queueCreateInfoCount=1,
            pQueueCreateInfos=struct(
                "VkDeviceQueueCreateInfo",
                queueFamilyIndex=self.queue_family,
                queueCount=1,
                pQueuePriorities=array("float", [1.0]),
            ),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=array("char*", [c_string(name) for name in extensions]),
        )
        made = ffi.new("VkDevice*")
        check(vk.vkCreateDevice(self.handle, info, NULL, made), f"open {self.info.name}")
        return made[0]


def packed_version(version: tuple[int, int]) -> int:
    return version[0] << 22 | version[1] << 12


def find_adapter(instance: Handle, physical: Handle, index: int) -> Adapter | None:
    """Describes the device, or gives None where it is too old or cannot compute."""
    basics = ffi.new("VkPhysicalDeviceProperties*")
    vk.vkGetPhysicalDeviceProperties(physical, basics)
    version = min(NEWEST_API, (basics.apiVersion >> 22 & 0x7F, basics.apiVersion >> 12 & 0x3FF))
    families = listed(vk.vkGetPhysicalDeviceQueueFamilyProperties, "VkQueueFamilyProperties", physical)
    computing = [i for i, family in enumerate(families) if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT]
    if version < (1, 1) or not computing:
        return None

    offered = listed(vk.vkEnumerateDeviceExtensionProperties, "VkExtensionProperties", physical, NULL)
    extensions = {text_of(extension.extensionName) for extension in offered}
    additions = [a for a in ADDITIONS if a.is_core(version) or a.extension in extensions]
    properties = _properties(physical, additions)
    if SHADER_OBJECTS.extension in extensions and _needs_shader_objects(properties):
        additions.append(SHADER_OBJECTS)
    features = _features(physical, additions, properties)
    if "timelineSemaphore" not in features:
        return None

    memory_types = _memory_types(physical)
    limits = {name: properties[name] for name in _LIMITS if name in properties}
    sizes: tuple[int, ...] = (properties["subgroupSize"],)
    stages = properties.get("requiredSubgroupSizeStages", 0)
    if "subgroupSizeControl" in features and stages & vk.VK_SHADER_STAGE_COMPUTE_BIT:
        least, most = properties["minSubgroupSize"], properties["maxSubgroupSize"]
        sizes = tuple(1 << power for power in range(least.bit_length() - 1, most.bit_length()))
        limits["maxComputeWorkgroupSubgroups"] = properties["maxComputeWorkgroupSubgroups"]
    local = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
    kind = _KINDS.get(basics.deviceType, "other")
    info = DeviceInfo(
        index=index,
        name=properties["deviceName"],
        kind=kind,
        vendor=_VENDORS.get(basics.vendorID, f"{basics.vendorID:#06x}"),
        vendor_id=basics.vendorID,
        device_id=basics.deviceID,
        driver=properties.get("driverName", "unknown"),
        driver_id=properties.get("driverID", 0),
        driver_version=properties.get("driverInfo") or f"{basics.driverVersion:#x}",
        api_version=version,
        key=_key(properties),
        memory=max((t.heap_size for t in memory_types if t.flags & local), default=0),
        compute_units=os.cpu_count() if kind == "cpu" else _compute_units(properties),
        subgroup_size=properties["subgroupSize"],
        subgroup_sizes=sizes,
        loop_limit=_loop_limit(properties),
        limits=limits,
        features=features,
        extensions=frozenset(addition.extension for addition in additions),
        texture_formats=_texture_formats(physical),
        matrix_configs=_matrix_configs(instance, physical) if "cooperativeMatrix" in features else (),
    )
    family = families[computing[0]]
    can_draw = bool(family.queueFlags & vk.VK_QUEUE_GRAPHICS_BIT)
    return Adapter(physical, info, computing[0], family.timestampValidBits, can_draw, memory_types, additions)


def _feature_structs(additions: list[Addition]) -> list[Flags]:
    return [CORE_FEATURES, *(addition.features for addition in additions if addition.features)]


def _new(name: str) -> Handle:
    return struct(f"VkPhysicalDevice{name}")


def _members(*structs: Handle) -> dict[str, Any]:
    """The numbers, strings and arrays in the structs, copied out."""
    members: dict[str, Any] = {}
    for holder in structs:
        for name in set(dir(holder)) - {"sType", "pNext"}:
            value = getattr(holder, name)
            if not isinstance(value, ffi.CData):
                members[name] = value
            elif (kind := ffi.typeof(value)).kind == "array":
                members[name] = text_of(value) if kind.item.cname == "char" else tuple(value)
    return members


def _properties(physical: Handle, additions: list[Addition]) -> dict[str, Any]:
    names = ["Properties2", "SubgroupProperties", *(a.properties for a in additions if a.properties)]
    first, *others = structs = [_new(name) for name in names]
    vk.vkGetPhysicalDeviceProperties2(physical, chain(structs))
    return _members(first.properties, first.properties.limits, *others)


def _features(physical: Handle, additions: list[Addition], properties: dict[str, Any]) -> frozenset[str]:
    structs = {flags: flags.new() for flags in _feature_structs(additions)}
    vk.vkGetPhysicalDeviceFeatures2(physical, chain(list(structs.values())))
    found = {
        name: booleans_of(filled)[index]
        for flags, filled in structs.items()
        for index, name in enumerate(flags.names)
    }
    # Vulkan reports float controls and subgroup operations as properties. To a shader they are features.
    controls = (f"shader{control}Float{bits}" for control in FLOAT_CONTROLS for bits in (16, 32, 64))
    found |= {name: properties.get(name) for name in controls}
    # Enabling the memory model without its device scope would outlaw atomics on storage buffers.
    if not found.get("vulkanMemoryModelDeviceScope"):
        found = {name: present for name, present in found.items() if not name.startswith("vulkanMemoryModel")}
    if _has_broken_matrices(properties):
        found = {name: present for name, present in found.items() if "cooperativematrix" not in name.lower()}
    if properties["supportedStages"] & vk.VK_SHADER_STAGE_COMPUTE_BIT:
        for bit, name in enumerate(SUBGROUP_OPERATIONS):
            found[f"subgroup{name}"] = properties["supportedOperations"] >> bit & 1
    return frozenset(name for name, present in found.items() if present and is_wanted(name))


def _texture_formats(physical: Handle) -> dict[str, tuple[str, ...]]:
    uses = {}
    found = ffi.new("VkFormatProperties*")
    for name, format_ in FORMATS.items():
        vk.vkGetPhysicalDeviceFormatProperties(physical, getattr(vk, f"VK_FORMAT_{format_.vulkan}"), found)
        offered = (use for use, bit in _FORMAT_USES.items() if found.optimalTilingFeatures & bit)
        uses[name] = tuple(use for use in offered if use != "store" or format_.storable)
    return uses


def _memory_types(physical: Handle) -> list[MemoryType]:
    memory = ffi.new("VkPhysicalDeviceMemoryProperties*")
    vk.vkGetPhysicalDeviceMemoryProperties(physical, memory)
    return [
        MemoryType(number, found.propertyFlags, memory.memoryHeaps[found.heapIndex].size)
        for number, found in enumerate(memory.memoryTypes[0 : memory.memoryTypeCount])
    ]


def _matrix_configs(instance: Handle, physical: Handle) -> tuple[MatrixConfig, ...]:
    function = instance_function(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")
    configs = (
        MatrixConfig(c.MSize, c.NSize, c.KSize, _COMPONENTS[c.AType], _COMPONENTS[c.CType])
        for c in listed(function, "VkCooperativeMatrixPropertiesKHR", physical)
        if (c.scope, c.AType, c.CType) == (vk.VK_SCOPE_SUBGROUP_KHR, c.BType, c.ResultType)
        and {c.AType, c.CType} <= _COMPONENTS.keys()
        and not c.saturatingAccumulation
    )
    return tuple(dict.fromkeys(configs))


def _compute_units(properties: dict[str, Any]) -> int | None:
    if "shaderEngineCount" in properties:
        arrays = properties["shaderEngineCount"] * properties["shaderArraysPerEngineCount"]
        return int(arrays * properties["computeUnitsPerShaderArray"]) or None
    return properties.get("shaderSMCount")


def _key(properties: dict[str, Any]) -> str:
    names = ("deviceName", "vendorID", "deviceID", "driverVersion", "driverInfo", "pipelineCacheUUID")
    digest = hashlib.sha256(repr([properties.get(name) for name in names]).encode()).hexdigest()
    words = re.findall("[a-z0-9]+", properties["deviceName"].partition("(")[0].lower())
    return "-".join([*words[:6], digest[:12]])


def _has_fault(properties: dict[str, Any], fault: Fault) -> bool:
    return fault.is_in(properties.get("driverID", 0), properties.get("driverInfo", ""))


def _needs_shader_objects(properties: dict[str, Any]) -> bool:
    """We have tried them only on the releases of lavapipe that no longer limit loops."""
    return _has_fault(properties, SAVES_NO_PIPELINES) and not _has_fault(properties, SHORT_LOOPS)


def _has_broken_matrices(properties: dict[str, Any]) -> bool:
    is_wide = properties["subgroupSize"] > WIDEST_MATRIX_SUBGROUP
    faults = [BROKEN_SUBGROUP_MATRICES, *[NARROW_SUBGROUP_MATRICES] * is_wide]
    return any(_has_fault(properties, fault) for fault in faults)


def _loop_limit(properties: dict[str, Any]) -> int | None:
    return LOOP_LIMIT if _has_fault(properties, SHORT_LOOPS) else None

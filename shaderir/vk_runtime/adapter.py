"""Asks a physical device what it offers, and opens it with all that shaders may need."""

import hashlib
import os
import re
from typing import Any, NamedTuple

from shaderir.core.target import SPECIAL_FLOAT_FEATURES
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
from shaderir.vk_runtime.info import DeviceInfo, MatrixConfig

NEWEST_API = (1, 3)


class _Addition(NamedTuple):
    """A part of Vulkan that came after 1.0. Its structs are named without `VkPhysicalDevice`."""

    extension: str
    core_since: tuple[int, int] | None = None
    features: str | None = None
    properties: str | None = None


_ADDITIONS = (
    _Addition("VK_KHR_16bit_storage", (1, 1), "16BitStorageFeatures"),
    _Addition("VK_KHR_maintenance3", (1, 1), None, "Maintenance3Properties"),
    _Addition("VK_KHR_8bit_storage", (1, 2), "8BitStorageFeatures"),
    _Addition("VK_KHR_driver_properties", (1, 2), None, "DriverProperties"),
    _Addition("VK_KHR_shader_atomic_int64", (1, 2), "ShaderAtomicInt64Features"),
    _Addition("VK_KHR_shader_float_controls", (1, 2), None, "FloatControlsProperties"),
    _Addition("VK_KHR_shader_float16_int8", (1, 2), "ShaderFloat16Int8Features"),
    _Addition("VK_KHR_shader_subgroup_extended_types", (1, 2), "ShaderSubgroupExtendedTypesFeatures"),
    _Addition("VK_KHR_timeline_semaphore", (1, 2), "TimelineSemaphoreFeatures"),
    _Addition("VK_KHR_uniform_buffer_standard_layout", (1, 2), "UniformBufferStandardLayoutFeatures"),
    _Addition("VK_KHR_vulkan_memory_model", (1, 2), "VulkanMemoryModelFeatures"),
    _Addition("VK_KHR_maintenance4", (1, 3), "Maintenance4Features", "Maintenance4Properties"),
    _Addition("VK_KHR_shader_integer_dot_product", (1, 3), "ShaderIntegerDotProductFeatures"),
    _Addition(
        "VK_EXT_subgroup_size_control", (1, 3), "SubgroupSizeControlFeatures", "SubgroupSizeControlProperties"
    ),
    _Addition("VK_EXT_shader_atomic_float", None, "ShaderAtomicFloatFeaturesEXT"),
    _Addition("VK_KHR_cooperative_matrix", None, "CooperativeMatrixFeaturesKHR"),
    _Addition("VK_KHR_pipeline_executable_properties", None, "PipelineExecutablePropertiesFeaturesKHR"),
    _Addition("VK_KHR_portability_subset"),  # A portability driver demands that it be enabled.
    _Addition("VK_EXT_external_memory_host", None, None, "ExternalMemoryHostPropertiesEXT"),
    _Addition("VK_AMD_shader_core_properties", None, None, "ShaderCorePropertiesAMD"),
    _Addition("VK_NV_shader_sm_builtins", None, None, "ShaderSMBuiltinsPropertiesNV"),
)
# Robust access is left off throughout: the compiler clamps indices, and drivers are slower with it.
_UNWANTED_FEATURES = ("cooperativeMatrixRobustBufferAccess", "storageInputOutput16")
_CORE_FEATURES = ("shaderFloat64", "shaderInt16", "shaderInt64")
_SUBGROUP_OPERATIONS = (
    *("Basic", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad"),
)  # In the order of VkSubgroupFeatureFlagBits.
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
    "maxMemoryAllocationCount",
    "maxMemoryAllocationSize",
    "maxBufferSize",
    "minStorageBufferOffsetAlignment",
    "minUniformBufferOffsetAlignment",
    "minImportedHostPointerAlignment",
    "nonCoherentAtomSize",
    "timestampPeriod",
)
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
# lavapipe 22.3 ends loops at this count and 26.2 does not. To be safe, we assume that those between do.
_LOOP_LIMIT, _LOOPS_RUN_WHOLE_SINCE = 65535, (26, 2)


class MemoryType(NamedTuple):
    number: int
    flags: int
    heap_size: int


class Adapter(NamedTuple):
    handle: Handle
    info: DeviceInfo
    queue_family: int
    timestamp_bits: int
    memory_types: list[MemoryType]
    additions: list[_Addition]

    def open(self) -> Handle:
        """Creates the logical device."""
        features = [_new(addition.features) for addition in self.additions if addition.features]
        core = ffi.new("VkPhysicalDeviceFeatures*")
        for holder in (core, *features):
            for name in self.info.features.intersection(dir(holder)):
                setattr(holder, name, True)
        extensions = [a.extension for a in self.additions if not _is_core(a, self.info.api_version)]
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
            pEnabledFeatures=core,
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
    additions = [a for a in _ADDITIONS if _is_core(a, version) or a.extension in extensions]
    properties = _properties(physical, additions)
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
    local = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT  # A driver that only compiles has no such memory.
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
        matrix_configs=_matrix_configs(instance, physical) if "cooperativeMatrix" in features else (),
    )
    family = computing[0]
    return Adapter(physical, info, family, families[family].timestampValidBits, memory_types, additions)


def _is_core(addition: _Addition, version: tuple[int, int]) -> bool:
    return addition.core_since is not None and addition.core_since <= version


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


def _properties(physical: Handle, additions: list[_Addition]) -> dict[str, Any]:
    names = ["Properties2", "SubgroupProperties", *(a.properties for a in additions if a.properties)]
    first, *others = structs = [_new(name) for name in names]
    vk.vkGetPhysicalDeviceProperties2(physical, chain(structs))
    return _members(first.properties, first.properties.limits, *others)


def _features(physical: Handle, additions: list[_Addition], properties: dict[str, Any]) -> frozenset[str]:
    names = ["Features2", *(a.features for a in additions if a.features)]
    first, *others = structs = [_new(name) for name in names]
    vk.vkGetPhysicalDeviceFeatures2(physical, chain(structs))
    found = {name: getattr(first.features, name) for name in _CORE_FEATURES} | _members(*others)
    # Enabling the memory model without its device scope would outlaw atomics on storage buffers.
    if not found.get("vulkanMemoryModelDeviceScope"):
        found = {name: present for name, present in found.items() if not name.startswith("vulkanMemoryModel")}
    found |= {name: properties.get(name) for name in SPECIAL_FLOAT_FEATURES.values()}
    if properties["supportedStages"] & vk.VK_SHADER_STAGE_COMPUTE_BIT:
        for bit, name in enumerate(_SUBGROUP_OPERATIONS):
            found[f"subgroup{name}"] = properties["supportedOperations"] >> bit & 1
    return frozenset(name for name, present in found.items() if present and name not in _UNWANTED_FEATURES)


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


def _loop_limit(properties: dict[str, Any]) -> int | None:
    if properties.get("driverID") != vk.VK_DRIVER_ID_MESA_LLVMPIPE:
        return None
    # Old lavapipes give 0.0.1 as their driverVersion, so the text is read instead.
    release = re.search(r"Mesa (\d+)\.(\d+)", properties["driverInfo"])
    whole = release and (int(release[1]), int(release[2])) >= _LOOPS_RUN_WHOLE_SINCE
    return None if whole else _LOOP_LIMIT

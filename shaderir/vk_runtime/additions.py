"""The parts of Vulkan after 1.0 that we enable wherever a device has them."""

from typing import NamedTuple

from shaderir.vk_runtime.api import Handle, ffi, struct, structure_type


class Flags(NamedTuple):
    """A struct of features: its `sType`, and the names of the booleans that follow `pNext`."""

    structure_type: int
    names: tuple[str, ...]

    def new(self) -> Handle:
        """Any such struct is laid out as the start of VkPhysicalDeviceFeatures2, so that serves for all."""
        return struct("VkPhysicalDeviceFeatures2", sType=self.structure_type)


def booleans_of(features: Handle) -> Handle:
    """The flags in a struct from `Flags.new`, by position."""
    return ffi.cast("VkBool32*", ffi.addressof(features, "features"))


def _known(name: str) -> Flags:
    """A struct that the `vulkan` package declares."""
    full_name = f"VkPhysicalDevice{name}"
    return Flags(structure_type(full_name), tuple(member for member, _ in ffi.typeof(full_name).fields[2:]))


def _newer(number: int, names: str) -> Flags:
    """A struct that is newer than the `vulkan` package."""
    return Flags(number, tuple(names.split()))


class Addition(NamedTuple):
    extension: str
    core_since: tuple[int, int] | None = None
    features: Flags | None = None
    properties: str | None = None  # The struct's name without `VkPhysicalDevice`.

    def is_core(self, version: tuple[int, int]) -> bool:
        return self.core_since is not None and self.core_since <= version


CORE_FEATURES = Flags(
    structure_type("VkPhysicalDeviceFeatures2"),
    tuple(member for member, _ in ffi.typeof("VkPhysicalDeviceFeatures").fields),
)

_PORTABILITY_SUBSET = (
    "constantAlphaColorBlendFactors events imageViewFormatReinterpretation imageViewFormatSwizzle "
    "imageView2DOn3DImage multisampleArrayImage mutableComparisonSamplers pointPolygons samplerMipLodBias "
    "separateStencilMaskRef shaderSampleRateInterpolationFunctions tessellationIsolines "
    "tessellationPointMode triangleFans vertexAttributeAccessBeyondStride"
)
# What the runtime and our own compiler use.
_OURS = (
    Addition("VK_KHR_16bit_storage", (1, 1), _known("16BitStorageFeatures")),
    Addition("VK_KHR_maintenance3", (1, 1), None, "Maintenance3Properties"),
    Addition("VK_KHR_storage_buffer_storage_class", (1, 1)),
    Addition("VK_KHR_8bit_storage", (1, 2), _known("8BitStorageFeatures")),
    Addition("VK_KHR_buffer_device_address", (1, 2), _known("BufferDeviceAddressFeatures")),
    Addition("VK_KHR_driver_properties", (1, 2), None, "DriverProperties"),
    Addition("VK_KHR_shader_atomic_int64", (1, 2), _known("ShaderAtomicInt64Features")),
    Addition("VK_KHR_shader_float16_int8", (1, 2), _known("ShaderFloat16Int8Features")),
    Addition("VK_KHR_shader_float_controls", (1, 2), None, "FloatControlsProperties"),
    Addition("VK_KHR_shader_subgroup_extended_types", (1, 2), _known("ShaderSubgroupExtendedTypesFeatures")),
    Addition("VK_KHR_timeline_semaphore", (1, 2), _known("TimelineSemaphoreFeatures")),
    Addition("VK_KHR_uniform_buffer_standard_layout", (1, 2), _known("UniformBufferStandardLayoutFeatures")),
    Addition("VK_KHR_vulkan_memory_model", (1, 2), _known("VulkanMemoryModelFeatures")),
    Addition("VK_EXT_scalar_block_layout", (1, 2), _known("ScalarBlockLayoutFeatures")),
    Addition("VK_KHR_maintenance4", (1, 3), _known("Maintenance4Features"), "Maintenance4Properties"),
    Addition("VK_KHR_shader_integer_dot_product", (1, 3), _known("ShaderIntegerDotProductFeatures")),
    Addition(
        "VK_EXT_subgroup_size_control",
        (1, 3),
        _known("SubgroupSizeControlFeatures"),
        "SubgroupSizeControlProperties",
    ),
    Addition("VK_KHR_cooperative_matrix", None, _known("CooperativeMatrixFeaturesKHR")),
    Addition(
        "VK_KHR_pipeline_executable_properties", None, _known("PipelineExecutablePropertiesFeaturesKHR")
    ),
    # A portability driver demands this one. What is standard elsewhere is an optional feature there.
    Addition("VK_KHR_portability_subset", None, _newer(1000163000, _PORTABILITY_SUBSET)),
    Addition("VK_EXT_external_memory_host", None, None, "ExternalMemoryHostPropertiesEXT"),
    Addition("VK_EXT_shader_atomic_float", None, _known("ShaderAtomicFloatFeaturesEXT")),
    Addition("VK_AMD_shader_core_properties", None, None, "ShaderCorePropertiesAMD"),
    Addition(
        "VK_NV_shader_sm_builtins", None, _known("ShaderSMBuiltinsFeaturesNV"), "ShaderSMBuiltinsPropertiesNV"
    ),
)
_COOPERATIVE_MATRIX_2 = (
    "cooperativeMatrixWorkgroupScope cooperativeMatrixFlexibleDimensions cooperativeMatrixReductions "
    "cooperativeMatrixConversions cooperativeMatrixPerElementOperations cooperativeMatrixTensorAddressing "
    "cooperativeMatrixBlockLoads"
)
# What only SPIR-V from other compilers asks for.
_FOR_OTHER_COMPILERS = (
    Addition("VK_KHR_device_group", (1, 1)),
    Addition("VK_KHR_variable_pointers", (1, 1), _known("VariablePointersFeatures")),
    Addition("VK_EXT_descriptor_indexing", (1, 2), _known("DescriptorIndexingFeatures")),
    Addition("VK_KHR_shader_non_semantic_info", (1, 3)),
    Addition("VK_KHR_shader_terminate_invocation", (1, 3), _known("ShaderTerminateInvocationFeatures")),
    Addition(
        "VK_KHR_zero_initialize_workgroup_memory", (1, 3), _known("ZeroInitializeWorkgroupMemoryFeatures")
    ),
    Addition(
        "VK_EXT_shader_demote_to_helper_invocation", (1, 3), _known("ShaderDemoteToHelperInvocationFeatures")
    ),
    Addition("VK_KHR_compute_shader_derivatives", None, _known("ComputeShaderDerivativesFeaturesNV")),
    Addition(
        "VK_KHR_shader_bfloat16",
        None,
        _newer(1000141000, "shaderBFloat16Type shaderBFloat16DotProduct shaderBFloat16CooperativeMatrix"),
    ),
    Addition("VK_KHR_shader_clock", None, _known("ShaderClockFeaturesKHR")),
    Addition("VK_KHR_shader_expect_assume", None, _newer(1000544000, "shaderExpectAssume")),
    Addition("VK_KHR_shader_float_controls2", None, _newer(1000528000, "shaderFloatControls2")),
    Addition(
        "VK_KHR_shader_fma", None, _newer(1000579000, "shaderFmaFloat16 shaderFmaFloat32 shaderFmaFloat64")
    ),
    Addition("VK_KHR_shader_maximal_reconvergence", None, _newer(1000434000, "shaderMaximalReconvergence")),
    Addition("VK_KHR_shader_quad_control", None, _newer(1000235000, "shaderQuadControl")),
    Addition(
        "VK_KHR_shader_relaxed_extended_instruction",
        None,
        _newer(1000558000, "shaderRelaxedExtendedInstruction"),
    ),
    Addition(
        "VK_KHR_shader_subgroup_rotate",
        None,
        _newer(1000416000, "shaderSubgroupRotate shaderSubgroupRotateClustered"),
    ),
    Addition(
        "VK_KHR_shader_subgroup_uniform_control_flow",
        None,
        _known("ShaderSubgroupUniformControlFlowFeaturesKHR"),
    ),
    Addition("VK_KHR_shader_untyped_pointers", None, _newer(1000387000, "shaderUntypedPointers")),
    Addition(
        "VK_KHR_workgroup_memory_explicit_layout", None, _known("WorkgroupMemoryExplicitLayoutFeaturesKHR")
    ),
    Addition("VK_EXT_shader_atomic_float2", None, _known("ShaderAtomicFloat2FeaturesEXT")),
    Addition("VK_EXT_shader_float8", None, _newer(1000567000, "shaderFloat8 shaderFloat8CooperativeMatrix")),
    Addition("VK_EXT_shader_replicated_composites", None, _newer(1000564000, "shaderReplicatedComposites")),
    Addition("VK_EXT_shader_subgroup_ballot"),
    Addition("VK_EXT_shader_subgroup_vote"),
    Addition("VK_AMD_gcn_shader"),
    Addition("VK_AMD_shader_ballot"),
    Addition("VK_AMD_shader_trinary_minmax"),
    Addition("VK_GOOGLE_decorate_string"),
    Addition("VK_GOOGLE_hlsl_functionality1"),
    Addition("VK_GOOGLE_user_type"),
    Addition("VK_INTEL_shader_integer_functions2", None, _known("ShaderIntegerFunctions2FeaturesINTEL")),
    Addition("VK_NV_cooperative_matrix2", None, _newer(1000593000, _COOPERATIVE_MATRIX_2)),
)
ADDITIONS = _OURS + _FOR_OTHER_COMPILERS
# Only for a driver that saves no pipelines.
SHADER_OBJECTS = Addition("VK_EXT_shader_object", None, _known("ShaderObjectFeaturesEXT"))

# Most of Vulkan 1.0's features concern drawing. These do not.
_WANTED_CORE_FEATURES = {
    *("shaderFloat64", "shaderInt16", "shaderInt64", "imageCubeArray", "samplerAnisotropy"),
    *("shaderImageGatherExtended", "shaderResourceMinLod", "shaderStorageImageExtendedFormats"),
    *("shaderStorageImageReadWithoutFormat", "shaderStorageImageWriteWithoutFormat"),
    *(name for name in CORE_FEATURES.names if name.endswith("DynamicIndexing")),
}
# Robust access is left off throughout: the compiler clamps indices, and drivers are slower with it.
_UNWANTED = ("Robust", "storageInputOutput", "sparse", "descriptorBinding", "CaptureReplay", "MultiDevice")


def is_wanted(feature: str) -> bool:
    if feature in CORE_FEATURES.names:
        return feature in _WANTED_CORE_FEATURES
    return not any(part in feature for part in _UNWANTED)

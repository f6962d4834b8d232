"""What a Vulkan device must offer for SPIR-V's capabilities and extensions, by Khronos's registry."""


def _each(pattern: str, *parts: str) -> tuple[str, ...]:
    return tuple(pattern.format(part) for part in parts)


_ALWAYS_ALLOWED = (
    *("Matrix", "Shader", "InputAttachment", "Sampled1D", "Image1D", "SampledBuffer", "ImageBuffer"),
    *("ImageQuery", "DerivativeControl", "DeviceGroup"),
)
# Capabilities whose feature is named "shader" and then the capability's name.
_PREFIXED = (
    *("Int8", "Int16", "Int64", "Float16", "Float64", "ImageGatherExtended", "FloatControls2"),
    *("StorageImageReadWithoutFormat", "StorageImageWriteWithoutFormat", "DemoteToHelperInvocation"),
    *("ClipDistance", "CullDistance", "DrawParameters", "StorageImageExtendedFormats"),
    *(
        f"{descriptor}Array{indexing}Indexing"
        for descriptor in ("UniformBuffer", "StorageBuffer", "SampledImage", "StorageImage")
        for indexing in ("Dynamic", "NonUniform")
    ),
)
# Capabilities whose feature has the same name, with a small first letter, less any vendor's suffix.
_SAME_NAME = (
    *("StorageBuffer8BitAccess", "UniformAndStorageBuffer8BitAccess", "StoragePushConstant8"),
    *("StorageBuffer16BitAccess", "UniformAndStorageBuffer16BitAccess", "StoragePushConstant16"),
    *("VulkanMemoryModel", "VulkanMemoryModelDeviceScope", "VariablePointers"),
    *("VariablePointersStorageBuffer", "ImageCubeArray", "RuntimeDescriptorArray"),
    *("ShaderSMBuiltinsNV", "CooperativeMatrixKHR", "SampleRateShading"),
    *_each("WorkgroupMemoryExplicitLayout{}KHR", "", "8BitAccess", "16BitAccess"),
    *_each("ComputeDerivativeGroup{}KHR", "Quads", "Linear"),
    *_each("CooperativeMatrix{}NV", "Reductions", "Conversions", "PerElementOperations"),
    *_each("CooperativeMatrix{}NV", "TensorAddressing", "BlockLoads"),
)
_DOT_PRODUCTS = _each("DotProduct{}", "", "InputAll", "Input4x8Bit", "Input4x8BitPacked")
SUBGROUP_OPERATIONS = (
    *("Basic", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad"),
)  # In the order of VkSubgroupFeatureFlagBits.
FLOAT_CONTROLS = (
    *(
        "DenormPreserve",
        "DenormFlushToZero",
        "SignedZeroInfNanPreserve",
        "RoundingModeRTE",
        "RoundingModeRTZ",
    ),
)

# For each capability that we emit or can enable: the features or extensions of which it needs one.
CAPABILITIES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_ALWAYS_ALLOWED, ()),
    **dict.fromkeys(_DOT_PRODUCTS, ("shaderIntegerDotProduct",)),
    **{name: (f"shader{name}",) for name in _PREFIXED},
    **{name: (name[0].lower() + name[1:].removesuffix("KHR").removesuffix("NV"),) for name in _SAME_NAME},
    **{f"GroupNonUniform{name.removeprefix('Basic')}": (f"subgroup{name}",) for name in SUBGROUP_OPERATIONS},
    **{name: _each(f"shader{name}Float{{}}", "32", "16", "64") for name in FLOAT_CONTROLS},
    **{
        f"AtomicFloat{bits}{operation}EXT": _each(
            f"shader{{}}Float{bits}Atomic{operation}", "Buffer", "Shared"
        )
        for bits in (16, 32, 64)
        for operation in ("Add", "MinMax")
    },
    **{
        f"BFloat16{part}KHR": (f"shaderBFloat16{part}",)
        for part in ("Type", "DotProduct", "CooperativeMatrix")
    },
    "ExpectAssumeKHR": ("shaderExpectAssume",),
    "Float8EXT": ("shaderFloat8",),
    "Float8CooperativeMatrixEXT": ("shaderFloat8CooperativeMatrix",),
    "FMAKHR": _each("shaderFmaFloat{}", "32", "16", "64"),
    "Geometry": ("geometryShader",),
    "GroupNonUniformRotateKHR": ("shaderSubgroupRotate",),
    "Groups": ("VK_AMD_shader_ballot",),
    "Int64Atomics": _each("shader{}Int64Atomics", "Buffer", "Shared"),
    "IntegerFunctions2INTEL": ("shaderIntegerFunctions2",),
    "MinLod": ("shaderResourceMinLod",),
    "MultiView": ("multiview",),
    "PhysicalStorageBufferAddresses": ("bufferDeviceAddress",),
    "QuadControlKHR": ("shaderQuadControl",),
    "ReplicatedCompositesEXT": ("shaderReplicatedComposites",),
    "SampledCubeArray": ("imageCubeArray",),
    "ShaderClockKHR": ("VK_KHR_shader_clock",),
    "ShaderNonUniform": ("VK_EXT_descriptor_indexing",),
    "SubgroupBallotKHR": ("VK_EXT_shader_subgroup_ballot",),
    "SubgroupVoteKHR": ("VK_EXT_shader_subgroup_vote",),
    "TensorAddressingNV": ("cooperativeMatrixTensorAddressing",),
    "UntypedPointersKHR": ("shaderUntypedPointers",),
}

# SPIR-V extensions whose Vulkan extension is not simply the same name with VK in place of SPV.
_RENAMED = {
    "SPV_EXT_demote_to_helper_invocation": "VK_EXT_shader_demote_to_helper_invocation",
    "SPV_EXT_float8": "VK_EXT_shader_float8",
    "SPV_EXT_physical_storage_buffer": "VK_EXT_buffer_device_address",
    "SPV_EXT_replicated_composites": "VK_EXT_shader_replicated_composites",
    "SPV_EXT_shader_atomic_float16_add": "VK_EXT_shader_atomic_float2",
    "SPV_EXT_shader_atomic_float_add": "VK_EXT_shader_atomic_float",
    "SPV_EXT_shader_atomic_float_min_max": "VK_EXT_shader_atomic_float2",
    "SPV_KHR_physical_storage_buffer": "VK_KHR_buffer_device_address",
    "SPV_KHR_shader_ballot": "VK_EXT_shader_subgroup_ballot",
    "SPV_KHR_subgroup_vote": "VK_EXT_shader_subgroup_vote",
    "SPV_NV_tensor_addressing": "VK_NV_cooperative_matrix2",
    **{
        f"SPV_KHR_{name}": f"VK_KHR_shader_{name}"
        for name in (
            *("bfloat16", "expect_assume", "float_controls", "float_controls2", "fma", "integer_dot_product"),
            *("maximal_reconvergence", "non_semantic_info", "quad_control", "relaxed_extended_instruction"),
            *("subgroup_rotate", "subgroup_uniform_control_flow", "terminate_invocation", "untyped_pointers"),
        )
    },
}


def vulkan_extension(spirv_extension: str) -> str:
    return _RENAMED.get(spirv_extension, "VK" + spirv_extension.removeprefix("SPV"))

"""A shader made ready for one device."""

from collections.abc import Callable, Sequence

from shaderir.core.layout import round_up
from shaderir.core.types import Space
from shaderir.host.addresses import immediate_size, with_addresses
from shaderir.host.bindings import Binding
from shaderir.host.shader import Shader
from shaderir.vk_runtime.api import (
    NULL,
    Handle,
    array,
    c_string,
    check,
    device_function,
    ffi,
    holding,
    listed,
    struct,
    structure_type,
    text_of,
    vk,
)
from shaderir.vk_runtime.descriptors import Descriptors, Sets, descriptor_type
from shaderir.vk_runtime.images import ImageDescriptor
from shaderir.vk_runtime.queue import Queue
from shaderir.vk_runtime.regions import Region
from shaderir.vk_runtime.requirements import can_fix_subgroup_size, needed_features

_COMPUTE: int = vk.VK_SHADER_STAGE_COMPUTE_BIT
_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_STAGES = array("VkShaderStageFlagBits", [_COMPUTE])
_CACHE_HEADER_BYTES = 32
_STATISTIC_MEMBERS = ("b32", "i64", "u64", "f64")  # In the order of VkPipelineExecutableStatisticFormatKHR.


def _specialization(shader: Shader) -> Handle:
    if not shader.specialization:
        return NULL
    entries, data = [], b""
    for constant_id, value in shader.specialization:
        entries.append((constant_id, len(data), len(value)))
        data += value.ljust(8, b"\0")  # Keeps every value aligned.
    fields = len(entries), array("VkSpecializationMapEntry", entries), len(data), ffi.from_buffer(data)
    return holding(ffi.new("VkSpecializationInfo*", fields), fields)


class Pipeline:
    """Building may take long, so it holds no lock.

    Afterwards `compiled` is the driver's cache data, if it gives any. It makes a later build quick.
    On a driver whose pipeline cache keeps nothing, this may be a shader object, whose code can be saved.
    A shader that reaches its buffers by address needs `spare_address`; see `host/addresses.py`.
    """

    def __init__(
        self,
        queue: Queue,
        shader: Shader,
        bindings: Sequence[Binding],
        subgroup_size: int | None,
        *,
        spare_address: int = 0,
        compiled: bytes = b"",
        statistics: bool = False,
        listings: bool = False,
    ) -> None:
        self._queue = queue
        self._handles: list[Handle] = []
        self.name = shader.entry_point
        resources = [binding for binding in bindings if binding.space is not Space.IMMEDIATE]
        self._described = [b for b in resources if (b.group, b.binding) not in shader.addressed]
        each = [binding for binding in resources for _ in range(binding.count)]
        buffers = [binding for binding in each if binding.space is not Space.HANDLE]
        images = [binding for binding in each if binding.space is Space.HANDLE]
        self.writes_buffer = tuple(binding.writable for binding in buffers)
        self.writes_image = tuple(binding.writable for binding in images)
        self._features = needed_features(shader)
        # Addresses that we did not give it may lead to any buffer.
        self.follows_addresses = "bufferDeviceAddress" in self._features and not shader.addressed
        # The positions among the buffers of those that go by address, and of those that have descriptors.
        places: list[tuple[int | None, ...]] = [(binding.group, binding.binding) for binding in buffers]
        self._addressed = [places.index(place) for place in shader.addressed]
        self._bound = [i for i in range(len(buffers)) if i not in self._addressed]
        self._spare_address = spare_address
        self._set_layouts: list[Handle] = []
        self.descriptors = Descriptors(queue, [buffers[i] for i in self._bound], images, self._set_layouts)
        _lease = queue.lease  # Keeps the device alive if another thread closes it meanwhile.
        queue.wait_for_driver()
        own_bytes = sum(round_up(b.min_size, 4) for b in bindings if b.space is Space.IMMEDIATE)
        layout = self._lay_out(
            immediate_size(own_bytes, len(self._addressed)) if self._addressed else own_bytes
        )
        self._layout = self._create("PipelineLayout", **layout)
        # The validation layer finds no missing barrier between shader objects. Nor can it follow addresses,
        # so nothing is lost for the kernels that use those, among which are all of our large ones.
        has_objects = "shaderObject" in queue.adapter.info.features
        self._is_shader_object = has_objects and bool(shader.addressed) and not (statistics or listings)
        if self._is_shader_object:
            self.compiled = self._build_shader_object(shader, subgroup_size, layout, compiled)
        else:
            self.compiled = self._build_pipeline(shader, subgroup_size, compiled, statistics, listings)

    def _build_pipeline(
        self, shader: Shader, subgroup_size: int | None, compiled: bytes, statistics: bool, listings: bool
    ) -> bytes:
        queue, code = self._queue, ffi.from_buffer("uint32_t[]", shader.spirv)
        module = queue.create("ShaderModule", codeSize=len(shader.spirv), pCode=code)
        cache = queue.create(
            "PipelineCache", initialDataSize=len(compiled), pInitialData=ffi.from_buffer(compiled)
        )
        try:
            stage = {
                "sType": structure_type("VkPipelineShaderStageCreateInfo"),
                "module": module,
                **self._stage(
                    shader, subgroup_size, vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
                ),
            }
            flags = vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR * statistics
            flags |= vk.VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR * listings
            info = struct("VkComputePipelineCreateInfo", flags=flags, stage=stage, layout=self._layout)
            made = ffi.new("VkPipeline*")
            result = vk.vkCreateComputePipelines(queue.device, cache, 1, info, NULL, made)
            check(result, f"build the pipeline of '{self.name}'")
            self._handle = queue.own(made[0], vk.vkDestroyPipeline)
            self._handles.append(self._handle)
            if compiled or listings:  # NVK warns when asked to save a pipeline that holds its listings.
                return compiled
            saved = self._data_of(vk.vkGetPipelineCacheData, cache)
            return saved if len(saved) > _CACHE_HEADER_BYTES else b""
        finally:
            queue.destroy(module, cache)

    def _build_shader_object(
        self, shader: Shader, subgroup_size: int | None, layout: dict[str, object], compiled: bytes
    ) -> bytes:
        """From `compiled` if the driver takes that, and else from the SPIR-V."""
        device, made = self._queue.device, ffi.new("VkShaderEXT*")
        stage = self._stage(shader, subgroup_size, vk.VK_SHADER_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT)

        def create(kind: int, code: bytes) -> int:
            aligned = ffi.new("uint8_t[]", code)  # A binary must start at a multiple of 16.
            info = struct(
                "VkShaderCreateInfoEXT", codeType=kind, codeSize=len(code), pCode=aligned, **stage, **layout
            )
            return int(device_function(device, "vkCreateShadersEXT")(device, 1, info, NULL, made))

        if not compiled or create(vk.VK_SHADER_CODE_TYPE_BINARY_EXT, compiled):
            compiled = b""
            result = create(vk.VK_SHADER_CODE_TYPE_SPIRV_EXT, shader.spirv)
            check(result, f"build the pipeline of '{self.name}'")
        self._handle = self._queue.own(made[0], device_function(device, "vkDestroyShaderEXT"))
        self._handles.append(self._handle)
        self._bind_shaders, self._shaders = device_function(device, "vkCmdBindShadersEXT"), made
        return compiled or self._data_of(device_function(device, "vkGetShaderBinaryDataEXT"), self._handle)

    def __del__(self) -> None:
        self._queue.retire(self.descriptors.destroy)
        self._queue.retire_blocking(self._queue.destroy, *self._handles[::-1])

    def _create(self, kind: str, **fields: object) -> Handle:
        self._handles.append(self._queue.create(kind, **fields))
        return self._handles[-1]

    def _lay_out(self, immediate_bytes: int) -> dict[str, object]:
        """The fields that describe the layout, to a pipeline's and to a shader object."""
        sets = self._set_layouts
        for group in range(max((binding.group or 0 for binding in self._described), default=-1) + 1):
            entries = [
                (b.binding, descriptor_type(b), b.count, _COMPUTE)
                for b in self._described
                if b.group == group
            ]
            bindings = array("VkDescriptorSetLayoutBinding", entries)
            sets.append(self._create("DescriptorSetLayout", bindingCount=len(entries), pBindings=bindings))
        ranges = [(_COMPUTE, 0, immediate_bytes)] if immediate_bytes else []
        return {
            "setLayoutCount": len(sets),
            "pSetLayouts": array("VkDescriptorSetLayout", sets),
            "pushConstantRangeCount": len(ranges),
            "pPushConstantRanges": array("VkPushConstantRange", ranges),
        }

    def take_sets(self, buffers: Sequence[Region], images: Sequence[ImageDescriptor]) -> Sets | None:
        """Descriptor sets for the resources that need them, if any do."""
        if self._addressed:
            buffers = [buffers[i] for i in self._bound]
        return self.descriptors.take(buffers, images) if buffers or images else None

    def bind(self, commands: Handle, sets: Handle, immediates: bytes, buffers: Sequence[Region]) -> None:
        if self._is_shader_object:
            self._bind_shaders(commands, 1, _STAGES, self._shaders)
        else:
            vk.vkCmdBindPipeline(commands, _BIND_POINT, self._handle)
        if self._addressed:
            regions = [buffers[i] for i in self._addressed]
            addresses = [slot.chunk.device_address + slot.offset + offset for slot, offset, _ in regions]
            sizes = [size for _, _, size in regions]
            immediates = with_addresses(immediates, self._spare_address, addresses, sizes)
        if immediates:
            vk.vkCmdPushConstants(commands, self._layout, _COMPUTE, 0, len(immediates), immediates)
        if sets:
            vk.vkCmdBindDescriptorSets(commands, _BIND_POINT, self._layout, 0, len(sets), sets, 0, NULL)

    def _stage(self, shader: Shader, asked: int | None, full_subgroups: int) -> dict[str, object]:
        """The fields that a pipeline's stage and a shader object share. `full_subgroups` is their flag."""
        fields: dict[str, object] = {
            "stage": _COMPUTE,
            "pName": c_string(shader.entry_point),
            "pSpecializationInfo": _specialization(shader),
        }
        # Left alone, some drivers run narrower subgroups than the `subgroup_size` that they report.
        if asked or any(name.startswith(("subgroup", "cooperativeMatrix")) for name in self._features):
            device = self._queue.adapter.info
            size = asked or device.subgroup_size
            if can_fix_subgroup_size(shader, device, size):
                name = "VkPipelineShaderStageRequiredSubgroupSizeCreateInfo"
                fields["pNext"] = struct(name, requiredSubgroupSize=size)
            if "computeFullSubgroups" in device.features and shader.workgroup_size[0] % size == 0:
                fields["flags"] = full_subgroups
        return fields

    def _data_of(self, fetch: Callable[..., int], owner: Handle) -> bytes:
        size = ffi.new("size_t*")
        if fetch(self._queue.device, owner, size, NULL):
            return b""
        data = ffi.new("char[]", size[0])
        return b"" if fetch(self._queue.device, owner, size, data) else bytes(ffi.buffer(data, size[0]))

    def statistics(self) -> dict[str, int | float]:
        """Of a pipeline built with `statistics=True`, by the driver's own names."""
        device = self._queue.device
        executables = device_function(device, "vkGetPipelineExecutablePropertiesKHR")
        statistics = device_function(device, "vkGetPipelineExecutableStatisticsKHR")
        whole = struct("VkPipelineInfoKHR", pipeline=self._handle)
        found: dict[str, int | float] = {}
        for index, part in enumerate(listed(executables, "VkPipelineExecutablePropertiesKHR", device, whole)):
            prefix = f"{text_of(part.name)}: " if index else ""
            found[f"{prefix}Subgroup size"] = part.subgroupSize
            info = struct("VkPipelineExecutableInfoKHR", pipeline=self._handle, executableIndex=index)
            for item in listed(statistics, "VkPipelineExecutableStatisticKHR", device, info):
                found[prefix + text_of(item.name)] = getattr(item.value, _STATISTIC_MEMBERS[item.format])
        return found

    def listings(self) -> dict[str, str]:
        """Of a pipeline built with `listings=True`: the driver's own code as text, by its names for it."""
        device = self._queue.device
        fetch = device_function(device, "vkGetPipelineExecutableInternalRepresentationsKHR")
        info = struct("VkPipelineExecutableInfoKHR", pipeline=self._handle, executableIndex=0)
        items = listed(fetch, "VkPipelineExecutableInternalRepresentationKHR", device, info)
        if not items:
            return {}
        texts = [ffi.new("char[]", item.dataSize + 1) for item in items]
        for item, text in zip(items, texts, strict=True):
            item.pData = text
        check(fetch(device, info, ffi.new("uint32_t*", len(items)), items[0]), "read a pipeline's code")
        pairs = zip(items, texts, strict=True)
        return {text_of(item.name): text_of(text) for item, text in pairs if item.isText}

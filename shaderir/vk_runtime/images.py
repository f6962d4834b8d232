"""Images, their views, and samplers.

An image stays in the GENERAL layout, which suits sampling, storing and copying alike. So the one memory
barrier that orders buffers orders images too, and a recording stays valid whatever ran before it.
"""

from __future__ import annotations

from typing import NamedTuple

from shaderir.core.texel_formats import TexelFormat
from shaderir.host.textures import COMPARISONS, CUBE_FACES, SamplerState, TextureLayout
from shaderir.vk_runtime.api import NULL, Handle, check, ffi, struct, vk
from shaderir.vk_runtime.errors import DeviceError, UnsupportedError
from shaderir.vk_runtime.memory import allocate_memory, types_for_arrays
from shaderir.vk_runtime.queue import Queue
from shaderir.vk_runtime.regions import Place, Region, Span, made_up_addresses

GENERAL: int = vk.VK_IMAGE_LAYOUT_GENERAL
_COPIED = vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
_USAGES = {"sample": vk.VK_IMAGE_USAGE_SAMPLED_BIT, "store": vk.VK_IMAGE_USAGE_STORAGE_BIT}
_TRANSFER = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_WORK = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | _TRANSFER
WRITES = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_FILTERS = {"nearest": vk.VK_FILTER_NEAREST, "linear": vk.VK_FILTER_LINEAR}
_MIPMAP_MODES = {"nearest": vk.VK_SAMPLER_MIPMAP_MODE_NEAREST, "linear": vk.VK_SAMPLER_MIPMAP_MODE_LINEAR}
_ADDRESS_MODES = {
    "clamp-to-edge": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    "repeat": vk.VK_SAMPLER_ADDRESS_MODE_REPEAT,
    "mirror-repeat": vk.VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
}


class ImageDescriptor(NamedTuple):
    """What one texture, sampler or combination of the two is bound to."""

    image: Image | None
    view: Handle = NULL
    sampler: ImageSampler | None = None


def vulkan_format(format_: TexelFormat) -> int:
    number: int = getattr(vk, f"VK_FORMAT_{format_.vulkan}")
    return number


class Image(Place):
    """It has memory of its own. Kept recordings refer to it, so its owner must call `retire`."""

    def __init__(self, queue: Queue, layout: TextureLayout) -> None:
        super().__init__(next(made_up_addresses))
        self._queue, self.layout = queue, layout
        self.aspect = vk.VK_IMAGE_ASPECT_DEPTH_BIT if layout.format.is_depth else vk.VK_IMAGE_ASPECT_COLOR_BIT
        self._views: dict[tuple[str, int], Handle] = {}
        with queue.lock:
            queue.check_usable()
            self.handle = queue.create("Image", **self._description())
            self._handles = [self.handle]
            try:
                needs = ffi.new("VkMemoryRequirements*")
                vk.vkGetImageMemoryRequirements(queue.device, self.handle, needs)
                types = types_for_arrays(queue.adapter.memory_types, queue.adapter.info.kind == "discrete")
                memory = allocate_memory(queue, needs, types)
                self._handles.append(memory)
                check(vk.vkBindImageMemory(queue.device, self.handle, memory, 0), "bind memory")
            except DeviceError:
                queue.destroy(*self._handles)
                raise

    @property
    def span(self) -> Span:
        return self, 0, 1

    def _description(self) -> dict[str, object]:
        """The fields of VkImageCreateInfo, once the device is known to allow them."""
        layout, adapter = self.layout, self._queue.adapter
        uses = adapter.info.texture_formats[layout.format.name]
        if layout.samples == 1:
            usage = _COPIED | sum(bit for use, bit in _USAGES.items() if use in uses)
            largest_cube = adapter.info.limits["maxImageDimensionCube"]
            may_be_cube = layout.layers >= CUBE_FACES and layout.width == layout.height <= largest_cube
            flags = vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT if may_be_cube else 0
        elif layout.format.is_depth:
            usage, flags = _USAGES["sample"] | vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT, 0
        else:  # `fill_multisampled` writes it through a view of another format.
            usage = _USAGES["sample"] | vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
            flags = vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT
        format_, tiling = vulkan_format(layout.format), vk.VK_IMAGE_TILING_OPTIMAL
        kind = getattr(vk, f"VK_IMAGE_TYPE_{layout.dimension.upper()}")
        most = ffi.new("VkImageFormatProperties*")
        query = vk.vkGetPhysicalDeviceImageFormatProperties
        if not uses or query(adapter.handle, format_, kind, tiling, usage, flags, most):
            fault = f"has no such textures of the format {layout.format}"
        else:
            fault = _beyond(layout, most)
        if fault:
            raise UnsupportedError(f"cannot make a texture that is {layout}: {adapter.info.name} {fault}")
        return {
            "flags": flags,
            "imageType": kind,
            "format": format_,
            "extent": layout.extent(),
            "mipLevels": layout.levels,
            "arrayLayers": layout.layers,
            "samples": layout.samples,
            "tiling": tiling,
            "usage": usage,
        }

    def view(self, dimension: str, levels: int) -> Handle:
        """A view of the first so many mip levels. `dimension` is WebGPU's name for it."""
        key, queue = (dimension, levels), self._queue
        if key not in self._views:
            queue.wait_for_driver()
            with queue.lock:
                queue.check_usable()
                self._views[key] = self.new_view(dimension, levels, vulkan_format(self.layout.format))
        return self._views[key]

    def new_view(self, dimension: str, levels: int, format_: int) -> Handle:
        """It is destroyed with the image. The caller holds the lock."""
        view = self._queue.create(
            "ImageView",
            image=self.handle,
            viewType=getattr(vk, f"VK_IMAGE_VIEW_TYPE_{dimension.upper().replace('-', '_')}"),
            format=format_,
            subresourceRange=(self.aspect, 0, levels, 0, self.layout.layers),
        )
        self._handles.insert(0, view)
        return view

    def retire(self) -> None:
        self._queue.retire_blocking(self._queue.destroy, *self._handles)

    def record_fill(self, commands: Handle, levels: tuple[Region, ...]) -> None:
        # Every texel is about to be replaced, so the old contents and layout may be called undefined.
        transition = struct(
            "VkImageMemoryBarrier",
            srcAccessMask=WRITES,
            dstAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
            oldLayout=vk.VK_IMAGE_LAYOUT_UNDEFINED,
            newLayout=GENERAL,
            image=self.handle,
            subresourceRange=(self.aspect, 0, self.layout.levels, 0, self.layout.layers),
        )
        vk.vkCmdPipelineBarrier(commands, _WORK, _TRANSFER, 0, 0, NULL, 0, NULL, 1, transition)
        for level, region in enumerate(levels):
            buffer, copy = self._copy(level, region)
            vk.vkCmdCopyBufferToImage(commands, buffer, self.handle, GENERAL, 1, copy)

    def record_read(self, commands: Handle, level: int, target: Region) -> None:
        buffer, copy = self._copy(level, target)
        vk.vkCmdCopyImageToBuffer(commands, self.handle, GENERAL, buffer, 1, copy)

    def _copy(self, level: int, region: Region) -> tuple[Handle, Handle]:
        slot, offset, _ = region
        fields = {
            "bufferOffset": slot.offset + offset,
            "imageSubresource": (self.aspect, level, 0, self.layout.layers),
            "imageExtent": self.layout.extent(level),
        }
        return slot.chunk.buffer, ffi.new("VkBufferImageCopy*", fields)


def _beyond(layout: TextureLayout, most: Handle) -> str:
    """How the texture goes past a VkImageFormatProperties, or nothing."""
    largest = most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth
    if any(size > limit for size, limit in zip(layout.extent(), largest, strict=True)):
        return f"allows at most {'×'.join(map(str, largest[: int(layout.dimension[0])]))} texels"
    if layout.layers > most.maxArrayLayers:
        return f"allows at most {most.maxArrayLayers} layers"
    if layout.levels > most.maxMipLevels:
        return f"allows at most {most.maxMipLevels} mip levels"
    return "" if layout.samples & most.sampleCounts else f"cannot multisample the format {layout.format}"


class ImageSampler:
    def __init__(self, queue: Queue, state: SamplerState) -> None:
        self._queue, self.handle = queue, NULL
        info = queue.adapter.info
        # As in WebGPU, anisotropy is a wish that the device meets as far as it can.
        most = info.limits["maxSamplerAnisotropy"] if "samplerAnisotropy" in info.features else 1
        anisotropy = min(state.max_anisotropy, most)
        queue.wait_for_driver()
        with queue.lock:
            queue.check_usable()
            self.handle = queue.create(
                "Sampler",
                magFilter=_FILTERS[state.mag_filter],
                minFilter=_FILTERS[state.min_filter],
                mipmapMode=_MIPMAP_MODES[state.mipmap_filter],
                addressModeU=_ADDRESS_MODES[state.address_mode_u],
                addressModeV=_ADDRESS_MODES[state.address_mode_v],
                addressModeW=_ADDRESS_MODES[state.address_mode_w],
                anisotropyEnable=bool(anisotropy > 1),
                maxAnisotropy=anisotropy,
                compareEnable=state.compare is not None,
                compareOp=COMPARISONS.index(state.compare or "never"),  # They are in VkCompareOp's order.
                minLod=state.lod_min_clamp,
                maxLod=state.lod_max_clamp,
            )

    def __del__(self) -> None:
        if self.handle:
            self._queue.retire_blocking(self._queue.destroy, self.handle)

"""Fills a multisampled image. Vulkan cannot copy into one, but a render pass can clear each of its pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.vk_runtime.api import NULL, Handle, array, check, ffi, struct, vk
from shaderir.vk_runtime.errors import UnsupportedError
from shaderir.vk_runtime.images import GENERAL, Image, vulkan_format
from shaderir.vk_runtime.queue import Queue

# By the bytes of a texel. Clearing a view of such a format writes the very bits that it is given.
_INTEGER_FORMATS = {1: "R8", 2: "R16", 4: "R32", 8: "R32G32", 16: "R32G32B32A32"}
_ANY_STAGE = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
_ANY_ACCESS = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
_BARRIER = struct("VkMemoryBarrier", srcAccessMask=_ANY_ACCESS, dstAccessMask=_ANY_ACCESS)


def fill_multisampled(queue: Queue, image: Image, texels: NDArray[Any]) -> None:
    """Gives all samples of each pixel its value in `texels`, of shape (1, height, width, channels)."""
    adapter, layout = queue.adapter, image.layout
    if not adapter.can_draw:
        raise UnsupportedError(f"{adapter.info.name} cannot draw, so it cannot fill a multisampled texture")
    if layout.format.is_depth:
        format_ = vulkan_format(layout.format)
        depths = texels / np.iinfo(texels.dtype).max if texels.dtype.kind == "u" else texels
        words = depths.astype(np.float32).view(np.uint32).reshape(-1, 1)
    else:
        size = layout.format.texel_bytes
        format_ = getattr(vk, f"VK_FORMAT_{_INTEGER_FORMATS[size]}_UINT")
        words = texels.view(f"u{min(size, 4)}").reshape(layout.width * layout.height, -1)
    queue.wait_for_driver()
    with queue.lock:
        queue.check_usable()
        render_pass = _render_pass(queue, format_, layout.samples, layout.format.is_depth)
        framebuffer = queue.create(
            "Framebuffer",
            renderPass=render_pass,
            attachmentCount=1,
            pAttachments=array("VkImageView", [image.new_view("2d", 1, format_)]),
            width=layout.width,
            height=layout.height,
            layers=1,
        )
        pool = queue.create("CommandPool", queueFamilyIndex=adapter.queue_family)
        try:
            made = ffi.new("VkCommandBuffer*")
            request = struct("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
            check(vk.vkAllocateCommandBuffers(queue.device, request, made), "allocate a command buffer")
            _record(made[0], image, render_pass, framebuffer, words)
            queue.submit(made[0])
        finally:
            queue.retire(queue.destroy, pool, framebuffer, render_pass)


def _render_pass(queue: Queue, format_: int, samples: int, is_depth: bool) -> Handle:
    attachment = {
        "format": format_,
        "samples": samples,
        "loadOp": vk.VK_ATTACHMENT_LOAD_OP_DONT_CARE,
        "stencilLoadOp": vk.VK_ATTACHMENT_LOAD_OP_DONT_CARE,
        "stencilStoreOp": vk.VK_ATTACHMENT_STORE_OP_DONT_CARE,
        "finalLayout": GENERAL,
    }
    reference = array("VkAttachmentReference", [(0, GENERAL)])
    if is_depth:
        subpass = {"pDepthStencilAttachment": reference}
    else:
        subpass = {"colorAttachmentCount": 1, "pColorAttachments": reference}
    return queue.create(
        "RenderPass",
        attachmentCount=1,
        pAttachments=array("VkAttachmentDescription", [attachment]),
        subpassCount=1,
        pSubpasses=array("VkSubpassDescription", [subpass]),
    )


def _record(
    commands: Handle, image: Image, render_pass: Handle, framebuffer: Handle, words: NDArray[Any]
) -> None:
    width, height, _ = image.layout.extent()
    check(vk.vkBeginCommandBuffer(commands, struct("VkCommandBufferBeginInfo")), "record commands")
    vk.vkCmdPipelineBarrier(commands, _ANY_STAGE, _ANY_STAGE, 0, 1, _BARRIER, 0, NULL, 0, NULL)
    area = (0, 0), (width, height)
    begin = struct("VkRenderPassBeginInfo", renderPass=render_pass, framebuffer=framebuffer, renderArea=area)
    vk.vkCmdBeginRenderPass(commands, begin, vk.VK_SUBPASS_CONTENTS_INLINE)
    for index, value in enumerate(words.tolist()):
        y, x = divmod(index, width)
        # The clear value is a union, whose first word is also the depth.
        clear = ffi.new("VkClearAttachment*", (image.aspect, 0, {"color": {"uint32": value}}))
        vk.vkCmdClearAttachments(commands, 1, clear, 1, ffi.new("VkClearRect*", (((x, y), (1, 1)), 0, 1)))
    vk.vkCmdEndRenderPass(commands)
    vk.vkCmdPipelineBarrier(commands, _ANY_STAGE, _ANY_STAGE, 0, 1, _BARRIER, 0, NULL, 0, NULL)
    check(vk.vkEndCommandBuffer(commands), "record commands")

"""The least that a dispatch can cost from Python: vkQueueSubmit and a wait, with everything prebuilt."""

import vulkan as vk

import shaderir

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT


def bare_submission(device_index):
    """A function that submits one workgroup of an empty shader, and waits for it."""
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 1, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    physical = vk.vkEnumeratePhysicalDevices(instance)[device_index]
    families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
    family = next(i for i, each in enumerate(families) if each.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
    queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])]
    device = vk.vkCreateDevice(physical, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None)
    queue = vk.vkGetDeviceQueue(device, family, 0)

    code = shaderir.compile("@compute @workgroup_size(1) fn main() {}").spirv
    module = vk.vkCreateShaderModule(
        device, vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code), None
    )
    stage = vk.VkPipelineShaderStageCreateInfo(stage=COMPUTE, module=module, pName="main")
    layout = vk.vkCreatePipelineLayout(device, vk.VkPipelineLayoutCreateInfo(), None)
    described = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
    pipeline = vk.vkCreateComputePipelines(device, None, 1, [described], None)[0]

    pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(queueFamilyIndex=family), None)
    wanted = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    commands = vk.vkAllocateCommandBuffers(device, wanted)[0]
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    vk.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
    vk.vkCmdDispatch(commands, 1, 1, 1)
    vk.vkEndCommandBuffer(commands)

    fence = vk.vkCreateFence(device, vk.VkFenceCreateInfo(), None)
    fences = vk.ffi.new("VkFence[]", [fence])
    submission = vk.VkSubmitInfo(pCommandBuffers=[commands])
    pointer = vk.ffi.addressof(submission)

    def submit_and_wait(_kept=submission):
        vk.lib.vkQueueSubmit(queue, 1, pointer, fence)
        vk.lib.vkWaitForFences(device, 1, fences, True, 2**63)
        vk.lib.vkResetFences(device, 1, fences)

    return submit_and_wait

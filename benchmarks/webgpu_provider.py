"""Finds ONNX Runtime's WebGPU backend. Like that runtime's users, this does not import onnx."""

import os
from functools import cache


@cache
def webgpu_devices():
    """The provider can be registered only once in a process."""
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    import onnxruntime
    import onnxruntime_ep_webgpu as webgpu

    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]

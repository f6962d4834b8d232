"""Joins the compiler and the Vulkan runtime: devices, kernels, arrays, textures and batches."""

from shaderir.device.array import DeviceArray
from shaderir.device.batch import Batch
from shaderir.device.device import Device, default_device, list_devices
from shaderir.device.kernel import Kernel
from shaderir.device.texture import DeviceSampler, DeviceTexture
from shaderir.host.arrays import Timing
from shaderir.vk_runtime.errors import (
    DeviceError,
    DeviceLostError,
    DeviceTimeoutError,
    NoDeviceError,
    OutOfMemoryError,
    UnsupportedError,
)
from shaderir.vk_runtime.info import DeviceInfo, MatrixConfig, choose_device

__all__ = [
    "Batch",
    "Device",
    "DeviceArray",
    "DeviceError",
    "DeviceInfo",
    "DeviceLostError",
    "DeviceSampler",
    "DeviceTexture",
    "DeviceTimeoutError",
    "Kernel",
    "MatrixConfig",
    "NoDeviceError",
    "OutOfMemoryError",
    "Timing",
    "UnsupportedError",
    "choose_device",
    "default_device",
    "list_devices",
]

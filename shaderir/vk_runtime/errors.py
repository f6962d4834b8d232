"""What can go wrong with a device."""

from shaderir.core.errors import Error

HOW_TO_INSTALL = (
    "Install your GPU's driver, or the CPU driver lavapipe: `apt install libvulkan1 mesa-vulkan-drivers` "
    "(Debian, Ubuntu), `dnf install vulkan-loader mesa-vulkan-drivers` (Fedora), "
    "`conda install -c conda-forge libvulkan-loader mesa-lavapipe`, "
    "or `brew install vulkan-loader molten-vk` (macOS)"
)


class DeviceError(Error):
    """The device cannot do what was asked, or can no longer be used."""


class NoDeviceError(DeviceError):
    """There is no Vulkan loader, no driver, or no device that matches."""


class UnsupportedError(DeviceError):
    """A shader or a dispatch needs a feature that the device lacks, or goes past one of its limits."""


class OutOfMemoryError(DeviceError, MemoryError):
    """An allocation failed. The device can still be used."""


class DeviceLostError(DeviceError):
    """The driver gave the device up, and its arrays with it. Open a new one."""


class DeviceTimeoutError(DeviceError, TimeoutError):
    """Work did not finish in the time allowed. It is still running."""

"""Finds and opens the Vulkan loader."""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from shaderir.vk_runtime.errors import HOW_TO_INSTALL, NoDeviceError

_NAMES = {"darwin": "libvulkan.1.dylib", "win32": "vulkan-1.dll"}
_PREFIXES = ("/opt/homebrew", "/usr/local", "/opt/local")  # Homebrew's two, and MacPorts'.


def declarations() -> Any:
    """The cffi declarations of the `vulkan` package.

    Importing that package would open a loader, and fail if there is none where the system looks. So its one
    module of declarations is run by itself.
    """
    package = importlib.util.find_spec("vulkan")
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec("_vulkancache", folders) if folders else None
    if not (spec and spec.loader):
        raise NoDeviceError("the Python package 'vulkan' is missing; install it with pip")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.ffi


def places(platform: str = sys.platform) -> Iterator[str]:
    """Where the loader may be. A bare name leaves the search to the system."""
    name = _NAMES.get(platform, "libvulkan.so.1")
    yield name
    prefixes = [os.environ.get("VULKAN_SDK"), sys.prefix, *_PREFIXES]  # A conda environment is a prefix too.
    prefixes += map(str, sorted(Path(os.path.expanduser("~/VulkanSDK")).glob("*/macOS"), reverse=True))
    yield from (str(Path(prefix, "lib", name)) for prefix in prefixes if prefix)


def open_loader(ffi: Any) -> Any:
    for place in places():
        with suppress(OSError):
            return ffi.dlopen(place)
    raise NoDeviceError(f"no Vulkan loader was found. {HOW_TO_INSTALL}")

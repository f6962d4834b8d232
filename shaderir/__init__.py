"""A WGSL compiler with a rewritable SSA IR, and a Vulkan runtime for NumPy arrays."""

import importlib
from typing import TYPE_CHECKING, Any

from shaderir.core.diagnostics import CompileError
from shaderir.core.errors import ArgumentError, Error
from shaderir.core.version import __version__

if TYPE_CHECKING:
    from shaderir import graph, ir, ops, transforms
    from shaderir.compiler import compile, compile_module, parse, to_wgsl
    from shaderir.device import Device
    from shaderir.host.bindings import Binding
    from shaderir.host.prints import capture_prints
    from shaderir.host.shader import Shader
    from shaderir.interpreter import Interpreter, Profiler
    from shaderir.spirv_read import from_spirv

# Imported on first use, so that the compiler starts quickly and needs no Vulkan loader.
_HOMES = {
    "Binding": "host.bindings",
    "Device": "device",
    "Interpreter": "interpreter",
    "Profiler": "interpreter",
    "Shader": "host.shader",
    "capture_prints": "host.prints",
    "compile": "compiler",
    "compile_module": "compiler",
    "from_spirv": "spirv_read",
    "parse": "compiler",
    "to_wgsl": "compiler",
}
_SUBPACKAGES = ("graph", "ir", "ops", "testing", "transforms")

__all__ = [
    "ArgumentError",
    "Binding",
    "CompileError",
    "Device",
    "Error",
    "Interpreter",
    "Profiler",
    "Shader",
    "__version__",
    "capture_prints",
    "compile",
    "compile_module",
    "from_spirv",
    "graph",
    "ir",
    "ops",
    "parse",
    "to_wgsl",
    "transforms",
]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

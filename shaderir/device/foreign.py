"""SPIR-V from other compilers, which is run as it is."""

import shutil

from shaderir.core.diagnostics import CompileError
from shaderir.core.errors import ArgumentError, ToolError
from shaderir.core.options import CompileOptions
from shaderir.host.shader import Shader
from shaderir.vk_runtime.info import DeviceInfo

# The features that make more modules valid, with the flag that tells spirv-val of each.
_VALIDATOR_FLAGS = {
    "scalarBlockLayout": "--scalar-block-layout",
    "uniformBufferStandardLayout": "--uniform-buffer-standard-layout",
    "workgroupMemoryExplicitLayoutScalarBlockLayout": "--workgroup-scalar-block-layout",
    "maintenance4": "--allow-localsizeid",
}


def describe(spirv: bytes, options: CompileOptions) -> Shader:
    from shaderir.spirv_read import reflect

    # No bounds checks are added either way, so a caller may also say so.
    if options._replace(bounds_checks=True) != CompileOptions(
        options.entry_point, options.overrides, options.path
    ):
        raise ArgumentError(
            "SPIR-V is run as it is, so passes and other compile options do not apply; "
            "for those, give device.kernel the module from shaderir.from_spirv"
        )
    return reflect(spirv, options.entry_point, options.overrides, path=options.path)


def validate(shader: Shader, device: DeviceInfo, path: str) -> None:
    """A driver may crash on an invalid module, so spirv-val sees it first wherever that is installed."""
    from shaderir.spirv_emit import tools

    if not shutil.which("spirv-val"):
        return
    flags = [flag for feature, flag in _VALIDATOR_FLAGS.items() if feature in device.features]
    try:
        tools.validate(shader.spirv, "vulkan{}.{}".format(*device.api_version), flags)
    except ToolError as error:
        raise CompileError.at(None, f"{path} is not valid SPIR-V for Vulkan: {error}") from None

"""WebGPU's points are one pixel wide. Vulkan takes their size from the vertex shader, which must give one."""

from shaderir import ir
from shaderir.core.stage_io import Datum
from shaderir.core.types import F32, Attribute, Space
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.transforms.editing.stage_variables import declare
from shaderir.transforms.registry import transform

_POINT_SIZE = Datum("point_size", F32, (Attribute("builtin", ("point_size",)),))


@transform("point-size")
def point_size(module: ir.Module) -> None:
    """Makes each vertex entry point write a point size of 1, unless it already writes one."""
    for entry in module.entry_points:
        if entry.stage == "vertex" and not _writes_size(module, entry):
            var = declare(module, entry, Space.OUTPUT, _POINT_SIZE)
            ir.Builder(entry.body, entry.body.first, entry.span).store(var, 1.0)


def _writes_size(module: ir.Module, entry: ir.Function) -> bool:
    used = root_values_used(module, callees_first([entry]))
    return any(isinstance(inst, ir.Var) and inst.builtin == "point_size" for inst in used)

"""Finds the buffer that the lower-print pass has added to a module."""

from shaderir.host.prints import BUFFER_NAME, PrintBuffer
from shaderir.ir.instructions import Var
from shaderir.ir.interface import binding_of
from shaderir.ir.values import Module


def print_buffer_of(module: Module) -> PrintBuffer | None:
    for var in module.root:
        if isinstance(var, Var) and var.name == BUFFER_NAME:
            path = var.span.source.path if var.span else "<source>"
            match [entry.workgroup_size for entry in module.entry_points]:
                case [(int(x), int(y), int(z))]:
                    return PrintBuffer(binding_of(var), path, (x, y, z))
            return PrintBuffer(binding_of(var), path)
    return None

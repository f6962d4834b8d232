"""Finds the buffer that the lower-print pass has added to a module."""

from shaderir.core.printing import BUFFER_NAME, PrintBuffer
from shaderir.core.reflection import Binding
from shaderir.ir.instructions import Var
from shaderir.ir.values import Module


def print_buffer_of(module: Module) -> PrintBuffer | None:
    for var in module.root:
        if isinstance(var, Var) and var.name == BUFFER_NAME:
            binding = Binding(
                BUFFER_NAME, var.group, var.binding, var.type.space, var.type.access, var.type.store
            )
            return PrintBuffer(binding, var.span.source.path if var.span else "<source>")
    return None

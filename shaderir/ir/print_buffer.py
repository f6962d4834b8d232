"""Finds the buffer that the lower-print pass has added to a module."""

from shaderir.host.prints import BUFFER_NAME, PrintBuffer
from shaderir.ir.instructions import Var
from shaderir.ir.interface import binding_of
from shaderir.ir.values import Module


def print_buffer_of(module: Module) -> PrintBuffer | None:
    for var in module.root:
        if isinstance(var, Var) and var.name == BUFFER_NAME:
            return PrintBuffer(binding_of(var), var.span.source.path if var.span else "<source>")
    return None

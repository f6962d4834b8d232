"""Finds the buffers that the pass storage-to-addresses has taken off their bindings."""

from shaderir.core.types import Struct
from shaderir.host.addresses import VARIABLE_NAME
from shaderir.ir.instructions import Var
from shaderir.ir.values import Module

_PREFIX = "address_"


def member_for(buffer: Var) -> str:
    """The name of the member of the immediate data that holds the buffer's address."""
    return f"{_PREFIX}{buffer.group}_{buffer.binding}"


def addressed_buffers(module: Module) -> tuple[tuple[int, ...], ...]:
    """The group and the binding number of each, in the order of their addresses."""
    for var in module.root:
        if isinstance(var, Var) and var.name == VARIABLE_NAME and isinstance(var.type.store, Struct):
            names = [member.name for member in var.type.store.members if member.name.startswith(_PREFIX)]
            return tuple(tuple(map(int, name.split("_")[1:])) for name in names)
    return ()

"""Drivers expand a zero constant element by element, which takes lavapipe seconds at a few thousand."""

from shaderir import ir
from shaderir.core import constants
from shaderir.core.layout import size_of
from shaderir.core.types import Array, Space, parts_of
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.transforms.editing.zeroing import parts_by_count, store_zeros
from shaderir.transforms.registry import transform

_LARGE_BYTES = 1024  # Smaller arrays often stay in registers, which a loop would prevent.


@transform("zero-large-variables")
def zero_large_variables(module: ir.Module) -> None:
    """Zeroes function and private variables that hold large arrays in loops."""
    large = [inst for inst in module.walk() if isinstance(inst, ir.Var) and _is_large_and_zero(inst)]
    for var in large:
        var.set_operands(())
        var.unzeroed = True
        if var.type.space is Space.FUNCTION:
            _zero(ir.Builder.after(var), [var])
    for entry in module.entry_points if large else ():
        used = root_values_used(module, callees_first([entry]))
        _zero(ir.Builder(entry.body, entry.body.first, entry.span), [var for var in large if var in used])


def _is_large_and_zero(var: ir.Var) -> bool:
    first, stored = var.initializer, var.type.store
    if (
        var.unzeroed
        or var.type.space not in (Space.FUNCTION, Space.PRIVATE)
        or size_of(stored) <= _LARGE_BYTES
    ):
        return False
    is_zero = first is None or (isinstance(first, ir.Constant) and constants.is_zero(first.data))
    return is_zero and any(isinstance(part, Array) for part in parts_of(stored))


def _zero(b: ir.Builder, variables: list[ir.Var]) -> None:
    for count, parts in parts_by_count(variables).items():
        with b.for_range(0, count) as position:
            store_zeros(b, parts, position)

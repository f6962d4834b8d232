"""Drivers expand a zero constant element by element, which takes lavapipe seconds at a few thousand."""

from collections.abc import Sequence

from shaderir import ir
from shaderir.core.layout import size_of
from shaderir.core.types import Space, Type
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.transforms.budget import Budget
from shaderir.transforms.editing.lowering import holds_array
from shaderir.transforms.editing.zeroing import parts_by_count, store_count, store_zeros
from shaderir.transforms.registry import transform

_LARGE_BYTES = 1024  # Smaller arrays often stay in registers, which a loop would prevent.
_INSTRUCTIONS_PER_STORE = 4  # Roughly, with its address and its share of a loop.


@transform("zero-large-variables")
def zero_large_variables(module: ir.Module) -> None:
    """Zeroes large arrays in loops: in new function and private variables, and where zero is stored."""
    instructions = module.walk()
    if not any(_zeroes_much(inst) for inst in instructions if isinstance(inst, (ir.Var, ir.Store))):
        return
    _skip_needless_zeroing(instructions)
    budget, private = Budget(module), []

    def is_affordable(type_: Type) -> bool:
        """A variable that is left alone is still zeroed, by a constant."""
        return budget.take(_INSTRUCTIONS_PER_STORE * store_count(type_))

    for inst in module.walk():
        if isinstance(inst, ir.Store) and _zeroes_much(inst):
            if is_affordable(inst.value.type):
                _zero(ir.Builder.before(inst), [inst.pointer])
                inst.erase()
        elif isinstance(inst, ir.Var) and _zeroes_much(inst) and is_affordable(inst.type.store):
            inst.set_operands(())
            inst.unzeroed = True
            if inst.type.space is Space.FUNCTION:
                _zero(ir.Builder.after(inst), [inst])
            else:
                private.append(inst)
    for entry in module.entry_points if private else ():
        used = root_values_used(module, callees_first([entry]))
        _zero(ir.Builder(entry.body, entry.body.first, entry.span), [var for var in private if var in used])


def _skip_needless_zeroing(instructions: list[ir.Instruction]) -> None:
    """Turns `var t: T; t = x;`, which translators write, into `var t = x;`. read-in-place can remove that."""
    large = [inst for inst in instructions if isinstance(inst, ir.Var) and _zeroes_much(inst)]
    positions = {inst: position for position, inst in enumerate(instructions)}
    for var in large:
        # In a loop's body, a `continue` could skip the store on its way to a use in the continuing block.
        if var.block is None or isinstance(var.block.owner, ir.Loop):
            continue
        first_use = min(var.users, key=positions.__getitem__, default=None)
        if isinstance(first_use, ir.Store) and first_use.block is var.block:
            var.detach()
            var.set_operands([first_use.value])
            ir.Builder.before(first_use).insert(var)
            first_use.erase()


def _zeroes_much(inst: ir.Var | ir.Store) -> bool:
    if isinstance(inst, ir.Store):
        return _is_large_zero(inst.value.type, inst.value)
    is_own = inst.type.space in (Space.FUNCTION, Space.PRIVATE)
    return is_own and not inst.unzeroed and _is_large_zero(inst.type.store, inst.initializer)


def _is_large_zero(type_: Type, value: ir.Value | None) -> bool:
    if not holds_array(type_) or size_of(type_) <= _LARGE_BYTES:
        return False
    return value is None or value == ir.Constant.zero(type_)


def _zero(b: ir.Builder, places: Sequence[ir.Value]) -> None:
    for count, parts in parts_by_count(places, b.span).items():
        with b.for_range(0, count) as position:
            store_zeros(b, parts, position)

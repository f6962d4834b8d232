"""Only a variable that is loaded and stored whole can become SSA values, so composites are split first."""

from shaderir import ir
from shaderir.core.types import Array, Matrix, Struct, Vector, element_count, element_type
from shaderir.ir.instructions import constant_index
from shaderir.transforms.budget import GROWTH_BUDGET, Budget
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.registry import transform


@transform("split-variables")
@keeps_interface
def split_variables(
    module: ir.Module, *, max_elements: int = 256, growth_budget: int = GROWTH_BUDGET
) -> None:
    """Gives each element of a local array, struct or matrix its own variable, if all indices are constant.

    One that is also copied whole is split only up to `max_elements`. A vector stays in one piece, and is
    loaded and stored whole. What comes out is ready for promote-variables.
    """
    budget = Budget(module, growth_budget)
    for function in module.functions:
        pending = [inst for inst in function.walk() if isinstance(inst, ir.Var)]
        for variable in pending:
            _skip_lets(variable)
            if isinstance(variable.type.store, Vector):
                _access_whole(variable, variable.type.store)
            elif _can_split(variable, max_elements) and budget.take(_growth(variable)):
                pending += _split(variable)


def _skip_lets(pointer: ir.Value) -> None:
    """Makes those who use the pointer through a `let` use it directly."""
    lets = [user for user in pointer.users if isinstance(user, ir.Let)]
    for let in lets:
        lets += [user for user in let.users if isinstance(user, ir.Let)]
        let.replace_with(pointer)


def _position(access: ir.Access, count: int) -> int | None:
    """The first index, if it is a constant that is in range."""
    position = constant_index(access.operands[1])
    return position if position is not None and 0 <= position < count else None


def _can_split(variable: ir.Var, max_elements: int) -> bool:
    count = element_count(variable.type.store) or 0
    accesses = [user for user in variable.users if isinstance(user, ir.Access)]
    copies = [user for user in variable.users if isinstance(user, ir.Load | ir.Store)]
    return (
        bool(accesses)
        and len(accesses) + len(copies) == len(variable.users)
        and (not copies or count <= max_elements)
        and all(_position(access, count) is not None for access in accesses)
    )


def _growth(variable: ir.Var) -> int:
    """The most instructions that a split adds. Each copy of the whole becomes a copy of every element."""
    copies = sum(isinstance(user, ir.Load | ir.Store) for user in variable.users)
    if not copies:
        return 0  # Each new variable takes the place of at least one access.
    return 2 * (copies + 1) * (element_count(variable.type.store) or 0)


def _split(variable: ir.Var) -> list[ir.Var]:
    whole, users = variable.type.store, variable.users
    assert isinstance(whole, Array | Struct | Matrix)
    if any(isinstance(user, ir.Load) for user in users):
        positions = list(range(element_count(whole) or 0))
    else:  # Elements that nothing reads need no variable.
        indices = [user.operands[1] for user in users if isinstance(user, ir.Access)]
        positions = sorted({index.value for index in indices if isinstance(index, ir.Constant)})

    b, parts = ir.Builder.before(variable), {}
    for position in positions:
        label = whole.members[position].name if isinstance(whole, Struct) else position
        parts[position] = b.var(
            element_type(whole, position),
            variable.initializer and _element(b, variable.initializer, position),
            name=variable.name and f"{variable.name}_{label}",
        )
    for user in users:
        b = ir.Builder.before(user)
        match user:
            case ir.Access(_, [ir.Constant(position), *rest]):
                user.replace_with(b.access(parts[position], *rest) if rest else parts[position])
            case ir.Load():
                user.replace_with(b.construct(whole, [b.load(part) for part in parts.values()]))
            case ir.Store(_, value):
                for position, part in parts.items():
                    b.store(part, _element(b, value, position))
                user.erase()
    variable.erase()
    return list(parts.values())


def _element(b: ir.Builder, composite: ir.Value, position: int) -> ir.Value:
    if isinstance(composite, ir.Constant):
        return composite.element(position)
    return b.access(composite, position)


def _access_whole(variable: ir.Var, vector: Vector) -> None:
    """Turns loads and stores of components into those of the vector, unless a store's index is not known."""
    accesses = [user for user in variable.users if isinstance(user, ir.Access)]
    for access in accesses:
        allowed = (ir.Load,) if _position(access, vector.size) is None else (ir.Load, ir.Store)
        if not all(isinstance(user, allowed) for user in access.users):
            return
    for access in accesses:
        for user in access.users:
            b = ir.Builder.before(user)
            old = b.load(variable)
            if isinstance(user, ir.Store):
                changed = _position(access, vector.size)
                components = [user.value if i == changed else b.access(old, i) for i in range(vector.size)]
                b.store(variable, b.construct(vector, components))
                user.erase()
            else:
                user.replace_with(b.access(old, *access.indices))
        access.erase()

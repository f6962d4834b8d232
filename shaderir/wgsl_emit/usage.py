"""What the writer must know of how values are used, before it chooses their form."""

from collections.abc import Sequence

from shaderir.core import builtins
from shaderir.core.types import BOOL, Pointer, Space, Vector
from shaderir.ir import instructions as ir
from shaderir.ir.type_rules import access_type
from shaderir.ir.usage import callees_first
from shaderir.ir.values import Constant, Function, Instruction, Module, Value
from shaderir.wgsl_emit.syntax import Effect

_BUILTIN_EFFECTS = {builtins.Effect.PURE: Effect.NONE, builtins.Effect.READS: Effect.READ}
_FARTHEST_USE = 32  # In instructions.


class Effects:
    """How far each instruction may be moved. What depends on other invocations counts as a read."""

    def __init__(self, module: Module) -> None:
        self.known: dict[Function | Instruction, Effect] = {}
        for function in callees_first(module.functions):
            writes = any(self.escapes(inst) for inst in function.walk())
            self.known[function] = Effect.WRITE if writes else Effect.READ
        calls = [inst for inst in module.walk() if isinstance(inst, ir.Call)]
        self.lent = {ir.root_of(given) for call in calls for given in call.operands}

    def passes_calls(self, load: ir.Load) -> bool:
        """Whether it reads a local variable that no call can reach, and is used before any store."""
        variable = load.pointer
        if not (isinstance(variable, ir.Var) and variable.type.space is Space.FUNCTION):
            return False
        if variable in self.lent or len(load.uses) != 1:
            return False
        ((user, _),) = load.uses
        passed = load.next
        for _ in range(_FARTHEST_USE):
            if passed is user or passed is None or passed.blocks or isinstance(passed, ir.Store):
                break
            passed = passed.next
        return passed is user and not is_path(user)

    def escapes(self, inst: Instruction) -> bool:
        """Whether it makes a change that the function's caller could see."""
        if isinstance(inst, ir.Store):
            root = ir.root_of(inst.pointer)
            return not (isinstance(root, ir.Var) and root.type.space is Space.FUNCTION)
        return not isinstance(inst, ir.Control | ir.Terminator) and self.of(inst) is Effect.WRITE

    def of(self, inst: Instruction) -> Effect:
        match inst:
            case ir.Load():
                return Effect.READ
            case ir.Call(callee):
                return self.known[callee]
            case ir.Builtin(name):
                entry = builtins.lookup(name)
                assert entry is not None
                return max(_BUILTIN_EFFECTS.get(entry.effect, Effect.WRITE), Effect(entry.convergent))
            case ir.If() if short_circuit(inst):
                if inst not in self.known:
                    self.known[inst] = max([self.of(part) for block in inst.blocks for part in block])
                return self.known[inst]
            case ir.Yield():
                return Effect.NONE
        writes = isinstance(inst, ir.Store | ir.Discard | ir.Control | ir.Terminator)
        return Effect.WRITE if writes else Effect.NONE


def short_circuit(inst: ir.If) -> str | None:
    """The operator, `&&` or `||`, of an `if` that has its shape."""
    if len(inst.results) != 1 or inst.results[0].type is not BOOL:
        return None
    for operator, skipped, evaluated in (
        ("&&", inst.otherwise, inst.then),
        ("||", inst.then, inst.otherwise),
    ):
        if isinstance(skipped.first, ir.Yield) and isinstance(evaluated.last, ir.Yield):
            given = skipped.first.operands[0]
            if isinstance(given, Constant) and given.value == (operator == "||"):
                return operator
    return None


def points_to_component(pointer: Value) -> bool:
    """WGSL has references to a vector's components, but no pointers to them."""
    while isinstance(pointer, ir.Let):
        pointer = pointer.operand
    if not (isinstance(pointer, ir.Access) and isinstance(pointer.type, Pointer)):
        return False
    above = access_type(pointer.base.type, pointer.indices[:-1]) if pointer.indices[1:] else pointer.base.type
    return isinstance(above, Pointer) and isinstance(above.store, Vector)


def is_path(inst: Instruction) -> bool:
    """Whether it is a pointer that gets no `let`, and is spelt out wherever it is used."""
    if not isinstance(inst.type, Pointer) or not isinstance(inst, ir.Access | ir.Let):
        return False
    return (inst.name is None and bool(inst.uses)) or points_to_component(inst)


def consumers(value: Value, most: int | None = None) -> list[Instruction]:
    """The instructions in whose text the value stands, once for each time; or just over `most` of them."""
    found = []
    pending = [value]
    while pending:
        for user, _ in pending.pop().uses:
            if is_path(user):
                pending.append(user)
            else:
                found.append(user)
            if most is not None and len(found) > most:
                return found
    return found


def is_update(users: list[Instruction]) -> bool:
    """Whether they are the load and the store of one `x += y`."""
    match sorted(users, key=lambda user: isinstance(user, ir.Store)):
        case [ir.Load(source) as load, ir.Store(target, ir.Binary(lhs=lhs) as result)]:
            unnamed = load.name is None and result.name is None
            return source is target and lhs is load and unnamed and len(load.uses) == len(result.uses) == 1
    return False


def keeps_name(value: Value) -> bool:
    """A value that only goes into a variable of its own name, as a promoted variable's do, needs no `let`."""
    if value.name is None or len(value.uses) != 1:
        return value.name is not None
    ((user, index),) = value.uses
    target = user.target if isinstance(user, ir.Terminator) else user
    receivers: Sequence[Value] = ()
    if isinstance(user, ir.Yield | ir.Break) and target:
        receivers = target.results
    elif isinstance(target, ir.Loop):
        receivers = (target.continuing if isinstance(user, ir.Continue) else target.body).parameters
        index -= isinstance(user, ir.BreakIf)
    return not (0 <= index < len(receivers) and receivers[index].name == value.name)


def only_taken_apart(value: Value) -> bool:
    """Whether nothing needs the value's type by name."""
    users = value.users
    for user in users:
        if isinstance(user, ir.Let):
            users += user.users
        elif not isinstance(user, ir.Access):
            return False
    return True

"""Tidies the branches and loops that folding, inlining and unrolling have made needless."""

from shaderir import ir
from shaderir.core.types import BOOL, VOID, Scalar, Vector
from shaderir.transforms.analysis.control import (
    Join,
    breaks_in,
    continues_of,
    exits_of,
    is_inside,
    is_visible_in_continuing,
    joins_of,
    staying_condition,
)
from shaderir.transforms.analysis.evaluation import evaluate
from shaderir.transforms.editing.blocks import (
    clear_continuing,
    drop_values,
    end_after,
    forward,
    splice,
    zeros,
)
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.editing.single_exit import make_single_exit
from shaderir.transforms.registry import transform


@transform("simplify-control-flow")
@keeps_interface
def simplify_control_flow(module: ir.Module) -> None:
    """Takes branches on constants, and removes unreachable code, empty branches and loops that run once.

    Results and parameters that always get the same value go too, and an `if` that only chooses between
    values becomes `select`.
    """
    for function in module.functions:
        simplify_block(function.body)


def simplify_block(block: ir.Block) -> None:
    inst = block.first
    while inst is not None:
        previous = inst.previous
        if isinstance(inst, ir.If) and isinstance(inst.condition, ir.Constant):
            splice(inst, inst.then if inst.condition.value else inst.otherwise, ir.Yield)
            inst = previous.next if previous else block.first
            continue
        after = inst.next
        if isinstance(inst, ir.Control):
            after = simplify_control(inst)
        elif constant := evaluate(inst, inst.operands):  # One branch taken often decides the next.
            inst.replace_with(constant)
        inst = after


def simplify_control(control: ir.Control) -> ir.Instruction | None:
    """Simplifies an instruction and all inside it. Returns the first instruction after what it has seen."""
    if isinstance(control, ir.If):
        _hoist_staying_arm(control)
    elif isinstance(control, ir.Switch):
        _drop_dead_cases(control)
    simplify_block(control.blocks[0])
    runs_once = isinstance(control, ir.Loop) and not continues_of(control)
    if isinstance(control, ir.Loop) and runs_once:
        clear_continuing(control)
    for block in control.blocks[1:]:
        simplify_block(block)
    _forward_fixed_values(control)

    if not exits_of(control):  # Nothing after the instruction can run.
        if isinstance(control, ir.Loop) and not runs_once and _keep_an_exit(control):
            return control.next
        end_after(control, ir.Unreachable())
    after, only = control.next, control.blocks[0]
    if isinstance(control, ir.If):
        _choose_without_branching(control)
    elif (runs_once or len(control.blocks) == 1) and make_single_exit(only, breaks_in(only)):
        splice(control, only, ir.Break)
    return after if after is not None and after.block is not None else None


def _hoist_staying_arm(branch: ir.If) -> None:
    """`if c { return } else { rest }` is `if c { return }; rest`."""
    stays = staying_condition(branch)
    if stays is None:
        return
    *rest, end = branch.then if stays else branch.otherwise
    b = ir.Builder.after(branch)
    for inst in rest:
        b.insert(inst)
    forward(branch.results, end.operands)
    branch.results = []
    end.set_operands(())


def _drop_dead_cases(switch: ir.Switch) -> None:
    if not isinstance(switch.selector, ir.Constant):
        return
    blocks = {value: block for case, block in zip(switch.cases, switch.blocks, strict=True) for value in case}
    taken = blocks.get(switch.selector.value, blocks[None])
    for block in switch.blocks:
        if block is not taken:
            for inst in block:
                inst.erase()
    switch.cases, switch.blocks = ((None,),), [taken]


def _forward_fixed_values(control: ir.Control) -> None:
    """Removes each result and parameter to which all jumps pass one value, and uses that value instead."""
    joins = joins_of(control)
    fixed: set[ir.Value] = set()
    for join in reversed(joins):
        for index, value in enumerate(join.values):
            incoming = [source for source in dict.fromkeys(join.incoming(index)) if source is not value]
            only, *others = incoming or zeros([value])
            if not others and _is_visible(only, join, control):
                forward([value], [only])
                fixed.add(value)
    drop_values(joins, fixed.__contains__)


def _is_visible(value: ir.Value, join: Join, control: ir.Control) -> bool:
    if isinstance(control, ir.Loop) and join.values is control.continuing.parameters:
        return is_visible_in_continuing(value, control)
    return not is_inside(value, control)


def _keep_an_exit(loop: ir.Loop) -> bool:
    """Gives an endless loop an exit behind `if false`, as WGSL refuses a loop that has none.

    Returns False, and adds nothing, if the loop can still be left by `return`.
    """
    if any(isinstance(inst, ir.Return) for inst in loop.body.walk()):
        return False
    b, function = ir.Builder(loop.body, loop.body.first, loop.span), loop.function
    assert function is not None
    with b.when(ir.Constant.of(BOOL, False)):
        if isinstance(loop.next, ir.Unreachable):
            b.return_(None if function.return_type is VOID else ir.Constant.zero(function.return_type))
        else:
            b.break_()
    return True


def _choose_without_branching(branch: ir.If) -> None:
    """Replaces an `if` whose arms only yield with one `select` for each result."""
    then, otherwise = branch.then.first, branch.otherwise.first
    if not (isinstance(then, ir.Yield) and isinstance(otherwise, ir.Yield)):
        return
    if all(isinstance(result.type, Scalar | Vector) for result in branch.results):
        b = ir.Builder.before(branch)
        pairs = zip(then.values, otherwise.values, strict=True)
        forward(branch.results, [b.select(branch.condition, *pair) for pair in pairs])
        branch.erase()

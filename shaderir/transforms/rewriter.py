"""Passes written as a rule for one instruction."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from shaderir.ir import Builder, Instruction, IRError, Module, Value
from shaderir.transforms.registry import describe, register

_Rule = TypeVar("_Rule", bound=Callable[..., Value | None])
_Kinds = type[Instruction] | tuple[type[Instruction], ...]
_REWRITES_PER_INSTRUCTION = 1000


def rewrite(name: str, *, on: _Kinds = Instruction, repeat: bool = False) -> Callable[[_Rule], _Rule]:
    """Registers `rule(inst, builder, *, option=default, ...)` as a pass.

    The builder inserts before `inst`. The rule returns None to leave it, or the value that replaces it;
    a rule that has changed `inst` in place returns `inst`. It sees each instruction of the kinds in `on`
    once. With `repeat` it also sees what it made and the users of what it changed, until nothing changes.
    """

    def decorate(rule: _Rule) -> _Rule:
        def apply(module: Module, **options: Any) -> None:
            apply_rule(module.walk(), rule, on=on, repeat=repeat, **options)

        register(describe(name, rule, apply))
        return rule

    return decorate


def apply_rule(
    instructions: Iterable[Instruction],
    rule: Callable[..., Value | None],
    *,
    on: _Kinds = Instruction,
    repeat: bool = False,
    **options: Any,
) -> bool:
    """Runs a rule as `rewrite` describes, and says whether it changed anything."""
    worklist = deque([inst for inst in instructions if isinstance(inst, on)])
    queued = set(worklist)
    allowed, rewrites = _REWRITES_PER_INSTRUCTION * len(worklist), 0
    while worklist:
        inst = worklist.popleft()
        queued.discard(inst)
        block, previous = inst.block, inst.previous
        if block is None:
            continue
        replacement = rule(inst, Builder(block, inst, inst.span), **options)
        if replacement is None:
            continue
        if not isinstance(replacement, Value) or replacement.type is not inst.type:
            given = replacement.type if isinstance(replacement, Value) else repr(replacement)
            raise IRError(f"the rule replaced a value of type {inst.type} with {given}", inst.span)
        rewrites += 1
        if rewrites > allowed:
            raise IRError("the rule never stops rewriting what it has made", inst.span)
        touched = [*_made_before(inst, previous), *inst.users, inst] if repeat else []
        if replacement is not inst:
            _replace(inst, replacement, previous)
        fresh = [other for other in touched if isinstance(other, on) and other not in queued]
        queued.update(fresh)
        worklist.extend(fresh)
    return rewrites > 0


def _made_before(inst: Instruction, previous: Instruction | None) -> list[Instruction]:
    made = []
    other = inst.previous
    while other is not None and other is not previous:
        made.append(other)
        other = other.previous
    return made[::-1]


def _replace(inst: Instruction, replacement: Value, previous: Instruction | None) -> None:
    """Where the rule built on `inst` itself, as in `abs(inst)`, that stays and feeds the new code."""
    made = _made_before(inst, previous) if inst.uses else []
    wrappers = {part for new in made for part in (new, *(i for b in new.blocks for i in b.walk()))}
    if not any(user in wrappers for user, _ in inst.uses):
        inst.replace_with(replacement)
        return
    assert inst.block is not None
    inst.block.insert(inst, made[0])
    for user, index in list(inst.uses):
        if user not in wrappers:
            user.set_operand(index, replacement)
    if replacement.name is None and isinstance(replacement, Instruction):
        replacement.name, inst.name = inst.name, None

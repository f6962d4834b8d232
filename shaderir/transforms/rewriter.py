"""Passes written as a rule for one instruction."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from shaderir.core.errors import ArgumentError
from shaderir.ir import Builder, Instruction, IRError, Module, Value
from shaderir.ir.values import walk
from shaderir.transforms.registry import check_name, describe, register

_Rule = TypeVar("_Rule", bound=Callable[..., Value | None])
_I = TypeVar("_I", bound=Instruction)
_Kinds = type[Instruction] | tuple[type[Instruction], ...]
_REWRITES_PER_INSTRUCTION = 1000


def rewrite(
    name: str, *, on: _Kinds = Instruction, repeat: bool = False, changes_rounding: bool = False
) -> Callable[[_Rule], _Rule]:
    """Registers `rule(inst, builder, *, option=default, ...)` as a pass.

    The builder inserts before `inst`. The rule returns None to leave it, or the value that replaces it;
    a rule that has changed `inst` in place returns `inst`. It sees each instruction of the kinds in `on`
    once. With `repeat` it also sees what it made and the users of what it changed, until nothing changes.
    `changes_rounding` is as for `transform`.
    """
    check_name(name)
    kinds = on if isinstance(on, tuple) else (on,)
    if not all(isinstance(kind, type) and issubclass(kind, Instruction) for kind in kinds):
        raise ArgumentError(
            f"`on` is a class of instruction, such as ir.Binary, or a tuple of them, not {on!r}"
        )

    def decorate(rule: _Rule) -> _Rule:
        def apply(module: Module, /, **options: Any) -> None:
            apply_rule(module.walk(), partial(rule, **options) if options else rule, on=on, repeat=repeat)

        register(describe(name, rule, apply, changes_rounding))
        return rule

    return decorate


def apply_rule(
    instructions: Iterable[Instruction],
    rule: Callable[..., Value | None],
    *,
    on: _Kinds = Instruction,
    repeat: bool = False,
) -> bool:
    """Runs a rule as `rewrite` describes, and says whether it changed anything."""
    worklist = deque([inst for inst in instructions if isinstance(inst, on)])
    queued = set(worklist) if repeat else set()
    allowed, rewrites = _REWRITES_PER_INSTRUCTION * len(worklist), 0
    while worklist:
        inst = worklist.popleft()
        queued.discard(inst)
        block = inst.block
        if block is None:
            continue
        builder, following = _RuleBuilder(block, inst, inst.span), inst.next
        try:
            replacement = rule(inst, builder)
        except IRError as error:
            error.span = error.span or inst.span
            raise
        if replacement is None:
            continue
        if not isinstance(replacement, Value) or replacement.type is not inst.type:
            given = replacement.type if isinstance(replacement, Value) else repr(replacement)
            raise IRError(f"the rule replaced a value of type {inst.type} with {given}", inst.span)
        rewrites += 1
        if rewrites > allowed:
            raise IRError("the rule never stops rewriting what it has made", inst.span)
        made = builder.made
        if inst.next is not following:
            made = [*made, *_made_after(inst, following)]
        touched = [*made, *inst.users, inst] if repeat else []
        if replacement is not inst:
            _replace(inst, replacement, made)
        for other in touched:
            if isinstance(other, on) and other not in queued:
                queued.add(other)
                worklist.append(other)
    return rewrites > 0


class _RuleBuilder(Builder):
    """Remembers what a rule makes with it."""

    made: Sequence[Instruction] = ()

    def insert(self, inst: _I) -> _I:
        if not isinstance(self.made, list):  # The list is made late, as most calls of a rule make nothing.
            self.made = []
        self.made.append(inst)
        return super().insert(inst)


def _made_after(inst: Instruction, following: Instruction | None) -> list[Instruction]:
    """What a rule has put between the two with a builder of its own, such as `Builder.after(inst)`."""
    made: list[Instruction] = []
    if following is not None and following.block is not inst.block:
        return made  # The rule has moved or erased `following`, so the gap cannot be found.
    new = inst.next
    while new is not None and new is not following:
        made += [new, *walk(new.blocks)]
        new = new.next
    return made if new is following else []


def _replace(inst: Instruction, replacement: Value, made: Sequence[Instruction]) -> None:
    """Redirects the uses of `inst`. If the new code is built on it, as in `abs(inst)`, it stays for that."""
    if inst.results:
        _replace_results(inst, replacement)
    wrappers = set(made)
    if not any(user in wrappers for user, _ in inst.uses):
        inst.replace_with(replacement)
        return
    # The rule's builder put the new code before `inst`, which must now move ahead of its first new user.
    first = next(new for new in made if new.block and inst in new.operands)
    while first.block is not inst.block and first.parent:
        first = first.parent
    if first.block:
        first.block.insert(inst, first)
    for user, index in list(inst.uses):
        if user not in wrappers:
            user.set_operand(index, replacement)
    if replacement.name is None and isinstance(replacement, Instruction):
        replacement.name, inst.name = inst.name, None


def _replace_results(inst: Instruction, replacement: Value) -> None:
    results = replacement.results if isinstance(replacement, Instruction) else ()
    if [result.type for result in results] != [result.type for result in inst.results]:
        raise IRError("the rule replaced an if, switch or loop with one whose results differ", inst.span)
    for old, new in zip(inst.results, results, strict=True):
        new.name = new.name or old.name
        old.replace_all_uses_with(new)

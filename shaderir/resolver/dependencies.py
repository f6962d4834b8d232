"""Putting declarations in an order in which each comes after those that it uses."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from shaderir.core.diagnostics import Span, note
from shaderir.parser import ast
from shaderir.resolver.context import Context

T = TypeVar("T")

_LONGEST_CYCLE_SHOWN = 8
_WORD_ATTRIBUTES = ("builtin", "interpolate")  # Their arguments are not names in any scope.


def in_order(
    ctx: Context, uses: Mapping[T, Mapping[T, Span]], name_of: Callable[[T], str], rule: str
) -> list[T]:
    """`uses` gives what each item uses, and where. A cycle is reported, with `rule`, and then cut."""
    done: dict[T, None] = {}
    reported: set[T] = set()
    for root in uses:
        path: dict[T, Iterator[T]] = {} if root in done else {root: iter(uses[root])}
        stack = list(path)
        while stack:
            item = stack[-1]
            used = next(path[item], None)
            if used is None:
                del path[stack.pop()]
                done[item] = None
            elif used in path:
                if used not in reported and item not in reported:
                    cycle = stack[stack.index(used) :]
                    reported.update(cycle)
                    _report_cycle(ctx, cycle, uses, name_of, rule)
            elif used not in done:
                path[used] = iter(uses[used])
                stack.append(used)
    return list(done)


def _report_cycle(
    ctx: Context, cycle: list[T], uses: Mapping[T, Mapping[T, Span]], name_of: Callable[[T], str], rule: str
) -> None:
    steps = list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))[:_LONGEST_CYCLE_SHOWN]
    shown = [name_of(user) for user, _ in steps] + ["..."] * (len(cycle) > len(steps))
    notes = [
        note(f"'{name_of(user)}' uses '{name_of(used)}' here", uses[user][used]) for user, used in steps[1:]
    ]
    ctx.error(uses[cycle[0]][steps[0][1]], f"{rule}: {' -> '.join([*shown, shown[0]])}", *notes)


def identifiers(declaration: ast.Node) -> Iterable[ast.Ident]:
    """Every identifier in a declaration that has no scopes of its own, in the order of the text."""
    pending: list[object] = [declaration]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Ident):
            yield node
            pending += node.template[::-1]
        elif isinstance(node, ast.Node):
            if not (isinstance(node, ast.Attribute) and node.name in _WORD_ATTRIBUTES):
                for field in node.__slots__[::-1]:
                    pending.append(getattr(node, field))
        elif isinstance(node, (tuple, list)):
            pending += node[::-1]

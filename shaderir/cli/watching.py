"""`--print-after-all`, `--diff` and `--time-passes`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import click

from shaderir.cli.streams import console

if TYPE_CHECKING:
    from shaderir.ir import Module

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


@contextmanager
def watching(
    module: Module,
    *,
    print_after_all: bool,
    diff: bool,
    time_passes: bool,
    stderr: bool,
    show: Callable[[Module], str] | None,
) -> Iterator[Callable[[str, Module], None] | None]:
    """Gives what to pass as `after_each`. `show` prints a module, where IR text is not wanted."""
    from shaderir.transforms.runner import timing

    with timing() as times:
        yield _Tracer(module, print_after_all, diff, stderr, show) if print_after_all or diff else None
    if time_passes:
        _show_times(times)


class _Tracer:
    def __init__(
        self, module: Module, whole: bool, diff: bool, stderr: bool, show: Callable[[Module], str] | None
    ) -> None:
        from shaderir.ir.printer import print_module

        self.whole, self.diff = whole, diff
        self.console = console(stderr)
        self.show = show or partial(print_module, memory={})
        self.text = self.show(module)
        if whole:
            self.heading("before")
            self.console.out(self.text)

    def __call__(self, name: str, module: Module) -> None:
        from shaderir.inspection.changes import unified_diff

        before, self.text = self.text, self.show(module)
        self.heading(f"after {name}" + ": no change" * (before == self.text))
        if before == self.text:
            return
        if self.whole:
            self.console.out(self.text)
        if self.diff:
            lines = unified_diff(before.splitlines(), self.text.splitlines())
            for mark, alike in groupby(lines, key=lambda line: line[0]):
                self.console.out("\n".join(alike), style=_STYLES.get(mark))

    def heading(self, title: str) -> None:
        self.console.out(f"// ---- {title} ----", style="bold")


def _show_times(times: list[tuple[str, float]]) -> None:
    by_pass: dict[str, list[float]] = {}
    for name, seconds in times:
        by_pass.setdefault(name, []).append(seconds)
    total = sum(seconds for _, seconds in times)
    click.echo(f"{'ms':>9} {'share':>6} {'runs':>5}  pass", err=True)
    for name, runs in sorted(by_pass.items(), key=lambda item: -sum(item[1])):
        click.echo(f"{sum(runs) * 1e3:9.2f} {sum(runs) / (total or 1):6.0%} {len(runs):5}  {name}", err=True)
    click.echo(f"{total * 1e3:9.2f} {'':6} {len(times):5}  total", err=True)

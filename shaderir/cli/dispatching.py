"""The options that describe one dispatch, which `run` and `profile` share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from shaderir.cli import options, streams

if TYPE_CHECKING:
    from shaderir.cli.run_arguments import Arguments

Shape = tuple[int, ...]
_MOST_AXES = 16


def _numbers(text: str) -> Shape:
    parts = text.split(",")
    if not all(part.strip().isascii() and part.strip().isdigit() and len(part) < 20 for part in parts):
        raise click.BadParameter(f"expected whole numbers with commas between, not {text!r}")
    if len(parts) > _MOST_AXES:
        raise click.BadParameter(f"expected at most {_MOST_AXES} numbers, not {len(parts)}")
    return tuple(map(int, parts))


def _grid(_: click.Context, __: click.Parameter, text: str | None) -> Shape | None:
    grid = None if text is None else _numbers(text)
    if grid and len(grid) > 3:
        raise click.BadParameter(f"expected one to three numbers, not {text!r}")
    return grid


def _shapes(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, Shape]:
    return {name: _numbers(text) for name, text in options.assignments(ctx, option, given).items()}


dispatch_options = options.together(
    click.option(
        "--workgroups",
        metavar="X,Y,Z",
        callback=_grid,
        help="How many workgroups. Default: 1, or enough for an output texture.",
    ),
    click.option("--threads", metavar="X,Y,Z", callback=_grid, help="Or how many invocations, at least."),
    click.option(
        "--in",
        "inputs",
        metavar="NAME=VALUE",
        multiple=True,
        callback=options.assignments,
        help="A binding's data: a .npy, .png or .json file, or JSON such as 2.5 or '{\"n\": 4}'.",
    ),
    click.option(
        "--shape",
        "shapes",
        metavar="NAME=N,M",
        multiple=True,
        callback=_shapes,
        help="The elements of a runtime-sized output, or a texture's HEIGHT,WIDTH.",
    ),
)


def check_usage(shader: str, inputs: Mapping[str, str], given: Mapping[str, Any]) -> None:
    if given["workgroups"] and given["threads"]:
        raise click.UsageError("give --workgroups or --threads, not both")
    if [shader, *inputs.values()].count(streams.STANDARD) > 1:
        raise click.UsageError("only one file can be standard input")


def dispatch(kernel: Any, arguments: Arguments, workgroups: Shape | None, /, **instead: Any) -> Any:
    if workgroups:
        return kernel.dispatch(workgroups, **arguments.values | instead)
    return kernel.launch(arguments.threads, **arguments.values | instead)

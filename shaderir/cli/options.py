"""The arguments and options that commands share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from shaderir.core.errors import ArgumentError
from shaderir.core.target import DEFAULT_TARGET, TARGETS

_F = TypeVar("_F", bound=Callable[..., Any])
FILE = click.Path(allow_dash=True, readable=False)  # Unchecked: a missing file is bad input, not bad usage.


def together(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
    def decorate(function: _F) -> _F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def assignments(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    """The callback of an option that is given as NAME=VALUE, any number of times."""
    found: dict[str, str] = {}
    for text in given:
        name, _equals, value = text.partition("=")
        if not (name and value):
            raise click.BadParameter(f"expected NAME=VALUE, not {text!r}")
        if name in found:
            raise click.BadParameter(f"{name!r} is given twice")
        found[name] = value
    return found


def _overrides(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, float]:
    return {name: _number(text) for name, text in assignments(ctx, option, given).items()}


def _number(text: str) -> float:
    if text in ("true", "false"):
        return text == "true"
    try:
        digits = text.lstrip("+-").lower()
        return int(text, 16) if digits.startswith("0x") else int(text) if digits.isdigit() else float(text)
    except ValueError:
        raise click.BadParameter(f"expected a number, true or false, not {text!r}") from None


def _load(_: click.Context, __: click.Parameter, scripts: Sequence[str]) -> None:
    from shaderir.transforms import load

    for script in scripts:
        load(script)


def _passes(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[str]:
    from shaderir.transforms.runner import expand

    steps = [step.strip() for text in given for step in text.split(",") if step.strip()]
    try:
        expand(steps)
    except ArgumentError as error:
        raise click.BadParameter(str(error)) from None
    return steps


def output_option(what: str, default: str | None = "-") -> Callable[[_F], _F]:
    return click.option("-o", "--output", type=FILE, default=default, help=f"Where to write {what}.")


def _for_glslang(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> None:
    """`streams.read_shader` finds them in the context, so that no command has to pass them on."""
    if option.name == "defines" and not all(text.partition("=")[0].isidentifier() for text in given):
        raise click.BadParameter("expected NAME or NAME=VALUE")
    ctx.meta[str(option.name)] = given


glsl_options = together(
    click.option(
        "-D",
        "defines",
        metavar="NAME[=VALUE]",
        multiple=True,
        expose_value=False,
        callback=_for_glslang,
        help="Define a macro for a GLSL shader.",
    ),
    click.option(
        "-I",
        "includes",
        metavar="FOLDER",
        multiple=True,
        expose_value=False,
        callback=_for_glslang,
        help="Look here for the files that a GLSL shader includes.",
    ),
)
shader_argument = together(click.argument("shader", type=FILE), glsl_options)
device_option = click.option(
    "--device",
    metavar="DEVICE",
    help="An index or a part of a name from `shaderir devices`. Default: the best.",
)
format_option = click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True
)
load_option = click.option(
    "--load",
    type=FILE,
    multiple=True,
    is_eager=True,
    expose_value=False,
    callback=_load,
    help="Run a Python file, for the passes that it defines.",
)
pass_options = together(
    click.option(
        "-p",
        "--passes",
        metavar="A,B:OPTION=VALUE",
        multiple=True,
        callback=_passes,
        help="Passes and pipelines to run, in order. `shaderir passes` lists them.",
    ),
    load_option,
)
override_option = click.option(
    "--override",
    "overrides",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_overrides,
    help="Set an override, by its name or @id.",
)
entry_options = together(
    click.option("-e", "--entry-point", metavar="NAME", help="Which one, where there are several."),
    override_option,
)
# These are fields of CompileOptions, and commands pass them on by name.
SWITCHES = ("bounds_checks", "zero_workgroup_memory", "integer_guards", "exact_floats")
switch_options = together(
    click.option(
        "--bounds-checks/--no-bounds-checks",
        default=True,
        help="Clamp indices that are out of range (the default).",
    ),
    click.option(
        "--zero-workgroup-memory/--no-zero-workgroup-memory",
        default=True,
        help="Start workgroup variables at zero (the default).",
    ),
    click.option(
        "--integer-guards/--no-integer-guards",
        default=True,
        help="Give WGSL's results for division by zero and over-wide shifts (the default).",
    ),
    click.option(
        "--exact-floats",
        is_flag=True,
        help="Forbid the driver to fuse or regroup float operations, or to ignore NaN, infinity and -0.0.",
    ),
)
target_option = click.option(
    "--target", type=click.Choice(list(TARGETS)), default=DEFAULT_TARGET, show_default=True
)
watch_options = together(
    click.option(
        "--verify-each", is_flag=True, help="Verify after every pass, and name one that breaks the IR."
    ),
    click.option("--print-after-all", is_flag=True, help="Show the module after every pass."),
    click.option("--diff", is_flag=True, help="Show what every pass changes."),
    click.option("--time-passes", is_flag=True, help="Show how long every pass takes."),
)

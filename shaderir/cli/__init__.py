"""The command line. Each subcommand is the `command` of the module with its name, imported on first use."""

import importlib
import io
import sys
from typing import Any

import click

from shaderir.cli import streams
from shaderir.core.errors import Error, did_you_mean
from shaderir.core.version import __version__

__all__ = ["main"]

_COMMANDS = [
    "check", "transform", "compile", "reflect", "explore", "passes",
    "run", "profile", "matmul", "devices", "bench", "tune",
]  # fmt: skip
_BAD_INPUT, _OUR_FAULT, _INTERRUPTED, _BROKEN_PIPE = 1, 70, 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"there is no command {name!r}{did_you_mean(name, _COMMANDS)}")
        command: click.Command = importlib.import_module(f"{__name__}.{name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if ctx.params["traceback"]:
                raise
            ctx.exit(_report(error))


def _report(error: BaseException) -> int:
    """Says what went wrong, and gives the exit status."""
    match error:
        case KeyboardInterrupt():
            status, message = _INTERRUPTED, "interrupted"
        case BrokenPipeError():
            streams.abandon_stdout()
            return _BROKEN_PIPE
        case Error():
            status, message = _BAD_INPUT, error.report()
        case OSError():
            status, message = _BAD_INPUT, f"error: {error}"
        case MemoryError():
            status, message = _BAD_INPUT, "error: out of memory"
        case _:
            advice = "this is a fault in shaderir; `shaderir --traceback ...` shows where"
            status, message = _OUR_FAULT, f"error: {type(error).__name__}: {error}\n{advice}"
    click.echo(message, err=True)
    return status


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="shaderir", message="%(prog)s %(version)s")
@click.option("--traceback", is_flag=True, help="Show Python's traceback on an error, to debug a pass.")
def main(traceback: bool) -> None:
    """Check, transform and compile shaders, and run, debug and profile compute kernels.

    A shader is WGSL, IR text, SPIR-V (.spv, .spvasm) or GLSL (.comp, .vert, .frag), and `-` is standard input
    or output. The exit status is 1 for bad input and 2 for bad usage.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # A shader's names may be beyond the locale's encoding.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import shaderir
from shaderir.cli import options, streams
from shaderir.cli.dispatching import check_usage, dispatch, dispatch_options

if TYPE_CHECKING:
    from shaderir.inspection.explorer import LineFigures
    from shaderir.interpreter import Profile

_MODEL = ("lanes", "sector_bytes", "banks", "sample", "max_steps")


@click.command("profile")
@options.shader_argument
@dispatch_options
@options.entry_options
@options.pass_options
@click.option("--lanes", default=32, show_default=True, help="Lanes that run an instruction together.")
@click.option("--sector-bytes", default=32, show_default=True, help="The unit in which buffers are moved.")
@click.option("--banks", default=32, show_default=True, help="Banks of workgroup memory, of 4 bytes each.")
@click.option("--sample", default=16, show_default=True, help="How many workgroups to run, at most.")
@click.option("--max-steps", default=100_000, show_default=True, help="The step budget of loops.")
@options.format_option
@click.option(
    "--html", type=options.FILE, help="Also write the explorer page, with the counts as a heat map."
)
def command(shader: str, inputs: dict[str, str], form: str, html: str | None, **given: Any) -> None:
    """Count what each line of a kernel does, with no GPU.

    It shows how often a line ran, the share of active lanes, the memory sectors that it touched and needed,
    and its bank conflicts. These are counts, not times.
    """
    from shaderir.cli.arrays import read_value
    from shaderir.cli.run_arguments import Arguments

    check_usage(shader, inputs, given)
    if html:
        streams.refuse_overwrite(html, shader)
    profiler = shaderir.Profiler(**{name: given[name] for name in _MODEL})
    values = {name: read_value(text) for name, text in inputs.items()}
    loaded = streams.read_shader(shader)
    module = streams.read_module(shader, loaded)
    settings = {name: given[name] for name in ("entry_point", "overrides", "passes")}
    kernel = profiler.kernel(module, **settings)
    arguments = Arguments(shaderir.Interpreter(), kernel, values, [], given)
    profile: Profile = dispatch(kernel, arguments, given["workgroups"])
    if html:
        from shaderir.inspection.explorer import explore, keep_main_source

        text = loaded if isinstance(loaded, str) else keep_main_source(module)
        figures = _figures(profile, module.span.source.path if module.span else None)
        streams.write_text(html, explore(module, text, streams.label(shader), figures, **settings))
    if html == streams.STANDARD:
        return
    if form == "json":
        streams.write_json(streams.STANDARD, profile.to_json())
    else:
        streams.write_text(streams.STANDARD, f"{profile}\n")


def _figures(profile: Profile, path: str | None) -> list[LineFigures]:
    from shaderir.inspection.explorer import LineFigures

    lines = [line for line in profile.lines if line.path == path]
    unneeded = {
        line.line: line.sectors_touched - line.sectors_needed for line in lines if line.sectors_touched
    }
    return [
        LineFigures("waste", {line.line: line.waste for line in lines}),
        LineFigures("runs", {line.line: line.runs for line in lines}),
        LineFigures("idle lanes", {line.line: 1 - line.active for line in lines if line.runs}, is_share=True),
        LineFigures("sectors not needed", unneeded),
        LineFigures(
            "bank conflicts", {line.line: line.bank_conflicts for line in lines if line.workgroup_accesses}
        ),
    ]

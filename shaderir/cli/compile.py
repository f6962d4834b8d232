"""`shaderir compile`: one entry point to a file, or all of a project's shaders into a folder."""

import shlex
from pathlib import Path
from typing import Any

import click

from shaderir.cli import options, streams

_SPIRV_FORMS = ("spv", "spvasm")
_FORMS = (*_SPIRV_FORMS, "msl", "hlsl", "glsl")
_WATCHED = ("print_after_all", "diff", "time_passes")


def _split_arguments(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    try:
        return None if text is None else shlex.split(text)
    except ValueError as error:
        raise click.BadParameter(str(error).lower()) from None


@click.command("compile")
@click.argument("shaders", type=options.FILE, nargs=-1, required=True)
@options.glsl_options
@options.output_option("the result", default=None)
@click.option(
    "-d",
    "--output-dir",
    "folder",
    type=click.Path(readable=False),
    help="Compile every entry point of every shader into this folder.",
)
@click.option("--one-module", is_flag=True, help="Put all of a shader's entry points into one SPIR-V module.")
@click.option("--emit", type=click.Choice(_FORMS), help="Default: by the output's suffix, else spv.")
@click.option(
    "-e", "--entry-point", "entry_points", metavar="NAME", multiple=True, help="Compile only the ones named."
)
@options.override_option
@options.target_option
@options.pass_options
@options.switch_options
@click.option("-g", "--debug", is_flag=True, help="Keep names and source lines in the SPIR-V.")
@click.option("--validate", is_flag=True, help="Check the result with spirv-val.")
@click.option("--spirv-opt", is_flag=True, help="Optimise the result with spirv-opt.")
@click.option(
    "--cross-args",
    metavar="ARGUMENTS",
    callback=_split_arguments,
    help="For msl, hlsl and glsl: what to give spirv-cross, in place of the default version.",
)
@options.watch_options
def command(
    shaders: tuple[str, ...],
    output: str | None,
    folder: str | None,
    one_module: bool,
    emit: str | None,
    entry_points: tuple[str, ...],
    overrides: dict[str, float],
    validate: bool,
    spirv_opt: bool,
    cross_args: list[str] | None,
    **settings: Any,
) -> None:
    """Compile shaders to SPIR-V for Vulkan, or by way of it to MSL, HLSL or GLSL."""
    from shaderir.cli.building import Builder, FolderBuild

    if output is not None and folder is not None:
        raise click.UsageError("give --output or --output-dir, not both")
    if folder is None and len(shaders) > 1:
        raise click.UsageError("several shaders need a folder to be written to: give --output-dir")
    names = list(dict.fromkeys(entry_points))
    if folder is None and len(names) > 1 and not one_module:
        raise click.UsageError("several entry points need --one-module or --output-dir")
    output = streams.STANDARD if output is None else output
    streams.refuse_overwrite(output, shaders[0])
    form = streams.choose_form(emit, output, _FORMS)
    if form not in _SPIRV_FORMS:
        if one_module:
            raise click.UsageError(f"--one-module is for SPIR-V; a file of {form} holds one entry point")
        settings["debug"] = True  # The host finds resources and members by their names.
    elif cross_args is not None:
        raise click.UsageError("--cross-args needs --emit msl, hlsl or glsl")
    watched = {name: settings.pop(name) for name in _WATCHED}
    builder = Builder(form, one_module, validate, spirv_opt, cross_args, settings, watched)
    if folder is not None:
        FolderBuild(builder, Path(folder)).run(shaders, names, overrides)
        return
    if form == "spv":
        streams.refuse_terminal(output, "SPIR-V, without `--emit spvasm`,")
    builder.write(output, streams.read_module(shaders[0]), names, overrides)

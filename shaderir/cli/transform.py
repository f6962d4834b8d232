from functools import partial
from typing import TYPE_CHECKING

import click

import shaderir
from shaderir import wgsl_emit
from shaderir.cli import options, streams
from shaderir.cli.watching import watching

if TYPE_CHECKING:
    from shaderir.core.options import Step
    from shaderir.ir import Module


@click.command("transform")
@options.shader_argument
@options.pass_options
@options.output_option("the result", default=None)
@click.option("--emit", type=click.Choice(["ir", "wgsl"]), help="Default: by the output's suffix, else ir.")
@click.option(
    "--keep-source/--no-keep-source",
    default=True,
    help="In WGSL, keep the text and comments of what no pass has changed (the default).",
)
@click.option("--minify", is_flag=True, help="Write the shortest WGSL that keeps the names a host needs.")
@options.entry_options
@options.watch_options
@click.option(
    "--check", is_flag=True, help="Run the shader after every pass, and name one that changes a result."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the inputs that --check makes.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    metavar="SHARE",
    help="For --check of a pass that lowers precision: how far a float may move, as 0.01 for 1%.",
)
def command(
    shader: str,
    passes: list[str],
    output: str | None,
    emit: str | None,
    keep_source: bool,
    minify: bool,
    entry_point: str | None,
    overrides: dict[str, float],
    verify_each: bool,
    check: bool,
    seed: int,
    tolerance: float | None,
    **watched: bool,
) -> None:
    """Run passes, and print the IR or WGSL.

    --entry-point first drops the other entry points, and --override first fixes all overrides. With --diff or
    --print-after-all, the result is written only where -o asks for it.
    """
    if tolerance is not None and not check:
        raise click.UsageError("--tolerance needs --check")
    if minify and emit == "ir":
        raise click.UsageError("--minify writes WGSL, so it cannot go with --emit ir")
    as_wgsl = minify or streams.choose_form(emit, output or streams.STANDARD, ("ir", "wgsl")) == "wgsl"
    streams.refuse_overwrite(output or streams.STANDARD, shader)
    module = streams.read_module(shader)
    steps: list[Step] = []
    if entry_point:
        steps.append(("single-entry-point", {"entry_point": entry_point}))
    if overrides:
        steps.append(("substitute-overrides", {"overrides": overrides}))
    shaderir.transforms.run(module, steps)
    checker = None
    if check:
        from shaderir.interpreter import PassChecker

        checker = PassChecker(module, seed=seed, tolerance=tolerance or 0.0)
    show = partial(_step_as_wgsl, keep_source=keep_source) if as_wgsl else None
    with watching(module, stderr=output == streams.STANDARD, show=show, **watched) as trace:

        def after_each(name: str, current: "Module") -> None:
            if trace:
                trace(name, current)
            if checker:
                checker(name, current)

        shaderir.transforms.run(module, passes, verify_each=verify_each or check, after_each=after_each)
    if checker:
        click.echo(checker.summary(), err=True)
    if output or not trace:
        text = shaderir.to_wgsl(module, keep_source=keep_source, minify=minify) if as_wgsl else str(module)
        streams.write_text(output or streams.STANDARD, text)


def _step_as_wgsl(module: "Module", keep_source: bool) -> str:
    """Unlike `shaderir.to_wgsl`, this refuses no invalid text, so that a faulty step can be seen."""
    from shaderir.source_to_source import edited_source

    return (edited_source(module) if keep_source else None) or wgsl_emit.to_wgsl(module)

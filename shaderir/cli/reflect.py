import click

import shaderir
from shaderir.cli import options, streams


@click.command("reflect")
@options.shader_argument
@options.pass_options
@options.output_option("the JSON")
@options.entry_options
def command(
    shader: str, passes: list[str], output: str, entry_point: str | None, overrides: dict[str, float]
) -> None:
    """Print the interface as JSON.

    That is: entry points with their inputs and outputs, bindings, struct offsets, overrides and required
    features. With --passes, it is the interface that the passes leave.
    """
    from shaderir.inspection.reflection import reflect

    streams.refuse_overwrite(output, shader)
    module = streams.read_module(shader)
    shaderir.transforms.run(module, passes)
    streams.write_json(output, reflect(module, entry_point, overrides))

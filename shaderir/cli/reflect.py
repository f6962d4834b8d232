import click

from shaderir.cli import options, streams


@click.command("reflect")
@options.shader_argument
@options.output_option("the JSON")
@options.entry_options
def command(shader: str, output: str, entry_point: str | None, overrides: dict[str, float]) -> None:
    """Print the interface as JSON.

    That is: entry points, bindings, struct offsets, overrides and required features.
    """
    from shaderir.inspection.reflection import reflect

    streams.refuse_overwrite(output, shader)
    streams.write_json(output, reflect(streams.read_module(shader), entry_point, overrides))

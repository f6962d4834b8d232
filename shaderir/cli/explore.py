from typing import Any

import click

from shaderir.cli import options, streams


@click.command("explore")
@options.shader_argument
@options.output_option("the page")
@options.entry_options
@options.target_option
@options.pass_options
@options.switch_options
def command(shader: str, output: str, **compile_options: Any) -> None:
    """Write a web page about a shader.

    It shows the source, the IR after each pass and the SPIR-V, linked by source line.
    """
    from shaderir.inspection.explorer import explore, keep_main_source

    streams.refuse_overwrite(output, shader)
    given = streams.read_shader(shader)
    module = streams.read_module(shader, given)
    text = given if isinstance(given, str) else keep_main_source(module)
    streams.write_text(output, explore(module, text, streams.label(shader), **compile_options))

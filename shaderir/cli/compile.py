import click

import shaderir
from shaderir.cli import options, streams
from shaderir.cli.watching import watching


@click.command("compile")
@options.shader_argument
@options.output_option("the SPIR-V")
@click.option(
    "--emit", type=click.Choice(["spv", "spvasm"]), help="Binary or text. Default: by the output's suffix."
)
@options.entry_options
@options.target_option
@options.pass_options
@options.bounds_option
@click.option("-g", "--debug", is_flag=True, help="Keep names and source lines in the SPIR-V.")
@click.option("--validate", is_flag=True, help="Check the result with spirv-val.")
@click.option("--spirv-opt", is_flag=True, help="Optimise the result with spirv-opt.")
@options.watch_options
def command(
    shader: str,
    output: str,
    emit: str | None,
    entry_point: str | None,
    overrides: dict[str, float],
    target: str,
    passes: list[str],
    bounds_checks: bool,
    debug: bool,
    validate: bool,
    spirv_opt: bool,
    verify_each: bool,
    **watched: bool,
) -> None:
    """Compile one entry point to SPIR-V for Vulkan."""
    streams.refuse_overwrite(output, shader)
    as_text = streams.choose_form(emit, output, ("spv", "spvasm")) == "spvasm"
    if not as_text:
        streams.refuse_terminal(output, "SPIR-V, without `--emit spvasm`,")
    module = streams.read_module(shader)
    with watching(module, stderr=output == streams.STANDARD, show=None, **watched) as after_each:
        spirv = shaderir.compile(
            module,
            entry_point,
            overrides,
            target=target,
            passes=passes,
            bounds_checks=bounds_checks,
            debug=debug,
            verify_each=verify_each,
            after_each=after_each,
        ).spirv
    if spirv_opt or validate or as_text:
        from shaderir.spirv_emit import tools

        spirv = tools.optimize(spirv, target) if spirv_opt else spirv
        if validate:
            tools.validate(spirv, target)
        spirv = tools.disassemble(spirv).encode() if as_text else spirv
    streams.write_bytes(output, spirv)

import click

from shaderir.cli import streams
from shaderir.cli.options import FILE, format_option, glsl_options
from shaderir.core.diagnostics import CompileError, Diagnostic
from shaderir.core.files import FileError


@click.command("check")
@click.argument("shaders", type=FILE, nargs=-1, required=True)
@glsl_options
@format_option
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def command(shaders: tuple[str, ...], form: str, strict: bool) -> None:
    """Report the errors and warnings in shaders."""
    found = [(name, diagnostic) for name in shaders for diagnostic in _diagnostics(name)]
    failing = ("error", "warning") if strict else ("error",)
    valid = not any(diagnostic.severity in failing for _, diagnostic in found)
    if form == "json":
        records = [{"path": streams.label(name)} | diagnostic.to_json() for name, diagnostic in found]
        streams.write_json(streams.STANDARD, {"valid": valid, "diagnostics": records})
    else:
        for _, diagnostic in found:
            click.echo(diagnostic, err=True)
    click.get_current_context().exit(0 if valid else 1)


def _diagnostics(name: str) -> list[Diagnostic]:
    try:
        return streams.parse_shader(streams.read_shader(name), name).warnings
    except CompileError as error:
        return list(error.diagnostics)
    except FileError as error:
        return [Diagnostic(str(error))]

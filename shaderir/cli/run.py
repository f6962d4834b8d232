from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import shaderir
from shaderir.cli import options, streams
from shaderir.cli.dispatching import Shape, check_usage, dispatch, dispatch_options

if TYPE_CHECKING:
    from shaderir.cli.run_arguments import Arguments
    from shaderir.device import Device, Kernel
    from shaderir.host.bindings import Binding
    from shaderir.interpreter import Interpreter

INTERPRETER = "interpreter"
_OTHER_PICTURES = (".jpg", ".jpeg", ".bmp", ".gif", ".tga", ".tif", ".tiff", ".webp", ".exr", ".hdr")
_FOR_SHADERS = ("workgroups", "threads", "shapes", "entry_point", "overrides", "passes", *options.SWITCHES)
_FOR_THE_INTERPRETER = ("checks", "check_on", "check_off", "find_nan", "max_steps", "keep_going", "schedules")


def _outputs(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str | None]:
    files = options.assignments(ctx, option, [text for text in given if "=" in text])
    if len(set(files.values())) < len(files):
        raise click.BadParameter("two outputs go to one file")
    for file in files.values():
        streams.refuse_terminal(file, "a .npy array")
        if file.lower().endswith(_OTHER_PICTURES):
            raise click.BadParameter(f"a picture is written only as .png, so not to {streams.label(file)}")
    return {**{text: None for text in given if "=" not in text}, **files}


@click.command("run")
@options.shader_argument
@dispatch_options
@click.option(
    "--out",
    "outputs",
    metavar="NAME[=FILE]",
    multiple=True,
    callback=_outputs,
    help="Save a binding as .npy or .png, or print it. One with no --in starts as zeros.",
)
@options.entry_options
@options.pass_options
@options.switch_options
@click.option(
    "--device", metavar="DEVICE", help="An index, a part of a name, or `interpreter`. Default: the best."
)
@click.option("--subgroup-size", type=click.IntRange(1), help="Run with subgroups of this size.")
@click.option(
    "--time", "timed", is_flag=True, help="Show the device's own timing, and the driver's statistics."
)
@click.option(
    "--checks/--no-checks", default=True, help="Interpreter: report races and bad indices (the default)."
)
@click.option(
    "--with-check", "check_on", metavar="KIND", multiple=True, help="Interpreter: turn one check on."
)
@click.option(
    "--without-check", "check_off", metavar="KIND", multiple=True, help="Interpreter: turn one off."
)
@click.option("--keep-going", is_flag=True, help="Interpreter: go on past faults, and list each one once.")
@click.option(
    "--schedules",
    metavar="N",
    type=click.IntRange(0),
    help="Interpreter: compare N other orders of execution.",
)
@click.option("--find-nan", is_flag=True, help="Interpreter: stop at the first NaN or infinity.")
@click.option("--max-steps", type=click.IntRange(1), help="Interpreter: the step budget of loops.")
@click.pass_context
def command(
    ctx: click.Context, /, shader: str, inputs: dict[str, str], outputs: dict[str, str | None], **given: Any
) -> None:
    """Run a shader, or an ONNX model, on .npy arrays and PNG pictures."""
    from shaderir.cli.arrays import read_value
    from shaderir.cli.pictures import pillow

    is_model = shader.lower().endswith(".onnx")
    check_usage(shader, inputs, given)
    if is_model and given["device"] == INTERPRETER:
        raise click.UsageError("an ONNX model runs on a Vulkan device")
    if is_model:
        _refuse(
            ctx, (*_FOR_SHADERS, "subgroup_size", *_FOR_THE_INTERPRETER), "does not apply to an ONNX model"
        )
    elif given["device"] == INTERPRETER:
        _refuse(
            ctx,
            ("timed", "bounds_checks", "integer_guards"),
            "does not apply to the interpreter",
        )
    else:
        _refuse(ctx, _FOR_THE_INTERPRETER, "needs --device interpreter")
    for file in filter(None, outputs.values()):
        streams.refuse_overwrite(file, shader)
        if _is_png(file):
            pillow()  # If it is missing, say so before the work is done.
    values = {name: read_value(text) for name, text in inputs.items()}
    piped = streams.STANDARD in outputs.values()  # Then text, such as the shader's prints, must keep out.
    with redirect_stdout(sys.stderr if piped else sys.stdout):
        results, bindings = (_run_model if is_model else _run_shader)(shader, values, list(outputs), given)
    _write(results, bindings, outputs or dict.fromkeys(results), piped)


def _is_png(file: str) -> bool:
    return file.lower().endswith(".png")


def _write(
    results: dict[str, Any], bindings: Sequence[Binding], outputs: dict[str, str | None], piped: bool
) -> None:
    from shaderir.cli.arrays import write_array
    from shaderir.cli.pictures import png_of

    types = {binding.name: binding.type for binding in bindings}
    for name, destination in outputs.items():
        if destination is None:
            click.echo(f"{name} = {results[name]}", err=piped)
        elif _is_png(destination):
            streams.write_bytes(destination, png_of(name, results[name], types.get(name)))
        else:
            write_array(destination, results[name])


def _refuse(ctx: click.Context, names: Sequence[str], reason: str) -> None:
    for option in ctx.command.params:
        if (
            option.name in names
            and ctx.get_parameter_source(option.name) is click.core.ParameterSource.COMMANDLINE
        ):
            raise click.UsageError(f"{'/'.join(option.opts + option.secondary_opts)} {reason}")


def _asks_for_compiling(given: dict[str, Any]) -> bool:
    """SPIR-V goes to the device as it is, unless an option needs it to go through our compiler."""
    source_of = click.get_current_context().get_parameter_source
    chosen = [source_of(name) is click.core.ParameterSource.COMMANDLINE for name in options.SWITCHES]
    return bool(given["passes"]) or any(chosen)


def _interpreter(given: dict[str, Any]) -> Interpreter:
    from shaderir.interpreter.run import NO_CHECKS

    checks = {} if given["checks"] else dict(NO_CHECKS)
    checks |= dict.fromkeys(given["check_on"], True) | dict.fromkeys(given["check_off"], False)
    names = ("find_nan", "max_steps", "keep_going", "schedules", "subgroup_size")
    return shaderir.Interpreter(checks, **{name: given[name] for name in names if given[name] is not None})


def _run_shader(
    shader: str, values: dict[str, Any], outputs: list[str], given: dict[str, Any]
) -> tuple[dict[str, Any], Sequence[Binding]]:
    from shaderir.cli.run_arguments import Arguments

    loaded = streams.read_shader(shader)
    as_it_is = isinstance(loaded, bytes) and given["device"] != INTERPRETER and not _asks_for_compiling(given)
    source = loaded if as_it_is else streams.read_module(shader, loaded)
    runner: Any
    if given["device"] == INTERPRETER:
        runner = _interpreter(given)
        settings = {key: given[key] for key in ("passes", "exact_floats", "zero_workgroup_memory")}
    else:
        runner = shaderir.Device(given["device"])
        settings = {key: given[key] for key in ("passes", "subgroup_size", *options.SWITCHES)}
    if as_it_is:
        settings["path"] = streams.spirv_label(shader)
    with runner:
        kernel = runner.kernel(source, given["entry_point"], given["overrides"], **settings)
        arguments = Arguments(runner, kernel, values, outputs, given)
        if given["timed"]:
            return _run_timed(kernel, arguments, given["workgroups"]), kernel.bindings
        dispatch(kernel, arguments, given["workgroups"])
    return arguments.results, kernel.bindings


def _run_timed(kernel: Kernel, arguments: Arguments, workgroups: Shape | None) -> dict[str, Any]:
    device = kernel.device
    kernel.dispatch(0, **arguments.values)  # This names the binding at fault, which an upload could not.
    resident = {name: device.array(array) for name, array in arguments.results.items()}
    with device.batch(timed=True) as batch:
        dispatch(kernel, arguments, workgroups, **resident)
    _show_timings(batch.timings(), device.info.name)
    for name, number in kernel.statistics().items():
        click.echo(f"  {name}: {number}", err=True)
    return {name: array.numpy() for name, array in resident.items()}


def _show_timings(timings: Sequence[tuple[str, float]], device: str) -> None:
    click.echo(f"on {device}:", err=True)
    for name, seconds in timings:
        click.echo(f"{seconds * 1e3:10.3f} ms  {name}", err=True)
    if len(timings) > 1:
        click.echo(f"{sum(seconds for _, seconds in timings) * 1e3:10.3f} ms  in all", err=True)


def _resident(device: Device, value: Any, decides_shapes: bool) -> Any:
    """JSON values stay on the host, and so do the arrays that it reads to find shapes."""
    return device.array(value) if hasattr(value, "dtype") and not decides_shapes else value


@contextmanager
def _showing_compiles() -> Iterator[None]:
    """On a terminal, a bar shows how far a model's kernels are. The first run of a model takes seconds."""
    from rich.progress import track

    from shaderir.ops.run.executable import compile_progress

    console = streams.console(stderr=True)
    bar = partial(track, description="Compiling kernels", console=console, transient=True)
    token = compile_progress.set(bar if console.is_terminal else iter)
    try:
        yield
    finally:
        compile_progress.reset(token)


def _run_model(
    path: str, values: dict[str, Any], outputs: list[str], given: dict[str, Any]
) -> tuple[dict[str, Any], Sequence[Binding]]:
    from shaderir.cli.run_arguments import check_known
    from shaderir.graph import onnx_backend

    with shaderir.Device(given["device"]) as device, _showing_compiles():
        model = onnx_backend.prepare(path, device)
        check_known(outputs, model.output_names, "output")
        results = model.run(values)
        if given["timed"]:  # A second run, which neither compiles nor packs weights.
            resident = {name: _resident(device, x, name in model.shape_inputs) for name, x in values.items()}
            with device.batch(timed=True) as batch:
                model.run(resident)
            _show_timings(batch.timings(), device.info.name)
    return {name: results[name] for name in model.output_names}, ()

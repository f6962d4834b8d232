from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import shaderir
from shaderir.cli import options, streams
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.layout import runtime_array, stride_of
from shaderir.core.types import AccessMode, Array

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from shaderir.device import Device
    from shaderir.host.bindings import Binding

Shape = tuple[int, ...]
INTERPRETER = "interpreter"
_MOST_AXES = 16
_FOR_SHADERS = ("workgroups", "threads", "shapes", "entry_point", "overrides", "passes", *options.SWITCHES)
_FOR_THE_INTERPRETER = ("checks", "find_nan", "max_steps")


def _numbers(text: str) -> Shape:
    parts = text.split(",")
    if not all(part.strip().isascii() and part.strip().isdigit() and len(part) < 20 for part in parts):
        raise click.BadParameter(f"expected whole numbers with commas between, not {text!r}")
    if len(parts) > _MOST_AXES:
        raise click.BadParameter(f"expected at most {_MOST_AXES} numbers, not {len(parts)}")
    return tuple(map(int, parts))


def _grid(_: click.Context, __: click.Parameter, text: str | None) -> Shape | None:
    grid = None if text is None else _numbers(text)
    if grid and len(grid) > 3:
        raise click.BadParameter(f"expected one to three numbers, not {text!r}")
    return grid


def _shapes(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, Shape]:
    return {name: _numbers(text) for name, text in options.assignments(ctx, option, given).items()}


def _outputs(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str | None]:
    files = options.assignments(ctx, option, [text for text in given if "=" in text])
    if len(set(files.values())) < len(files):
        raise click.BadParameter("two outputs go to one file")
    for file in files.values():
        streams.refuse_terminal(file, "a .npy array")
    return {**{text: None for text in given if "=" not in text}, **files}


@click.command("run")
@options.shader_argument
@click.option("--workgroups", metavar="X,Y,Z", callback=_grid, help="How many workgroups. Default: 1.")
@click.option("--threads", metavar="X,Y,Z", callback=_grid, help="Or how many invocations, at least.")
@click.option(
    "--in",
    "inputs",
    metavar="NAME=VALUE",
    multiple=True,
    callback=options.assignments,
    help="A binding's data: a .npy or .json file, or JSON such as 2.5 or '{\"n\": 4}'.",
)
@click.option(
    "--out",
    "outputs",
    metavar="NAME[=FILE]",
    multiple=True,
    callback=_outputs,
    help="Save a binding as .npy, or print it. One with no --in starts as zeros.",
)
@click.option(
    "--shape",
    "shapes",
    metavar="NAME=N,M",
    multiple=True,
    callback=_shapes,
    help="The elements of a runtime-sized output. Default: one for each invocation.",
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
@click.option("--find-nan", is_flag=True, help="Interpreter: stop at the first NaN or infinity.")
@click.option("--max-steps", type=click.IntRange(1), help="Interpreter: the step budget of loops.")
@click.pass_context
def command(
    ctx: click.Context, /, shader: str, inputs: dict[str, str], outputs: dict[str, str | None], **given: Any
) -> None:
    """Run a shader, or an ONNX model, on .npy arrays."""
    from shaderir.cli.arrays import read_value, write_array

    is_model = shader.lower().endswith(".onnx")
    if given["workgroups"] and given["threads"]:
        raise click.UsageError("give --workgroups or --threads, not both")
    if is_model and given["device"] == INTERPRETER:
        raise click.UsageError("an ONNX model runs on a Vulkan device")
    if is_model:
        _refuse(
            ctx, (*_FOR_SHADERS, "subgroup_size", *_FOR_THE_INTERPRETER), "does not apply to an ONNX model"
        )
    elif given["device"] == INTERPRETER:
        _refuse(
            ctx,
            ("timed", "bounds_checks", "zero_workgroup_memory", "integer_guards"),
            "does not apply to the interpreter",
        )
    else:
        _refuse(ctx, _FOR_THE_INTERPRETER, "needs --device interpreter")
    if [shader, *inputs.values()].count(streams.STANDARD) > 1:
        raise click.UsageError("only one file can be standard input")
    for file in filter(None, outputs.values()):
        streams.refuse_overwrite(file, shader)
    values = {name: read_value(text) for name, text in inputs.items()}
    piped = streams.STANDARD in outputs.values()  # Then text, such as the shader's prints, must keep out.
    with redirect_stdout(sys.stderr if piped else sys.stdout):
        results = (_run_model if is_model else _run_shader)(shader, values, list(outputs), given)
    for name, destination in (outputs or dict.fromkeys(results)).items():
        if destination is None:
            click.echo(f"{name} = {results[name]}", err=piped)
        else:
            write_array(destination, results[name])


def _refuse(ctx: click.Context, names: Sequence[str], reason: str) -> None:
    for option in ctx.command.params:
        if (
            option.name in names
            and ctx.get_parameter_source(option.name) is click.core.ParameterSource.COMMANDLINE
        ):
            raise click.UsageError(f"{'/'.join(option.opts + option.secondary_opts)} {reason}")


def _check_known(names: Sequence[str], known: Sequence[str], what: str) -> None:
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f"; there are: {', '.join(known) or 'none'}"
            raise ArgumentError(f"there is no {what} '{name}'{hint}")


def _run_shader(
    shader: str, values: dict[str, Any], outputs: list[str], given: dict[str, Any]
) -> dict[str, Any]:
    from shaderir.host.values import host_arguments

    module = streams.read_module(shader)
    entry = given["entry_point"], given["overrides"]
    if given["device"] == INTERPRETER:
        settings = {
            key: given[key] for key in (*_FOR_THE_INTERPRETER, "subgroup_size") if given[key] is not None
        }
        kernel = shaderir.Interpreter(**settings).kernel(
            module, *entry, passes=given["passes"], exact_floats=given["exact_floats"]
        )
        results = _prepare(kernel, values, outputs, given)
        _dispatch(kernel, values, given)
        return results
    with shaderir.Device(given["device"]) as device:
        settings = {key: given[key] for key in ("passes", "subgroup_size", *options.SWITCHES)}
        built = device.kernel(module, *entry, **settings)
        results = _prepare(built, values, outputs, given)
        if not given["timed"]:
            _dispatch(built, values, given)
            return results
        host_arguments(built.shader, values)  # Names the binding at fault, which an upload could not.
        resident = {name: device.array(array) for name, array in results.items()}
        with device.batch(timed=True) as batch:
            _dispatch(built, values | resident, given)
        _show_timings(batch.timings(), device.info.name)
        for name, number in built.statistics().items():
            click.echo(f"  {name}: {number}", err=True)
        return {name: array.numpy() for name, array in resident.items()}


def _dispatch(kernel: Any, values: dict[str, Any], given: dict[str, Any]) -> None:
    if given["threads"]:
        kernel.launch(given["threads"], **values)
    else:
        kernel.dispatch(given["workgroups"] or 1, **values)


def _prepare(
    kernel: Any, values: dict[str, Any], outputs: list[str], given: dict[str, Any]
) -> dict[str, Any]:
    """Adds the outputs that have no input to `values`, and gives the arrays that the kernel may write."""
    from shaderir.host.values import HostValue

    writable = {binding.name: binding for binding in kernel.bindings if binding.writable}
    for binding in kernel.bindings:
        if binding.name in outputs and not binding.writable:
            raise ArgumentError(f"'{binding.name}' is read-only, so it cannot be an output")
    _check_known([*outputs, *given["shapes"]], list(writable), "read_write binding")
    _warn_of_raw_bytes(kernel.bindings, values)
    invocations = math.prod(given["threads"] or (*(given["workgroups"] or ()), *kernel.workgroup_size))
    for name, binding in writable.items():
        if name not in values:
            if outputs and name not in outputs and name not in given["shapes"]:
                raise ArgumentError(
                    f"the binding '{name}' needs an --in, or an --out or --shape to start as zeros"
                )
            values[name] = _zeros(binding, given["shapes"].get(name), invocations)
        elif name in given["shapes"]:
            raise ArgumentError(f"'{name}' has the shape of its --in, and takes no --shape")
        elif isinstance(values[name], int | float | list | dict):
            packed = HostValue(replace(binding, access=AccessMode.READ), values[name]).pack()
            values[name] = _zeros(binding, None, _elements(binding, packed.size))
            HostValue(binding, values[name]).unpack(packed)
    return {name: values[name] for name in writable}


def _warn_of_raw_bytes(bindings: Sequence[Binding], values: dict[str, Any]) -> None:
    """A uint8 file is often an image whose values were meant, and not a buffer's bytes."""
    import numpy as np

    from shaderir.host.placement import is_raw_bytes

    for binding in bindings:
        value = values.get(binding.name)
        if isinstance(value, np.ndarray) and is_raw_bytes(binding.type, value.dtype, value.shape):
            click.echo(
                f"warning: '{binding.name}' is {binding.type}, so its uint8 array is bound as raw bytes; "
                "to pass its values, save it with the binding's dtype",
                err=True,
            )


def _elements(binding: Binding, size: int) -> int:
    """How long the binding's runtime-sized array is, in so many bytes."""
    tail = runtime_array(binding.type)
    return (size - tail[0]) // stride_of(tail[1]) if tail else 1


def _zeros(binding: Binding, shape: Shape | None, count: int) -> NDArray[Any]:
    from shaderir.host.values import zeros_for

    array = zeros_for(binding, math.prod(shape) if shape else max(count, 1))
    if not shape or not isinstance(binding.type, Array):
        return array
    if len(array) != math.prod(shape):
        raise ArgumentError(f"'{binding.name}' is {binding.type}, which does not have the shape {shape}")
    return array.reshape(shape + array.shape[1:])


def _show_timings(timings: Sequence[tuple[str, float]], device: str) -> None:
    click.echo(f"on {device}:", err=True)
    for name, seconds in timings:
        click.echo(f"{seconds * 1e3:10.3f} ms  {name}", err=True)
    if len(timings) > 1:
        click.echo(f"{sum(seconds for _, seconds in timings) * 1e3:10.3f} ms  in all", err=True)


def _resident(device: Device, value: Any) -> Any:
    """JSON values, and the int64 arrays that give shapes, stay on the host."""
    return device.array(value) if getattr(value, "itemsize", 8) < 8 else value


def _run_model(
    path: str, values: dict[str, Any], outputs: list[str], given: dict[str, Any]
) -> dict[str, Any]:
    from shaderir.graph import onnx_backend

    with shaderir.Device(given["device"]) as device:
        model = onnx_backend.prepare(path, device)
        _check_known(outputs, model.output_names, "output")
        results = model.run(values)
        if given["timed"]:  # A second run, which neither compiles nor packs weights.
            resident = {name: _resident(device, value) for name, value in values.items()}
            with device.batch(timed=True) as batch:
                model.run(resident)
            _show_timings(batch.timings(), device.info.name)
    return {name: results[name] for name in model.output_names}

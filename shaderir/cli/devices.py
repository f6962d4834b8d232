from __future__ import annotations

from typing import TYPE_CHECKING

import click

from shaderir.cli import options, streams

if TYPE_CHECKING:
    from shaderir.device import DeviceInfo


@click.command("devices")
@options.format_option
def command(form: str) -> None:
    """List the Vulkan devices, with their limits and features."""
    from shaderir.device import NoDeviceError, choose_device, list_devices

    devices = list_devices()
    try:
        chosen = choose_device(devices)
    except NoDeviceError as error:  # The list is what it takes to mend a wrong SHADERIR_DEVICE.
        click.echo(f"warning: {error}", err=True)
        chosen = None
    if form == "json":
        streams.write_json(
            streams.STANDARD, [info.as_dict() | {"default": info is chosen} for info in devices]
        )
        return
    formatter = click.get_current_context().make_formatter()
    for info in devices:
        formatter.write(f"{info.index}: {info.summary}{' [default]' * (info is chosen)}\n")
        with formatter.indentation():
            formatter.write_dl(_facts(info), col_max=40)
            formatter.write_text(f"features: {', '.join(sorted(info.features))}")
        formatter.write("\n")
    streams.write_text(streams.STANDARD, formatter.getvalue().rstrip() + "\n")


def _facts(info: DeviceInfo) -> list[tuple[str, str]]:
    matrices = [f"{c.m}×{c.n}×{c.k} {c.component} into {c.result}" for c in info.matrix_configs]
    facts = {
        "memory": f"{info.memory / 2**30:.1f} GiB",
        "compute units": info.compute_units,
        "subgroup size": info.subgroup_size,
        "subgroup sizes on request": info.subgroup_sizes,
        "subgroup matrices": matrices,
        "warning": info.loop_limit
        and f"this driver silently ends loops after {info.loop_limit:,} iterations",
        **info.limits,
    }
    return [
        (name, ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
        for name, value in facts.items()
        if value
    ]

from __future__ import annotations

import click

from shaderir.cli import options, streams
from shaderir.core.files import FileError


@click.command("tune")
@options.device_option
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    default=60,
    show_default=True,
    help="The time budget. No trial starts after it.",
)
@click.option(
    "--kind", "kinds", metavar="KIND", multiple=True, help="Tune only this kind of product, such as large."
)
@click.option("--reset", is_flag=True, help="Forget the device's winners, and go back to the defaults.")
def command(device: str | None, seconds: float, kinds: tuple[str, ...], reset: bool) -> None:
    """Find the fastest matmul tile shapes for a device, and store them."""
    from rich.progress import track
    from rich.table import Column, Table

    from shaderir.device import Device, DeviceError
    from shaderir.ops.library.matmul import tuning, tuning_file
    from shaderir.ops.library.matmul.variants import candidates

    with Device(device) as opened:
        info = opened.info
        if reset:
            path = tuning_file.path_for(info)
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise FileError(f"cannot delete {path}: {error.strerror}") from None
            click.echo(f"{info.name} now uses the default tile shapes.")
            return
        table = candidates(info)
        if unknown := [kind for kind in kinds if kind not in table]:
            raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(table)}", param_hint="--kind")
        entries = tuning.schedule({kind: table[kind] for kind in kinds or table})
        searching = tuning.search(opened, entries, seconds)
        trials = list(track(searching, "Tuning", len(entries), console=streams.console(stderr=True)))

    for trial in trials:
        if trial.problem:
            click.echo(f"warning: left out {trial.variant}: {trial.problem}", err=True)
    best = tuning.winners(trials)
    if not best:
        raise DeviceError(f"no variant gave a right result within {seconds:g} s")
    numbers = [Column(title, justify="right") for title in ("GFLOP/s", "Against the default")]
    report = Table("Kind", "Winner", *numbers, box=None)
    for kind, winner in best.items():
        report.add_row(kind, str(winner.variant), f"{winner.gflops:,.1f}", f"{winner.speedup:.2f}×")
    streams.console().print(info.summary, report)
    # A kind whose default had no rival keeps what an earlier, longer search found.
    contested = {kind: str(best[kind].variant) for kind in best if sum(t.kind == kind for t in trials) > 1}
    path = tuning_file.save(info, contested)
    click.echo(f"Tried {len(trials)} of {len(entries)} variants, and wrote {path}")

import click

import shaderir
from shaderir.cli import options, streams


@click.command("matmul")
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@options.output_option("the product, as .npy")
@options.device_option
def command(a: str, b: str, output: str, device: str | None) -> None:
    """Multiply two .npy arrays, as numpy.matmul does."""
    from shaderir.cli.arrays import read_array, write_array

    streams.refuse_terminal(output, "a .npy array")
    operands = read_array(a), read_array(b)
    with shaderir.Device(device) as opened:
        write_array(output, shaderir.ops.matmul(*operands, device=opened))

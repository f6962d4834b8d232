"""The `shaderir` program, and `python -m shaderir`."""

import gc
import sys

_ALLOCATIONS_BETWEEN_COLLECTIONS = 250_000  # More than starting up takes.


def run() -> None:
    """The process is ours, so it may spare the cycle collector its scans of all that is imported."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from shaderir.cli import main

    try:
        main(prog_name="shaderir")
    finally:
        # The scans at exit take a tenth of a small compile. A user's pass may need them to close a file.
        if not any(argument.startswith("--load") for argument in sys.argv):
            gc.freeze()


if __name__ == "__main__":
    run()

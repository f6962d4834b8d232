"""The `shaderir` program, and `python -m shaderir`."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 250_000  # More than starting up takes.


def run() -> None:
    """The process is ours, so it may spare the cycle collector its scans of all that is imported."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from shaderir.cli import main

    main(prog_name="shaderir")


if __name__ == "__main__":
    run()

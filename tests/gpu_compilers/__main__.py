"""Checks our kernels on the vendors' drivers, with no GPU: `python -m tests.gpu_compilers [CHIP...]`."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.gpu_compilers.budgets import CHIPS

ROOT = Path(__file__).parents[2]


def main(chips):
    with tempfile.TemporaryDirectory() as cache:  # Chips that are alike share their SPIR-V through it.

        def check(chip):
            command = [ROOT / "scripts/with-gpu", chip, "-m", "tests.gpu_compilers.check", chip]
            environment = os.environ | {"SHADERIR_CACHE_DIR": cache, "MESA_SHADER_CACHE_DISABLE": "1"}
            environment.pop("RUST_BACKTRACE", None)  # NVK would print a hundred lines for each failure.
            done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
            print(done.stdout + (done.stderr if done.returncode else ""), end="", flush=True)
            return done.returncode

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            failed = [chip for chip, code in zip(chips, pool.map(check, chips), strict=True) if code]
    if failed:
        sys.exit(f"These chips failed: {', '.join(failed)}")


main(sys.argv[1:] or CHIPS)

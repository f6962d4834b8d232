"""Golden-file tests, for our passes and for yours. See docs/passes.md.

With shaderir installed, pytest collects every `.wgsl` and `.ir` file whose header names passes, and
`pytest --update-golden` rewrites the expected files.
"""

from shaderir.testing.golden import GoldenMismatch, check_golden
from shaderir.testing.pass_files import check_pass_file, pass_files

__all__ = ["GoldenMismatch", "check_golden", "check_pass_file", "pass_files"]

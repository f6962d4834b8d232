"""The pytest plug-in, which pytest finds by its entry point. It adds `--update-golden` and pass files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from shaderir.core.errors import Error
from shaderir.testing import golden
from shaderir.testing.pass_files import check_pass_file, is_pass_file


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("shaderir").addoption(
        "--update-golden", action="store_true", help="rewrite the golden files of shaderir.testing"
    )


def pytest_configure(config: pytest.Config) -> None:
    golden.updating = config.getoption("--update-golden")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return _PassFile.from_parent(parent, path=file_path) if is_pass_file(file_path) else None


class _PassFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield _GoldenTest.from_parent(self, name="golden")


class _GoldenTest(pytest.Item):
    def runtest(self) -> None:
        check_pass_file(self.path)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return (
            str(excinfo.value) if isinstance(excinfo.value, Error) else super().repr_failure(excinfo, style)
        )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name

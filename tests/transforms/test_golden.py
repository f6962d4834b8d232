"""Every file under tests/golden/passes, and that no built-in pass is without one."""

import re
from pathlib import Path

import pytest

from shaderir import transforms
from shaderir.testing import check_pass_file
from shaderir.testing.pass_files import header_of
from shaderir.transforms.catalog import BUILT_IN
from shaderir.transforms.registry import Pass

FOLDER = Path(__file__).parents[1] / "golden" / "passes"
FILES = sorted(path for path in FOLDER.rglob("*") if path.suffix in (".wgsl", ".ir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(FOLDER).as_posix())
def test_golden(path):
    check_pass_file(path)


def built_in_passes():
    return {
        name for name, entry in transforms.available().items() if isinstance(entry, Pass) and name in BUILT_IN
    }


def test_every_built_in_pass_has_a_golden_file():
    tested = {step.split(":")[0] for path in FILES for step in header_of(path).get("passes", ())}
    assert "matrix-arithmetic" in built_in_passes()
    assert sorted(built_in_passes() - tested) == []


def test_the_documented_passes_and_options_are_the_built_in_ones():
    page = (FOLDER.parents[2] / "docs" / "passes.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([a-z-]+)` \|(.*)", page.partition("## The built-in passes")[2], re.M))
    assert rows.keys() == built_in_passes()
    passes = transforms.available()
    for name, row in rows.items():
        for option, default in passes[name].options.items():
            assert (f"`{option}`" if default is None else f"`{option}={default}`") in row
    lowering = ["single-entry-point", "substitute-overrides", "bounds-checks", *passes["legalize"].steps]
    assert [name for name in rows if name in lowering] == list(dict.fromkeys(lowering))


def test_no_expected_file_has_lost_its_shader():
    assert [path.name for path in FOLDER.rglob("*.expected") if not path.with_suffix("").exists()] == []

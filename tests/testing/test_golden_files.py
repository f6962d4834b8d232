"""shaderir.testing, as a user's project meets it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import shaderir
from shaderir.testing import GoldenMismatch, check_golden, check_pass_file, pass_files
from shaderir.transforms import PassError
from tests.transforms.own_passes import own_passes  # noqa: F401

SHADER = "fn f(x: i32) -> i32 { return x * 1; }\n"


def recorded(path, text):
    path.write_text(text)
    check_pass_file(path, update=True)
    return Path(f"{path}.expected").read_text()


def test_a_golden_file_is_written_only_on_request(tmp_path):
    path = tmp_path / "new" / "message.txt"
    with pytest.raises(GoldenMismatch, match="does not exist"):
        check_golden("one\ntwo", path, update=False)
    check_golden("one\ntwo", path, update=True)
    with pytest.raises(GoldenMismatch, match=r"--update-golden(?s:.*)\n one\n-two\n\+three"):
        check_golden("one\nthree", path, update=False)
    assert path.read_text() == "one\ntwo\n"


def test_a_checkout_with_windows_line_ends_matches(tmp_path):
    (tmp_path / "golden").write_bytes(b"one\r\ntwo\r\n")
    check_golden("one\ntwo\n", tmp_path / "golden", update=False)
    assert (tmp_path / "golden").read_bytes() == b"one\r\ntwo\r\n"


def test_the_file_shows_before_and_after(tmp_path):
    before, after = recorded(tmp_path / "k.wgsl", "// passes: fold\n" + SHADER).split(
        "// ---- after fold ----"
    )
    assert "mul" in before and "return %x" in after


def test_setup_comes_before_the_first_picture(tmp_path):
    expected = recorded(tmp_path / "k.wgsl", "// setup: fold\n// passes: dead-code\n// emit: wgsl\n" + SHADER)
    assert expected.count("return x;") == 2


def test_an_error_is_golden_and_has_no_folder_in_it(tmp_path):
    expected = recorded(tmp_path / "k.wgsl", "// passes: fold\nfn f() { nope(); }")
    assert expected.startswith("// ---- error ----\nk.wgsl:2:10: error: ")


@pytest.mark.usefixtures("own_passes")
def test_mistakes_are_never_recorded(tmp_path):
    (tmp_path / "bad.py").write_text(
        "from shaderir.transforms import transform\ntransform('bad')(lambda m: 1 / 0)"
    )
    for header, error in [
        ("// passes: flod", shaderir.ArgumentError),
        ("// passes: fold\n// emit: glsl", shaderir.ArgumentError),
        ("// No passes.", shaderir.ArgumentError),
        ("// passes: bad\n// load: bad.py", PassError),
    ]:
        with pytest.raises(error):
            recorded(tmp_path / "k.wgsl", f"{header}\n{SHADER}")
    assert not (tmp_path / "k.wgsl.expected").exists()


def test_only_a_header_makes_a_pass_file(tmp_path):
    (tmp_path / "a.wgsl").write_text("\ufeff// About.\r\n\r\n//passes: fold\r\n", encoding="utf-8")
    (tmp_path / "b.wgsl").write_text(SHADER + "// passes: fold\n")
    (tmp_path / "c.txt").write_text("// passes: fold\n")
    assert pass_files(tmp_path) == [tmp_path / "a.wgsl"]


def test_pytest_collects_pass_files(tmp_path):
    def pytest_says(*flags):
        environment = os.environ | {
            "PYTHONPATH": str(Path(shaderir.__file__).parents[1]),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        command = [sys.executable, "-m", "pytest", "-p", "shaderir.testing.plugin", *flags]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    (tmp_path / "k.wgsl").write_text("// passes: fold\n" + SHADER)
    assert "1 passed" in pytest_says("--update-golden")
    (tmp_path / "k.wgsl").write_text("// passes: fold\n" + SHADER.replace("1", "5"))
    report = pytest_says()
    assert "1 failed" in report and "+  %1: i32 = mul %x, 5i" in report

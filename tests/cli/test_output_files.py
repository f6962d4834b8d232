"""What `-o` does to whatever already has that name."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from shaderir.core.files import FileError, write_atomically

HEADER = "shaderir 1"


@pytest.mark.parametrize("mode", ["ab", "wb"], ids=[">>", ">"])
def test_standard_output_by_name_goes_on_where_the_shell_left_off(cli, mode):
    with open("log", mode, buffering=0) as log:
        log.write(b"before\n")
        command = [sys.executable, "-m", "shaderir", "transform", "k.wgsl", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
        log.write(b"after\n")
    assert Path("log").read_text() == f"before\n{cli('transform k.wgsl').stdout}after\n"


@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
def test_any_descriptor_is_appended_to_also_through_a_link(cli, folder):
    Path("log").write_text("before\n")
    with open("log", "ab") as log:
        Path("link").symlink_to(f"{folder}/{log.fileno()}")
        cli("transform k.wgsl -o link")
    assert Path("log").read_text().startswith(f"before\n{HEADER}")


def test_another_process_keeps_its_log(cli):
    Path("log").write_text("before\n")
    with open("log", "ab") as log, subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as other:
        cli(f"transform k.wgsl -o /proc/{other.pid}/fd/1")
        other.communicate(b"after\n")
    assert Path("log").read_text() == f"before\n{cli('transform k.wgsl').stdout}after\n"


def test_a_read_only_file_is_kept(cli):
    Path("kept").write_text("precious")
    Path("kept").chmod(0o444)
    assert "cannot write kept: it is read-only" in cli("transform k.wgsl -o kept", status=1).output
    assert Path("kept").read_text() == "precious"


@pytest.mark.parametrize("line", ["compile k.wgsl -o loop", "transform k.wgsl -o loop/k.ir", "check loop"])
def test_a_loop_of_links_is_bad_input(cli, line):
    Path("loop").symlink_to("back")
    Path("back").symlink_to("loop")
    assert "symbolic links" in cli(line, status=1).output


def test_links_lead_to_the_new_text(cli):
    Path("first").write_text("old")
    os.link("first", "second")
    Path("folder").mkdir()
    Path("folder/link").symlink_to("../new")
    cli("transform k.wgsl -o second")
    cli("transform k.wgsl -o folder/link")
    assert Path("first").read_text().startswith(HEADER) and Path("new").read_text().startswith(HEADER)
    assert Path("folder/link").is_symlink()


def test_a_replaced_file_keeps_its_mode(cli):
    Path("out").write_text("old")
    Path("out").chmod(0o640)
    cli("transform k.wgsl -o out")
    assert Path("out").stat().st_mode & 0o777 == 0o640


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(FileError, match="No space left"):
        write_atomically(tmp_path / "out", b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

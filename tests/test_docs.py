"""Runs the examples of the README and of each page, in order, in an empty folder.

A block with `title="name"` is written to that file. A Python block without one is run, and so is each
`$ shaderir ...` line of a console block. Output that a page shows must be what was printed: the lines under a
command, and a `text` block for the Python block before it. `...` stands for any text. A diagram goes in a
block with no language.
"""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.M | re.S)
COMMAND = re.compile(r"^\$ (shaderir .*)\n((?:(?!\$ ).*\n)*)", re.M)
# These depend on the machine.
DRIVER_NOTICES = re.compile(r"^shaderir: (found no GPU|warning: .* may silently end).*\n", re.M)
READERS_MODEL = '<ir_version: 8, opset_import: ["": 17]> g (float[n, 2] x) => (float[n, 2] y) { y = Relu(x) }'


def assert_shows(shown, printed):
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"It printed:\n{printed}"


def run_command(command, shown):
    line = command.replace("shaderir", f"{shlex.quote(sys.executable)} -m shaderir", 1)
    done = subprocess.run(line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert bool(done.returncode) == ("error:" in shown), f"{command}\n{done.stdout}"
    assert "Traceback" not in done.stdout
    if shown:
        assert_shows(shown, DRIVER_NOTICES.sub("", done.stdout))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, device, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    if page.name == "cli.md":
        request.getfixturevalue("spirv_cross")
    if page.name == "README.md":
        onnx.save(onnx.parser.parse_model(READERS_MODEL), "model.onnx")
    namespace = {"__name__": "example"}
    for language, title, text in FENCE.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            capsys.readouterr()
            exec(compile(text, str(page), "exec"), namespace)
        elif language == "text":
            assert_shows(text, capsys.readouterr().out)
        elif language == "console":
            for command, shown in COMMAND.findall(text):
                run_command(command, shown)


def test_output_that_differs_from_the_page_fails():
    with pytest.raises(AssertionError, match="It printed"):
        run_command("shaderir --version", "shaderir 0.0\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`.*?`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []

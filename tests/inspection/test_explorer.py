"""The explore page."""

import json
import os
import re
import shutil
import subprocess

import pytest

import shaderir
from shaderir.inspection.explorer import explore

HOSTILE = "</script><!--<script>document.title = 'broken'</script><img src=x> {data}"
SOURCE = f"""// {HOSTILE}
@group(0) @binding(0) var<storage, read_write> m: mat2x2f;
@compute @workgroup_size(1) fn main() {{
    m = m * m;
}}"""


@pytest.fixture(scope="module")
def page():
    return explore(shaderir.parse(SOURCE), SOURCE, "<b>.wgsl")


def test_all_three_are_linked_by_line(page):
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert data["source"] == SOURCE.split("\n")
    stages = {stage["name"]: stage["rows"] for stage in data["stages"]}
    changed = [(text.split()[3][:5], line, mark) for text, line, mark in stages["matrix-arithmetic"] if mark]
    assert changed == [("mul", 4, "-"), ("spirv", 4, "+")]
    assert [line for text, line in data["spirv"] if "= OpMatrixTimesMatrix" in text] == [4]


def test_the_page_is_self_contained_and_escaped(page):
    assert not re.search(r"https?:|<img|<b>|<!--", page)
    assert page.count("</script>") == 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(page, tmp_path):
    (tmp_path / "k.html").write_text(page, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    address = (tmp_path / "k.html").as_uri() + "#line=4"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", address]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    chosen = " ".join(re.sub("<.*?>", "", row) for row in re.findall(r'"row chosen".*?>(.*?)</div>', shown))
    assert all(text in chosen for text in ("m = m * m;", "= mul %", "OpMatrixTimesMatrix"))
    assert "<title>&lt;b&gt;.wgsl" in shown and "<img" not in shown

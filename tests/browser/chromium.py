"""Chromium, opened on local files only.

`python -m tests.browser.chromium` takes the README's picture of the explorer anew.
"""

import os
import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

import shaderir
from shaderir.inspection.explorer import explore

ROOT = Path(__file__).parents[2]
# Without these the browser itself calls home.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "these tests need `chromium` on PATH, or the path of a Chrome in CHROMIUM"
    # scripts/with-tools puts conda's libraries first, and the system's browser must load the system's.
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=[*OFFLINE, "--disable-gpu"], env=environment
        )
        yield browser
        browser.close()


def readme_shader():
    return re.search(
        r'title="rotate.wgsl"\n(.*?)```', (ROOT / "README.md").read_text(encoding="utf-8"), re.S
    )[1]


def write_page(folder, source, **options):
    """Returns the page's address."""
    path = Path(folder) / "page.html"
    path.write_text(explore(shaderir.parse(source), source, "rotate.wgsl", **options), encoding="utf-8")
    return path.as_uri()


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 600})
        page.goto(write_page(folder, readme_shader()))
        page.click('#source [data-line="7"]')
        page.click("#stages button:has-text('matrix-arithmetic')")
        page.mouse.move(0, 0)
        page.screenshot(path=ROOT / "docs" / "explorer.png")


if __name__ == "__main__":
    main()

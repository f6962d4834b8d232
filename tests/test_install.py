"""Installed outside the checkout, the package does its main job. Dependencies come from this environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAIN_JOB = """
import numpy as np, shaderir
from shaderir import ops
print(shaderir.__file__)
kernel = shaderir.Device().kernel('''
    @group(0) @binding(0) var<storage, read_write> m: mat2x3f;
    @compute @workgroup_size(1) fn main() { m = 2 * m + m; }''')
m = kernel.device.array(np.ones((3, 2), "f4"))
kernel.dispatch(1, m=m)
assert (ops.matmul(m.numpy(), np.ones((2, 5), "f4")) == 6).all()
"""


def run(*command, folder, **environment):
    result = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel_of(source):
    run(sys.executable, "-m", "build", "--no-isolation", folder=source)  # The wheel is built from the sdist.
    return next(source.glob("dist/*.whl"))


def git_url_of(source):
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "Copy"]):
        run("git", *arguments, folder=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package_of", [wheel_of, git_url_of])
def test_the_installed_package_runs(package_of, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "shaderir", source / "shaderir", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "scripts", source / "scripts")
    for name in (".gitignore", "LICENSE", "README.md", "grammar.lark", "pyproject.toml"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        *offline,
        "--target",
        site,
        package_of(source),
        folder=tmp_path,
    )
    shutil.rmtree(source)

    settings = {"folder": tmp_path, "PYTHONPATH": str(site), "SHADERIR_CACHE_DIR": str(tmp_path / "cache")}
    assert Path(run(sys.executable, "-c", MAIN_JOB, **settings).strip()).is_relative_to(site)
    assert "matrix-arithmetic" in run(shutil.which("shaderir", path=site / "bin"), "passes", **settings)
    files = [{path.relative_to(top) for path in top.glob("shaderir/**/*.*")} for top in (ROOT, site)]
    assert not [path for path in files[0] - files[1] if path.suffix not in (".pyc", ".tables")]
    assert not (tmp_path / "cache" / "grammar").exists(), "the parser's tables should come with the package"

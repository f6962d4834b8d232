import grp
import os
import pwd
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import shaderir
from shaderir.core.cache import make_private_folder
from shaderir.device import cache as cache_module
from shaderir.device.cache import DiskCache
from shaderir.vk_runtime import pipeline
from tests.device.support import INCREMENT, output_of

STORE = """
override value = 1u;
@group(0) @binding(0) var<storage, read_write> x: u32;
@compute @workgroup_size(1) fn first() { x = value; }
@compute @workgroup_size(1) fn second() { x = value + 10; }"""

RUN = """
    import sys
    x = np.zeros(1, "u4")
    shaderir.Device(validation=False).kernel(INCREMENT).dispatch(1, step=3, x=x)
    print(x[0], any(name in sys.modules for name in ("shaderir.compiler", "shaderir.ir", "lark")))
"""


def stored(kernel):
    x = np.zeros(1, "u4")
    kernel.dispatch(1, x=x)
    return x[0]


@pytest.mark.device
def test_processes_share_it_and_a_hit_imports_no_compiler(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        racing = list(pool.map(lambda _: output_of(RUN, SHADERIR_CACHE_DIR=str(tmp_path)), range(3)))
    assert "3 True" in racing
    assert set(racing) <= {"3 True", "3 False"}
    assert output_of(RUN, SHADERIR_CACHE_DIR=str(tmp_path)) == "3 False"


def test_options_are_part_of_the_key(device):
    with shaderir.Device() as other:
        for each in (device, other):
            options = [("first", None), ("second", None), ("first", {"value": 5})]
            assert [stored(each.kernel(STORE, *chosen)) for chosen in options] == [1, 11, 5]
    assert device.kernel(STORE, "first") is device.kernel(STORE, "first")
    assert device.kernel(STORE, "first") is not device.kernel(STORE, "first", bounds_checks=False)


def test_kernels_with_built_in_passes_are_kept(device):
    passes = ["optimize", ("unroll-loops", {}), "fold"]
    assert device.kernel(STORE, "first", passes=passes) is device.kernel(STORE, "first", passes=passes)


def test_the_three_ways_to_compile_take_the_same_options(device):
    for build in (shaderir.compile, device.kernel, shaderir.Interpreter().kernel):
        assert build(STORE, "first", debug=True, target="vulkan1.1").workgroup_size == (1, 1, 1)
        with pytest.raises(shaderir.ArgumentError, match="did you mean 'bounds_checks'"):
            build(STORE, "first", bound_checks=False)
    assert b"first" in device.kernel(STORE, "first", debug=True).shader.spirv.partition(b"first")[2]


def test_a_users_pass_is_run_each_time(device, monkeypatch):
    monkeypatch.setattr(shaderir.transforms.registry, "_registered", dict(shaderir.transforms.available()))
    runs = []
    shaderir.transforms.transform("count-runs")(lambda module: runs.append(module))
    for _ in range(2):
        device.kernel(INCREMENT, passes=["count-runs"])
    assert len(runs) == 2


def test_a_kernel_with_our_pass_does_not_stand_in_for_a_users_of_that_name(device, monkeypatch):
    monkeypatch.setattr(shaderir.transforms.registry, "_registered", dict(shaderir.transforms.available()))
    device.kernel(INCREMENT, passes=["widen-halves"])
    ours = device.kernel(INCREMENT, passes=["shaderir/widen-halves"])
    runs = []
    shaderir.transforms.transform("widen-halves")(lambda module: runs.append(module))
    device.kernel(INCREMENT, passes=["widen-halves"])
    assert device.kernel(INCREMENT, passes=["shaderir/widen-halves"]) is ours
    assert len(runs) == 1


def test_the_drivers_code_is_kept_for_the_next_device(device, monkeypatch):
    built = []

    class Noting(pipeline.Pipeline):
        def __init__(self, *arguments, compiled):
            super().__init__(*arguments, compiled=compiled)
            built.append((compiled, self.compiled))

    monkeypatch.setattr(pipeline, "Pipeline", Noting)
    monkeypatch.setattr(pipeline, "_CACHE_HEADER_BYTES", 0)  # CPU drivers give only a header.
    for _ in range(2):
        with shaderir.Device() as opened:
            assert stored(opened.kernel(STORE, "first", {"value": 4321})) == 4321
    (nothing, made), (given, _) = built
    assert nothing == b"" != made == given


def test_another_build_misses(tmp_path, monkeypatch):
    DiskCache(tmp_path).put("key", b"data")
    assert DiskCache(tmp_path).get("key") == b"data"
    monkeypatch.setattr(cache_module, "_build", lambda: "another")
    assert DiskCache(tmp_path).get("key") is None


def test_size_is_bounded(tmp_path):
    cache = DiskCache(tmp_path, size_limit=1 << 20)
    for key in range(100):
        cache.put(key, os.urandom(100_000))
    assert (cache.get(0), len(cache.get(99))) == (None, 100_000)
    cache.close()
    assert sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file()) < 2 << 20


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[::-1],
        lambda data: data.replace(b"ab", b"ba"),
    ],
    ids=["emptied", "cut", "garbled", "altered"],
)
def test_damage_is_a_miss_and_heals(tmp_path, damage):
    entries = {"small": b"ab" * 100, "large": b"ab" * 100_000}
    cache = DiskCache(tmp_path)
    for key, data in entries.items():
        cache.put(key, data)
    cache.close()
    for file in [file for file in tmp_path.rglob("*") if file.is_file()]:
        file.write_bytes(damage(file.read_bytes()))
    cache = DiskCache(tmp_path)
    assert [cache.get(key) for key in entries] == [None, None]
    cache.put("small", b"new")
    assert cache.get("small") == b"new"


@pytest.mark.device
def test_a_folder_that_cannot_be_written_is_harmless(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Even root cannot make a folder below a file.
    monkeypatch.setenv("SHADERIR_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with shaderir.Device() as device:
        assert stored(device.kernel(STORE, "second")) == 11


def test_a_store_that_stays_locked_is_not_waited_for(tmp_path, monkeypatch):
    first = DiskCache(tmp_path)
    first.put("key", b"data")
    first.close()
    with closing(sqlite3.connect(tmp_path / "cache.db")) as stopped, monkeypatch.context() as patch:
        stopped.execute("BEGIN IMMEDIATE")
        patch.setattr("diskcache.core.time.sleep", lambda _: pytest.fail("it is retrying"))
        assert DiskCache(tmp_path).get("key") is None
    later = DiskCache(tmp_path)
    assert later.get("key") == b"data"
    later.close()


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
@pytest.mark.parametrize("fault", ["open", "open to the group", "open above", "another user's"])
def test_a_folder_that_others_can_write_is_not_read(tmp_path, monkeypatch, caplog, fault):
    folder = tmp_path / "compiled"
    with closing(DiskCache(folder)) as cache:
        cache.put("key", b"data")
        assert cache.get("key") == b"data"
    if fault == "another user's":
        monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    else:
        (tmp_path if fault == "open above" else folder).chmod(0o770 if "group" in fault else 0o777)
    assert DiskCache(folder).get("key") is None
    assert f"not using the cache in {folder}" in caplog.text


@pytest.mark.parametrize(
    ("name", "members", "is_used"), [("", [], True), ("", ["guest"], False), ("staff", [], False)]
)
def test_the_folder_above_may_be_open_only_to_the_users_private_group(
    tmp_path, monkeypatch, name, members, is_used
):
    monkeypatch.setattr(pwd, "getpwuid", lambda _: SimpleNamespace(pw_name="me"))
    monkeypatch.setattr(grp, "getgrgid", lambda _: SimpleNamespace(gr_name=name or "me", gr_mem=members))
    tmp_path.chmod(0o775)
    assert make_private_folder(tmp_path / "compiled") == is_used

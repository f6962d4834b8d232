"""Choices that depend on hardware, made on descriptions of hardware that is not here."""

import json
import logging
from dataclasses import replace
from types import SimpleNamespace

import pytest

import shaderir
from shaderir.device import NoDeviceError, choose_device, list_devices
from shaderir.device.device import _give_notices, _say_once
from shaderir.vk_runtime.adapter import MemoryType, _loop_limit
from shaderir.vk_runtime.commands import Clear, Copy, barriers_before
from shaderir.vk_runtime.memory import (
    CACHED,
    COHERENT,
    LOCAL,
    VISIBLE,
    rank_types,
    size_class,
    types_for_arrays,
)


@pytest.fixture
def machine(device):
    models = [
        ("llvmpipe (LLVM 15)", "cpu", 65535),
        ("llvmpipe (LLVM 23)", "cpu", None),
        ("Intel UHD 770", "integrated", None),
        ("NVIDIA RTX 4070", "discrete", None),
    ]
    return [
        replace(device.info, index=index, name=name, kind=kind, loop_limit=limit, driver="", vendor="")
        for index, (name, kind, limit) in enumerate(models)
    ]


@pytest.mark.parametrize(
    ("selector", "index"),
    [(None, 3), (0, 0), ("2", 2), ("gpu", 3), ("cpu", 1), ("lavapipe", 1), ("INTEL", 2)],
)
def test_choosing_a_device(machine, monkeypatch, selector, index):
    monkeypatch.delenv("SHADERIR_DEVICE", raising=False)
    assert choose_device(machine, selector).index == index


def test_the_environment_chooses_only_by_default(machine, monkeypatch):
    monkeypatch.setenv("SHADERIR_DEVICE", "uhd")
    assert (choose_device(machine).index, choose_device(machine, 0).index) == (2, 0)
    monkeypatch.setenv("SHADERIR_DEVICE", "radeon")
    with pytest.raises(
        NoDeviceError, match=r"'radeon' \(from SHADERIR_DEVICE\); the devices are 0: llvmpipe"
    ):
        choose_device(machine)
    with pytest.raises(NoDeviceError, match="no device matches '-1'"):
        shaderir.Device(-1)


def test_devices_are_listed_as_json(device):
    listed = json.loads(json.dumps([info.as_dict() for info in list_devices()]))[device.info.index]
    assert listed["name"] == device.info.name
    assert listed["limits"]["maxStorageBufferRange"] >= 1 << 27  # Vulkan's minimum.
    assert "subgroupBasic" in listed["features"]


def test_notices_are_given_once(machine, caplog):
    _say_once.cache_clear()
    with caplog.at_level(logging.WARNING, "shaderir"):
        _give_notices(machine[1], machine)
        assert not caplog.messages
        for _ in range(2):
            _give_notices(machine[0], machine[:2])
    no_gpu, loops = caplog.messages
    assert ("found no GPU" in no_gpu, "65,535 iterations" in loops) == (True, True)


def test_which_drivers_cut_loops_short():
    drivers = [
        (13, "Mesa 22.3.6 (LLVM 15.0.6)"),
        (13, "Mesa 26.2.3"),
        (13, "Mesa 27.0.0"),
        (3, "Mesa 22.3.6"),
    ]
    limits = [_loop_limit({"driverID": number, "driverInfo": text}) for number, text in drivers]
    assert limits == [65535, None, None, None]


def test_memory_types_of_a_discrete_gpu():
    protected = 0x20
    flags = [0, LOCAL | protected, LOCAL | VISIBLE | COHERENT, LOCAL, VISIBLE | COHERENT, VISIBLE | CACHED]
    types = [MemoryType(number, bits, 1 << 30) for number, bits in enumerate(flags)]
    assert [t.number for t in types_for_arrays(types, discrete=True)] == [3, 2]
    assert [t.number for t in rank_types(types, VISIBLE, CACHED, LOCAL)] == [5, 4, 2]


def test_an_integrated_gpu_goes_on_into_system_memory():
    own = [(LOCAL | VISIBLE | COHERENT, 256 << 20), (LOCAL, 512 << 20)]
    system = [(VISIBLE | COHERENT | CACHED, 8 << 30), (VISIBLE | COHERENT, 8 << 30)]
    types = [MemoryType(number, *kind) for number, kind in enumerate(system + own)]
    assert [t.number for t in types_for_arrays(types, discrete=False)] == [3, 2, 1, 0]


def test_size_classes_waste_little():
    for size in (0, 1, 255, 256, 257, 5000, (1 << 20) - 1, 1 << 20, (1 << 20) + 1, 3**19):
        assert size <= size_class(size) <= max(size + 256, size * 1.125)
        assert size_class(size) % 256 == 0


def test_barriers_stand_only_between_commands_that_conflict():
    a, b, c = ((SimpleNamespace(address=address), 0, 16) for address in (0, 16, 32))
    across = (a[0], 12, 8)
    commands = [Copy(a, b), Copy(a, c), Clear(a), Clear(c), Copy(across, c), Copy(c, b), Clear(b)]
    assert list(barriers_before(commands)) == [True, False, True, False, True, True, True]

"""What we do differently for each driver: where its loader is, its float controls, and its faults."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import shaderir
from shaderir import ops
from shaderir.spirv_emit.tools import disassemble
from shaderir.vk_runtime import driver_faults, loader, recording
from shaderir.vk_runtime.adapter import MemoryType, _has_broken_matrices
from shaderir.vk_runtime.memory import LOCAL, VISIBLE, most_idle_bytes
from tests.interpreter.kernels import run, shader


def test_the_loader_is_found_where_the_system_does_not_look(device, tmp_path, monkeypatch):
    loaded = next(
        line.split()[-1]
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "libvulkan.so" in line
    )
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "loader.dylib").symlink_to(loaded)
    monkeypatch.setitem(loader._NAMES, "linux", "loader.dylib")
    ffi = loader.declarations()
    with pytest.raises(shaderir.device.NoDeviceError, match="no Vulkan loader"):
        loader.open_loader(ffi)
    monkeypatch.setenv("VULKAN_SDK", str(tmp_path))
    assert loader.open_loader(ffi).vkEnumerateInstanceVersion(ffi.new("uint32_t*")) == 0
    assert "/opt/homebrew/lib/libvulkan.1.dylib" in loader.places("darwin")


def test_validation_sees_a_missing_barrier_between_shaders(device, monkeypatch):
    messages = []
    monkeypatch.setattr(
        logging.getLogger("shaderir.validation"), "error", lambda _, text: messages.append(text)
    )
    monkeypatch.setattr(recording, "barriers_before", lambda commands: [False] * len(commands))
    with shaderir.Device(validation=True) as own:
        copy = own.kernel(shader("out[i] = a[i];", "@group(0) @binding(1) var<storage> a: array<u32>;"))
        first, second, third = (own.zeros(4, np.uint32) for _ in range(3))
        with own.batch():
            copy.dispatch(1, a=first, out=second)
            copy.dispatch(1, a=second, out=third)
    assert any("hazard" in message.lower() for message in messages)


def test_the_idle_pool_grows_with_the_heap():
    card, system = [MemoryType(0, LOCAL, 24 << 30)], [MemoryType(1, VISIBLE, 64 << 30)]
    kept = [most_idle_bytes(*pair) for pair in [("discrete", card), ("discrete", system), ("cpu", system)]]
    assert kept == [6 << 30, 4 << 30, 256 << 20]


@pytest.mark.parametrize(
    ("driver", "version", "passes"),
    [
        (driver_faults.RADV, "Mesa 25.2.8", ("sign-by-bits",)),
        (driver_faults.RADV, "Mesa 25.3.0", ()),
        (driver_faults.QUALCOMM, "Compiler Version: E031", ("scalar-min-max",)),
        (driver_faults.ARM, "v1.r48p0", ("pack-by-arithmetic", "stride-in-components")),
        (driver_faults.LAVAPIPE, "Mesa 26.2.3", ("bound-wide-shifts",)),
    ],
)
def test_each_driver_gets_its_workarounds(device, driver, version, passes):
    assert (
        driver_faults.workarounds_for(replace(device.info, driver_id=driver, driver_version=version))
        == passes
    )


@pytest.mark.parametrize(
    ("driver", "version", "subgroup_size", "broken"),
    [
        (driver_faults.INTEL_MESA, "Mesa 25.1.9", 32, True),
        (driver_faults.INTEL_MESA, "Mesa 25.2.0", 32, False),
        (driver_faults.LAVAPIPE, "Mesa 26.2.3", 8, False),
        (driver_faults.LAVAPIPE, "Mesa 26.2.3", 16, True),
    ],
)
def test_broken_subgroup_matrices_are_known(driver, version, subgroup_size, broken):
    properties = {"driverID": driver, "driverInfo": version, "subgroupSize": subgroup_size}
    assert _has_broken_matrices(properties) == broken


FAULTY = shader(
    """let x = unpack4x8snorm(out[i]) * 1.5 - unpack4x8unorm(out[i]);
    out[i] = pack4x8snorm(clamp(-x, vec4f(-0.7), abs(x.yzwx))) ^ pack4x8unorm(saturate(x).wzyx);""",
    size=64,
)


@pytest.mark.parametrize(
    ("driver", "avoided"),
    [
        (driver_faults.RADV, ["FNegate", "FAbs"]),
        (driver_faults.QUALCOMM, ["%v4float %1 NM", "%v4float %1 FM"]),
        (driver_faults.ARM, ["norm4x8"]),
    ],
)
def test_a_workaround_avoids_the_instruction_and_keeps_the_result(device, driver, avoided):
    with shaderir.Device() as other:
        other.info = replace(other.info, driver_id=driver, driver_version="Mesa 24.0")
        results, texts = [], []
        for runner in (device, other):
            kernel, out = runner.kernel(FAULTY), np.random.default_rng(0).integers(0, 2**32, 64, np.uint32)
            kernel.dispatch(1, out=out)
            results.append(out.tolist())
            texts.append(_extended_instructions(kernel.shader.spirv))
    assert results[0] == results[1]
    assert [any(word in text for word in avoided) for text in texts] == [True, False]


def _extended_instructions(spirv):
    """The disassembly, with the id of the one imported instruction set made the same in every module."""
    text = disassemble(spirv)
    imported = next(line.split()[0] for line in text.splitlines() if "OpExtInstImport" in line)
    return text.replace(f" {imported} ", " %1 ")


def test_a_wide_shift_by_a_count_that_wraps(device):
    body = "var zero: u32; out[0] = 1li << (zero - 32); out[1] = (1li << 40) >> (zero - 32);"
    source = "diagnostic(off, shaderir.portability);" + shader(body, size=1, out="array<i64>")
    assert run(source, count=2, dtype=np.int64, runner=device) == [1 << 32, 1 << 8]


HALVES = shader("out[i] = f16(f32(i) / 3);", out="array<f16>", enable="f16")


def test_float_controls_are_asked_for_where_they_are_offered():
    def text(**options):
        return disassemble(shaderir.compile(HALVES, **options).spirv)

    asked = text(ieee_floats=True)
    assert "RoundingModeRTE 16" in asked and "RoundingModeRTE 32" in asked
    assert "SignedZeroInfNanPreserve 32" in asked and "NoContraction" not in asked
    for offered in (), ("shaderRoundingModeRTEFloat16",):  # The widths may have to share one mode.
        lacking = text(ieee_floats=True, device_features=offered)
        assert "FPRoundingMode RTE" in lacking and "Preserve" not in lacking and "ModeRTE" not in lacking
    assert "RoundingMode" not in text()


def test_operators_ask_for_float_controls(device, monkeypatch):
    offered = {"shaderRoundingModeRTEFloat16", "shaderSignedZeroInfNanPreserveFloat32"} & device.info.features
    with shaderir.Device() as own:
        built, build = [], own.kernel
        monkeypatch.setattr(own, "kernel", lambda *a, **k: built.append(build(*a, **k)) or built[-1])
        halves = np.float16([2048, 1])
        assert ops.add(halves, np.float16([3, 0]), device=own).tolist() == [2052, 1]
    assert built and all(offered <= kernel.shader.features for kernel in built)


TURN = """@group(0) @binding(0) var<uniform> turn: mat2x2f;
@group(0) @binding(1) var<storage, read_write> point: vec2f;
@compute @workgroup_size(1) fn main() { point = turn * point; }"""


def test_a_uniform_matrix_is_read_whole_where_the_layout_is_allowed(device):
    old, new = (shaderir.compile(TURN, target=target) for target in ("vulkan1.1", "vulkan1.2"))
    assert [disassemble(one.spirv).count("OpLoad") for one in (old, new)] == [5, 2]
    assert ["uniformBufferStandardLayout" in one.features for one in (old, new)] == [False, True]
    kernel, point = device.kernel(TURN), np.float32([3, 4])
    kernel.dispatch(1, turn=[[0, -1], [1, 0]], point=point)
    assert point.tolist() == [-4, 3]
    assert new.features & device.info.features == kernel.shader.features

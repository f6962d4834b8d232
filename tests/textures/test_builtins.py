"""Every texture function, on every kind of texture: the device and the interpreter against Dawn."""

import functools
from contextlib import closing

import numpy as np
import pytest

import shaderir
from shaderir import ir
from shaderir.core import builtins
from shaderir.core.texel_formats import FORMATS, Encoding
from shaderir.core.types import TEXTURES
from shaderir.host import texels
from shaderir.ir.texture_calls import texture_of
from tests.differential.dawn import Dawn
from tests.textures.cases import CASES, INVOCATIONS

FRAGMENT_ONLY = {
    "textureSample",
    "textureSampleBias",
    "textureSampleCompare",
}  # tests/stages draws with these.
# Dawn's Python package cannot store these formats, so there the device is what the interpreter is held to.
BEYOND_DAWN = {
    name
    for name, case in CASES.items()
    if any(image.type.format and FORMATS[image.format].is_tier1 for image in case.images.values())
}


def sources():
    return [case.source for case in CASES.values()]


def run(runner, case, **options):
    """What each dispatch wrote to `out`, and what they all left in the textures."""
    kernel = runner.kernel(case.source, **options)
    textures = {
        name: runner.texture(one.levels, one.format, **one.options) for name, one in case.images.items()
    }
    results = []
    for samplers in case.sampler_sets:
        results.append(np.zeros((len(case.calls) * INVOCATIONS, 4), np.uint32))
        made = {name: runner.sampler(**options) for name, options in samplers.items()}
        kernel.dispatch(1, probes=case.probes.view(np.uint8), out=results[-1], **textures, **made)
    return results, {name: textures[name].numpy() for name, one in case.images.items() if one.type.writable}


@pytest.fixture(scope="module")
def expected(device, driver_for_dawn, pytestconfig):
    if "llvmpipe" not in device.info.name and pytestconfig.getoption("--skip-unsupported"):
        pytest.skip("the tolerances are lavapipe's; SwiftShader, for one, is wrong at the edges of cubes")

    @functools.cache
    def outcome(name):
        if name in BEYOND_DAWN:
            return run(device, CASES[name])
        dawn.submit(without_external(CASES[name]))
        return dawn.result()

    with closing(Dawn("tests.textures.dawn")) as dawn:
        yield outcome


def without_external(case):
    """Dawn's Python package cannot bind an external texture, and ours is one 2-D texture."""
    if "texture_external" not in case.source:
        return case
    source = case.source.replace("texture_external", "texture_2d<f32>")
    return case._replace(source=source.replace("(p.texel.xy))", "(p.texel.xy), 0)"))


def assert_alike(case, got, expected, filter_error):
    for samplers, *both in zip(case.sampler_sets, got[0], expected[0], strict=True):
        rows = [result.reshape(len(case.calls), INVOCATIONS, 4) for result in both]
        for call, is_float, ours, theirs in zip(case.calls, case.floats, *rows, strict=True):
            where = f"{call} with {samplers}"
            if is_float:
                error = filter_error if call.startswith("textureSample") else filter_error / 10
                np.testing.assert_allclose(ours.view("f4"), theirs.view("f4"), 0, error, err_msg=where)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=where)
    assert got[1].keys() == expected[1].keys()
    for name, ours in got[1].items():
        format_, theirs = FORMATS[case.images[name].format], expected[1][name]
        if filter_error and format_.encoding in (Encoding.SFLOAT, Encoding.UFLOAT):
            # A store may round a float either way.
            step = {10: 2**-5, 16: 2**-10, 32: 0}[min(format_.bits)]
            np.testing.assert_allclose(
                texels.decode(format_, ours), texels.decode(format_, theirs), step, 1e-6
            )
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=name)


@pytest.mark.parametrize("name", [name for name in CASES if name not in BEYOND_DAWN])
def test_the_device_gives_what_dawn_does(name, device, expected):
    passes = ["optimize"] * (len(name) % 2)
    assert_alike(CASES[name], run(device, CASES[name], passes=passes), expected(name), 0)


@pytest.mark.parametrize("passes", [[], ["bounds-checks", "optimize", "legalize"]], ids=["plain", "lowered"])
@pytest.mark.parametrize("name", CASES)
def test_the_interpreter_gives_the_same(name, passes, expected):
    case = CASES[name]
    # Devices filter 8-bit channels with 8-bit weights, and approximate sRGB's curve.
    is_coarse = any(FORMATS[image.format].bits[0] == 8 for image in case.images.values())
    got = run(shaderir.Interpreter(), case, passes=passes)
    assert_alike(case, got, expected(name), 0.02 if is_coarse else 1e-4)


def test_every_signature_is_called():
    called = set()
    for source in sources():
        for inst in shaderir.parse(source).walk():
            if isinstance(inst, ir.Builtin) and (texture := texture_of(inst)):
                called.add((inst.builtin, texture.name, len(inst.operands)))
    names = [name for name in builtins.names() if name.startswith("texture") and name != "textureBarrier"]
    assert {name for name, _, _ in called} == set(names) - FRAGMENT_ONLY
    assert {texture for _, texture, _ in called} == set(TEXTURES)
    assert len(called) == sum(len(builtins.lookup(name).forms) for name in names if name not in FRAGMENT_ONLY)

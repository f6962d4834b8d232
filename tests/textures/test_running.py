"""What Dawn cannot settle: results worked out by hand, on the device and in the interpreter alike."""

import numpy as np
import pytest

import shaderir
from shaderir.core.texel_formats import FORMATS
from shaderir.host import texels


@pytest.fixture(params=[pytest.param("device", marks=pytest.mark.device), "interpreter"])
def runner(request):
    return (
        request.getfixturevalue("device") if request.param == "device" else shaderir.Interpreter(checks=False)
    )


def shader(*declarations, body, size=1):
    lines = [
        f"@group(0) @binding({n}) var{'' if one[0] == '<' else ' '}{one};"
        for n, one in enumerate(declarations)
    ]
    head = f"@compute @workgroup_size({size}) fn main(@builtin(global_invocation_id) id: vec3u)"
    return "\n".join([*lines, f"{head} {{", body, "}"])


OUT = "<storage, read_write> out: array<vec4f>"
BLUR = shader(
    "image: texture_2d<f32>",
    "out: texture_storage_2d<rgba8unorm, write>",
    body="""
    var sum = vec4f();
    for (var i = 0; i < 9; i++) { sum += textureLoad(image, vec2i(id.xy) + vec2(i % 3, i / 3) - 1, 0); }
    textureStore(out, id.xy, sum / 9);""",
    size="8, 8",
)


@pytest.mark.parametrize("passes", [[], ["optimize"]])
def test_loads_take_the_nearest_texel_and_stores_outside_are_skipped(runner, passes):
    image = np.random.default_rng(0).integers(0, 256, (11, 13, 4), np.uint8)
    out = np.zeros((13, 11, 4), np.uint8).transpose(1, 0, 2)
    runner.kernel(BLUR, passes=passes).launch((13, 11), image=image, out=out)
    padded = np.pad(image.astype(float), [(1, 1), (1, 1), (0, 0)], "edge")
    expected = sum(padded[y : y + 11, x : x + 13] for y in range(3) for x in range(3)) / 9
    np.testing.assert_array_equal(out, np.rint(expected))


def test_levels_layers_and_samples_out_of_range_are_clamped(runner):
    levels = [np.arange(3 * n * n, dtype=np.float32).reshape(3, n, n, 1) + 100 * n for n in (4, 2)]
    source = shader(
        "t: texture_2d_array<f32>",
        "many: texture_multisampled_2d<f32>",
        OUT,
        body="""
        let far = i32(id.x) + 1000000;
        out[0] = textureLoad(t, vec2(far), far, far);
        out[1] = textureLoad(t, vec2(-far), -far, -far);
        out[2] = vec4f(vec2f(textureDimensions(t, far)), textureLoad(many, vec2(far, 0), far).x, 0);""",
    )
    out = np.zeros((3, 4), np.float32)
    many = runner.texture(np.float16([[1, 2], [3, 4]]), sample_count=4)
    runner.kernel(source).dispatch(1, t=runner.texture(levels), many=many, out=out)
    np.testing.assert_array_equal(out, [[211, 0, 0, 1], [400, 0, 0, 1], [2, 2, 2, 0]])


def test_an_array_has_its_channels_last_whatever_the_view(runner):
    data = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    source = shader(
        "layers: texture_2d_array<f32>",
        "volume: texture_3d<f32>",
        OUT,
        body="""
        out[0] = textureLoad(layers, vec2(2, 1), 0, 0);
        out[1] = textureLoad(volume, vec3(1, 0, 0), 0);""",
    )
    out = np.zeros((2, 4), np.float32)
    runner.kernel(source).dispatch(1, layers=data, volume=data, out=out)
    np.testing.assert_array_equal(out, [data[1, 2], data[0, 1]])


def test_bgra_is_read_and_written_in_its_own_order(runner):
    source = shader(
        "source: texture_storage_1d<bgra8unorm, read>",
        "written: texture_storage_1d<bgra8unorm, write>",
        OUT,
        body="out[0] = textureLoad(source, 0) * 255; textureStore(written, 0, vec4f(1, 2, 3, 4) / 255);",
    )
    out, written = np.zeros((1, 4), np.float32), np.zeros((1, 4), np.uint8)
    runner.kernel(source).dispatch(1, source=np.uint8([[10, 20, 30, 40]]), written=written, out=out)
    np.testing.assert_allclose(out, [[30, 20, 10, 40]], 1e-6)
    np.testing.assert_array_equal(written, [[3, 2, 1, 4]])


def test_an_integer_that_a_channel_cannot_hold_saturates(runner):
    body = "textureStore(t, 0, vec4(300, -300, 127, -5) + i32(id.x));"
    texel = np.zeros((1, 4), np.int8)
    runner.kernel(shader("t: texture_storage_1d<rgba8sint, write>", body=body)).dispatch(1, t=texel)
    assert texel.tolist() == [[127, -128, 127, -5]]


def test_a_float_depth_is_compared_with_an_unclamped_reference(runner):
    source = shader(
        "t: texture_depth_2d",
        "s: sampler_comparison",
        OUT,
        body="out[id.x] = textureGatherCompare(t, s, vec2(0.5), array(0.3, 1.5)[id.x]);",
        size=2,
    )
    out, depths = np.zeros((2, 4), np.float32), np.float32([[0.1, 0.2], [0.4, 1]])
    runner.kernel(source).dispatch(1, t=depths, s=runner.sampler(compare="greater"), out=out)
    np.testing.assert_array_equal(out, [[0, 0, 1, 1], [1, 1, 1, 1]])


def test_a_texture_keeps_what_one_dispatch_wrote_for_the_next(runner):
    body = "textureStore(t, id.xy, textureLoad(t, id.xy) * 2);"
    kernel = runner.kernel(shader("t: texture_storage_2d<r32sint, read_write>", body=body))
    levels = [np.int32([[1, -2], [3, 4]]), np.int32([[7]])]
    texture = runner.texture(levels)
    kernel.dispatch((2, 2), t=texture)
    kernel.dispatch((1, 2), t=texture)
    assert (texture.format, texture.shape, texture.levels) == ("r32sint", (2, 2), 2)
    assert [texture.numpy(level).tolist() for level in (0, 1)] == [[[4, -4], [12, 8]], [[7]]]
    texture.write(levels)
    assert np.asarray(texture).tolist() == [[1, -2], [3, 4]]


def test_arguments_that_do_not_fit_are_refused_by_name(runner):
    kernel = runner.kernel(
        shader(
            "t: texture_2d<f32>",
            "s: sampler",
            "a: texture_storage_2d<r32float, write>",
            "b: texture_storage_2d<r32float, write>",
            body="""
            textureStore(a, id.xy, textureGather(0, t, s, vec2f()));
            textureStore(b, id.xy, vec4f());""",
        )
    )
    image, texture = np.zeros((2, 2), np.float32), runner.texture(np.zeros((2, 2), np.float32))
    good = {"t": image, "s": runner.sampler(), "a": image, "b": texture}
    kernel.dispatch(1, **good)
    for wrong, message in [
        ({"t": np.zeros((2, 2, 3), np.uint8)}, "'t' is texture_2d<f32>.*add an alpha channel"),
        ({"t": np.zeros((2, 2))}, "'t' .*float64"),
        ({"t": runner.texture(np.zeros((2, 2), np.uint32))}, "'t' .*needs a float, unorm or snorm format"),
        ({"t": good["s"]}, "'t' .*needs an array"),
        ({"t": texture}, "'t' and 'b' are given the same texture"),
        ({"s": image}, "'s' needs a sampler"),
        ({"s": runner.sampler(compare="less")}, "'s' .*without `compare`"),
        ({"a": np.zeros((2, 2, 4), np.float32)}, "'a' .*r32float takes 1"),
        ({"b": image}, "share memory"),
    ]:
        with pytest.raises(shaderir.ArgumentError, match=message):
            kernel.dispatch(1, **good | wrong)


@pytest.mark.parametrize(
    ("name", "stored", "components"),
    [
        ("rg8snorm", [-128, 127], [-1, 1, 0, 1]),
        ("rgb10a2uint", [1 | 2 << 10 | 1023 << 20 | 2 << 30], [1, 2, 1023, 2]),
        ("rg11b10ufloat", [15 << 6 | (16 << 6 | 32) << 11 | 14 << 5 << 22], [1, 3, 0.5, 1]),
    ],
)
def test_texels_that_are_worked_out_by_hand(name, stored, components):
    format_ = FORMATS[name]
    assert texels.decode(format_, np.array(stored, format_.dtype)).tolist() == components


@pytest.mark.parametrize("name", [name for name, format_ in FORMATS.items() if format_.storable])
def test_what_was_stored_is_stored_again_as_it_was(name):
    format_ = FORMATS[name]
    stored = np.frombuffer(np.random.default_rng(0).bytes(4096), format_.dtype).reshape(-1, format_.channels)
    components = texels.decode(format_, stored)
    np.testing.assert_array_equal(texels.decode(format_, texels.encode(format_, components)), components)

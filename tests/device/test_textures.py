"""Getting texels to and from the device. What the builtins compute is tested in tests/textures."""

import dataclasses
import gc

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError
from shaderir.core.texel_formats import FORMATS
from shaderir.device import DeviceError, UnsupportedError

MIRROR = """
@group(0) @binding(0) var image: texture_2d<f32>;
@group(1) @binding(3) var out: texture_storage_2d<rgba8unorm, write>;
@compute @workgroup_size(1) fn mirror(@builtin(global_invocation_id) id: vec3u) {
    textureStore(out, id.xy, textureLoad(image, vec2(textureDimensions(image).x - 1 - id.x, id.y), 0));
}"""
SAMPLE = """
@group(0) @binding(0) var image: {};
@group(0) @binding(1) var s: {};
@group(0) @binding(2) var<storage, read_write> out: vec4f;
@compute @workgroup_size(1) fn sample() {{ out = vec4f({}); }}"""
COUNT = """
@group(0) @binding(0) var counts: texture_storage_2d<r32uint, read_write>;
@compute @workgroup_size(1) fn count(@builtin(global_invocation_id) id: vec3u) {
    textureStore(counts, id.xy, textureLoad(counts, id.xy) + 1);
}"""
LINEAR = {"mag_filter": "linear", "min_filter": "linear", "mipmap_filter": "linear"}


def texels(format_, *shape):
    format_, random = FORMATS[format_], np.random.default_rng(sum(shape))
    if format_.dtype.kind == "f":
        return random.random((*shape, format_.channels)).astype(format_.dtype)
    data = random.bytes(np.prod(shape) * format_.texel_bytes)
    return np.frombuffer(data, format_.dtype).reshape(*shape, -1).copy()


def sampled(device, declared, expression, image, sampler_type="sampler", **settings):
    out = np.zeros(4, "f4")
    kernel = device.kernel(SAMPLE.format(declared, sampler_type, expression))
    kernel.dispatch(1, image=image, s=device.sampler(**settings), out=out)
    return out


def test_every_format_and_dimension_comes_back_as_it_went(either):
    for name, uses in either.info.texture_formats.items():
        pyramids = [("2d", [(3, 5), (1, 2), (1, 1)]), ("2d", [(6, 3, 3), (6, 1, 1)])]
        if not FORMATS[name].is_depth:
            pyramids += [("1d", [(7,)]), ("3d", [(4, 3, 2), (2, 1, 1)])]
        for dimension, shapes in pyramids if uses else ():
            levels = [texels(name, *shape) for shape in shapes]
            texture = either.texture(levels, name, dimension)
            for level, expected in enumerate(levels):
                np.testing.assert_array_equal(texture.numpy(level=level), expected, name, strict=True)


def test_the_declared_type_decides_the_view(either):
    layers = np.arange(12, dtype="f4").reshape(12, 1, 1, 1) * np.ones((2, 2, 1), "f4")
    texture = either.texture([layers, layers[:, :1, :1] + 100], "r32float")
    for declared, arguments, expected in [
        ("texture_2d_array<f32>", "vec2f(), 7, 1", 107),
        ("texture_cube_array<f32>", "vec3f(0, -1, 0), 1, 0", 9),
    ]:
        assert sampled(either, declared, f"textureSampleLevel(image, s, {arguments})", texture)[0] == expected
    assert (
        sampled(either, "texture_cube<f32>", "textureSampleLevel(image, s, vec3f(0, 0, 1), 0)", layers[:6])[0]
        == 4
    )


def test_each_setting_of_a_sampler_reaches_the_device(device):
    texture = device.texture([np.float16([[0, 8], [16, 24]]), np.float16([[100]])])
    between, outside, blurred = "vec2f(0.375, 0.25), 0", "vec2f(1.25, 1.75), 0", "vec2f(0.25), 0.25"
    for arguments, settings, expected in [
        (between, {}, 0),
        (between, {"mag_filter": "linear"}, 2),
        (between, {"min_filter": "linear", "lod_min_clamp": 0.25}, 2),
        (outside, {}, 24),
        (outside, {"address_mode_u": "repeat"}, 16),
        (outside, {"address_mode_v": "mirror-repeat"}, 8),
        (blurred, {"mipmap_filter": "linear"}, 25),
        (blurred, {**LINEAR, "lod_max_clamp": 0}, 0),
        ("vec2f(0.5), 1", {**LINEAR, "max_anisotropy": 1000}, 100),
    ]:
        found = sampled(
            device, "texture_2d<f32>", f"textureSampleLevel(image, s, {arguments})", texture, **settings
        )
        assert found[0] == pytest.approx(expected, abs=0.5), settings
    compare = "textureSampleCompareLevel(image, s, vec2f(), 0.25)"
    for depth in (np.float32([[0.5]]), np.uint16([[30000]])):
        for function, expected in [("less", 1), ("greater-equal", 0), ("not-equal", 1)]:
            found = sampled(
                device, "texture_depth_2d", compare, depth, "sampler_comparison", compare=function
            )
            assert found[0] == expected
    assert device.sampler(**LINEAR) is device.sampler(**LINEAR)


@pytest.mark.parametrize("where", ["host", "device"])
def test_arrays_bind_directly_and_are_updated_in_place(either, where):
    host, kernel = texels("rgba8unorm", 6, 5), either.kernel(MIRROR)
    image = host.copy() if where == "host" else either.array(host)
    kernel.launch((5, 3), image=image, out=image)  # The input is a snapshot, and other texels are kept.
    host[:3] = host[:3, ::-1]
    np.testing.assert_array_equal(image, host)
    kernel.launch((3, 2), image=image[:2, :3], out=image.transpose(1, 0, 2)[1:3, ::2])
    host.transpose(1, 0, 2)[1:3, ::2] = host[:2, 2::-1].copy()
    np.testing.assert_array_equal(image, host)


def test_a_batch_orders_its_textures_and_replays_on_new_texels(either):
    kernel, host = either.kernel(MIRROR), texels("rgba8unorm", 4, 7)
    source, result = either.texture(host, "rgba8unorm"), either.array(np.zeros_like(host))
    counts = either.texture(np.zeros((2, 2), "u4"), "r32uint")
    with either.batch(run=False) as batch:
        first, second = (either.texture(np.zeros_like(host)) for _ in range(2))
        for image, out in [(source, first), (first, second), (second, first), (first, result)]:
            kernel.launch((7, 4), image=image, out=out)
            either.kernel(COUNT).launch((2, 1), counts=counts)
        kernel.launch((7, 4), image=result, out=result)
    del first, second, image, out
    for frame in (host, ~host):
        source.write(frame)
        batch.run()
        np.testing.assert_array_equal(result.numpy(), frame[:, ::-1])
    assert counts.numpy().tolist() == [[8, 8], [0, 0]]


def test_the_host_keeps_out_of_a_batchs_textures(device):
    counts, kernel = device.texture(np.zeros((1, 1), "u4")), device.kernel(COUNT)
    for mistake, message in [
        (counts.numpy, "cannot read a texture that the open batch writes"),
        (lambda: counts.write(np.ones((1, 1), "u4")), "cannot write a texture that the open batch uses"),
        (lambda: kernel.dispatch(1, counts=np.zeros((1, 1), "u4")), "in a batch it needs a texture"),
    ]:
        with pytest.raises(ArgumentError, match=message), device.batch():
            kernel.dispatch(1, counts=counts)
            mistake()
    with device.batch() as batch:
        kernel.dispatch(int(counts.numpy()[0, 0]) + 1, counts=counts)
    with pytest.raises(ArgumentError, match="the host read <DeviceTexture 1×1 r32uint"):
        batch.run()


@pytest.mark.parametrize(
    ("declared", "format_", "scale"),
    [
        ("texture_multisampled_2d<f32>", "rgba8unorm", 255),
        ("texture_multisampled_2d<f32>", "rgba16float", 1),
        ("texture_multisampled_2d<i32>", "r8sint", 1),
        ("texture_depth_multisampled_2d", "depth32float", 1),
        ("texture_depth_multisampled_2d", "depth16unorm", 65535),
    ],
)
def test_multisampled_textures(device, declared, format_, scale):
    host = texels(format_, 2, 3)
    texture = device.texture(host, format_, sample_count=4)
    for image in (texture, host):
        found = sampled(device, declared, "textureLoad(image, vec2(2, 1), 3)", image)
        np.testing.assert_allclose(found[: host.shape[-1]], host[1, 2] / scale, rtol=1e-5)
    np.testing.assert_array_equal(texture.numpy(), host)


def test_mistakes(device, staged_device):
    host, mirror = texels("rgba8unorm", 2, 2), device.kernel(MIRROR)
    texture = device.texture(host)
    sample = device.kernel(SAMPLE.format("texture_2d<f32>", "sampler", "textureGather(0, image, s, vec2f())"))
    out = np.zeros(4, "f4")
    for mistake, message in [
        (lambda: mirror.dispatch(1, image=texture, out=texture), "are given the same texture"),
        (lambda: mirror.dispatch(1, image=3, out=host), "'image' is texture_2d<f32> and needs an array"),
        (lambda: mirror.dispatch(1, image=host, out=host.astype("f4")), "'out' .* takes an array of uint8"),
        (
            lambda: mirror.dispatch(1, image=host, out=device.texture(host, "bgra8unorm")),
            "the format rgba8unorm",
        ),
        (
            lambda: mirror.dispatch(1, image=host, out=device.array(host[0]).broadcast_to((2, 2, 4))),
            "broadcast",
        ),
        (
            lambda: mirror.dispatch(1, image=staged_device.texture(host), out=host),
            "a texture of another device",
        ),
        (lambda: sample.dispatch(1, image=host, s=None, out=out), "'s' needs a sampler"),
        (
            lambda: sample.dispatch(1, image=host, s=device.sampler(compare="less"), out=out),
            "without `compare`",
        ),
        (lambda: sample.dispatch(1, image=host, s=staged_device.sampler(), out=out), "a sampler of another"),
        (lambda: sample.dispatch(1, image=host, s=device.sampler(), out=texture), "'out'"),
        (lambda: device.sampler(magFilter="linear"), "did you mean 'mag_filter'"),
        (lambda: texture.numpy(level=1), "levels 0 to 0"),
        (lambda: texture.write(host[:1]), "2×1 rgba8unorm into a texture that is 2×2"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            mistake()
    with pytest.raises(UnsupportedError, match=r"allows at most \d+×\d+ texels"):
        device.texture(np.zeros((1, 1 << 17), "u1"))


def test_two_outputs_may_not_share_an_array(device):
    source = COUNT.replace("@compute", "@group(0) @binding(1) var<storage, read_write> n: u32; @compute")
    kernel = device.kernel(source.replace("+ 1", "+ n"))
    for array in (np.zeros((2, 2), "u4"), device.zeros((2, 2), "u4")):
        with pytest.raises(ArgumentError, match="share memory"):
            kernel.dispatch(1, counts=array, n=array[1])


@pytest.mark.device
def test_what_the_device_cannot_do_with_a_format_is_refused_by_name():
    with shaderir.Device() as device:
        lesser = {"rgba8unorm": ("sample",), "r32float": ("store",), "r8unorm": ()}
        device.info = dataclasses.replace(device.info, texture_formats=device.info.texture_formats | lesser)
        device._queue.adapter = device._queue.adapter._replace(info=device.info)
        call = "texture_2d<f32>", "textureSampleLevel(image, s, vec2f(), 0)"
        for attempt, message in [
            (lambda: device.kernel(MIRROR), "storage textures of the format rgba8unorm for 'out'"),
            (lambda: device.texture(np.zeros((1, 1), "u1")), "no such textures of the format r8unorm"),
            (lambda: sampled(device, *call, np.zeros((1, 1), "f4")), "r32float, which .* cannot sample"),
            (
                lambda: sampled(device, *call, np.zeros((1, 1, 4), "u1"), **LINEAR),
                "rgba8unorm, .* cannot filter",
            ),
        ]:
            with pytest.raises(UnsupportedError, match=message):
                attempt()


@pytest.mark.device
def test_textures_are_freed_when_dropped_and_with_their_device():
    with shaderir.Device() as device:
        kernel, host, handles = device.kernel(MIRROR), texels("rgba8unorm", 2, 2), []
        for _ in range(3):
            for _ in range(70):
                kernel.dispatch(1, image=device.texture(host), out=host)
            handles.append(device._queue.handle_count)
        assert handles[2] <= handles[1] + 8 < 100
        texture, sampler = device.texture(host), device.sampler()
    for use in (texture.numpy, device.sampler, lambda: device.texture(host)):
        with pytest.raises(DeviceError, match="closed"):
            use()
    del texture, sampler
    gc.collect()
    assert device._queue.handle_count == 0

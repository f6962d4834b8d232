"""`shaderir run` with textures, samplers and PNG files."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 5, 4), np.uint8)
GREY = PIXELS[..., 0]
RUN = "run k.wgsl --in image=in.png --out out=out.png"


def write_shader(image, out, body):
    declarations = [f"var{image}", f"var{out}", "var s: sampler"]
    bound = "".join(f"@group(0) @binding({number}) {text};\n" for number, text in enumerate(declarations))
    Path("k.wgsl").write_text(
        f"{bound} @compute @workgroup_size(2, 2) fn main(@builtin(global_invocation_id) id: vec3u) {{"
        f"if all(id.xy < vec2(5, 3)) {{ let flat = id.y * 5 + id.x; {body}; }} }}"
    )


def write_copy(format_="rgba8unorm", element="f32", texel="textureLoad(image, id.xy, 0)"):
    out = f" out: texture_storage_2d<{format_}, write>"
    write_shader(f" image: texture_2d<{element}>", out, f"textureStore(out, id.xy, {texel})")


@pytest.fixture(autouse=True)
def _picture(cli):
    Image.fromarray(PIXELS).save("in.png")
    write_copy()


def result():
    with Image.open("out.png") as image:
        return np.asarray(image)


@pytest.mark.parametrize(
    ("format_", "element", "expected"),
    [
        ("rgba8unorm", "f32", PIXELS),
        ("bgra8unorm", "f32", PIXELS),
        ("rgba16float", "f32", PIXELS),
        ("rg32uint", "u32", PIXELS[..., :3] * np.uint8([1, 1, 0])),
        ("r32sint", "i32", GREY),
        ("r16unorm", "f32", GREY * np.uint16(257)),
    ],
)
def test_formats(cli, device, format_, element, expected):
    write_copy(format_, element)
    cli(RUN)
    np.testing.assert_array_equal(result(), expected)


@pytest.mark.parametrize("mode", ["RGB", "L", "LA", "P", "1", "I;16"])
def test_a_png_of_any_mode_is_read_as_rgba(cli, device, mode):
    picture = Image.fromarray(PIXELS).convert("L" if mode == "I;16" else mode)
    (Image.fromarray(np.asarray(picture) * np.uint16(257)) if mode == "I;16" else picture).save("in.png")
    cli("run k.wgsl --in image=- --out out=out.png", stdin=Path("in.png").read_bytes())
    np.testing.assert_array_equal(result(), picture.convert("RGBA"))


def test_the_transparent_shade_of_a_16_bit_grey_png(cli, device):
    Image.fromarray(np.uint16([[257, 514]])).save("in.png", transparency=514)
    cli(RUN)
    assert result().tolist() == [[[1, 1, 1, 255], [2, 2, 2, 0]]]


def test_a_jpeg_is_told_to_be_a_png(cli):
    Image.fromarray(PIXELS[..., :3]).save("in.jpg")
    assert "a picture must be a PNG" in cli("run k.wgsl --in image=in.jpg", status=1).stderr


@pytest.mark.parametrize("flag", ["", "--time"])
def test_samplers_and_sizes(cli, device, flag):
    write_copy(texel="textureSampleLevel(image, s, (vec2f(id.xy) + vec2(2.5, 0.5)) / vec2(5, 3), 0)")
    cli(f"{RUN} {flag}")
    np.testing.assert_array_equal(result(), PIXELS[:, [2, 3, 4, 4, 4]])
    cli(f'{RUN} {flag} --in s={{"address_mode_u":"repeat"}} --shape out=2,4')
    np.testing.assert_array_equal(result(), PIXELS[:2, [2, 3, 4, 0]])


def test_a_storage_texture_starts_from_a_png_or_has_the_size_of_the_grid(cli, device):
    body = "textureStore(out, id.xy, 1 - textureLoad(out, id.xy))"
    write_shader(" image: texture_2d<f32>", " out: texture_storage_2d<r32float, read_write>", body)
    cli("run k.wgsl --in out=in.png --out out=out.png")
    np.testing.assert_array_equal(result(), 255 - GREY)
    cli("run k.wgsl --threads 4,2 --out out=out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), np.ones((2, 4, 1), "f4"), strict=True)


@pytest.mark.parametrize(
    ("element", "value", "expected"),
    [("u32", "image[flat]", PIXELS), ("vec3f", "unpack4x8unorm(image[flat]).rgb", PIXELS[..., :3])],
)
def test_buffers(cli, element, value, expected):
    write_shader(
        "<storage> image: array<u32>", f"<storage, read_write> out: array<{element}>", f"out[flat] = {value}"
    )
    line = f"{RUN} --threads 5,3 --device interpreter"
    cli(f"{line} --shape out=3,5")
    np.testing.assert_array_equal(result(), expected)
    assert "give it a --shape" in cli(line, status=1).stderr


def test_mistakes(cli, device, monkeypatch):
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:60])
    Image.fromarray(GREY).save("other.png", "JPEG")
    for name, message in [
        ("cut", "it is a damaged PNG"),
        ("other", "is not a PNG"),
        ("1", "cannot read 1.png"),
    ]:
        assert message in cli(RUN.replace("in.png", f"{name}.png"), status=1).stderr
    assert "its --shape is HEIGHT,WIDTH" in cli(f"{RUN} --shape out=15", status=1).stderr
    write_copy("r32uint", texel="vec4u(1000 * textureGather(0, image, s, vec2f()) + 256)")
    assert "values outside a PNG's 0 to 255" in cli(RUN, status=1).stderr
    assert "'s' is a sampler" in cli(f"{RUN} --in s=1", status=1).stderr
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert "pip install 'shaderir[png]'" in cli(RUN, status=1).stderr
    assert not Path("out.png").exists()


def test_no_array_is_written_under_the_name_of_another_kind_of_picture(cli):
    assert "only as .png" in cli(RUN.replace("out.png", "out.JPG"), status=2).output

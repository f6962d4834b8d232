"""An image filter: a Gaussian blur in two passes, with textures and a sampler.

`python blur.py in.png out.png` blurs a picture, which needs Pillow. With no files, it checks itself.
"""

import sys

import numpy as np

import shaderir

WEIGHTS = np.array([1, 4, 6, 4, 1]) / 16
SOURCE = """
var<immediate> direction: vec2f;
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var bilinear: sampler;
@group(0) @binding(2) var blurred: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn blur(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(image);
    if all(id.xy < size) {
        let centre = (vec2f(id.xy) + 0.5) / vec2f(size);
        // A sample 1.2 texels away mixes two texels as 4 to 1, so three samples stand for five.
        let step = 1.2 * direction / vec2f(size);
        let sides = textureSampleLevel(image, bilinear, centre - step, 0)
            + textureSampleLevel(image, bilinear, centre + step, 0);
        textureStore(blurred, id.xy, (6 * textureLoad(image, id.xy, 0) + 5 * sides) / 16);
    }
}
"""


def blur(device, picture):
    """Takes and gives uint8 of shape (height, width, 4)."""
    kernel = device.kernel(SOURCE)
    bilinear = device.sampler(mag_filter="linear", min_filter="linear")
    between, result = device.texture(np.zeros_like(picture), "rgba8unorm"), np.zeros_like(picture)
    height, width, _ = picture.shape
    kernel.launch((width, height), direction=(1, 0), image=picture, bilinear=bilinear, blurred=between)
    kernel.launch((width, height), direction=(0, 1), image=between, bilinear=bilinear, blurred=result)
    return result


def reference(picture):
    padded = np.pad(picture.astype(float), ((2, 2), (2, 2), (0, 0)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5), axis=(0, 1))
    return windows @ WEIGHTS @ WEIGHTS


def main():
    device = shaderir.Device()
    if len(sys.argv) == 3 and sys.argv[1].lower().endswith(".png"):
        from PIL import Image

        Image.fromarray(blur(device, np.asarray(Image.open(sys.argv[1]).convert("RGBA")))).save(sys.argv[2])
        return
    picture = np.random.default_rng(0).integers(0, 256, (300, 500, 4), np.uint8)
    # Each pass rounds to 8 bits, and a device may filter with as few.
    np.testing.assert_allclose(blur(device, picture), reference(picture), atol=2.5)
    print(f"500×300 blurred pixels match NumPy on {device.info.name}")


if __name__ == "__main__":
    main()

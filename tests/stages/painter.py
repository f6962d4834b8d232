"""Draws through Dawn, in a child process, where a crash of its own or of the driver is one more failure.

A job names the code of both stages, each WGSL text or SPIR-V bytes, and a `Scene`. Every scene has the same
bindings to choose from: see BINDINGS.
"""

import pickle
import subprocess
import sys
from dataclasses import asdict, dataclass, field

import numpy as np

SIZE = 16
LEVELS = 4
BINDINGS = """
@group(0) @binding(0) var<storage, read_write> marks: array<atomic<u32>>;
@group(0) @binding(1) var smooth_sampler: sampler;
@group(0) @binding(2) var shadow_sampler: sampler_comparison;
@group(0) @binding(3) var image: texture_2d<f32>;
@group(0) @binding(4) var layers: texture_2d_array<f32>;
@group(0) @binding(5) var cube: texture_cube<f32>;
@group(0) @binding(6) var cubes: texture_cube_array<f32>;
@group(0) @binding(7) var volume: texture_3d<f32>;
@group(0) @binding(8) var line: texture_1d<f32>;
@group(0) @binding(9) var depth: texture_depth_2d;
@group(0) @binding(10) var depth_layers: texture_depth_2d_array;
@group(0) @binding(11) var depth_cube: texture_depth_cube;
@group(0) @binding(12) var depth_cubes: texture_depth_cube_array;
@group(0) @binding(13) var stamps: texture_storage_2d<r32uint, write>;
@group(0) @binding(14) var sharp_sampler: sampler;
"""
_VIEWS = ("2d", "2d-array", "cube", "cube-array")
_FEATURES = ["shader-f16", "dual-source-blending", "clip-distances", "primitive-index", "float32-blendable"]


@dataclass
class Scene:
    source: str
    vertices: int = 3
    instances: int = 1
    topology: str = "triangle-list"
    samples: int = 1
    targets: int = 1
    blend: dict | None = None
    attributes: list = field(default_factory=list)  # A row of four floats for each vertex, at location 0.


def paint(jobs):
    """For each (vertex code, fragment code, scene): colours, depths, marks and stamps, or Dawn's error."""
    plain = [(vertex, fragment, asdict(scene)) for vertex, fragment, scene in jobs]
    child = subprocess.run([sys.executable, "-P", __file__], input=pickle.dumps(plain), capture_output=True)
    assert child.returncode == 0, child.stderr.decode(errors="replace")
    return pickle.loads(child.stdout)


class _Painter:
    def __init__(self, wgpu):
        self.wgpu = wgpu
        self.device = wgpu.gpu.request_adapter_sync().request_device_sync(required_features=_FEATURES)
        self.rng = np.random.default_rng(1)
        self.sampled = self.samplers() + self.colour_views() + self.depth_views()

    def samplers(self):
        smooth = {"mag_filter": "linear", "min_filter": "linear", "mipmap_filter": "linear"}
        repeating = self.device.create_sampler(**smooth, address_mode_u="repeat", address_mode_v="repeat")
        comparing = self.device.create_sampler(**smooth, compare="less")
        return [
            ({"sampler": {"type": "filtering"}}, repeating),
            ({"sampler": {"type": "comparison"}}, comparing),
        ]

    def noise(self, format, size, dimension="2d", levels=LEVELS):
        """A texture whose levels are unrelated, so that the choice of a level shows."""
        texture = self.device.create_texture(
            size=size,
            format=format,
            dimension=dimension,
            mip_level_count=levels,
            usage="TEXTURE_BINDING|COPY_DST",
        )
        for level in range(levels):
            width, height = max(size[0] >> level, 1), max(size[1] >> level, 1)
            count = size[2] >> level if dimension == "3d" else size[2]
            row = width * (2 if format == "depth16unorm" else 4)
            self.device.queue.write_texture(
                {"texture": texture, "mip_level": level},
                self.rng.bytes(row * height * count),
                {"bytes_per_row": row, "rows_per_image": height},
                (width, height, count),
            )
        return texture

    def views(self, texture, sample_type, dimensions):
        layer_counts = {"2d": 1, "cube": 6}
        return [
            (
                {"texture": {"sample_type": sample_type, "view_dimension": dimension}},
                texture.create_view(dimension=dimension, array_layer_count=layer_counts.get(dimension)),
            )
            for dimension in dimensions
        ]

    def colour_views(self):
        return [
            *self.views(self.noise("rgba8unorm", (SIZE, SIZE, 12)), "float", _VIEWS),
            *self.views(self.noise("rgba8unorm", (SIZE, SIZE, SIZE), "3d"), "float", ["3d"]),
            *self.views(self.noise("rgba8unorm", (SIZE, 1, 1), "1d", levels=1), "float", ["1d"]),
        ]

    def depth_views(self):
        return self.views(self.noise("depth16unorm", (SIZE, SIZE, 12)), "depth", _VIEWS)

    def target(self, format, samples=1, usage="RENDER_ATTACHMENT"):
        usage += "|COPY_SRC" * (samples == 1)
        return self.device.create_texture(
            size=(SIZE, SIZE, 1), format=format, sample_count=samples, usage=usage
        )

    def read(self, texture, dtype, channels=1):
        row = SIZE * channels * np.dtype(dtype).itemsize
        data = self.device.queue.read_texture({"texture": texture}, {"bytes_per_row": row}, (SIZE, SIZE, 1))
        return np.frombuffer(data, dtype).reshape(SIZE, SIZE, channels).copy()

    def bind(self, marks, stamps):
        resources = [
            ({"buffer": {"type": "storage"}}, {"buffer": marks}),
            *self.sampled,
            ({"storage_texture": {"format": "r32uint"}}, stamps.create_view()),
            ({"sampler": {"type": "non-filtering"}}, self.device.create_sampler()),
        ]
        layout = self.device.create_bind_group_layout(
            entries=[
                {"binding": n, "visibility": "FRAGMENT", **kind} for n, (kind, _) in enumerate(resources)
            ]
        )
        entries = [{"binding": n, "resource": resource} for n, (_, resource) in enumerate(resources)]
        return layout, self.device.create_bind_group(layout=layout, entries=entries)

    def pipeline(self, vertex, fragment, scene, layout, format):
        device = self.device
        attribute = {"format": "float32x4", "offset": 0, "shader_location": 0}
        buffers = [{"array_stride": 16, "attributes": [attribute]}] if scene.attributes else []
        return device.create_render_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
            vertex={
                "module": device.create_shader_module(code=vertex),
                "entry_point": "vs",
                "buffers": buffers,
            },
            fragment={
                "module": device.create_shader_module(code=fragment),
                "entry_point": "fs",
                "targets": [{"format": format, "blend": scene.blend}] * scene.targets,
            },
            primitive={"topology": scene.topology},
            depth_stencil={
                "format": "depth32float",
                "depth_write_enabled": True,
                "depth_compare": "less-equal",
            },
            multisample={"count": scene.samples},
        )

    def draw(self, vertex, fragment, scene):
        device, resolves = self.device, scene.samples > 1
        format, dtype = ("rgba16float", "f2") if resolves else ("rgba32float", "f4")
        marks = device.create_buffer(size=4 * SIZE * SIZE, usage="STORAGE|COPY_SRC")
        stamps = self.target("r32uint", usage="STORAGE_BINDING")
        layout, group = self.bind(marks, stamps)
        pipeline = self.pipeline(vertex, fragment, scene, layout, format)
        pictures = [self.target(format) for _ in range(scene.targets)]
        depths = self.target("depth32float", scene.samples)
        attachments = [
            {
                "view": (self.target(format, scene.samples) if resolves else picture).create_view(),
                "resolve_target": picture.create_view() if resolves else None,
                "clear_value": (0.25, 0.25, 0.25, 0.25),
                "load_op": "clear",
                "store_op": "store",
            }
            for picture in pictures
        ]
        encoder = device.create_command_encoder()
        drawing = encoder.begin_render_pass(
            color_attachments=attachments,
            depth_stencil_attachment={
                "view": depths.create_view(),
                "depth_clear_value": 1.0,
                "depth_load_op": "clear",
                "depth_store_op": "store",
            },
        )
        drawing.set_pipeline(pipeline)
        drawing.set_bind_group(0, group)
        if scene.attributes:
            rows = np.array(scene.attributes, np.float32)
            drawing.set_vertex_buffer(0, device.create_buffer_with_data(data=rows, usage="VERTEX"))
        drawing.draw(scene.vertices, scene.instances)
        drawing.end()
        device.queue.submit([encoder.finish()])
        return {
            "colours": np.stack([self.read(picture, dtype, 4) for picture in pictures]).astype(np.float32),
            "depths": np.zeros(0) if resolves else self.read(depths, "f4")[..., 0],
            "marks": np.frombuffer(device.queue.read_buffer(marks), np.uint32).reshape(SIZE, SIZE).copy(),
            "stamps": self.read(stamps, "u4")[..., 0],
        }


def _serve():
    import wgpudawn as wgpu

    painter, answers = _Painter(wgpu), []
    for vertex, fragment, scene in pickle.load(sys.stdin.buffer):
        try:
            answers.append(painter.draw(vertex, fragment, Scene(**scene)))
        except wgpu.GPUError as error:
            answers.append(str(error))
    pickle.dump(answers, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()

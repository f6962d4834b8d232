"""Runs a case on Dawn, in a child process: a pickled case comes in, and its outcomes go out."""

import pickle
import sys

import numpy as np
import wgpudawn as wgpu

FEATURES = ["float32-filterable", "bgra8unorm-storage"]
ACCESS = {"read": "read-only", "write": "write-only", "read_write": "read-write"}
SAMPLE_TYPES = {"f32": "float", "i32": "sint", "u32": "uint"}
COMPUTE = wgpu.ShaderStage.COMPUTE
# Only drawing can fill a multisampled texture. This copies a plain one into every sample.
FILL = """
@group(0) @binding(0) var t: {texture};
@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
    return vec4f(vec2f(vec2(i & 1, i >> 1)) * 4 - 1, 0, 1);
}}
@fragment fn copy(@builtin(position) at: vec4f) -> {result} {{ return textureLoad(t, vec2u(at.xy), 0); }}
"""


def extent_of(level):
    return (level.shape[-2], level.shape[-3], level.shape[0] if level.ndim == 4 else 1)


def rows_of(level):
    return {
        "bytes_per_row": level.shape[-2] * level.shape[-1] * level.itemsize,
        "rows_per_image": level.shape[-3],
    }


def upload(device, image):
    usage = wgpu.TextureUsage.COPY_DST | wgpu.TextureUsage.COPY_SRC
    storage = image.type.kind == "storage"
    texture = device.create_texture(
        size=extent_of(image.levels[0]),
        mip_level_count=len(image.levels),
        dimension=image.options["dimension"],
        format=image.format,
        usage=usage | (wgpu.TextureUsage.STORAGE_BINDING if storage else wgpu.TextureUsage.TEXTURE_BINDING),
    )
    for number, level in enumerate(image.levels):
        device.queue.write_texture(
            {"texture": texture, "mip_level": number}, level, rows_of(level), extent_of(level)
        )
    return multisampled(device, image, texture) if image.type.multisampled else texture


def multisampled(device, image, plain):
    usage = wgpu.TextureUsage.RENDER_ATTACHMENT | wgpu.TextureUsage.TEXTURE_BINDING
    texture = device.create_texture(size=plain.size, format=image.format, sample_count=4, usage=usage)
    if image.type.kind == "depth":
        code = FILL.format(texture="texture_depth_2d", result="@builtin(frag_depth) f32")
        targets, depth = [], {"format": image.format, "depth_write_enabled": True, "depth_compare": "always"}
        operations = {"depth_load_op": "clear", "depth_store_op": "store", "depth_clear_value": 0}
        attachments = {
            "color_attachments": [],
            "depth_stencil_attachment": {"view": texture.create_view(), **operations},
        }
    else:
        element = image.type.element
        code = FILL.format(texture=f"texture_2d<{element}>", result=f"@location(0) vec4<{element}>")
        targets, depth = [{"format": image.format}], None
        attachments = {
            "color_attachments": [{"view": texture.create_view(), "load_op": "clear", "store_op": "store"}]
        }
    module = device.create_shader_module(code=code)
    pipeline = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module},
        fragment={"module": module, "targets": targets},
        depth_stencil=depth,
        multisample={"count": 4},
    )
    entries = [{"binding": 0, "resource": plain.create_view()}]
    encoder = device.create_command_encoder()
    drawing = encoder.begin_render_pass(**attachments)
    drawing.set_pipeline(pipeline)
    drawing.set_bind_group(
        0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    )
    drawing.draw(3)
    drawing.end()
    device.queue.submit([encoder.finish()])
    return texture


def texture_entry(type_):
    if type_.kind == "storage":
        entry = {"access": ACCESS[type_.access], "format": type_.format, "view_dimension": type_.dimension}
        return {"storage_texture": entry}
    sample_type = "depth" if type_.kind == "depth" else SAMPLE_TYPES[type_.element.name]
    if sample_type == "float" and type_.multisampled:
        sample_type = "unfilterable-float"
    entry = {
        "sample_type": sample_type,
        "view_dimension": type_.dimension,
        "multisampled": type_.multisampled,
    }
    return {"texture": entry}


def sampler_entry(name, sampler_sets):
    if "compare" in sampler_sets[0][name]:
        return {"sampler": {"type": "comparison"}}
    filters = any("linear" in samplers[name].values() for samplers in sampler_sets)
    return {"sampler": {"type": "filtering" if filters else "non-filtering"}}


def make_pipeline(device, case):
    entries = [
        {"buffer": {"type": "read-only-storage"}},
        {"buffer": {"type": "storage"}},
        *[texture_entry(image.type) for image in case.images.values()],
        *[sampler_entry(name, case.sampler_sets) for name in case.sampler_sets[0]],
    ]
    layout = device.create_bind_group_layout(
        entries=[{"binding": n, "visibility": COMPUTE, **entry} for n, entry in enumerate(entries)]
    )
    pipeline = device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": device.create_shader_module(code=case.source)},
    )
    return layout, pipeline


def run(device, case):
    layout, pipeline = make_pipeline(device, case)
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    probes = device.create_buffer_with_data(data=case.probes.tobytes(), usage=usage)
    out = device.create_buffer(size=len(case.calls) * len(case.probes) * 16, usage=usage)
    textures = {name: upload(device, image) for name, image in case.images.items()}
    views = [
        textures[name].create_view(dimension=image.type.dimension) for name, image in case.images.items()
    ]
    results = []
    for samplers in case.sampler_sets:
        made = [device.create_sampler(**options) for options in samplers.values()]
        resources = [{"buffer": probes}, {"buffer": out}, *views, *made]
        entries = [{"binding": n, "resource": resource} for n, resource in enumerate(resources)]
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
        compute.dispatch_workgroups(1)
        compute.end()
        device.queue.submit([encoder.finish()])
        results.append(np.frombuffer(device.queue.read_buffer(out), np.uint32).copy())
    stored = {}
    for name, image in case.images.items():
        if image.type.writable:
            level = image.levels[0]
            data = device.queue.read_texture({"texture": textures[name]}, rows_of(level), extent_of(level))
            stored[name] = np.frombuffer(data, level.dtype).reshape(level.shape).copy()
    return results, stored


def serve():
    device = wgpu.gpu.request_adapter_sync().request_device_sync(required_features=FEATURES)
    while sys.stdin.buffer.peek(1):
        try:
            answer = None, run(device, pickle.load(sys.stdin.buffer)[0])
        except wgpu.GPUError as error:
            answer = str(error), None
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()

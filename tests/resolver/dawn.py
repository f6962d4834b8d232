"""A program: reads a JSON list of shaders, and writes Dawn's error for each, or null where it has none."""

import json
import sys

import wgpudawn


def error_of(device, source):
    try:
        device.create_shader_module(code=source)
    except wgpudawn.GPUError as error:
        return str(error)
    return None


if __name__ == "__main__":
    adapter = wgpudawn.gpu.request_adapter_sync()
    device = adapter.request_device_sync(required_features=["shader-f16", "subgroups"])
    json.dump([error_of(device, source) for source in json.load(sys.stdin)], sys.stdout)

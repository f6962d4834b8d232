"""The same work on ncnn's Vulkan backend and on ONNX Runtime's WebGPU one, in f32, NumPy in and out."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from webgpu_provider import webgpu_devices


def onnx_model(nodes, inputs, weights=()):
    """`inputs` and `weights` are arrays by name. The result is called y."""
    declared = [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name, x in inputs.items()]
    rank = max(x.ndim for x in inputs.values())
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None] * rank)
    initializers = [numpy_helper.from_array(x, name) for name, x in dict(weights).items()]
    graph = helper.make_graph(nodes, "benchmark", declared, [result], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def mlp_model(x, layers):
    nodes, weights, value = [], {}, "x"
    for i, (weight, bias) in enumerate(layers):
        weights |= {f"w{i}": weight, f"b{i}": bias}
        last = i == len(layers) - 1
        nodes.append(
            helper.make_node("Gemm", [value, f"w{i}", f"b{i}"], ["y" if last else f"g{i}"], transB=1)
        )
        if not last:
            nodes.append(helper.make_node("Relu", [f"g{i}"], [value := f"h{i}"]))
    return onnx_model(nodes, {"x": x}, weights)


def onnx_runtime(model, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(webgpu_devices()[:1], {})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda **given: session.run(None, given or inputs)[0]


def onnx_runtime_matmul(a, b):
    """A function of two arrays that are shaped as these are."""
    inputs = {"a": a, "b": b}
    run = onnx_runtime(onnx_model([helper.make_node("MatMul", ["a", "b"], ["y"])], inputs), inputs)
    return lambda a, b: run(a=a, b=b)


def ncnn_net(layers, weights=b""):
    """`layers` are lines of ncnn's .param format, each with one result. The last result is called y."""
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for option in "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage":
        setattr(net.opt, f"use_{option}", False)
    net.set_vulkan_device(0)
    net.load_param_mem("\n".join(["7767517", f"{len(layers)} {len(layers)}", *layers, ""]))
    net.load_model_mem(weights)
    if not all(layer.support_vulkan for layer in net.layers()):
        raise RuntimeError("ncnn would run a layer on the CPU")

    def run(_weights=weights, **inputs):  # ncnn may read the weights in place, so they stay alive.
        with net.create_extractor() as extractor:
            for name, x in inputs.items():
                extractor.input(name, ncnn.Mat(x))
            return np.array(extractor.extract("y")[1])

    return run


def ncnn_matmul():
    """ncnn's batched MatMul layer has no Vulkan form, so a batch is one Gemm for each matrix."""
    run = ncnn_net(["Input a 0 1 a", "Input b 0 1 b", "Gemm product 2 1 a b y"])

    def multiply(a, b):
        return run(a=a, b=b) if a.ndim == 2 else np.stack([multiply(x, y) for x, y in zip(a, b, strict=True)])

    return multiply


def ncnn_mlp(layers):
    """Gemm layers with constant, transposed weights and a constant bias."""
    lines, weights, value = ["Input x 0 1 x"], b"", "x"
    for i, (weight, bias) in enumerate(layers):
        last = i == len(layers) - 1
        n, k = weight.shape
        lines.append(f"Gemm g{i} 1 1 {value} {'y' if last else f'g{i}'} 3=1 5=1 6=1 8={n} 9={k} 10=4")
        weights += b"".join(bytes(4) + array.tobytes() for array in (weight, bias))  # A zero tag means f32.
        if not last:
            lines.append(f"ReLU h{i} 1 1 g{i} {(value := f'h{i}')}")
    run = ncnn_net(lines, weights)
    return lambda x: run(x=x)

"""Times operators alone beside ONNX Runtime's WebGPU backend, at sizes that real models use.

    python benchmarks/operators.py [PATTERN] [--seconds 1] [--cpu-time]

Each row is an ONNX model of one node, run on one driver from NumPy arrays to a NumPy array, with its weights
kept. We aim to be at least as fast in every row. Needs `pip install '.[bench]'`.
"""

import argparse
import re
import sys
import time
from typing import NamedTuple

import numpy as np
import peers
from onnx import helper, numpy_helper
from timing import duration, interleaved, print_header, print_row

from shaderir.device import default_device
from shaderir.graph import onnx_backend

OPSET = 23
TOLERANCE = 1e-3  # Between the two results, relative to the largest element.


class Given(NamedTuple):
    """An input of each run: normal floats, or with `below` integers from 0."""

    shape: tuple
    below: int = 0
    dtype: type = np.int64  # Of those integers.


class Weight(Given):
    """Random values that the model keeps."""


def x(*shape):
    return Given(shape)


def w(*shape):
    return Weight(shape)


def node(operator, *inputs, opset=OPSET, **attributes):
    """An input is a `Given`, a `Weight`, None if it is left out, or any other constant.

    An older `opset` is for an operator whose newest version ONNX Runtime's WebGPU backend lacks.
    """
    return operator, inputs, attributes, opset


def conv(image, weight, stride=1, pad=0):
    axes, groups = len(image) - 1, image[0] // weight[1]
    geometry = {"strides": [stride] * axes, "pads": [pad] * 2 * axes, "group": groups}
    return node("Conv", x(1, *image), w(*weight), w(weight[0]), **geometry)


def four_bit_product(m, n, k):
    weights = Weight((n, k // 32, 16), 256, np.uint8), w(n, k // 32)
    return node("MatMulNBits", x(m, k), *weights, domain="com.microsoft", N=n, K=k, bits=4, block_size=32)


ROWS = {
    # Reductions and norms, from MiniLM, distilgpt2, whisper-tiny and dinov2-small.
    "Softmax 1×50257": node("Softmax", x(1, 50257)),
    "Softmax 12×128×128": node("Softmax", x(1, 12, 128, 128)),
    "Softmax 6×257×257": node("Softmax", x(1, 6, 257, 257)),
    "LogSoftmax 1×128256": node("LogSoftmax", x(1, 128256)),
    "LayerNormalization 128×384": node("LayerNormalization", x(1, 128, 384), w(384), w(384)),
    "LayerNormalization 1×768": node("LayerNormalization", x(1, 1, 768), w(768), w(768)),
    "LayerNormalization 1500×384": node("LayerNormalization", x(1, 1500, 384), w(384), w(384)),
    "RMSNormalization 64×2048": node("RMSNormalization", x(1, 64, 2048), w(2048)),
    "InstanceNormalization 64×56×56": node("InstanceNormalization", x(1, 64, 56, 56), w(64), w(64)),
    "ReduceMean 128×384, axis 1": node("ReduceMean", x(128, 384), [1]),
    "ReduceMean 512×7×7, axes 2 and 3": node("ReduceMean", x(1, 512, 7, 7), [2, 3]),
    "ReduceSum 8×32×384, axis 1": node("ReduceSum", x(8, 32, 384), [1]),
    "ReduceSum 1024×64, axis 0": node("ReduceSum", x(1024, 64), [0]),
    "ReduceMax 1×128256": node("ReduceMax", x(1, 128256), [1]),
    "ReduceL2 8×384": node("ReduceL2", x(8, 384), [1]),
    "ArgMax 1×50257": node("ArgMax", x(1, 50257), axis=1),
    "CumSum 8×512": node("CumSum", x(8, 512), 1),
    # Indexing.
    "Gather 128 of 30522×384": node("Gather", w(30522, 384), Given((1, 128), below=30522)),
    "Gather 1 of 1024×768": node("Gather", w(1024, 768), Given((1, 1), below=1024)),
    "GatherElements 128×384": node("GatherElements", x(128, 384), Given((128, 384), below=384), axis=1),
    "GatherND 256 of 32×32×64": node("GatherND", x(32, 32, 64), Given((256, 2), below=32)),
    "ScatterND 1 into 64×768": node("ScatterND", x(64, 768), Given((1, 1), below=64), x(1, 768)),
    "Slice 64×2304, a third": node("Slice", x(1, 64, 2304), [768], [1536], [2]),
    "Slice 128×384, reversed": node("Slice", x(128, 384), [-1], [-385], [1], [-1]),
    "Pad 64×56×56": node("Pad", x(1, 64, 56, 56), [0, 0, 1, 1] * 2),
    "Pad 64×56×56, reflect": node("Pad", x(1, 64, 56, 56), [0, 0, 1, 1] * 2, mode="reflect"),
    "Tile 257×384, 4 times": node("Tile", x(1, 257, 384), [4, 1, 1]),
    "Trilu 512×512": node("Trilu", x(512, 512)),
    "Resize 64×28×28, nearest 2×": node("Resize", x(1, 64, 28, 28), None, np.float32([1, 1, 2, 2])),
    "Resize 64×28×28, linear 2×": node(
        "Resize", x(1, 64, 28, 28), None, np.float32([1, 1, 2, 2]), mode="linear"
    ),
    # Elementwise operators and layout.
    "Add 128×384": node("Add", x(1, 128, 384), x(1, 128, 384)),
    "Add 128×1536, bias": node("Add", x(1, 128, 1536), w(1536)),
    "Mul 1×768": node("Mul", x(1, 1, 768), x(1, 1, 768)),
    "Relu 64×112×112": node("Relu", x(1, 64, 112, 112)),
    "Erf 128×1536": node("Erf", x(1, 128, 1536)),
    "Gelu 128×1536": node("Gelu", x(1, 128, 1536)),
    "Tanh 64×3072": node("Tanh", x(1, 64, 3072)),
    "Pow 128×384, squared": node("Pow", x(1, 128, 384), np.float32(2)),
    "Transpose 128×12×32": node("Transpose", x(1, 128, 12, 32), perm=[0, 2, 3, 1]),
    "Concat 12×63×64 and one more": node("Concat", x(1, 12, 63, 64), x(1, 12, 1, 64), axis=2),
    # Products.
    "MatMul 128×1536×384": node("MatMul", x(1, 128, 384), w(384, 1536)),
    "MatMul 1×2304×768": node("MatMul", x(1, 1, 768), w(768, 2304)),
    # Convolutions and pooling, from ResNet-18, whisper-tiny, dinov2-small, MobileNet and U-Net.
    "Conv 3×224×224, 7×7 by 2": conv((3, 224, 224), (64, 3, 7, 7), stride=2, pad=3),
    "Conv 64×56×56, 3×3": conv((64, 56, 56), (64, 64, 3, 3), pad=1),
    "Conv 512×7×7, 3×3": conv((512, 7, 7), (512, 512, 3, 3), pad=1),
    "Conv 128×28×28, 1×1 by 2": conv((128, 28, 28), (256, 128, 1, 1), stride=2),
    "Conv 80×3000, 3": conv((80, 3000), (384, 80, 3), pad=1),
    "Conv 3×224×224, 14×14 by 14": conv((3, 224, 224), (384, 3, 14, 14), stride=14),
    "Conv 144×56×56, depthwise 3×3": conv((144, 56, 56), (144, 1, 3, 3), pad=1),
    "Conv 384×14×14, depthwise 7×7": conv((384, 14, 14), (384, 1, 7, 7), pad=3),
    "Conv 128×28×28, 3×3 in 32 groups": conv((128, 28, 28), (128, 4, 3, 3), pad=1),
    "ConvTranspose 128×16×16, 4×4 by 2": node(
        "ConvTranspose", x(1, 128, 16, 16), w(128, 64, 4, 4), strides=[2, 2], pads=[1] * 4, opset=21
    ),
    "MaxPool 64×112×112, 3×3 by 2": node(
        "MaxPool", x(1, 64, 112, 112), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, opset=21
    ),
    "AveragePool 128×56×56, 2×2": node("AveragePool", x(1, 128, 56, 56), kernel_shape=[2, 2], strides=[2, 2]),
    "GlobalAveragePool 512×7×7": node("GlobalAveragePool", x(1, 512, 7, 7), opset=21),
    "BatchNormalization 64×56×56": node(
        "BatchNormalization", x(1, 64, 56, 56), w(64), w(64), w(64), np.ones(64, np.float32)
    ),
    # Quantized tensors and products.
    "QuantizeLinear 128×384": node("QuantizeLinear", x(128, 384), np.float32(1 / 32), np.uint8(128)),
    "DequantizeLinear 128×384": node("DequantizeLinear", Given((128, 384), 256, np.uint8), np.float32(0.1)),
    "MatMulInteger 128×1536×384": node(
        "MatMulInteger", Given((128, 384), 256, np.uint8), Weight((384, 1536), 128, np.int8), np.uint8(3)
    ),
    "MatMulNBits 1×2304×768": four_bit_product(1, 2304, 768),
    "MatMulNBits 64×2304×768": four_bit_product(64, 2304, 768),
    # ONNX Runtime's WebGPU backend has no Attention; attention.py compares ours with its parts.
    "RotaryEmbedding 32×64×64": node(
        "RotaryEmbedding", x(1, 32, 64, 64), w(2048, 32), w(2048, 32), Given((1, 64), below=2048)
    ),
}


def model_of(operator, inputs, attributes, opset):
    """The model, and its inputs by name."""
    rng, names, given, weights = np.random.default_rng(0), [], {}, []
    for position, value in enumerate(inputs):
        names.append("" if value is None else f"x{position}")
        if isinstance(value, Given):
            shape, below, dtype = value
            array = rng.integers(0, below, shape, dtype) if below else rng.standard_normal(shape, np.float32)
        else:
            array = np.asarray(value)
        if type(value) is Given:
            given[names[-1]] = array
        elif value is not None:
            weights.append(numpy_helper.from_array(array, names[-1]))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in given.items()
    ]
    nodes = [helper.make_node(operator, names, ["y"], **attributes)]
    graph = helper.make_graph(nodes, operator, declared, [helper.make_empty_tensor_value_info("y")], weights)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), given


def measure(name, seconds, clock):
    model, inputs = model_of(*ROWS[name])
    prepared = onnx_backend.prepare(model)
    contestants = {"shaderir": lambda: prepared.run(inputs)[0]}
    try:
        contestants["peer"] = peers.onnx_runtime(model, inputs)
    except Exception as error:  # Its errors have no common class.
        print(f"{name}: ONNX Runtime's WebGPU backend refuses it: {error}", file=sys.stderr)
    ours, *theirs = (work() for work in contestants.values())
    if theirs and not abs(ours - theirs[0]).max() <= TOLERANCE * abs(theirs[0]).max():
        sys.exit(f"{name}: the results differ")
    times = interleaved(contestants, seconds, clock)
    if not theirs:
        print_row(name, "", duration(times["shaderir"]), "refused")
        return
    ratio = times["peer"] / times["shaderir"]
    print_row(name, f"{ratio:.1f}×{' MISSED' * (ratio < 1)}", *map(duration, times.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="only rows whose names match this")
    parser.add_argument("--seconds", type=float, default=1, help="for each row")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine with a CPU driver")
    arguments = parser.parse_args()
    print_header("Operator", "Ratio", "shaderir", "ONNX Runtime")
    for name in ROWS:
        if re.search(arguments.pattern, name):
            measure(name, arguments.seconds, time.process_time if arguments.cpu_time else time.perf_counter)
    print(f"\n{default_device().info.summary}")


if __name__ == "__main__":
    main()

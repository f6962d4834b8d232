import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from shaderir import ArgumentError, Device, Error
from shaderir.graph import GraphError, from_onnx, onnx_backend
from tests.graph.support import counted, kernels
from tests.ops.support import random

pytestmark = pytest.mark.usefixtures("device")


def model_of(nodes, inputs, outputs=("y",), weights=None, opset=20, kind=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def node(operator, inputs, outputs="y", **attributes):
    return helper.make_node(operator, inputs.split(), outputs.split(), **attributes)


def assert_matches_onnx_runtime(model, prepared=None, **inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    for found, array in zip((prepared or onnx_backend.prepare(model)).run(inputs), expected, strict=True):
        np.testing.assert_allclose(found, array, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(("style", "batch"), [("Gemm", 64), ("MatMul", 1)])
def test_a_three_layer_mlp_matches_onnx_runtime_in_three_dispatches(style, batch):
    widths, nodes, weights = [196, 128, 64, 10], [], {}
    for i, activation in enumerate(["Relu", "Relu", "Sigmoid"]):
        w = random(widths[i : i + 2], seed=i) / 8
        weights |= {f"w{i}": w.T if style == "Gemm" else w, f"b{i}": random(widths[i + 1])}
        if style == "Gemm":
            nodes.append(node("Gemm", f"x{i} w{i} b{i}", f"h{i}", transB=1))
        else:
            nodes += [node("MatMul", f"x{i} w{i}", f"p{i}"), node("Add", f"p{i} b{i}", f"h{i}")]
        nodes.append(node(activation, f"h{i}", f"x{i + 1}"))
    model = model_of(nodes, {"x0": ["N", 196]}, ["x3"], weights)
    prepared = onnx_backend.prepare(model)
    assert_matches_onnx_runtime(model, prepared, x0=random((batch, 196)))
    assert kernels(prepared.compiled.plan(N=batch)) == ["matmul"] * 3


@pytest.mark.parametrize(
    ("opset", "nodes", "outputs"),
    [
        (11, [node("Softmax", "x")], "y"),
        (11, [node("Softmax", "x", axis=-3)], "y"),
        (13, [node("Softmax", "x", axis=1)], "y"),
        (11, [node("Split", "x", "y z", axis=2, split=[1, 3])], "yz"),
        (11, [node("Split", "x", "y z", axis=-1)], "yz"),
        (13, [node("Constant", "", "s", value_ints=[2, 1]), node("Split", "x s", "y z", axis=1)], "yz"),
        (
            13,
            [
                node("Constant", "", "s", value_ints=[0, -1]),
                node("Identity", "s", "t"),
                node("Reshape", "x t"),
            ],
            "y",
        ),
        (13, [node("Constant", "", "c", value_float=2.5), node("Mul", "x c", name="c")], "yc"),
        (
            13,
            [node("Flatten", "x", "f", name="x"), node("Gemm", "f f", alpha=0.5, transA=1, name="x.transA")],
            "y",
        ),
    ],
)
def test_opsets_and_constants_match_onnx_runtime(opset, nodes, outputs):
    assert_matches_onnx_runtime(
        model_of(nodes, {"x": [None, 3, 4]}, outputs, opset=opset), x=random((2, 3, 4))
    )


@pytest.mark.parametrize(
    "shapes", [{"a": [None, 3], "b": [None, 3]}, {"a": ["n", 3], "b": [2, 3]}, {"a": None, "b": None}]
)
def test_shapes_that_agree_only_when_it_runs(shapes):
    model = model_of([node("Add", "a b", name="sum")], shapes)
    prepared = onnx_backend.prepare(model)
    assert_matches_onnx_runtime(model, prepared, a=random((2, 3)), b=random((2, 3)))
    assert_matches_onnx_runtime(model, prepared, a=random((1, 3)), b=random((2, 3)))
    with pytest.raises(GraphError, match=r"node 'sum'.*\(5, 3\) and \(2, 3\)"):
        prepared.run([random((5, 3)), random((2, 3))])


def test_one_name_may_stand_for_lengths_that_differ():
    model = model_of([node("Add", "a b")], {"a": ["?", "?"], "b": ["?", 3]})
    prepared = onnx_backend.prepare(model)
    for rows in 2, 3:
        assert_matches_onnx_runtime(model, prepared, a=random((rows, 3)), b=random((1, 3)))
    with pytest.raises(ArgumentError, match=r"input 'b' has shape \(1, 4\)"):
        prepared.run([random((2, 4)), random((1, 4))])


def test_weights_are_uploaded_once_although_axes_are_named_apart(monkeypatch):
    nodes = [node("Add", "a b", "s"), node("Mul", "s w")]
    model = model_of(nodes, {"a": ["unk__1", 3], "b": ["unk__2", 3]}, weights={"w": random(3)})
    uploads, prepared = counted(monkeypatch, Device, "array"), onnx_backend.prepare(model)
    for rows in 2, 5:
        assert_matches_onnx_runtime(model, prepared, a=random((rows, 3)), b=random((rows, 3), seed=1))
    assert len(uploads) == 1


def test_attention_in_the_style_of_an_exporter():
    def constant(name, value):
        return node("Constant", "", name, value=numpy_helper.from_array(np.array(value)))

    nodes = [
        node("Identity", "qkv.bias", "tied.bias"),
        node("MatMul", "input.1 onnx::MatMul_7", "/qkv/MatMul_output_0", name="/qkv/MatMul"),
        node("Add", "tied.bias /qkv/MatMul_output_0", "1"),
        constant("heads", [0, 0, 6, 4]),
        node("Reshape", "1 heads", "2", allowzero=0),
        node("Transpose", "2", "3", perm=[0, 2, 1, 3]),
        constant("thirds", [2, 2, 2]),
        node("Split", "3 thirds", "q k v", axis=1),
        node("Transpose", "k", "4", perm=[0, 1, 3, 2]),
        node("MatMul", "q 4", "5"),
        constant("root", np.float32(2)),
        node("Div", "5 root", "6"),
        node("Add", "6 mask", "7"),
        node("Softmax", "7", "8", axis=-1),
        node("MatMul", "8 v", "9"),
        node("Transpose", "9", "10", perm=[0, 2, 1, 3]),
        constant("joined", [0, -1, 8]),
        node("Reshape", "10 joined", "11"),
        node("Add", "11 input.1", "output.1"),
    ]
    inputs = {"input.1": ["batch", "sequence", 8], "mask": ["sequence", "sequence"]}
    weights = {"onnx::MatMul_7": random((8, 24)) / 3, "qkv.bias": random(24)}
    model = model_of(nodes, inputs, ["output.1"], weights, opset=17)
    prepared, mask = onnx_backend.prepare(model), np.triu(np.full((5, 5), -np.inf, np.float32), 1)
    assert_matches_onnx_runtime(model, prepared, **{"input.1": random((2, 5, 8)), "mask": mask})
    plan = prepared.compiled.plan(batch=2, sequence=5)
    assert kernels(plan) == ["matmul", "attention", "map"]


def test_a_gelu_that_is_spelt_out_joins_its_matmul():
    numbers = {"half": 0.5, "cubic": 0.044715, "scale": 0.7978846, "one": 1}
    steps = ["MatMul x w p", "Add p b h", "Mul h h h2", "Mul h2 h h3", "Mul cubic h3 c", "Add h c s"]
    steps += ["Mul s scale z", "Tanh z t", "Add t one u", "Mul h half v", "Mul v u y"]
    nodes = [node(name, " ".join(inputs), output) for name, *inputs, output in map(str.split, steps)]
    weights = {"w": random((4, 3)), "b": random(3)} | {k: np.array(v, np.float32) for k, v in numbers.items()}
    model = model_of(nodes, {"x": ["N", 4]}, weights=weights)
    prepared = onnx_backend.prepare(model)
    assert_matches_onnx_runtime(model, prepared, x=random((5, 4)))
    assert kernels(prepared.compiled.plan(N=5)) == ["matmul"]


def test_nodes_may_share_a_name():
    nodes = [node("Add", f"x{i} x0", f"x{i + 1}", name="add") for i in range(300)]
    graph = from_onnx(model_of(nodes, {"x0": [1]}, ["x300"]))
    assert graph.compile("numpy").run(x0=np.float32([1]))["x300"] == 301
    assert max(map(len, graph.nodes)) < 10


def test_results_pickle():
    results = onnx_backend.run_model(model_of([node("Relu", "x")], {"x": [1]}), [np.float32([2])])
    copy = pickle.loads(pickle.dumps(results))
    assert copy[0] == copy["y"] == copy.y == 2
    with pytest.raises(KeyError, match="no output 'z'"):
        copy["z"]


@pytest.mark.parametrize("entry", [{"offset": "x"}, {"offset": "99"}, {"length": "-1"}, {"location": "gone"}])
def test_damaged_external_data(tmp_path, entry):
    model = model_of([node("Add", "x w")], {"x": [3]}, weights={"w": random(3)})
    (weight,) = model.graph.initializer
    (tmp_path / "m.data").write_bytes(weight.raw_data)
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in ({"location": "m.data"} | entry).items():
        weight.external_data.add(key=key, value=value)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(GraphError, match="not valid ONNX"):
        onnx_backend.prepare(tmp_path / "m.onnx")


def test_an_initializer_that_is_also_an_input_is_its_default():
    model = model_of([node("Add", "x w")], {"x": [2], "w": [2]}, weights={"w": np.float32([1, 2])})
    prepared, x = pickle.loads(pickle.dumps(onnx_backend.prepare(model))), np.float32([10, 20])
    assert prepared.run(x)["y"].tolist() == [11, 22]
    assert prepared.run({"x": x, "w": x})[0].tolist() == [20, 40]
    assert prepared.run({"x": x, "w": -x})[0].tolist() == [0, 0]
    assert len(prepared._cases) == 1
    with pytest.raises(ArgumentError, match=r"input 'w' has shape \(1,\)"):
        prepared.run({"x": x, "w": x[:1]})


def test_files_external_data_and_single_nodes(tmp_path):
    x, w = random((2, 3)), random((2, 3), seed=1)
    model = model_of([node("Add", "x w")], {"x": ["N", 3]}, weights={"w": w[0]})
    onnx.save(
        model, path := tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0
    )
    assert np.array_equal(onnx_backend.run_model(path, [x])[0], x + w[0])
    assert "y = add(x, w) -> float32[N, 3]" in str(from_onnx(path))
    with pytest.raises(GraphError, match="load the model by its path"):
        from_onnx(path.read_bytes())
    assert np.array_equal(onnx_backend.run_node(node("Max", "a b"), [x, w])[0], np.maximum(x, w))


def test_every_unsupported_operator_is_listed_at_once():
    nodes = [node("Det", "x", "a"), node("NonZero", "a", "b"), node("Det", "b", "c"), node("Relu", "c", "d")]
    model = model_of([*nodes, node("Gelu", "d", domain="com.microsoft")], {"x": [1]})
    with pytest.raises(
        GraphError, match=r"not supported: Det, NonZero \(its shape depends on data\), com\.microsoft\.Gelu;"
    ):
        onnx_backend.prepare(model)
    assert not onnx_backend.is_compatible(model)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            model_of([node("Relu", "x")], {"x": [1]}, kind=TensorProto.DOUBLE),
            "input 'x' is float64.*with float32",
        ),
        (model_of([node("Add", "x w")], {"x": ["n"]}, weights={"w": np.zeros(1)}), "constant 'w' is float64"),
        (model_of([node("MatMul", "x x", name="m")], {"x": [2, 3]}), r"node 'm'.*\(2, 3\) and \(2, 3\)"),
        (model_of([node("Relu", "z")], {"x": [1]}), "nothing produces 'z'"),
        (model_of([node("Relu", "x x")], {"x": [1]}), "not valid ONNX"),
        (model_of([node("Softmax", "x", axis="a")], {"x": [1]}), "not valid ONNX"),
        (
            model_of([node("Relu", "x", "s"), node("Reshape", "x s")], {"x": [1]}),
            "its shape depends on the data of input 'x'",
        ),
        (model_of([node("Add", "x x", broadcast=1, axis=0)], {"x": [1]}, opset=6), "before opset 7"),
        (model_of([node("Reshape", "x")], {"x": [1]}, opset=1), "it has no shape"),
        (model_of([node("Relu", "x"), node("Tanh", "x")], {"x": [1]}), "'y' is produced more than once"),
        (model_of([node("Tanh", "x")], {"x": ["N"]}, kind=TensorProto.INT32), "input 0 is int32"),
        (b"", "holds no graph"),
        (b"\xff\xff not a model", "not an ONNX model"),
        ("no such file.onnx", "cannot read no such file.onnx"),
        (3, "not int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_models_are_refused_at_load(model, message):
    with pytest.raises(ArgumentError, match=message):
        onnx_backend.prepare(model)


def test_a_damaged_file_gives_a_model_or_a_clear_error():
    nodes = [
        node("Gemm", "x w b", "h", transB=1),
        node("Split", "h s", "a c", axis=1),
        node("Gelu", "c", approximate="tanh"),
    ]
    weights = {"w": random((3, 2)), "b": random(3), "s": np.int64([1, 2])}
    data, rng, refused = (
        model_of(nodes, {"x": ["N", 2]}, weights=weights).SerializeToString(),
        np.random.default_rng(0),
        0,
    )
    for _ in range(400):
        damaged = bytearray(data)
        damaged[rng.integers(len(data))] = rng.integers(rng.choice([16, 256]))
        try:
            onnx_backend.prepare(bytes(damaged), backend="numpy").run([random((1, 2))])
        except ArgumentError:
            refused += 1
    assert 130 < refused < 400


def test_devices(device):
    assert [onnx_backend.supports_device(d) for d in ("CPU", "VULKAN", device, "CUDA")] == [
        True,
        True,
        True,
        False,
    ]
    with pytest.raises(ArgumentError, match="not 'CUDA'"):
        onnx_backend.prepare(model_of([node("Relu", "x")], {"x": [1]}), "CUDA")


def test_nodes_may_come_in_any_order():
    nodes = [
        node("Reshape", "r t"),
        node("Identity", "s", "t"),
        node("Relu", "h", "r"),
        node("Constant", "", "s", value_ints=[-1]),
        node("Mul", "x x", "h"),
    ]
    model = model_of(nodes, {"x": ["N", 2]})
    assert onnx_backend.run_model(model, [np.float32([[1, -2]])])[0].tolist() == [1, 4]
    with pytest.raises(GraphError, match="it feeds itself"):
        onnx_backend.prepare(model_of([node("Add", "x z"), node("Relu", "y", "z")], {"x": [1]}))


@pytest.mark.parametrize("bias", ["", " c"])
def test_only_a_scaled_product_has_to_fit_in_float16(bias):
    nodes = [node("Gemm", f"a w{bias}", name, alpha=2.0**power) for name, power in (("p", -10), ("q", -11))]
    weights = {"w": np.full((64, 4), 512, np.float16), "c": np.zeros(4, np.float16)}
    model = model_of([*nodes, node("Sub", "p q")], {"a": [4, 64]}, weights=weights, kind=TensorProto.FLOAT16)
    for fuse in True, False:
        assert (
            from_onnx(model).compile(fuse=fuse).run(a=np.full((4, 64), 64, np.float16))["y"] == 1024
        ).all()


def huge_sparse():
    model = model_of([node("Add", "x w")], {"x": [1]})
    values, indices = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**36]))
    return model


@pytest.mark.parametrize("backend", ["vulkan", "numpy"])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (model_of([node("Relu", "x")], {"x": [2**62, 2**62]}), "input 'x' is .* too large"),
        (model_of([node("Relu", "x")], {"x": [1] * 65}), "input 'x' has 65 axes"),
        (
            model_of(
                [node("Reshape", "x s", allowzero=1)], {"x": ["n"]}, weights={"s": np.int64([0, 2**62, 4])}
            ),
            r"node 'y'.*too large",
        ),
        (
            model_of([node("Reshape", "x s")], {"x": ["n"]}, weights={"s": np.int64([-1] + [1] * 70)}),
            r"node 'y'.*71 axes",
        ),
        (
            model_of(
                [node("MatMul", "a b")],
                {"x": [0]},
                weights={"a": np.zeros((2**28, 0), "f4"), "b": np.zeros((0, 2**28), "f4")},
            ),
            r"\(268435456, 268435456\)",
        ),
        (huge_sparse(), "sparse tensor 'w' has shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_absurd_shapes_get_a_clear_error(model, message, backend):
    with pytest.raises(Error, match=message):
        onnx_backend.prepare(model, backend=backend).run([np.zeros(0, np.float32)])

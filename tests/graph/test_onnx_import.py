"""What the importer does beyond rows: work on the host, functions, users' operators and refusals."""

import pickle
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from click.testing import CliRunner

from shaderir import ArgumentError, ops
from shaderir.cli import main
from shaderir.device.cache import DiskCache
from shaderir.graph import GraphError, Spec, from_onnx, onnx_backend, register_operator, unregister_operator
from shaderir.graph.onnx import answers, value_types
from shaderir.graph.onnx.host import ReferenceNode
from shaderir.graph.onnx.rows import ROWS
from tests.graph.support import counted, kernels
from tests.graph.test_onnx import assert_matches_onnx_runtime
from tests.ops.support import random

pytestmark = pytest.mark.usefixtures("device")
LAST_AXIS_IN_PAIRS = """
    g (float[n, m] x) => (float[n, ?, 2] y, int64[?] places) <int64 one = {1}, int64 zero = {0}> {
        shape = Shape(x)
        columns = Gather(shape, one)
        places = Range(zero, columns, one)
        ramp = Cast<to = 1>(places)
        shifted = Add(x, ramp)
        tail = Constant<value = int64[2] {-1, 2}>()
        first = Constant<value = int64[1] {0}>()
        rows = Gather(shape, first)
        pairs = Concat<axis = 0>(rows, tail)
        y = Reshape(shifted, pairs)
    }"""


def parsed(text, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]> {text}')


def function(name, body, signature="(a) => (b)"):
    return f'<domain: "my", opset_import: ["": 20, "my": 1]> {name} {signature} {{ {body} }}\n'


@pytest.mark.parametrize("opset", [11, 20])
def test_shapes_are_computed_on_the_host_once_for_each_set_of_lengths(opset, monkeypatch):
    model = parsed(LAST_AXIS_IN_PAIRS, opset)
    prepared = pickle.loads(pickle.dumps(onnx_backend.prepare(model)))
    calls, counts = counted(monkeypatch, ReferenceNode, "__call__"), []
    for shape in (3, 4), (3, 4), (5, 4), (5, 6):
        assert_matches_onnx_runtime(model, prepared, x=random(shape))
        counts.append(len(calls))
    assert np.diff([0, *counts]).tolist() == [5, 0, 3, 4]  # Only what a new length changes is done again.
    graph = pickle.loads(pickle.dumps(from_onnx(model)))
    assert "places = on_host(columns, function=Range)" in str(graph)
    assert graph.compile("numpy").run(x=random((1, 2)))["y"].shape == (1, 1, 2)


def test_an_operator_that_we_lack_may_work_on_constants():
    model = parsed("""g (float[2] x) => (float[2] y) <double[2, 2] m = {1, 2, 3, 4}> {
        determinant = Det(m)
        single = Cast<to = 1>(determinant)
        y = Mul(x, single)
    }""")
    np.testing.assert_allclose(onnx_backend.run_model(model, [np.float32([1, 2])])[0], [-2, -4])


def test_a_mistake_on_the_host_names_its_node():
    model = parsed("g (float[n] x) => (int64 y) <int64 i = {3}> { s = Shape(x) y = Gather(s, i) }")
    with pytest.raises(GraphError, match=r"node 'y'.*index 3 is out of bounds"):
        onnx_backend.run_model(model, [random(2)])


def test_an_input_may_decide_shapes_through_other_nodes():
    prepared = onnx_backend.prepare(
        parsed("""g (float[6] x, int64[1] rows) => (float[?, ?] y) <int64[1] rest = {-1}> {
            shape = Concat<axis = 0>(rows, rest)
            y = Reshape(x, shape)
        }""")
    )
    assert [prepared.run([random(6), [rows]])[0].shape for rows in (2, 3)] == [(2, 3), (3, 2)]
    with pytest.raises(ArgumentError, match="input 'rows' is float64, but must be int64"):
        prepared.run([random(6), [2.5]])


def test_functions_are_inlined_and_fuse():
    model = parsed(
        "g (float[n] x) => (float[n] y) { t = my.Twice<slope = 0.5>(x) u = my.Twice(t) y = Mish(u) }"
        + function(
            "Twice", "t = my.Leak<k: float = @slope>(a) b = Add(t, t)", "<slope: float = 0.25> (a) => (b)"
        )
        + function("Leak", "b = LeakyRelu<alpha: float = @k>(a)", "<k> (a) => (b)")
    )
    prepared, x = onnx_backend.prepare(model), np.float32([-4, 1])
    doubled = np.float32([-2, 4])
    np.testing.assert_allclose(prepared.run([x])[0], doubled * np.tanh(np.logaddexp(0, doubled)), rtol=1e-5)
    assert kernels(prepared.compiled.plan(n=2)) == ["map"]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([function("F0", "b = my.F1(a)"), function("F1", "b = my.F0(a)")], "calls itself"),
        ([function(f"F{i}", f"t = my.F{i + 1}(a) b = my.F{i + 1}(t)") for i in range(40)], "expand to more"),
        ([function(f"F{i}", f"b = my.F{i + 1}(a)") for i in range(70)], "nest more than 64 deep"),
    ],
)
def test_functions_without_end_are_refused(functions, message):
    with pytest.raises(GraphError, match=message):
        onnx_backend.prepare(parsed("g (float[1] x) => (float[1] y) { y = my.F0(x) }" + "".join(functions)))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("y = NonZero(x)", r"NonZero \(its shape depends on data\)$"),
        ("y = RandomNormal<shape = [1]>()", "RandomNormal; register_operator can supply one"),
        (
            "y = If(c) <then_branch = a () => (float[1] p) { p = Relu(x) }, "
            "else_branch = b () => (float[1] q) { q = Neg(x) }>",
            r"If \(control flow\)$",
        ),
        ("y = Dropout(x, , c)", "training is not supported"),
        ("y = Cast<to = 11>(x)", "its result is float64"),
    ],
)
def test_refusals_name_the_operator(node, message):
    with pytest.raises(GraphError, match=message):
        onnx_backend.prepare(parsed(f"g (float[1] x) => (float[1] y) <bool c = {{1}}> {{ {node} }}"))


@pytest.mark.parametrize(
    ("name", "node"), [("BitwiseNot", "BitwiseNot(x)"), ("my.Flip", "my.Flip<unused = 1>(x)")]
)
def test_a_user_supplies_an_operator(name, node):
    source = """
        @group(0) @binding(0) var<storage> x: array<i32>;
        @group(0) @binding(1) var<storage, read_write> y: array<i32>;
        @compute @workgroup_size(1)
        fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = ~x[id.x]; }"""
    model, x = parsed(f"g (int32[n] x) => (int32[n] y) {{ t = {node} y = Relu(t) }}"), np.int32([3, -3, 0])
    register_operator(name, lambda x, **_: Spec(x.shape, x.dtype), vulkan=source)
    try:
        (y,) = onnx_backend.run_model(model, [x])
    finally:
        unregister_operator(name)
    assert y.tolist() == [0, 2, 0]


def test_a_users_operator_keeps_the_places_of_inputs_and_takes_any_attribute():
    source = """
        @group(0) @binding(0) var<storage> x: array<f32>;
        @group(0) @binding(1) var<storage> optional: array<i32>;
        @group(0) @binding(2) var<storage> w: array<f32>;
        @group(0) @binding(3) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main() { y[0] = x[0] - w[0] + f32(arrayLength(&optional)); }"""
    node = 'my.Less<name = "a", suffix = "b">(x, "", w, "")'
    model = parsed(f"g (float[1] x) => (float[1] y) <float w = {{2}}> {{ y = {node} }}")
    register_operator("my.Less", lambda x, optional, w, name, suffix: Spec(x.shape, x.dtype), vulkan=source)
    try:
        assert onnx_backend.run_model(model, [np.float32([7])])[0].tolist() == [5]
    finally:
        unregister_operator("my.Less")


@pytest.mark.parametrize(
    ("left", "right"), [((2, 1, 3, 4), (5, 4, 2)), ((4,), (2, 4, 3)), ((3, 4), (4,)), ((4,), (4,))]
)
def test_products_of_int64(left, right):
    a, b = random(left, np.int64), random(right, np.int64, seed=1)
    (y,) = onnx_backend.run_node(onnx.helper.make_node("MatMul", ["a", "b"], ["y"]), [a, b])
    np.testing.assert_array_equal(y, a @ b, strict=True)


def test_a_gemm_of_int64():
    a, c = random((3, 4), np.int64), random(3, np.int64)
    gemm = onnx.helper.make_node("Gemm", ["a", "b", "c"], ["y"], transB=1, beta=2.0)
    np.testing.assert_array_equal(onnx_backend.run_node(gemm, [a, a, c])[0], a @ a.T + 2 * c, strict=True)


def test_a_parameter_of_pytorch_is_an_input(device):
    class Parameter:
        """As PyTorch's, it hands out its elements only once it is detached."""

        requires_grad = True

        def __dlpack__(self, **_):
            raise BufferError("use tensor.detach()")

        def detach(self):
            return np.float32([-1, 2])

    model = parsed("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    assert onnx_backend.run_model(model, [Parameter()])[0].tolist() == [0, 2]
    assert ops.relu(Parameter()).tolist() == [0, 2]
    assert device.array(Parameter()).numpy().tolist() == [-1, 2]


def test_the_manual_lists_every_operator_that_has_a_row():
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text(encoding="utf-8")
    assert set(ROWS) <= set(re.findall(r"\w+(?:\.\w+)*", page))


def test_the_command_line_shows_compiles_and_times_a_model_of_integers(tmp_path):
    onnx.save(parsed("g (int64[n] x) => (int64[n] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.int64([1, 2]))
    command = ["run", f"{tmp_path}/m.onnx", "--in", f"x={tmp_path}/x.npy", "--time"]
    for terminal in True, False:
        environment = {
            "TTY_COMPATIBLE": str(int(terminal)),
            "FORCE_COLOR": "1" if terminal else None,
            "TERM": "xterm",
        }
        result = CliRunner().invoke(main, command, env=environment)
        assert result.stdout == "y = [-1 -2]\n"
        assert "ms  map (y)" in result.stderr
        assert ("Compiling kernels" in result.stderr) == terminal


def layers(count, opset=18, attribute="axis = 0"):
    nodes = "".join(
        f"c{i} = Constant<value_float = 2.0>() r{i} = Mul(x{i}, c{i}) x{i + 1} = Softmax<{attribute}>(r{i}) "
        for i in range(count)
    )
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    return onnx.parser.parse_model(f"{header} g (float[n, 3] x0) => (float[n, 3] x{count}) {{ {nodes} }}")


@pytest.fixture
def empty_disk_cache(monkeypatch, tmp_path):
    with closing(DiskCache(tmp_path / "onnx")) as disk:
        monkeypatch.setattr(answers, "_disk_cache", lambda: disk)
        yield


def as_in_a_new_process():
    for function in value_types.schema_of, value_types.is_standard, value_types._types:
        function.cache_clear()


def test_onnx_is_asked_once_about_each_form_of_node(monkeypatch, empty_disk_cache):
    as_in_a_new_process()
    checks = counted(monkeypatch, onnx.checker, "check_node")
    inferences = counted(monkeypatch, onnx.shape_inference, "infer_node_outputs")
    first = str(from_onnx(layers(20)))
    assert (len(checks), len(inferences)) == (3, 3)  # The first Mul reads a length that has a name.

    as_in_a_new_process()
    for name in "get_schema", "has":
        monkeypatch.delattr(onnx.defs, name)
    assert str(from_onnx(layers(20))) == first
    assert (len(checks), len(inferences)) == (3, 3)


def test_a_valid_model_does_not_vouch_for_one_like_it():
    from_onnx(layers(2))
    for wrong in [layers(2, attribute="axes = 0"), layers(2, opset=0)] * 2:
        with pytest.raises(GraphError, match="not valid ONNX"):
            from_onnx(wrong)


def test_nodes_that_are_alike_can_be_changed_one_by_one():
    nodes = "t = Transpose<perm = [1, 0]>(x) y = Transpose<perm = [1, 0]>(t)"
    graph = from_onnx(parsed(f"g (float[2, 3] x) => (float[2, 3] y) {{ {nodes} }}"))
    graph.nodes["t"].attributes["axes"].reverse()
    assert graph.nodes["y"].attributes["axes"] == [1, 0]


@pytest.mark.parametrize("depth", ["int64 depth = {3}", "int64[1] depth = {3}", "float depth = {3.5}"])
def test_one_hot_is_the_same_on_the_host_and_on_the_device(depth):
    given = f"{depth}, float[2] values = {{0, 1}}, float[4] known = {{1.7, -0.5, -1.5, 3}}"
    nodes = "host = OneHot(known, depth, values) device = OneHot(x, depth, values)"
    model = parsed(f"g (float[4] x) => (float[4, 3] host, float[4, 3] device) <{given}> {{ {nodes} }}")
    host, device = onnx_backend.run_model(model, [np.float32([1.7, -0.5, -1.5, 3])])
    assert host.tolist() == device.tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]]


def test_one_hot_refuses_a_matrix_of_values():
    given = "int64 depth = {2}, float[2, 2] values = {1, 2, 3, 4}"
    model = parsed(f"g (int64[2] x) => (float[2, 2] y) <{given}> {{ y = OneHot(x, depth, values) }}")
    with pytest.raises(GraphError, match="a list of two"):
        from_onnx(model)

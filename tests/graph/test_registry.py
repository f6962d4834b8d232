import numpy as np
import onnx.parser
import pytest

from shaderir import ArgumentError, CompileError, ops
from shaderir.graph import (
    Graph,
    GraphError,
    Spec,
    WgslKernel,
    from_onnx,
    operators,
    register_operator,
    unregister_operator,
)
from shaderir.ops.definition import REGISTRY
from shaderir.transforms import transform
from tests.graph.support import assert_matches_reference
from tests.ops.support import planned_as, random
from tests.transforms.own_passes import own_passes  # noqa: F401

LEAKY = """
struct Params { slope: f32 }
var<immediate> params: Params;
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&y) { y[id.x] = max(x[id.x], params.slope * x[id.x]); }
}"""
COUNT = """
@group(0) @binding(3) var<storage, read_write> length: u32;
@group(0) @binding(2) var<storage, read_write> positives: atomic<u32>;
@group(0) @binding(1) var<storage> x: array<f32>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&x) && x[id.x] > 0 { atomicAdd(&positives, 1); }
    if id.x == 0 { length = arrayLength(&x); }
}"""


@pytest.fixture(autouse=True)
def _restore_registry():
    yield
    for name in [name for name, operator in REGISTRY.items() if not operator.built_in]:
        unregister_operator(name)


def same(x, **attributes):
    return x


def one_node(operator, shape=(3,), dtype=np.float32, **attributes):
    graph = Graph()
    graph.output("y", graph.node(operator, graph.input("x", shape, dtype), name="mine", **attributes))
    return graph


def test_every_built_in_operator_has_both_backends():
    assert {"matmul", "addmm", "linear", "eltwise", "split"} < set(operators())
    assert all(set(definition.backends) == {"vulkan", "numpy"} for definition in operators().values())
    linear, x = operators()["linear"], np.ones((2, 3), np.float32)
    assert linear.infer(*[Spec(x.shape, x.dtype)] * 2) == [Spec((2, 2), np.float32)]
    assert linear.backends["numpy"](x, x).tolist() == [[3, 3], [3, 3]]


def test_a_users_operator_runs_between_ours(device):
    register_operator("leaky", same, vulkan=LEAKY, numpy=lambda x, slope: np.maximum(x, slope * x))
    graph = Graph()
    part = graph.node("split", graph.node("transpose", graph.input("x", ("batch", 7))), sizes=[2, 5])[1]
    graph.output("y", graph.node("add", graph.node("leaky", part, slope=0.1), 1))
    compiled = graph.compile()
    assert_matches_reference(graph, compiled, batch=3)
    unregister_operator("leaky")
    assert compiled.run(x=random((30, 7)))["y"].shape == (5, 30)
    with pytest.raises(GraphError, match="there is no operator 'leaky'"):
        graph.compile()


def test_several_outputs_that_start_at_zero(device):
    kernel = WgslKernel(COUNT, threads=lambda x: x.size, zeroed=True)
    register_operator("count", lambda x: [Spec((), np.uint32)] * 2, vulkan=kernel)
    graph = one_node("count", (21,))
    graph.output("length", graph.outputs["y"][1])
    compiled, x = graph.compile(), random(21)
    for _ in range(2):
        assert compiled.run(x=x) == {"y": (x > 0).sum(), "length": 21}


@pytest.mark.usefixtures("own_passes")
def test_a_users_pass_replaces_none_in_the_kernels_of_operators(device):
    calls, x = [], random((64, 64), "i1")
    for name in "storage-to-addresses", "widen-halves", "integer-dot-products", "empty-array":
        transform(name)(lambda module, **_: calls.append(module))
    register_operator("count", lambda x: [Spec((), np.dtype("u4"))] * 2, vulkan=COUNT)
    graph = Graph()
    graph.output("y", graph.node("count", graph.input("x", (0,))))
    plans = [graph.compile().plan(), ops.explain(ops.negative, x)]
    with planned_as(device, "discrete", lacking=["shaderFloat16"]):
        plans += [ops.explain(ops.negative, np.float16(x)), ops.explain(ops.matmul_integer, x, x)]
    assert all(plan.ir for plan in plans) and not calls


def test_an_empty_input_has_no_elements_for_the_shader(device):
    measured = COUNT.replace("length = arrayLength(&x)", "length = length_of(&x)")
    helper = "fn length_of(values: ptr<storage, array<f32>>) -> u32 { return arrayLength(values); }"
    kernel = WgslKernel(measured + helper, threads=lambda x: 8, zeroed=True)
    register_operator("count", lambda x: [Spec((), np.uint32)] * 2, vulkan=kernel)
    graph = one_node("count", ("n",))
    graph.output("length", graph.outputs["y"][1])
    compiled = graph.compile()
    for n in 5, 0, 3:
        assert compiled.run(x=np.ones(n, np.float32)) == {"y": n, "length": n}


def test_the_reference_is_never_a_fallback():
    register_operator("twice", same, numpy=lambda x: 2 * x)
    assert one_node("twice").compile("numpy").run(x=np.float32([1, 2, 3]))["y"].tolist() == [2, 4, 6]
    with pytest.raises(
        GraphError, match=r"node 'mine' \(twice\): the operator has no 'vulkan' implementation"
    ):
        one_node("twice").compile()


def refuse(x):
    raise ValueError(f"I need a matrix, not {x.shape}")


@pytest.mark.parametrize(
    ("infer", "message"),
    [
        (refuse, r"I need a matrix, not \(3,\)"),
        (lambda x: x.shape, "must return a Spec"),
        (lambda x: Spec((-1,), x.dtype), "negative length"),
        (lambda x: Spec(x.shape, np.float64), "its result is float64"),
        (lambda x: Spec((2,), x.dtype), r"it returned float32\[3\], but its shape rule says float32\[2\]"),
    ],
)
def test_a_faulty_rule_names_the_node(infer, message):
    register_operator("faulty", infer, numpy=same)
    with pytest.raises(GraphError, match=f"node 'mine'.*{message}"):
        one_node("faulty").compile("numpy").run(x=random(3))


def test_a_shader_that_does_not_fit_names_the_node(device):
    register_operator("leaky", same, vulkan=LEAKY)
    register_operator("count", same, vulkan=COUNT)
    with pytest.raises(GraphError, match=r"node 'mine'.*'x' holds float32, but is given int32"):
        one_node("leaky", dtype=np.int32, slope=1).compile()
    with pytest.raises(GraphError, match=r"node 'mine'.*slope"):
        one_node("leaky", slop=1).compile()
    with pytest.raises(GraphError, match=r"node 'mine'.*1 outputs, but .* 'positives' and 'length'"):
        one_node("count").compile()


def test_registering_refuses():
    register_operator("mine", same, numpy=same)
    register_operator("mine", same, vulkan=LEAKY, replace=True)
    assert list(operators()["mine"].backends) == ["vulkan"]
    for mistake, message in [
        (lambda: register_operator("mine", same, numpy=same), "already registered"),
        (lambda: register_operator("relu", same, numpy=same, replace=True), "built-in"),
        (lambda: register_operator("bare", same), "needs an implementation"),
        (
            lambda: register_operator("bad", same, vulkan=LEAKY.replace("params", "p")),
            "must be named 'params'",
        ),
        (lambda: register_operator("bad", same, vulkan=b"fn"), "WGSL text, not bytes"),
        (lambda: unregister_operator("relu"), "built-in"),
        (lambda: unregister_operator("nine"), "did you mean 'mine'"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            mistake()
    with pytest.raises(CompileError):
        register_operator("broken", same, vulkan="fn")


@pytest.mark.parametrize("name", ["leaky_relu", "exp", "sum"])
def test_a_users_operator_hides_a_later_built_in_one(name, device):
    x = np.float32([-4, 4, 2])
    before = one_node(name).compile("numpy").run(x=x)["y"]
    register_operator(name, same, vulkan=LEAKY, numpy=lambda x, slope: np.maximum(x, slope * x))
    for backend in "vulkan", "numpy":
        assert one_node(name, slope=0.5).compile(backend, device=device).run(x=x)["y"].tolist() == [-2, 4, 2]
    unregister_operator(name)
    np.testing.assert_array_equal(one_node(name).compile("numpy").run(x=x)["y"], before)


def test_a_model_keeps_the_built_in_operator_that_a_user_hides():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Exp(x) }'
    )
    earlier = from_onnx(model)
    register_operator("exp", same, numpy=same)
    for graph in earlier, from_onnx(model):
        assert graph.compile("numpy").run(x=np.float32([0]))["y"].tolist() == [1]

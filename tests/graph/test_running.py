"""Compiled graphs on the device: fusion, memory, replay and pickling."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shaderir
from shaderir import ArgumentError
from shaderir.device import Batch, DeviceArray, Kernel
from shaderir.graph import Graph, Port, constants
from tests.graph.support import assert_matches_reference, counted, kernels, mlp
from tests.ops.support import LAYOUTS, examples, laid_out, planned_as, random

pytestmark = pytest.mark.usefixtures("device")


def with_inputs(dtype=np.float32, **shapes):
    graph = Graph()
    for name, shape in shapes.items():
        graph.input(name, shape, dtype)
    return graph


@pytest.mark.parametrize("batch", [0, 1, 7])
def test_an_mlp_is_one_kernel_a_layer(batch):
    assert kernels(assert_matches_reference(mlp(), batch=batch)) == ["matmul"] * (3 if batch else 0)


def test_without_fusion_each_node_is_a_kernel():
    assert len(kernels(assert_matches_reference(mlp(), mlp().compile(fuse=False), batch=7))) == 5


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 1e-2)])
def test_an_elementwise_chain_is_one_kernel(dtype, tolerance):
    g = with_inputs(dtype, a=(5, 6), b=(6,), c=(5, 1))
    t = g.node("eltwise", g.node("multiply", "a", "b"), "c", "a", coefficients=[2, 1, -0.5])
    g.output("y", g.node("divide", g.node("multiply", t, g.node("sigmoid", t)), 3))
    assert kernels(assert_matches_reference(g, tolerance=tolerance)) == ["map"]


def test_bias_scale_and_activation_join_the_matmul():
    g = with_inputs(a=(2, 5, 6), b=(7, 6), bias=(7,), skip=(2, 5, 7))
    t = g.node("multiply", g.node("add", g.node("matmul", "a", g.node("transpose", "b")), "bias"), 0.5)
    g.output("y", g.node("add", g.node("gelu", t), "skip"))
    assert kernels(assert_matches_reference(g)) == ["matmul"]


@pytest.mark.parametrize("after_a_product", [False, True])
def test_fusion_lets_no_nan_or_infinity_cancel(after_a_product):
    g = with_inputs(a=(4, 1), one=(1, 1), y=(4, 1))

    def fused(formula):
        x = g.node("matmul", "a", "one") if after_a_product else "a"
        g.output(f"y{len(g.outputs)}", formula(x))

    fused(lambda x: g.node("subtract", x, x))
    fused(lambda x: g.node("subtract", g.node("add", x, "y"), x))
    fused(lambda x: g.node("add", g.node("multiply", x, "y"), g.node("multiply", x, 3)))
    a = np.float32([[np.inf], [np.nan], [-np.inf], [2]])
    found = g.compile().run(a=a, one=np.ones((1, 1), np.float32), y=np.full_like(a, -1))
    expected = [[np.nan] * 3 + [last] for last in (0, -1, 4)]
    np.testing.assert_array_equal([y.ravel() for y in found.values()], expected)


def test_integers_fuse_too():
    g = with_inputs(np.int32, a=(3, 4), b=(4, 5), c=(5,))
    g.output("y", g.node("relu", g.node("addmm", "c", "a", "b", beta=2, alpha=-3)))
    assert kernels(assert_matches_reference(g, tolerance=0)) == ["matmul"]


def test_a_bias_times_zero_is_not_read():
    g = with_inputs(a=(3, 3))
    g.output("y", g.node("addmm", g.weight("bias", np.float32([np.nan] * 3)), "a", "a", beta=0))
    assert np.isfinite(g.compile().run(a=random((3, 3)))["y"]).all()


def test_a_value_with_other_readers_is_kept():
    g = with_inputs(a=(4, 4))
    h = g.node("matmul", "a", "a", name="h")
    g.output("y", g.node("add", g.node("relu", h), g.node("matmul", h, "a")))
    g.output("h")
    g.node("tanh", h, name="unused")
    assert kernels(assert_matches_reference(g)) == ["matmul", "matmul"]


def test_split_and_reshape_are_views():
    g = with_inputs(x=("batch", 2, 6))
    parts = g.node("split", g.node("flatten", "x"), sizes=[5, 2, 5], axis=1)
    g.output("y", g.node("subtract", parts[2], parts[0]))
    assert kernels(assert_matches_reference(g, batch=3)) == ["map"]


def test_an_empty_batch_reshapes():
    g = with_inputs(x=("batch", 6))
    g.output("y", g.node("reshape", "x", shape=(None, -1, 2)))
    assert g.compile().run(x=random((0, 6)))["y"].shape == (0, 3, 2)


def test_outputs_that_are_inputs_weights_or_repeated():
    g = with_inputs(x=(2, 3))
    g.node("relu", g.node("identity", "x"), name="r")
    sources = ["x", g.weight("w", random(3)), "r", "r", g.node("transpose", "r"), g.node("negative", "w")]
    for i, source in enumerate(sources):
        g.output(f"y{i}", source)
    assert_matches_reference(g)


def test_chains_and_sums_past_a_kernels_limits(device):
    g = with_inputs(**{f"x{i}": (3, 3) for i in range(20)})
    t = g.node("matmul", "x0", "x1")
    for i in range(7):
        t = g.node("add", g.node("multiply", t, 0.5), f"x{i}")
    g.output("y", g.node("relu", g.node("eltwise", t, *g.inputs, 2.0, mode="sub")))
    with planned_as(device, maxPerStageDescriptorStorageBuffers=8):
        assert max(len(d.windows) for d in assert_matches_reference(g).dispatches) <= 8


@examples(20)
@given(data=st.data())
def test_random_graphs_match_the_reference(data):
    g = with_inputs(x=(4, 4), row=(4,))
    g.weight("w", random((4, 4)))
    squares = [Port("x"), Port("w")]
    arities = {
        "matmul": 2,
        "addmm": 3,
        "add": 2,
        "multiply": 2,
        "tanh": 1,
        "transpose": 1,
        "softmax": 1,
        "identity": 1,
    }
    for operator in data.draw(st.lists(st.sampled_from(list(arities)), min_size=3, max_size=7)):
        inputs = [data.draw(st.sampled_from(squares[::-1][:3])) for _ in range(arities[operator])]
        if operator in ("add", "addmm"):
            inputs[0] = data.draw(st.sampled_from([inputs[0], "row", 0.5]))
        squares.append(g.node(operator, *inputs))
    g.output("y", squares[-1])
    g.output("z", data.draw(st.sampled_from(squares)))
    assert_matches_reference(g, tolerance=1e-3)


def test_intermediates_reuse_memory():
    g = with_inputs(x=(8, 32))
    x = "x"
    for _ in range(10):
        x = g.node("softmax", x)
    g.output("y", x)
    assert assert_matches_reference(g).temporary_bytes == 8 * 32 * 4  # It takes turns with the result.


def test_weights_are_uploaded_and_folded_once(monkeypatch):
    g = with_inputs(x=("batch", 4))
    g.output("y", g.node("add", "x", g.node("softmax", g.weight("w", random(4)))))
    uploads = counted(monkeypatch, constants, "uploaded")
    dispatches = counted(monkeypatch, Kernel, "dispatch")
    compiled = g.compile()
    for batch in 2, 3, 2:
        plan = assert_matches_reference(g, compiled, batch=batch)
    assert ([d.name for d in plan.setup], kernels(plan)) == (["reduce"], ["map"])
    assert (len(uploads), len(dispatches)) == (1, 3)


def test_the_setup_leaves_no_memory_behind():
    g = with_inputs(x=(1, 16))
    weights = [random((rows, 16), seed=rows) for rows in (9000, 14000, 11000, 17000)]
    for i, weight in enumerate(weights):
        g.output(f"y{i}", g.node("add", "x", g.node("sum", g.weight(f"w{i}", weight), axis=0)))
    with shaderir.Device() as device:
        assert len(assert_matches_reference(g, g.compile(device=device), tolerance=1e-2).setup) >= len(
            weights
        )
        largest = max(chunk.size for chunk in device._context.pool.chunks)
        held = sum(chunk.size for chunk in device._context.pool.chunks if chunk.size > 2**19)
        assert held == (0 if device._context.can_borrow(weights[0]) else largest)


def test_the_setup_holds_little_scratch_memory_once_most_weights_are_there(monkeypatch):
    g = with_inputs(x=(1, 16))
    mebibytes = 0.5, 4, 0.5, 1
    for i, size in enumerate(mebibytes):
        weight = g.weight(f"w{i}", random((int(size * 2**14), 16), seed=i))
        g.output(f"y{i}", g.node("add", "x", g.node("max", weight, axis=0)))
    scratch, allocate = [], constants.allocate_briefly
    monkeypatch.setattr(constants, "allocate_briefly", lambda d, n: scratch.append(n) or allocate(d, n))
    assert_matches_reference(g)
    assert [size // 2**20 for size in scratch if size >= 2**19] == [4, 1]


def test_a_run_is_one_replayed_submission(monkeypatch):
    compiled = mlp().compile()
    first = compiled.run(x=random((7, 12)))["y"]
    kept = first.copy()
    runs, dispatches = counted(monkeypatch, Batch, "run"), counted(monkeypatch, Kernel, "dispatch")
    second = compiled.run(x=random((7, 12), seed=1))["y"]
    assert (len(runs), len(dispatches)) == (1, 0)
    assert np.array_equal(first, kept)
    assert not np.array_equal(first, second)


def test_a_loop_on_device_arrays_soon_only_replays(device, monkeypatch):
    g = mlp((12, 16, 12))
    compiled, reference, start = g.compile(), g.compile("numpy"), random((7, 12))
    x, expected = device.array(start), start
    for step in range(12):
        if step == 6:
            runs, dispatches = counted(monkeypatch, Batch, "run"), counted(monkeypatch, Kernel, "dispatch")
        x, expected = compiled.run(x=x)["y"], reference.run(x=expected)["y"]
    assert (len(runs), len(dispatches)) == (6, 0)
    np.testing.assert_allclose(x.numpy(), expected, rtol=1e-4, atol=1e-5)


def test_results_on_the_device_are_never_overwritten(device):
    compiled, reference = mlp().compile(), mlp().compile("numpy")
    batches = [random((7, 12), seed=seed) for seed in range(40)]

    def run(i):
        y = compiled.run(x=device.array(batches[i]) if i % 4 else batches[i])["y"]
        return np.asarray(y) if i % 3 else y  # Some are held, and the memory of the others comes round again.

    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(batches, list(pool.map(run, range(40))), strict=True):
            np.testing.assert_allclose(np.asarray(y), reference.run(x=x)["y"], atol=1e-5)
    assert compiled.run(x=device.empty((0, 12)))["y"].numpy().shape == (0, 5)


def test_a_number_feeds_an_input_of_no_axes():
    g = with_inputs(x=(2,), scale=())
    g.output("y", g.node("multiply", "x", "scale"))
    assert g.compile().run(x=np.float32([1, 2]), scale=3)["y"].tolist() == [3, 6]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_inputs_in_any_layout_and_on_the_device(device, layout):
    compiled, x = mlp().compile(), random((7, 12))
    expected = compiled.run(x=x)["y"]
    assert np.array_equal(compiled.run(x=laid_out(x, layout))["y"], expected)
    found = compiled.run(x=laid_out(x, layout, device))["y"]
    assert isinstance(found, DeviceArray)
    assert np.array_equal(found.numpy(), expected)


def test_a_batch_that_never_runs_leaves_the_graph_right(device):
    g = with_inputs(x=("batch", 4))
    g.output("y", g.node("add", "x", g.node("softmax", g.weight("w", random(4, seed=5)))))
    compiled = g.compile()
    with device.batch(run=False):
        compiled.run(x=device.array(random((2, 4))))
    assert_matches_reference(g, compiled, batch=2)


def test_threads_share_a_compiled_graph():
    compiled, reference = mlp().compile(), mlp().compile("numpy")
    batches = [random((7, 12), seed=seed) for seed in range(40)]
    with ThreadPoolExecutor(8) as pool:
        for x, found in zip(batches, pool.map(lambda x: compiled.run(x=x), batches), strict=True):
            np.testing.assert_allclose(found["y"], reference.run(x=x)["y"], atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": random((2, 3))}, r"input 'b' \(float32\[n\]\) is missing"),
        ({"aa": 0}, "no input 'aa'; did you mean 'a'"),
        ({"a": np.zeros((2, 3))}, r"input 'a' is float64, .*astype\(np.float32\)"),
        ({"a": random((2, 4))}, r"input 'a' has shape \(2, 4\), but must be float32\[n, 3\]"),
        ({"a": random(2)}, r"has shape \(2,\)"),
        ({"a": random((2, 3)), "b": random(5)}, r"must be float32\[n\], where n is 2"),
        ([random((2, 3))], "passed by name"),
    ],
)
def test_bad_inputs_are_named(inputs, message):
    g = with_inputs(a=("n", 3), b=("n",))
    g.output("y", g.node("matmul", "b", "a"))
    with pytest.raises(ArgumentError, match=message):
        g.compile().run(inputs)


def test_names_never_reach_a_shader():
    g = with_inputs(**{"evil */ }": (4, 4)})
    product = g.node("matmul", "evil */ }", g.weight("evil w", random((4, 4))), name="evil\n")
    g.output("evil y", g.node("add", g.node("softmax", product), 1, name="evil fn"))
    assert "evil" not in assert_matches_reference(g).wgsl


def test_a_graph_and_a_shader_run_in_another_process(device):
    compiled, x = mlp().compile(device=device), random((7, 12))
    expected = compiled.run(x=x)["y"]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert np.array_equal(pool.submit(compiled.run, x=x).result()["y"], expected)
    source = (
        "@group(0) @binding(0) var<storage, read_write> n: u32; @compute @workgroup_size(1) fn f() { n++; }"
    )
    n = np.uint32([1])
    device.kernel(pickle.loads(pickle.dumps(shaderir.compile(source)))).dispatch(1, n=n)
    assert n == 2


def test_the_dask_example():
    script = Path(__file__).parents[2] / "examples" / "dask_matmul.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "(500, 300) in 4 blocks matches NumPy" in done.stdout

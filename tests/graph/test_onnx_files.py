"""Weights that stay in a model's files."""

import os
import pickle
import tracemalloc

import numpy as np
import onnx
import pytest

from shaderir.graph import GraphError, onnx_backend, weight_files
from tests.graph.test_onnx import model_of, node
from tests.ops.support import random

pytestmark = pytest.mark.usefixtures("device")
X, WEIGHT = random((3, 1024)), random((1024, 1024), seed=1)


def save(path, weight=WEIGHT, **options):
    onnx.save(model_of([node("MatMul", "x w")], {"x": ["n", 1024]}, weights={"w": weight}), path, **options)
    return path


def assert_right(prepared):
    np.testing.assert_allclose(prepared.run([X])[0], X @ WEIGHT, atol=1e-3)


@pytest.fixture
def mapped(monkeypatch):
    monkeypatch.setattr(weight_files, "MAPPED_FROM", 2**20)


@pytest.mark.parametrize("external", [False, True])
def test_the_host_holds_no_copy_of_large_weights(tmp_path, mapped, external):
    path = save(tmp_path / "m.onnx", save_as_external_data=external)
    assert_right(onnx_backend.prepare(path))  # Compiling takes memory too.
    tracemalloc.start()
    prepared = onnx_backend.prepare(path)
    prepared.run([X])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < WEIGHT.nbytes / 4
    assert_right(pickle.loads(pickle.dumps(prepared)))


@pytest.mark.parametrize("padding", range(2))  # One of the two leaves the weight unaligned in the file.
def test_a_node_on_the_host_does_not_copy_its_weight_for_each_length(tmp_path, mapped, padding):
    nodes = [node("Shape", "x", "length"), node("Gather", "w length", "row"), node("Add", "row row")]
    model = model_of(nodes, {"x": ["n"]}, weights={"w": WEIGHT})
    model.producer_name = "p" * (1 + padding)
    onnx.save(model, tmp_path / "m.onnx")
    prepared = onnx_backend.prepare(tmp_path / "m.onnx", backend="numpy")
    prepared.run([random(2)])
    tracemalloc.start()
    (y,) = prepared.run([random(3)])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < WEIGHT.nbytes / 4
    np.testing.assert_array_equal(y, 2 * WEIGHT[[3]])


def test_a_large_file_may_be_replaced_but_not_written_to(tmp_path, mapped):
    path = save(tmp_path / "m.onnx")
    first = onnx_backend.prepare(path)
    os.replace(save(tmp_path / "new.onnx", -WEIGHT), path)
    assert_right(first)
    second = onnx_backend.prepare(path)
    path.write_bytes(b"")
    for use in lambda: second.run([X]), lambda: pickle.dumps(second):
        with pytest.raises(GraphError, match=r"m\.onnx has been written to since"):
            use()


def test_an_exporters_notes_on_nodes_are_not_kept():
    model = model_of([node("Relu", "x")], {"x": [2]})
    model.graph.node[0].doc_string = "trace" * 10000
    model.graph.node[0].metadata_props.add(key="stack", value="trace" * 10000)
    assert len(pickle.dumps(onnx_backend.prepare(model))) < 10000
    assert model.graph.node[0].doc_string


def test_a_small_file_may_be_written_to(tmp_path):
    prepared = onnx_backend.prepare(save(tmp_path / "m.onnx"))
    save(tmp_path / "m.onnx", -WEIGHT)
    assert_right(prepared)


def test_external_data_must_lie_beside_the_model(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    save(blobs / "m.onnx", save_as_external_data=True, location="m.data")
    for name in "m.onnx", "m.data":  # As a model hub's cache has them.
        (snapshot / name).symlink_to(blobs / name)
    assert_right(onnx_backend.prepare(snapshot / "m.onnx"))
    (tmp_path / "m.data").symlink_to(blobs / "m.data")
    model = onnx.load(blobs / "m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../m.data"
    (snapshot / "other.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(GraphError, match="outside the model's folder"):
        onnx_backend.prepare(snapshot / "other.onnx")


def test_a_file_that_is_cut_short(tmp_path):
    path = save(tmp_path / "m.onnx")
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(GraphError, match="is damaged"):
        onnx_backend.prepare(path)

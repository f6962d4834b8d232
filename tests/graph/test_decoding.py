import logging

import numpy as np
import onnx.parser
import pytest

import shaderir
from shaderir.graph import Graph, onnx_backend
from shaderir.graph.decoding import growing_run
from shaderir.graph.scheduler import Scheduler
from tests.graph.support import counted
from tests.ops.support import random

POSITIONS = 21
HEADER = """
    <ir_version: 10, opset_import: ["" : 23]>
    step (float[B, 2, L, 4] x, float[B, T] bias, float[B, 2, P, 4] past_k, float[B, 2, P, 4] past_v)
        => (float[B, 2, L, 4] y, float[B, 2, ?, 4] k, float[B, 2, ?, 4] v)
    <int64 zero = {0}, int64 one = {1}, int64[2] middle = {1, 2}, int64[1] last = {1}, float low = {-1e30},
     float[21, 4] table = {%s}> {
        old = Shape<start = 2, end = 3>(past_k)
        new = Shape<start = 2, end = 3>(x)
        begin = Squeeze(old)
        count = Squeeze(new)
        end = Add(begin, count)
        positions = Range(begin, end, one)
        embedding = Gather(table, positions)
        q = Add(x, embedding)
        mask = Unsqueeze(bias, middle)
""" % ", ".join(map(str, random(POSITIONS * 4)))  # noqa: UP031
OPERATOR = "y, k, v = Attention<is_causal = 1>(q, q, x, mask, past_k, past_v)"
SPELLED_OUT = """
    k = Concat<axis = 2>(past_k, q)
    v = Concat<axis = -2>(past_v, x)
    keys = Transpose<perm = [0, 1, 3, 2]>(k)
    products = MatMul(q, keys)
    all = Range(zero, end, one)
    column = Unsqueeze(positions, last)
    seen = LessOrEqual(all, column)
    masked = Where(seen, mask, low)
    scores = Add(products, masked)
    weights = Softmax(scores)
    y = MatMul(weights, v)
"""
LATE_MASK = "same = Concat<axis = 2>(past_k)\n y, k, v = Attention(q, q, x, later, same, past_v)"
JOINED = "k = Concat<axis = 2>(past_k, q)\n v = Concat<axis = 2>(past_v, x)\n"


def model(body):
    return onnx.parser.parse_model(HEADER + body + "}")


class Sequence:
    """Steps a decoder, and holds each step to the NumPy backend, which is given the cache by hand."""

    def __init__(self, body, batch=2):
        self.decoder = onnx_backend.prepare(model(body)).decoder()
        self.reference = onnx_backend.prepare(model(body), backend="numpy")
        self.restart(batch)

    def restart(self, batch):
        self.batch, self.seed = batch, batch
        self.cache = dict.fromkeys(("past_k", "past_v"), np.zeros((batch, 2, 0, 4), np.float32))

    def inputs(self, count):
        self.seed += 1
        total = self.cache["past_k"].shape[2] + count
        return {"x": random((self.batch, 2, count, 4), seed=self.seed), "bias": random((self.batch, total))}

    def step(self, count=1, put=np.asarray):
        inputs = self.inputs(count)
        y, self.cache["past_k"], self.cache["past_v"] = self.reference.run(inputs | self.cache)
        found = self.decoder.run({name: put(x) for name, x in inputs.items()})
        assert list(found) == ["y"] and type(found["y"]) is type(put(y))
        np.testing.assert_allclose(np.asarray(found["y"]), y, atol=2e-5)
        for name, x in self.decoder.cache.items():
            np.testing.assert_allclose(x.numpy(), self.cache[name], atol=1e-6, strict=True)


@pytest.mark.parametrize("body", [OPERATOR, SPELLED_OUT], ids=["operator", "spelled out"])
def test_steps_share_one_plan_until_the_cache_is_full(monkeypatch, body):
    monkeypatch.setattr(growing_run, "LEAST_CAPACITY", 16)
    plans, sequence = counted(monkeypatch, Scheduler, "plan"), Sequence(body)
    sequence.step(2)
    for _ in range(14):
        sequence.step()
    assert len(plans) == 2 and sequence.decoder.length == 16
    names = [d.name for d in sequence.decoder.plan.dispatches]
    assert (names.count("cache"), names.count("attention")) == (2, 1)
    while sequence.decoder.length < POSITIONS:  # The model has no more, which the capacity must respect.
        sequence.step()
        assert sequence.decoder.plan
    with pytest.raises(shaderir.ArgumentError, match="index 21 is out of bounds"):
        sequence.decoder.run(sequence.inputs(1))
    assert sequence.decoder.length == POSITIONS


def test_truncating_and_several_positions_at_once(device):
    sequence = Sequence(OPERATOR)
    for count in 2, 1, 2, 1, 2:
        sequence.step(count)
    sequence.decoder.truncate(1)
    sequence.cache = {name: x[:, :, :1] for name, x in sequence.cache.items()}
    sequence.step()
    sequence.step(put=device.array)
    sequence.restart(batch=3)
    with pytest.raises(shaderir.ArgumentError, match=r"truncate\(0\) starts a new sequence"):
        sequence.decoder.run(sequence.inputs(1))
    sequence.decoder.truncate(0)
    for count in 2, 1, 1:
        sequence.step(count)


def test_what_padding_would_spoil_before_the_cache_runs_on_its_own(device):
    sequence = Sequence(
        "sums = CumSum<reverse = 1>(bias, one)\n later = Unsqueeze(sums, middle)\n" + LATE_MASK
    )
    for count, put in (2, np.asarray), (1, np.asarray), (1, device.array), (1, np.asarray):
        sequence.step(count, put)
    assert "attention" in [d.name for d in sequence.decoder.plan.dispatches]


def test_a_cache_that_is_given_replaces_the_decoders():
    sequence = Sequence(OPERATOR)
    cache = {name: random((2, 2, 5, 4)) for name in sequence.cache}
    inputs = {"x": random((2, 2, 1, 4)), "bias": random((2, 6))}
    sequence.decoder.run(inputs | cache)
    _, sequence.cache["past_k"], sequence.cache["past_v"] = sequence.reference.run(inputs | cache)
    sequence.step()


@pytest.mark.parametrize(
    "rest",
    [
        "axes = Constant<value_ints = [2]>()\n mean = ReduceMean(v, axes)\n y = Add(q, mean)",
        "index = Constant<value_ints = [-1]>()\n y = Gather<axis = 2>(v, index)",
        "a = Constant<value_ints = [2]>()\n stop = Add(old, new)\n y = Slice(v, old, stop, a)",
        "y = Attention<is_causal = 1>(q, k, v, mask)",
    ],
    ids=["a mean", "a negative index", "a moving slice", "a diagonal that stays"],
)
def test_a_graph_that_padding_would_spoil_is_planned_for_each_step(caplog, rest):
    sequence = Sequence(JOINED + rest)
    with caplog.at_level(logging.INFO, "shaderir"):
        for _ in range(4):
            sequence.step()
    assert sequence.decoder.plan is None and "depends on the cache's length" in caplog.text


@pytest.mark.parametrize("backend", ["vulkan", "numpy"])
def test_caches_can_be_named(backend):
    graph = Graph()
    joined = graph.node("concatenate", graph.input("past", ("n", 2)), graph.input("x", (1, 2)))
    graph.output("present", graph.node("multiply", joined, 2))
    graph.output("y", graph.node("sum", joined, axis=0))
    compiled = graph.compile(backend)
    for cache, message in (None, "name the pairs"), ({"pats": "present"}, "past"), ({"x": "y"}, "one open"):
        with pytest.raises(shaderir.ArgumentError, match=message):
            compiled.decoder(cache)
    decoder = compiled.decoder({"past": "present"})
    assert [decoder.run(x=np.ones((1, 2), "f4"))["y"][0] for _ in range(3)] == [1, 3, 7]
    with pytest.raises(shaderir.ArgumentError, match="holds 3 positions"):
        decoder.truncate(4)

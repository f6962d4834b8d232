"""Rows for the operators of ai.onnx.ml with which skl2onnx writes scalers, linear models and class labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.model import ModelNode, ValueType
from shaderir.graph.onnx.row import OnnxNode, Row
from shaderir.ops.dtypes import F32, I64

_TRANSFORMS = {"NONE": "identity", "SOFTMAX": "softmax", "LOGISTIC": "sigmoid"}


def _numbers(node: OnnxNode, attribute: str, default: Any = ()) -> Port:
    return node.weight(np.array(node.attributes.get(attribute, default), F32), attribute)


def _scaler(node: OnnxNode) -> Port:
    centred = node.add("subtract", *node.inputs, _numbers(node, "offset", 0), suffix="centred")
    return node.add("multiply", centred, _numbers(node, "scale", 1))


def _normalizer(node: OnnxNode) -> Port:
    (x,), kind = node.inputs, node.attributes.get("norm", "MAX")
    if kind not in ("MAX", "L1", "L2"):
        raise ArgumentError(f"norm must be MAX, L1 or L2, not {kind!r}")
    terms = node.add("abs", x, suffix="terms") if kind == "L1" else x
    reduction = {"MAX": "max", "L1": "sum", "L2": "vector_norm"}[kind]
    norm = node.add(reduction, terms, axis=-1, keepdims=True, suffix="norm")
    divisor = node.add("where", node.add("equal", norm, 0, suffix="is_zero"), 1, norm, suffix="divisor")
    return node.add("divide", x, divisor)


def _scores(node: OnnxNode, count: int) -> Port:
    weight = node.add("reshape", _numbers(node, "coefficients"), shape=(count, -1), suffix="weight")
    bias = _numbers(node, "intercepts") if "intercepts" in node.attributes else None
    return node.add("linear", *node.inputs, weight, bias)


def _transformed(node: OnnxNode, scores: Port) -> Port:
    kind = node.attributes.get("post_transform", "NONE")
    if kind not in _TRANSFORMS:
        raise ArgumentError(f"post_transform {kind!r} is not supported")
    return node.add(_TRANSFORMS[kind], scores, suffix="transformed")


def _linear_regressor(node: OnnxNode) -> Port:
    return _transformed(node, _scores(node, node.attributes.get("targets", 1)))


def _linear_classifier(node: OnnxNode) -> list[Port]:
    labels = node.attributes.get("classlabels_ints", ())
    if len(labels) < 2:
        raise ArgumentError("it needs at least two classes, whose labels are integers")
    scores = _scores(node, len(labels))
    best = node.add("argmax", scores, axis=-1, suffix="best")
    label = node.add("take", node.weight(np.array(labels, I64), "labels"), best, suffix="label")
    return [label, _transformed(node, scores)]


def _classifier_types(node: ModelNode, x: ValueType) -> list[ValueType]:
    return [ValueType(None, I64), ValueType(None, F32)]


def _extract_features(node: OnnxNode) -> Port:
    x, indices = node.inputs
    chosen = node.add("take", x, node.add("reshape", indices, shape=(-1,), suffix="indices"), axis=-1)
    return node.add("expand_dims", chosen, axis=0, suffix="row") if node.rank() == 1 else chosen


ROWS: dict[str, Row] = {
    "ai.onnx.ml.Scaler": Row(_scaler),
    "ai.onnx.ml.Normalizer": Row(_normalizer),
    "ai.onnx.ml.LinearRegressor": Row(_linear_regressor),
    "ai.onnx.ml.LinearClassifier": Row(_linear_classifier, types=_classifier_types),
    "ai.onnx.ml.ArrayFeatureExtractor": Row(_extract_features),
}

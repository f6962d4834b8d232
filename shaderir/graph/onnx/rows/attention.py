"""Rows for attention."""

from __future__ import annotations

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row

_HEADS_AND_POSITIONS_SWAPPED = (0, 2, 1, 3)


def _split_into_heads(node: OnnxNode, position: int, attribute: str) -> Port:
    """An input of [batch, length, heads * size] as [batch, length, heads, size]."""
    if not node.attributes.get(attribute):
        raise ArgumentError(f"its inputs have 3 axes, so it needs the attribute {attribute}")
    shape = None, None, node.attributes[attribute], -1
    return node.add("reshape", node.inputs[position], shape=shape, suffix=f"heads{position}")


def _swapped(node: OnnxNode, x: Port) -> Port:
    return node.add("transpose", x, axes=_HEADS_AND_POSITIONS_SWAPPED, suffix="transposed")


def _length_of(shape: list[int]) -> int:
    return shape[-2]


def _attention(node: OnnxNode) -> list[Port]:
    given, is_flat = node.attributes, node.rank() == 3
    query, key, value = node.inputs[:3]
    if is_flat:
        counts = enumerate(("q_num_heads", "kv_num_heads", "kv_num_heads"))
        query, key, value = (_swapped(node, _split_into_heads(node, i, name)) for i, name in counts)
    past_key, past_value, lengths = (node.input(position) for position in (4, 5, 6))
    if (past_key is None) != (past_value is None) or (past_key and lengths):
        raise ArgumentError("past_key and past_value go together, and without nonpad_kv_seqlen")
    sides = [given.get(f"{side}_window_size", -1) for side in ("left", "right")]
    window = [None if size == -1 else size for size in sides]
    offset = 0
    if past_key:
        key = node.add("concatenate", past_key, key, axis=2, suffix="keys")
        value = node.add("concatenate", past_value, value, axis=2, suffix="values")
        offset = node.derived(_length_of, node.add("shape", past_key, suffix="past"))
    y = node.add(
        "scaled_dot_product_attention",
        *(query, key, value, node.input(3), lengths),
        is_causal=given.get("is_causal", 0),
        scale=given.get("scale"),
        softcap=given["softcap"] if given.get("softcap", 0) > 0 else None,
        window=window,
        offset=offset,
        enable_gqa=True,
        short_mask=True,
    )
    if is_flat:
        y = node.add("reshape", _swapped(node, y), shape=(None, None, -1), suffix="joined")
    return [y, key, value]


def _rotary_embedding(node: OnnxNode) -> Port:
    is_flat = node.rank() == 3
    x = _split_into_heads(node, 0, "num_heads") if is_flat else node.inputs[0]
    angles = []
    for name, table in zip(("cos", "sin"), node.inputs[1:3], strict=True):
        if positions := node.input(3):
            table = node.add("take", table, positions, axis=0, suffix=name)
        angles.append(node.add("expand_dims", table, axis=2 if is_flat else 1, suffix=f"{name}_for_heads"))
    interleaved, columns = (node.attributes.get(name, 0) for name in ("interleaved", "rotary_embedding_dim"))
    y = node.add("rotary_embedding", x, *angles, interleaved=interleaved, columns=columns)
    return node.add("reshape", y, shape=(None, None, -1), suffix="joined") if is_flat else y


ROWS: dict[str, Row] = {
    # The kernel never holds the scores, so a node that must return them is left to ONNX's function.
    "Attention": Row(_attention, when=lambda node, _: not any(node.outputs[3:])),
    "RotaryEmbedding": Row(_rotary_embedding),
}

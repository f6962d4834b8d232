"""Tensors of small integers that stand for floats, and their products."""

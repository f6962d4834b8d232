"""Passes over the IR, sorted by pipeline, and the means to write and run them. See docs/passes.md."""

from shaderir.transforms.registry import available, load, pipeline, transform
from shaderir.transforms.rewriter import rewrite
from shaderir.transforms.runner import PassError, run

__all__ = ["PassError", "available", "load", "pipeline", "rewrite", "run", "transform"]

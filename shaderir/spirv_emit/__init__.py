"""Legalized IR to SPIR-V words. The emitter lowers nothing: it refuses what a pass should have rewritten."""

from shaderir.spirv_emit.module import emit_shader

__all__ = ["emit_shader"]

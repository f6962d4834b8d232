"""IR to readable WGSL text."""

from shaderir.wgsl_emit.module import to_wgsl

__all__ = ["to_wgsl"]

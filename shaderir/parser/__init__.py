"""WGSL text to a syntax tree."""

from shaderir.parser.parse import parse_wgsl

__all__ = ["parse_wgsl"]

"""Reads the IR text that `ir.printer` writes; docs/ir.md describes the format."""

from shaderir.ir.reader.module import read_module

__all__ = ["read_module"]

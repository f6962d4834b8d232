"""The typed tree to SSA IR."""

from shaderir.lower.module import lower

__all__ = ["lower"]

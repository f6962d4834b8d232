"""The types of values, for passes: `from shaderir.ir.types import F32, Vector`."""

from shaderir.core import types as _types
from shaderir.core.types import *  # noqa: F403
from shaderir.core.types import element_count, element_type, scalar_of, with_scalar

__all__ = ["element_count", "element_type", "scalar_of", "with_scalar"]
__all__ += _types.__all__

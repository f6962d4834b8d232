"""SPIR-V to IR, and to the records that a runtime needs to run it as it is."""

from shaderir.spirv_read.module import from_spirv
from shaderir.spirv_read.reflection import reflect

__all__ = ["from_spirv", "reflect"]

"""The types of values, for passes: `from shaderir.ir.types import F32, Vector`."""

from shaderir.core.types import *  # noqa: F403
from shaderir.core.types import element_count as element_count
from shaderir.core.types import element_type as element_type
from shaderir.core.types import scalar_of as scalar_of
from shaderir.core.types import with_scalar as with_scalar

"""What using a scalar beyond core WGSL's four takes: an `enable`, or a warning that browsers lack it."""

from typing import Any

from shaderir.core.diagnostics import Diagnostic, Span, note
from shaderir.core.types import EXTENSION_OF, F32, F64, I64, U64, Atomic, Type
from shaderir.resolver.context import Context

PORTABILITY = "shaderir.portability"  # The diagnostic rule. Other compilers ignore a name with a dot.
# wgpu takes these with no `enable`, so we do too.
_NOT_IN_BROWSERS = {I64, U64, F64, Atomic(F32)}


def check_available(ctx: Context, type_: Type, span: Span, what: str) -> None:
    """`what` is how the source names the type at `span`. Each type is reported once."""
    if extension := EXTENSION_OF.get(type_):
        ctx.require(extension, span, what)
    elif type_ in _NOT_IN_BROWSERS and type_ not in ctx.unportable:
        severity: Any = ctx.filters.get(PORTABILITY, "warning")
        if severity != "off":
            ctx.unportable.add(type_)
            message = f"{type_} is not standard WGSL: wgpu has it, but browsers lack it"
            silence = note(f"'diagnostic(off, {PORTABILITY});' allows it")
            ctx.report(Diagnostic(message, span, severity, (silence,)))

"""The way through: WGSL text to IR, and IR to a shader for Vulkan."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shaderir import transforms
from shaderir.core.diagnostics import CompileError, Source, Span, note
from shaderir.core.errors import ArgumentError
from shaderir.core.headroom import LARGE_TEXT, Headroom
from shaderir.core.options import CompileOptions, Step, compile_options
from shaderir.core.target import DEFAULT_TARGET, find_target
from shaderir.host.bindings import Interface
from shaderir.host.shader import Shader
from shaderir.ir import Module, verify
from shaderir.ir.interface import interface_of

Observer = Callable[[str, Module], None]


def parse(source: str, path: str = "<source>") -> Module:
    """Checks WGSL text and returns its IR, or raises CompileError. `path` names it in messages."""
    from shaderir.lower import lower
    from shaderir.parser import parse_wgsl
    from shaderir.resolver import resolve

    if not isinstance(source, str):
        raise ArgumentError(f"a shader's source is WGSL text (a str), not {type(source).__name__}")
    text = Source(source, str(path))
    with Headroom(large=len(source) > LARGE_TEXT):
        module = lower(resolve(parse_wgsl(text)))
    module.span = Span(text, 0, 0)
    return module


def to_wgsl(module: Module) -> str:
    """Valid WGSL with the module's meaning, names and interface, or a CompileError where there is none."""
    from shaderir import wgsl_emit

    text = wgsl_emit.to_wgsl(module)
    # The IR allows more than WGSL does: a barrier that is not provably uniform, pointer arguments that may
    # alias, longer chains of calls. The front end alone knows those rules, so it reads the text back.
    try:
        parse(text, "<output>")
    except CompileError as refusal:
        first = next(found for found in refusal.diagnostics if found.severity == "error")
        place = note("in the WGSL that it would be", first.span)
        raise CompileError.at(None, f"WGSL cannot express this module: {first.message}", place) from None
    return text


def specialize(
    source: str | Module,
    entry_point: str | None = None,
    overrides: Mapping[str, float] | None = None,
    *,
    path: str = "<source>",
    verify_each: bool = False,
    after_each: Observer | None = None,
) -> tuple[Module, Interface]:
    """A new module with one entry point and no overrides, and that entry point's interface."""
    if isinstance(source, Module):
        verify(source)
        module = source.clone()
    else:
        module = parse(source, path)
    declared = list(module.root)
    steps: list[Step] = [
        ("single-entry-point", {"entry_point": entry_point}),
        ("substitute-overrides", {"overrides": overrides}),
    ]
    transforms.run(module, steps, verify_each=verify_each, after_each=after_each)
    return module, interface_of(module, declared)


def compile(
    source: str | Module,
    entry_point: str | None = None,
    overrides: Mapping[str, float] | None = None,
    *,
    path: str = "<source>",
    target: str = DEFAULT_TARGET,
    passes: Sequence[Step] = (),
    bounds_checks: bool = True,
    debug: bool = False,
    verify_each: bool = False,
    after_each: Observer | None = None,
    **switches: Any,
) -> Shader:
    """Compiles one compute entry point of WGSL text, or of a module, which is left unchanged.

    `passes`, such as `["optimize"]`, run once overrides are substituted and indices clamped.
    `debug` adds names and source lines to the SPIR-V. `switches` are the other fields of `CompileOptions`.
    """
    options = compile_options(
        entry_point,
        overrides,
        path,
        passes,
        bounds_checks=bounds_checks,
        target=target,
        debug=debug,
        **switches,
    )
    return compile_with(source, options, verify_each=verify_each, after_each=after_each)


def compile_with(
    source: str | Module,
    options: CompileOptions,
    *,
    verify_each: bool = False,
    after_each: Observer | None = None,
) -> Shader:
    from shaderir.spirv_emit import emit_shader

    target = find_target(options.target)
    module, interface = specialize(
        source,
        options.entry_point,
        options.overrides,
        path=options.path,
        verify_each=verify_each,
        after_each=after_each,
    )
    guards = ["bounds-checks"] if options.bounds_checks else []
    transforms.run(
        module, [*guards, *options.passes, "legalize"], verify_each=verify_each, after_each=after_each
    )
    return emit_shader(module, interface, target, debug=options.debug)

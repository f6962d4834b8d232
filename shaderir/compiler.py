"""The way through: WGSL text to IR, and IR to a shader for Vulkan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from shaderir import transforms
from shaderir.core.diagnostics import CompileError, Source, Span, note
from shaderir.core.errors import ArgumentError
from shaderir.core.headroom import LARGE_TEXT, Headroom
from shaderir.core.options import OURS, CompileOptions, Step, compile_options
from shaderir.core.target import DEFAULT_TARGET, STANDARD_UNIFORM_LAYOUT, Target, find_target
from shaderir.host.bindings import Interface
from shaderir.host.shader import Shader
from shaderir.ir import Module, verify
from shaderir.ir.dismantle import dismantle
from shaderir.ir.interface import interface_of
from shaderir.spirv_format import MAGIC_BYTES
from shaderir.transforms.interfaces import InterfaceKeeper
from shaderir.transforms.prepare.atomic_types import plain_atomics
from shaderir.transforms.prepare.pad_elements import has_wide_strides
from shaderir.transforms.prepare.single_entry_point import choose_entry_point, keep_entry_points
from shaderir.transforms.registry import is_ours
from shaderir.transforms.runner import Observer, Runner, expand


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
    module.span, module.source = Span(text, 0, 0), text
    return module


def to_wgsl(module: Module, *, keep_source: bool = True, minify: bool = False) -> str:
    """Valid WGSL with the module's meaning, names and interface, or a CompileError where there is none.

    With `keep_source`, what no pass has changed is the source's own text, comments and constants included.
    `minify` makes the text as short as it can be while the host knows everything by the same names.
    """
    from shaderir import source_to_source

    if not isinstance(module, Module):
        raise ArgumentError(f"to_wgsl takes a module from shaderir.parse, not {type(module).__name__}")
    text = source_to_source.edited_source(module) if keep_source else None
    if text is None:
        text = _written_afresh(module)
        if keep_source and module.source and (licence := source_to_source.opening_comment(module.source)):
            text = f"{licence}\n\n{text}"
    return source_to_source.minify(text) if minify else text


def _written_afresh(module: Module) -> str:
    from shaderir import wgsl_emit

    if plain_atomics(module) or has_wide_strides(module):
        module = _own_module(module, "")
        transforms.run(module, [OURS + "atomic-types", OURS + "pad-elements"])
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


def _own_module(source: str | bytes | Module, path: str) -> Module:
    """A module that passes are free to change."""
    if isinstance(source, Module):
        verify(source)
        return source.clone()
    if isinstance(source, bytes) and source.startswith(MAGIC_BYTES):
        from shaderir.spirv_read import from_spirv

        return from_spirv(source, path)
    return parse(cast(str, source), path)  # `parse` refuses anything but text.


def specialize(
    source: str | bytes | Module,
    entry_point: str | None = None,
    overrides: Mapping[str, float] | None = None,
    *,
    path: str = "<source>",
) -> tuple[Module, Interface]:
    """A new module with one compute entry point and no overrides, and that entry point's interface."""
    runner = Runner(_own_module(source, path))
    return runner.module, _specialize(runner, entry_point, overrides, to_run=True)


def _specialize(
    runner: Runner, entry_point: str | None, overrides: Mapping[str, float] | None, *, to_run: bool
) -> Interface:
    """`to_run` refuses all but compute entry points."""
    declared = list(runner.module.root)
    name = choose_entry_point(runner.module, entry_point, to_run=to_run).name
    runner.run([("single-entry-point", {"entry_point": name})])
    runner.run([("substitute-overrides", {"overrides": overrides})])
    return interface_of(runner.module, declared)


def compile(
    source: str | bytes | Module,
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
    """Compiles one entry point, of any stage, of WGSL text, or of a module, which is left unchanged.

    `passes`, such as `["optimize"]`, run once overrides are substituted and indices clamped.
    `debug` adds names and source lines to the SPIR-V. `switches` are the other fields of `CompileOptions`,
    such as `exact_floats=True`, `zero_workgroup_memory=False` and `integer_guards=False`.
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
    return compile_with(source, options, to_run=False, verify_each=verify_each, after_each=after_each)


def compile_module(
    source: str | bytes | Module,
    entry_points: Iterable[str] | None = None,
    overrides: Mapping[str, float] | None = None,
    *,
    path: str = "<source>",
    passes: Sequence[Step] = (),
    verify_each: bool = False,
    after_each: Observer | None = None,
    **switches: Any,
) -> dict[str, Shader]:
    """Compiles the named entry points, or all of them, into one SPIR-V module. The options are `compile`'s.

    Each entry point's shader has its own bindings, and the `spirv` and `features` of the whole module.
    """
    options = compile_options(None, overrides, path, passes, **switches)
    if isinstance(entry_points, str) or not isinstance(entry_points, Iterable | None):
        raise ArgumentError(f"entry_points are a list of names, not {entry_points!r}")
    module = _own_module(source, options.path)
    declared = list(module.root)
    if entry_points is None:
        # Where there is none, asking for the only one raises the error that says so.
        chosen = module.entry_points or [choose_entry_point(module, None)]
    else:
        chosen = [choose_entry_point(module, name) for name in entry_points]
    if not chosen:
        raise ArgumentError("entry_points is empty; leave it out to compile them all")
    keep_entry_points(module, chosen)
    runner = Runner(module, verify_each, after_each)
    runner.run([("substitute-overrides", {"overrides": options.overrides})])
    interfaces = [interface_of(module, declared, entry) for entry in chosen]
    shaders = _lower_and_emit(runner, interfaces, options)
    return {shader.entry_point: shader for shader in shaders}


def compile_with(
    source: str | bytes | Module,
    options: CompileOptions,
    *,
    to_run: bool = True,
    verify_each: bool = False,
    after_each: Observer | None = None,
) -> Shader:
    runner = Runner(_own_module(source, options.path), verify_each, after_each)
    interface = _specialize(runner, options.entry_point, options.overrides, to_run=to_run)
    (shader,) = _lower_and_emit(runner, [interface], options)
    return shader


def _lower_and_emit(runner: Runner, interfaces: list[Interface], options: CompileOptions) -> list[Shader]:
    """One shader for each of the module's entry points. They share their SPIR-V."""
    from shaderir.spirv_emit import emit_shader

    target = find_target(options.target)
    check_passes(options)
    keeper = InterfaceKeeper(runner.module, runner.after_each)
    if not all(is_ours(found) for found, _ in expand(options.passes)):
        runner.after_each = keeper
    guards = ["bounds-checks"] if options.bounds_checks else []
    runner.run([*guards, *options.passes, *_lowering(options, target)])
    interfaces = [keeper.updated(interface) for interface in interfaces]
    with runner.headroom:
        shader = emit_shader(
            runner.module,
            interfaces[0],
            target,
            debug=options.debug,
            exact_floats=options.exact_floats,
            ieee_floats=options.ieee_floats,
            offered=_offered(options, target),
        )
    if runner.after_each is None:  # Otherwise a user's pass or observer has seen the module, and may keep it.
        dismantle(runner.module)
    return [replace(shader, **vars(interface)) for interface in interfaces]


def check_passes(options: CompileOptions) -> None:
    """Refuses, where exact floats are asked for, a pass that says that it changes how floats round."""
    for found, _ in expand(options.passes):
        if found.changes_rounding and options.exact_floats:
            problem = (
                f"the pass '{found.name}' changes how floats round, so it cannot be used with exact floats"
            )
            raise ArgumentError(problem)


def _offered(options: CompileOptions, target: Target) -> tuple[str, ...]:
    return target.assumed_features if options.device_features is None else options.device_features


def _lowering(options: CompileOptions, target: Target) -> list[Step]:
    """The passes of `legalize`, as the options want them."""
    settings = {
        "native_demote": target.can_demote,
        "integer_guards": options.integer_guards,
        "standard_layout": STANDARD_UNIFORM_LAYOUT in _offered(options, target),
    }
    steps: list[Step] = []
    for found, own in expand([("legalize", settings)]):
        if found.name != "zero-workgroup-memory" or options.zero_workgroup_memory:
            steps.append((OURS + found.name, own))
        if found.name == "conversions" and options.workarounds:
            # Polyfills use instructions that a driver may get wrong, and workarounds use some that need one.
            steps += [*[OURS + name for name in options.workarounds], "builtin-polyfills", "conversions"]
    return steps

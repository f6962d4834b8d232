"""A shader is one entry point, with only the functions and variables that it uses."""

from collections.abc import Iterable

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.errors import did_you_mean
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.transforms.editing.blocks import remove_functions
from shaderir.transforms.registry import transform


@transform("single-entry-point")
def single_entry_point(module: ir.Module, *, entry_point: str | None = None) -> None:
    """Keeps one entry point, with the functions and variables that it uses. Overrides all stay."""
    keep_entry_points(module, [choose_entry_point(module, entry_point)])


def keep_entry_points(module: ir.Module, entry_points: Iterable[ir.Function]) -> None:
    kept = callees_first(entry_points)
    used = root_values_used(module, kept)
    remove_functions(module, set(module.functions) - set(kept))
    for inst in module.root:
        if isinstance(inst, ir.Var) and inst not in used:
            inst.erase()


def choose_entry_point(module: ir.Module, name: str | None, *, to_run: bool = False) -> ir.Function:
    """With no name: the only compute entry point, or else the only one. Only compute ones suit `to_run`."""
    every = {entry.name: entry for entry in module.entry_points}
    compute = {key: entry for key, entry in every.items() if entry.stage == "compute"}
    allowed = compute if to_run else every
    if name is None and len(candidates := compute or allowed) == 1:
        return next(iter(candidates.values()))
    if isinstance(name, str) and name in allowed:
        return allowed[name]

    if every and (name in list(every) or (name is None and not allowed)):
        entry = every[name] if name else module.entry_points[0]
        problem = f"'{entry.name}' is a {entry.stage} entry point, which can be compiled but not run"
        raise CompileError.at(entry.span, f"{problem}: only @compute functions run")
    for function in module.functions:
        if function.name == name:
            raise CompileError.at(function.span, f"'{name}' is not an entry point")
    kind = "compute entry point" if to_run else "entry point"
    if not module.functions:
        problem = f"there is no {kind}: the shader is empty, or has only declarations"
    elif not allowed:
        others = "" if to_run else ", or with @vertex or @fragment"
        problem = f"there is no {kind}: mark a function with @compute and @workgroup_size{others}"
    elif name is None:
        problem = f"there are several {kind}s; choose one of {', '.join(allowed)}"
    else:
        hint = did_you_mean(str(name), allowed) or f"; choose one of {', '.join(allowed)}"
        problem = f"there is no entry point '{name}'{hint}"
    first = next(iter([*allowed.values(), *module.functions]), module)
    raise CompileError.at(first.span, problem)

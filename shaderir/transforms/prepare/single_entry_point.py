"""A SPIR-V module of ours holds one entry point, and only the variables that it uses."""

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.errors import did_you_mean
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.transforms.editing.blocks import remove_functions
from shaderir.transforms.registry import transform


@transform("single-entry-point")
def single_entry_point(module: ir.Module, *, entry_point: str | None = None) -> None:
    """Keeps one compute entry point, with the functions and variables that it uses. Overrides all stay."""
    kept = callees_first([_choose(module, entry_point)])
    used = root_values_used(module, kept)
    remove_functions(module, set(module.functions) - set(kept))
    for inst in module.root:
        if isinstance(inst, ir.Var) and inst not in used:
            inst.erase()


def _choose(module: ir.Module, name: str | None) -> ir.Function:
    compute = {function.name: function for function in module.functions if function.stage == "compute"}
    if name is None and len(compute) == 1:
        return next(iter(compute.values()))
    if isinstance(name, str) and name in compute:
        return compute[name]
    for function in module.functions:
        if function.name == name:
            kind = f"a {function.stage} entry point" if function.stage else "not an entry point"
            raise CompileError.at(function.span, f"'{name}' is {kind}; only @compute functions are compiled")
    if not module.functions:
        problem = "there is no compute entry point: the shader is empty, or has only declarations"
    elif not compute:
        problem = "there is no compute entry point: mark a function with @compute and @workgroup_size"
    elif name is None:
        problem = f"there are several compute entry points; choose one of {', '.join(compute)}"
    else:
        hint = did_you_mean(str(name), compute) or f"; choose one of {', '.join(compute)}"
        problem = f"there is no entry point '{name}'{hint}"
    first = next(iter([*compute.values(), *module.functions]), module)
    raise CompileError.at(first.span, problem)

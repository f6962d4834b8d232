"""A module's interface, in the types of JSON."""

from collections.abc import Mapping
from typing import Any

from shaderir.compiler import compile
from shaderir.core.errors import ArgumentError, Error, did_you_mean
from shaderir.core.layout import align_of, runtime_array, size_of, stride_of, struct_layout
from shaderir.core.stage_io import INTERPOLATED_SIDES, Datum, flattened
from shaderir.core.types import Array, Matrix, Sampler, Space, Struct, Texture, Type, parts_of
from shaderir.host.shader import Shader
from shaderir.ir import Constant, Function, Module, Override, Var
from shaderir.ir.nesting import walks_module
from shaderir.ir.texture_calls import sampled_pairs
from shaderir.ir.usage import callees_first, root_values_used

FORMAT_VERSION = 1
Record = dict[str, Any]


@walks_module
def reflect(module: Module, entry_point: str | None, overrides: Mapping[str, float]) -> Record:
    """docs/cli.md describes the fields."""
    functions = [function for function in module.entry_points if entry_point in (None, function.name)]
    if entry_point is not None and not functions:
        hint = did_you_mean(entry_point, [function.name for function in module.entry_points])
        raise ArgumentError(f"there is no entry point '{entry_point}'{hint}")
    settable = [inst for inst in module.root if isinstance(inst, Override) and not inst.derived]
    keys = {key for override in settable for key in (_key(override), str(override.name))}
    for key in sorted(overrides.keys() - keys):
        raise ArgumentError(f"there is no override '{key}'{did_you_mean(key, keys)}")
    bindings = [inst for inst in module.root if isinstance(inst, Var) and inst.type.space.is_bound]
    structs = {part for var in bindings for part in parts_of(var.type) if isinstance(part, Struct)}
    return {
        "version": FORMAT_VERSION,
        "entry_points": [
            _entry_point(module, function, bindings, settable, overrides) for function in functions
        ],
        "bindings": [_binding(var) for var in bindings],
        "structs": [_struct(struct) for struct in sorted(structs, key=str)],
        "overrides": [_override(override) for override in settable],
    }


def _entry_point(
    module: Module,
    function: Function,
    bindings: list[Var],
    settable: list[Override],
    given: Mapping[str, float],
) -> Record:
    used = root_values_used(module, callees_first([function]))
    overrides = [override for override in settable if override in used]
    variables = [inst for inst in module.root if isinstance(inst, Var) and inst in used]
    # Passes may have made variables of the inputs and outputs.
    inputs = flattened(function.parameters) + [v.datum for v in variables if v.type.space is Space.INPUT]
    outputs = flattened([function.result]) + [v.datum for v in variables if v.type.space is Space.OUTPUT]
    record: Record = {
        "name": function.name,
        "stage": function.stage,
        "inputs": [_datum(datum, f"{function.stage} input") for datum in inputs],
        "outputs": [_datum(datum, f"{function.stage} output") for datum in outputs],
        "bindings": [var.name for var in bindings if var in used],
        "sampled": [
            {"texture": texture.name, "sampler": sampler.name} for texture, sampler in sampled_pairs(function)
        ],
        "overrides": [override.name for override in overrides],
    }
    unset = [
        _key(one) for one in overrides if one.default is None and not {_key(one), one.name} & given.keys()
    ]
    try:
        # Features do not depend on an override's value, so any will do for one that has none yet.
        shader = compile(module, function.name, {**dict.fromkeys(unset, 1), **given})
    except Error:
        if not unset:
            raise
        shader = None
    if function.stage == "compute":
        record |= _workgroup(function, None if unset else shader)
    return record | {"features": shader and sorted(shader.features)}


def _workgroup(function: Function, shader: Shader | None) -> Record:
    """`shader` is None while an override has no value. The sizes that depend on one are then unknown."""
    source = shader or function
    return {
        "workgroup_size": [size if isinstance(size, int) else None for size in source.workgroup_size],
        "workgroup_memory": shader and shader.workgroup_memory,
        "subgroup_size": source.subgroup_size if isinstance(source.subgroup_size, int) else None,
    }


def _datum(datum: Datum, side: str) -> Record:
    """An input or output, with only the keys that mean something for it."""
    record: Record = {"name": datum.name, "type": str(datum.type)}
    if datum.builtin:
        record["builtin"] = datum.builtin
    else:
        record["location"] = datum.location
        if side in INTERPOLATED_SIDES:
            record["interpolation"], record["sampling"] = datum.interpolation
    if datum.builtin == "position":
        record["invariant"] = datum.invariant
    if datum.depth_mode:
        record["depth_mode"] = datum.depth_mode
    if datum.blend_src is not None:
        record["blend_src"] = datum.blend_src
    return record


def _key(override: Override) -> str:
    return str(override.name if override.id is None else override.id)


def _override(override: Override) -> Record:
    return {
        "name": override.name,
        "id": override.id,
        "type": str(override.type),
        "required": override.default is None,
        "default": override.default.value if isinstance(override.default, Constant) else None,
    }


def _binding(var: Var) -> Record:
    pointer, stored = var.type, var.type.store
    record: Record = {"name": var.name, "group": var.group, "binding": var.binding, "space": pointer.space}
    if isinstance(stored, Texture):
        return record | _texture(stored)
    record["access"] = pointer.access
    if isinstance(stored, Sampler):
        return record | {"type": str(stored), "kind": "sampler", "comparison": stored.comparison}
    return record | _layout(stored)


def _texture(texture: Texture) -> Record:
    return {
        "access": texture.access,
        "type": str(texture),
        "kind": texture.kind,
        "dimension": texture.dimension,
        "sample_type": str(texture.element),
        "multisampled": texture.multisampled,
        "format": texture.format,
    }


def _struct(struct: Struct) -> Record:
    members = zip(struct.members, struct_layout(struct).offsets, strict=True)
    listed = [{"name": member.name, "offset": offset, **_layout(member.type)} for member, offset in members]
    return {"name": struct.name, "size": size_of(struct), "align": align_of(struct), "members": listed}


def _layout(type_: Type) -> Record:
    record: Record = {"type": str(type_), "size": size_of(type_), "align": align_of(type_)}
    if isinstance(type_, Array | Matrix):
        record["stride"] = stride_of(type_)
    return record | {"runtime_sized": runtime_array(type_) is not None}

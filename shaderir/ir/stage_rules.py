"""The verifier's rules for entry points' inputs and outputs. Their substance is in `core.stage_io`."""

from collections.abc import Iterable, Sequence

from shaderir.core import stage_io
from shaderir.core.stage_io import BUILTIN_VARIABLES, EXECUTION_MODES, IR_BUILTIN_VALUES, BuiltinValue, Datum
from shaderir.core.types import VOID, Attribute, Space, Struct
from shaderir.ir.instructions import Var
from shaderir.ir.values import Function, IRError


def check_members(struct: Struct) -> None:
    members = [stage_io.datum_of(member) for member in struct.members]
    for member in members:
        _check_attributes(member, in_struct=True)
    _raise_first(stage_io.member_faults(members), members)


def check_signature(function: Function) -> None:
    declared = [*map(stage_io.datum_of, function.parameters), function.result]
    for datum in declared:
        if datum.attributes and not function.stage:
            raise IRError(f"only an entry point's inputs and outputs take {datum.attributes[0]}")
        _check_attributes(datum, in_struct=False)
    for mode in function.modes:
        widths = EXECUTION_MODES.get(mode.name)
        stages = ("fragment",) if mode.name == "EarlyFragmentTests" else stage_io.STAGES
        is_known = mode.arguments in [(bits,) for bits in widths] if widths else widths == mode.arguments
        if not is_known or function.stage not in stages:
            raise IRError(f"{mode} is not a mode of this kind of entry point")


def check_variable(var: Var) -> None:
    datum = var.datum
    if var.type.space.is_stage_io != (datum.builtin is not None or datum.arguments("location") is not None):
        raise IRError("input and output variables, and only those, have a builtin or a location")
    if not var.type.space.is_stage_io and var.attributes:
        raise IRError(f"only input and output variables take {var.attributes[0]}")
    if datum.builtin and var.type.space is Space.INPUT:
        # Whether a builtin is flat depends on the stage, so `check_entry_point` judges that.
        datum = datum._replace(attributes=tuple(one for one in var.attributes if one != stage_io.FLAT))
    _check_attributes(datum, in_struct=True, builtins=BUILTIN_VARIABLES)


def check_entry_point(function: Function, variables: Sequence[Var]) -> None:
    """`variables` are the input and output variables that the entry point uses, at any depth."""
    stage = str(function.stage)
    # Apart, since a pass may add a parameter for a builtin that an earlier one has made a variable of.
    _check_side(f"{stage} input", stage_io.flattened(function.parameters))
    _check_side(f"{stage} input", [var.datum for var in variables if var.type.space is Space.INPUT])
    outputs = stage_io.flattened([function.result])
    outputs += [var.datum for var in variables if var.type.space is Space.OUTPUT]
    if stage != "compute":
        _check_side(f"{stage} output", outputs)
    if message := stage_io.result_fault(stage, outputs):
        raise IRError(message)
    for var in variables:
        side = f"{stage} {var.type.space}"
        if set(var.attributes) != set(wanted := stage_io.variable_attributes(side, var.datum)):
            raise IRError(f"as a {side}, the variable '{var.name}' takes just {' '.join(map(str, wanted))}")


def _check_side(side: str, data: Sequence[Datum]) -> None:
    _raise_first(stage_io.side_faults(side, data, BUILTIN_VARIABLES), data)


def _raise_first(faults: Iterable[stage_io.Fault], data: Sequence[Datum]) -> None:
    for fault in faults:
        name = data[fault.position].name
        raise IRError(fault.message.format(f"'{name}'" if name else "a value with no name"))


def _check_attributes(
    datum: Datum, *, in_struct: bool, builtins: dict[str, BuiltinValue] = IR_BUILTIN_VALUES
) -> None:
    for attribute in datum.attributes:
        if not _is_well_formed(attribute, builtins) or datum.type is VOID:
            raise IRError(f"{attribute} is not an attribute of an input or an output")
    if len({attribute.name for attribute in datum.attributes}) < len(datum.attributes):
        raise IRError("an input or output has each attribute at most once")
    for fault in stage_io.attribute_faults(datum, in_struct=in_struct, builtins=builtins):
        raise IRError(fault.message)


def _is_well_formed(attribute: Attribute, builtins: dict[str, BuiltinValue]) -> bool:
    match attribute:
        case Attribute("invariant", ()):
            return True
        case Attribute("location" | "blend_src", (number,)):
            return type(number) is int and 0 <= number < 2**32
        case Attribute("builtin", (name, *modes)):
            return name in builtins and len(modes) < 2 and all(mode in stage_io.DEPTH_MODES for mode in modes)
        case Attribute("interpolate", (str(kind), *sampling)) if kind in stage_io.SAMPLINGS:
            return len(sampling) < 2 and all(word in stage_io.SAMPLINGS[kind] for word in sampling)
    return False

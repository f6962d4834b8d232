"""Writes the module's scope: names, overrides, variables and directives."""

from shaderir.core.errors import ArgumentError
from shaderir.core.layout import round_up, size_of, stride_of, struct_layout
from shaderir.core.limits import SOURCE_LENGTH
from shaderir.core.types import Array, Attribute, Pointer, Space, Struct, Type, parts_of
from shaderir.ir import instructions as ir
from shaderir.ir import verify
from shaderir.ir.nesting import walks_module
from shaderir.ir.usage import defined_values
from shaderir.ir.values import Block, Constant, Function, Instruction, Module, Value
from shaderir.wgsl_emit import syntax
from shaderir.wgsl_emit.control import FunctionWriter
from shaderir.wgsl_emit.expressions import ExpressionWriter
from shaderir.wgsl_emit.names import Names, is_valid
from shaderir.wgsl_emit.refusals import refuse_what_wgsl_lacks
from shaderir.wgsl_emit.spelling import Speller
from shaderir.wgsl_emit.statements import lay_out
from shaderir.wgsl_emit.syntax import Expr, inexpressible
from shaderir.wgsl_emit.usage import Effects, short_circuit

DAWNS_NAMES = {  # Subgroup matrices are not in the standard yet, and browsers know them only by these names.
    "subgroup_matrix": "chromium_experimental_subgroup_matrix",
    "subgroup_matrix_uniformity": "chromium.subgroup_matrix_uniformity",
}


@walks_module
def to_wgsl(module: Module) -> str:
    """Valid WGSL with the module's meaning, names and interface, or a CompileError where there is none."""
    if not isinstance(module, Module):
        raise ArgumentError(f"to_wgsl takes a module from shaderir.parse, not {type(module).__name__}")
    verify(module)
    refuse_what_wgsl_lacks(module)
    writer = ModuleWriter(module, Names())
    text = writer.write()
    # A user's `length` or `min` keeps its name, unless the text turns out to need WGSL's own.
    needed = writer.speller.predeclared
    return ModuleWriter(module, Names(needed)).write() if needed & writer.speller.names.ever else text


@walks_module
def extensions_of(module: Module) -> set[str]:
    """The extensions that the module's WGSL has to enable."""
    writer = ModuleWriter(module, Names())
    writer.write()
    return {name for name in writer.speller.enables if name}


class ModuleWriter(ExpressionWriter):
    """Override-expressions have no statements to live in, so each is spelt out wherever it is used."""

    def __init__(self, module: Module, names: Names) -> None:
        overrides = [inst for inst in module.root if isinstance(inst, ir.Override) and not inst.derived]
        self.module = module
        self.by_name: list[Function | Instruction] = [*module.entry_points, *overrides]
        self.bindings = [i for i in module.root if isinstance(i, ir.Var) and i.type.space.is_bound]
        super().__init__(self.make_speller(names, [str(i.name) for i in (*self.by_name, *self.bindings)]))
        self.spelt: dict[Value | Function, Expr] = {}
        self.declarations: list[str] = []

    def make_speller(self, names: Names, kept: list[str]) -> Speller:
        return Speller(names, kept)

    def write(self) -> str:
        module, speller = self.module, self.speller
        self.choose_names()
        self.block(module.root)
        effects = Effects(module)
        functions = [self.function(function, effects) for function in module.functions]
        directives = [
            f"enable {DAWNS_NAMES.get(name, name)};" for name in sorted(filter(None, speller.enables))
        ]
        directives += [f"requires {name};" for name in sorted(filter(None, speller.requires))]
        directives += [
            f"diagnostic(off, {DAWNS_NAMES.get(rule, rule)});" for rule in sorted(module.relaxed_rules)
        ]
        groups = ["\n".join(directives), *speller.structs, "\n".join(speller.definitions)]
        return "\n\n".join(filter(None, [*groups, "\n".join(self.declarations), *functions])) + "\n"

    def choose_names(self) -> None:
        """Names that the host relies on are chosen first, as they may not change."""
        module, names = self.module, self.speller.names
        for named in self.by_name:
            name = named.name or ""
            if name in names.live or not is_valid(name):
                cause = "the shader needs for something else" if is_valid(name) else "is not an identifier"
                raise inexpressible(f"an entry point or override named {name!r}, which {cause}", named.span)
            self.spelt[named] = Expr(names.fresh(name), runtime=False)
        variables = [inst for inst in module.root if isinstance(inst, ir.Var)]
        others: list[Function | Instruction] = [*self.bindings, *variables, *module.functions]
        for other in others:
            if other not in self.spelt:
                self.spelt[other] = Expr(names.fresh(other.name or "v"))
        types = [value.type for value in defined_values(module)]
        types += [operand.type for inst in module.walk() for operand in inst.operands]
        types += [function.return_type for function in module.functions]
        for type_ in dict.fromkeys(types):
            self.name_structs(type_)

    def name_structs(self, type_: Type) -> None:
        if isinstance(type_, Array | Pointer):
            self.name_structs(type_.element if isinstance(type_, Array) else type_.store)
        elif isinstance(type_, Struct) and type_ not in self.speller.struct_names:
            self.speller.struct_names[type_] = self.speller.names.fresh(type_.name)
            for member in type_.members:
                self.name_structs(member.type)

    def operand(self, value: Value) -> Expr:
        if isinstance(value, Constant):
            return self.speller.constant(value, _refuse_bits)
        if isinstance(value.type, Pointer):
            raise inexpressible("a pointer outside a function")
        return self.spelt[value]

    def at_run_time(self, expr: Expr, value: Value) -> Expr:
        return expr

    def block(self, block: Block) -> None:
        for inst in block:
            if isinstance(inst, ir.Override):
                self.override(inst)
            elif isinstance(inst, ir.Var):
                self.variable(inst)
            elif isinstance(inst, ir.If):
                self.remember(inst, self.choice(inst))
            elif isinstance(inst, ir.Let):
                self.remember(inst, self.operand(inst.operand))
            elif not isinstance(inst, ir.Yield):
                self.remember(inst, self.expression(inst))

    def remember(self, inst: Instruction, expr: Expr) -> None:
        if len(expr.text) > SOURCE_LENGTH:
            raise inexpressible(f"this override-expression in {SOURCE_LENGTH:,} characters", inst.span)
        self.spelt[inst.results[0] if inst.results else inst] = expr
        for operand in inst.operands:
            if len(operand.uses) == 1 and not isinstance(operand, ir.Override):
                del self.spelt[operand]  # A long sum would keep the text of every partial sum.

    def choice(self, inst: ir.If) -> Expr:
        operator = short_circuit(inst)
        if operator is None:
            raise inexpressible("an 'if' outside a function, other than && and ||", inst.span)
        block = inst.then if operator == "&&" else inst.otherwise
        self.block(block)
        assert block.last is not None
        return syntax.binary(operator, self.operand(inst.condition), self.operand(block.last.operands[0]))

    def override(self, inst: ir.Override) -> None:
        default = None if inst.default is None else self.operand(inst.default)
        if inst.derived and default:
            self.spelt[inst] = default
        else:
            number = "" if inst.id is None else f"@id({inst.id}) "
            self.declare(f"{number}override", inst, inst.type, default)
        self.speller.counts[str(inst.name)] = self.spelt[inst]

    def variable(self, inst: ir.Var) -> None:
        stored = inst.type.store
        if isinstance(stored, Array) and isinstance(stored.count, str) and stored not in self.speller.types:
            passed = [p.type for function in self.module.functions for p in function.parameters]
            if inst.type in passed:  # Two spellings of a count that is an expression are two types.
                self.speller.alias(stored, f"{self.spelt[inst].text}_type")
        if inst.type.space is Space.UNIFORM and any(map(_needs_standard_layout, parts_of(stored))):
            self.speller.requires.add("uniform_buffer_standard_layout")
        slot = self.speller.attributes(_slot(inst))
        first = None if inst.initializer is None else self.operand(inst.initializer)
        memory = "" if inst.type.space is Space.HANDLE else f"<{', '.join(self.speller.memory(inst.type))}>"
        self.declare(f"{slot}var{memory}", inst, stored, first)

    def declare(self, head: str, inst: Instruction, type_: Type, first: Expr | None) -> None:
        rest = f" = {first.text}" if first else ""
        self.declarations.append(f"{head} {self.spelt[inst].text}: {self.speller.type(type_)}{rest};")

    def function(self, function: Function, effects: Effects) -> str:
        spaces = {p.type.space for p in function.parameters if isinstance(p.type, Pointer)}
        calls = [inst for inst in function.walk() if isinstance(inst, ir.Call)]
        parts = [a for call in calls for a in call.operands if isinstance(a.type, Pointer) and ir.path_of(a)]
        if parts or spaces - {Space.FUNCTION, Space.PRIVATE}:
            self.speller.requires.add("unrestricted_pointer_parameters")
        lines = self.function_attributes(function)
        lay_out([FunctionWriter(function, self.speller, effects, self.spelt).write()], lines)
        return "\n".join(lines)

    def function_attributes(self, function: Function) -> list[str]:
        """The line above an entry point; no line for another function."""
        lines = [f"@{function.stage}"] if function.stage else []
        if sizes := list(function.workgroup_size):
            while sizes[1:] and sizes[-1] == 1:
                sizes.pop()
            lines[0] += " " + syntax.call("@workgroup_size", [self.speller.count(n) for n in sizes]).text
        if function.subgroup_size is not None:
            self.speller.enables.add("subgroup_size_control")
            lines[0] += " " + syntax.call("@subgroup_size", [self.speller.count(function.subgroup_size)]).text
        return lines


def _slot(var: ir.Var) -> list[Attribute]:
    numbers = {"group": var.group, "binding": var.binding}
    return [Attribute(name, (number,)) for name, number in numbers.items() if number is not None]


def _refuse_bits(_: Expr) -> Expr:
    raise inexpressible("an infinity or a NaN outside a function")


def _needs_standard_layout(type_: Type) -> bool:
    """Whether the type breaks the rule that arrays and structs in a uniform buffer are aligned to 16."""
    if not isinstance(type_, Struct):
        return isinstance(type_, Array) and stride_of(type_) % 16 != 0
    least = 0
    for member, offset in zip(type_.members, struct_layout(type_).offsets, strict=True):
        if offset < least or (isinstance(member.type, Array | Struct) and offset % 16):
            return True
        least = offset + round_up(size_of(member.type), 16) * isinstance(member.type, Struct)
    return False

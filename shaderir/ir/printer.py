"""Prints a module as IR text; docs/ir.md describes the format."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shaderir.core import constants
from shaderir.core.constants import Data
from shaderir.core.diagnostics import Span
from shaderir.core.types import (
    BOOL,
    SUFFIXED,
    VOID,
    Array,
    Pointer,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    element_type,
)
from shaderir.ir import instructions as ir
from shaderir.ir.nesting import walks_module
from shaderir.ir.usage import defined_values, values_in
from shaderir.ir.values import Block, Constant, Function, Instruction, Module, Parameter, Value

Spellings = dict[Value, tuple[str | None, str]]  # A value's name, and how it was spelt under that name.

FORMAT_VERSION = 1
SUFFIXES = {scalar.name: suffix for suffix, scalar in SUFFIXED.items()}
_LONGEST_INLINE_CONSTANT = 200
_MAX_INDENT = 64  # Deeper blocks are not indented further, so the text stays linear in the module.

MNEMONICS: dict[type[Instruction], str] = {
    ir.Access: "access",
    ir.Swizzle: "swizzle",
    ir.Construct: "construct",
    ir.Convert: "convert",
    ir.Bitcast: "bitcast",
    ir.Let: "let",
    ir.Mention: "mention",
    ir.Var: "var",
    ir.Override: "override",
    ir.Load: "load",
    ir.Store: "store",
    ir.Call: "call",
    ir.Builtin: "builtin",
    ir.Intrinsic: "spirv",
    ir.Discard: "discard",
    ir.If: "if",
    ir.Switch: "switch",
    ir.Loop: "loop",
    ir.Return: "return",
    ir.Unreachable: "unreachable",
    ir.Yield: "yield",
    ir.Break: "break",
    ir.Continue: "continue",
    ir.Next: "next",
    ir.BreakIf: "break_if",
}


def print_module(module: Module, memory: Spellings | None = None) -> str:
    return "".join(f"{text}\n" for text, _ in print_lines(module, memory))


@walks_module
def print_lines(module: Module, memory: Spellings | None = None) -> list[tuple[str, Span | None]]:
    """Each line of the text, with the source that it came from.

    Prints that share a `memory` spell a value alike, so that a diff of them shows only what has changed.
    """
    if memory is None:
        return _Printer({}).module(module)
    values = defined_values(module)
    printer = _Printer({v: memory[v][1] for v in values if v in memory and memory[v][0] == v.name})
    lines = printer.module(module)
    memory.clear()
    memory.update({value: (value.name, printer.spellings.get(value, "")[1:]) for value in values})
    return lines


def _quoted(name: str) -> str:
    """A pass may give a value any name, so those that are not identifiers go in quotes."""
    return name if name.isidentifier() else _in_quotes(name)


def _in_quotes(name: str) -> str:
    printable = "".join([letter if letter.isprintable() else "\ufffd" for letter in name])
    return '"' + printable.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _count(count: int | str) -> str:
    return f"%{_quoted(count)}" if isinstance(count, str) else str(count)


class _Names:
    """Unique spellings: `x`, then `x.1`; bare numbers for what has no name."""

    def __init__(self, outer: "_Names | None" = None) -> None:
        self.outer_counts = outer.counts if outer else {}
        self.counts: dict[str | None, int] = {}

    def fresh(self, name: str | None) -> str:
        name = _quoted(name) if name else None
        count = self.counts.get(name) or self.outer_counts.get(name, 0)
        self.counts[name] = count + 1
        if name is None:
            return str(count + 1)
        return f"{name}.{count}" if count else name


class _Printer:
    def __init__(self, kept: dict[Value, str]) -> None:
        self.kept = kept
        # A new value must avoid the kept spellings that it could meet. For one in the root block that is all
        # of them, and for one in a function those of the root block and of that function.
        self.taken_in_root = {""}
        self.taken = set(kept.values())
        self.lines: list[tuple[str, Span | None]] = []
        self.declarations: list[tuple[str, Span | None]] = []
        self.names = _Names()
        self.spellings: dict[Value | Function, str] = {}
        self.struct_names = _Names()
        self.types: dict[Type, str] = {}
        self.constants: dict[Constant, str] = {}
        self.tables = 0

    def module(self, module: Module) -> list[tuple[str, Span | None]]:
        if module.root.first:
            self.line(0, "")
            self.block(module.root, 0)
        module_names, function_names = self.names, _Names()
        self.spellings.update(
            {function: function_names.fresh(function.name) for function in module.functions}
        )
        self.taken_in_root.update(self.kept_in(module.root))
        for function in module.functions:
            self.names, self.taken = _Names(module_names), self.kept_in(function.body)
            self.function(function)
        header = [
            f"shaderir {FORMAT_VERSION}",
            *(f"relax {_quoted(rule)}" for rule in sorted(module.relaxed_rules)),
        ]
        return [*((text, None) for text in header), *self.declarations, *self.lines]

    def kept_in(self, block: Block) -> set[str]:
        return (
            {self.kept[value] for value in values_in([block]) if value in self.kept} if self.kept else set()
        )

    def line(self, depth: int, text: str, span: Span | None = None) -> None:
        self.lines.append(("  " * min(depth, _MAX_INDENT) + text, span))

    def type(self, type_: Type) -> str:
        if type_ not in self.types:
            self.types[type_] = self.spell(type_)
        return self.types[type_]

    def spell(self, type_: Type) -> str:
        match type_:
            case Array(element, count, laid_out):
                size = "" if count is None else f", {_count(count)}"
                return f"{'laid_out ' * laid_out}array<{self.type(element)}{size}{type_.layout_attributes}>"
            case SubgroupMatrix(role, element):
                return f"subgroup_matrix_{role}<{element}, {', '.join(map(_count, type_.sides))}>"
            case Pointer(store=store):
                return str(type_.to(VOID)).replace(str(VOID), self.type(store))
            case Struct():
                return self.declare(type_)
        return str(type_)

    def declare(self, struct: Struct) -> str:
        members = []
        for member in struct.members:
            given = {"align": member.align, "size": member.size, "offset": member.offset}
            layout = [f"@{key}({number})" for key, number in given.items() if number is not None]
            members.append(
                _spaced(f"  {_quoted(member.name)}:", self.type(member.type), *layout, *member.attributes)
            )
        name = "$" + self.struct_names.fresh(struct.name)
        lines = ["", f"{'laid_out ' * struct.laid_out}struct {name} {{", *members, "}"]
        self.declarations += [(text, None) for text in lines]
        return name

    def define(self, value: Value) -> str:
        spelling = self.kept.get(value, "")
        while value not in self.kept and (spelling in self.taken or spelling in self.taken_in_root):
            spelling = self.names.fresh(value.name)
        self.spellings[value] = f"%{spelling}"
        attributes = value.attributes if isinstance(value, Parameter) else ()
        return _spaced(f"{self.spellings[value]}:", self.type(value.type), *attributes)

    def value(self, value: Value) -> str:
        if isinstance(value, Constant):
            return self.constants.get(value) or self.first_use(value)
        return self.spellings.get(value) or f"%<undefined {value.name or 'value'}>"

    def first_use(self, constant: Constant) -> str:
        """A long table is declared once, so that the text stays linear in the module."""
        text = self.constant(constant.type, constant.data)
        if isinstance(constant.data, tuple) and len(text) > _LONGEST_INLINE_CONSTANT:
            self.tables += 1
            self.declarations += [("", None), (f"const #{self.tables} = {text}", None)]
            text = f"#{self.tables}"
        self.constants[constant] = text
        return text

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join([self.value(value) for value in values])

    def constant(self, type_: Type, data: Data) -> str:
        if isinstance(type_, Scalar):
            assert isinstance(data, np.ndarray)
            return scalar_literal(type_, data)
        if data is None or constants.is_zero(data):
            return f"{self.type(type_)}()"
        if isinstance(data, np.ndarray) and Constant(type_, data).value is not None:
            return f"{type_}({scalar_literal(type_.element, data.flat[0])})"  # type: ignore[attr-defined]
        parts = [
            self.constant(element_type(type_, index), constants.element(type_, data, index))
            for index in range(len(data))
        ]
        return f"{self.type(type_)}({', '.join(parts)})"

    def function(self, function: Function) -> None:
        self.line(0, "")
        if function.stage:
            sizes = ", ".join(map(_count, function.workgroup_size))
            attributes = [f"@{function.stage}", sizes and f"@workgroup_size({sizes})"]
            if function.subgroup_size is not None:
                attributes.append(f"@subgroup_size({_count(function.subgroup_size)})")
            self.line(0, _spaced(*attributes, *function.modes), function.span)
        parameters = ", ".join([self.define(parameter) for parameter in function.parameters])
        result = "" if function.return_type is VOID else f"-> {self.type(function.return_type)}"
        head = f"fn {self.spellings[function]}({parameters})"
        self.line(0, _spaced(head, result, *function.return_attributes, "{"), function.span)
        self.block(function.body, 1)
        self.line(0, "}")

    def block(self, block: Block, depth: int) -> None:
        for inst in block:
            defined: Sequence[Value] = inst.results if inst.type is VOID else (inst,)
            left = ", ".join([self.define(value) for value in defined])
            self.line(depth, _spaced(left and f"{left} =", self.operation(inst)), inst.span)
            if inst.blocks:
                self.nested(inst, depth)

    def operation(self, inst: Instruction) -> str:
        operands = self.values(inst.operands)
        if isinstance(inst, ir.Binary | ir.Unary):
            return f"{inst.op.value} {operands}"
        mnemonic = MNEMONICS[type(inst)]
        match inst:
            case ir.Swizzle(components=components):
                return f"{mnemonic} {operands}, {''.join('xyzw'[index] for index in components)}"
            case ir.Var() | ir.Override():
                return _spaced(mnemonic, operands, *_declaration_attributes(inst))
            case ir.Call(callee):
                return f"{mnemonic} {self.spellings.get(callee, callee.name)}({operands})"
            case ir.Builtin(name, template=template):
                word = _in_quotes if name == "print" else _quoted  # A label may be the name of a type.
                listed = ", ".join([word(t) if isinstance(t, str) else self.type(t) for t in template])
                return f"{mnemonic} {name}{listed and f'<{listed}>'}({operands})"
            case ir.Intrinsic(opcode):
                return f"{mnemonic} {opcode}({operands})"
            case ir.Loop(initial, body):
                pairs = zip(body.parameters, initial, strict=False)
                listed = ", ".join([f"{self.define(name)} = {self.value(value)}" for name, value in pairs])
                return _spaced(mnemonic, listed and f"({listed})", "{")
            case ir.BreakIf(condition, next_values, exit_values):
                lists = (("next", next_values), ("exit", exit_values))
                listed = " ".join(f"{word}({self.values(values)})" for word, values in lists if values)
                return _spaced(mnemonic, self.value(condition), listed)
        return _spaced(mnemonic, operands, "{" * bool(inst.blocks))

    def nested(self, inst: Instruction, depth: int) -> None:
        if isinstance(inst, ir.Switch):
            for case, block in zip(inst.cases, inst.blocks, strict=True):
                selectors = ", ".join("default" if value is None else str(value) for value in case)
                self.line(depth + 1, f"case {selectors} {{", inst.span)
                self.block(block, depth + 2)
                self.line(depth + 1, "}")
        else:
            first, second = inst.blocks
            self.block(first, depth + 1)
            idle = isinstance(second.first, ir.Yield | ir.Next) and not second.first.operands
            if second.parameters or not idle:
                listed = ", ".join([self.define(parameter) for parameter in second.parameters])
                word = "else" if isinstance(inst, ir.If) else "continuing"
                self.line(depth, _spaced("}", word, listed and f"({listed})", "{"), inst.span)
                self.block(second, depth + 1)
        self.line(depth, "}")


def _declaration_attributes(inst: ir.Var | ir.Override) -> list[str]:
    if isinstance(inst, ir.Override):
        return ["@derived"] * inst.derived + [f"@id({inst.id})"] * (inst.id is not None)
    slot = [
        f"@{name}({n})" for name, n in (("group", inst.group), ("binding", inst.binding)) if n is not None
    ]
    return [*slot, *map(str, inst.attributes)] + ["@aliased"] * inst.aliased + ["@unzeroed"] * inst.unzeroed


def scalar_literal(type_: Scalar, data: ArrayLike) -> str:
    number: Any = np.asarray(data)[()]
    if type_ is BOOL:
        return "true" if number else "false"
    if not type_.is_float:
        return f"{number}{SUFFIXES[type_.name]}" if type_.name in SUFFIXES else f"{type_}({number})"
    if not np.isfinite(number):
        return f"{type_}({int.from_bytes(number.tobytes(), 'little'):#x})"
    ordinary = number == 0 or 1e-4 <= abs(float(number)) < 1e16
    spell = np.format_float_positional if ordinary else np.format_float_scientific
    text = spell(number, trim="0")
    # Readers go by way of a double, and rounding twice takes a few shortest spellings to a neighbour.
    return (text if type_.dtype.type(float(text)) == number else repr(float(number))) + SUFFIXES[type_.name]


def _spaced(*parts: object) -> str:
    return " ".join([str(part) for part in parts if part])

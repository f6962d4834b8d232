"""Reads declarations, functions and instructions. What the text means is left to the verifier."""

from collections.abc import Callable
from typing import Any

from shaderir.core.diagnostics import CompileError, Source, Span
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.headroom import LARGE_TEXT, Headroom
from shaderir.core.operators import UNARY_OPS, Op
from shaderir.core.stage_io import IO_ATTRIBUTES, STAGES
from shaderir.core.types import I64, U64, VOID, Attribute, Pointer, Type
from shaderir.ir import instructions as ir
from shaderir.ir.printer import FORMAT_VERSION, MNEMONICS
from shaderir.ir.reader.cursor import END, quote
from shaderir.ir.reader.types import U32_MAX, TypeReader
from shaderir.ir.values import Block, Function, Instruction, IRError, Module, Parameter, Value
from shaderir.ir.verifier import verify

MAX_CHARACTERS = 32 * 2**20
MAX_BLOCK_DEPTH = 4000

_OPERATIONS: dict[str, Op | type[Instruction]] = {op.value: op for op in Op}
_OPERATIONS |= {mnemonic: kind for kind, mnemonic in MNEMONICS.items()}
_STAGES = {stage: stage for stage in STAGES}


def read_module(text: str, path: str = "<ir>") -> Module:
    """The verified module that the text describes, or a located CompileError."""
    if not isinstance(text, str):
        raise ArgumentError(f"IR text is a str, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        message = f"the IR text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}"
        raise CompileError.at(Span(Source(text[:80], str(path)), 0, 0), message)
    source = Source(text, str(path))
    with Headroom(large=len(text) > LARGE_TEXT) as headroom:
        module = _Reader(source, headroom).read()
    module.span = Span(source, 0, 0)
    try:
        verify(module)
    except IRError as error:
        raise CompileError.at(error.span or module.span, error.message) from None
    return module


class _Reader(TypeReader):
    def __init__(self, source: Source, headroom: Headroom) -> None:
        super().__init__(source, headroom)
        self.module = Module()
        self.values: dict[str, Value] = {}
        self.functions: dict[str, Function] = {}
        self.undefined: dict[str, Span] = {}  # Functions that have been called, and not yet seen.

    def read(self) -> Module:
        self.header()
        while self.next_line():
            if self.accept("relax"):
                self.module.relaxed_rules.add(self.name())
            elif self.accept("const"):
                self.table()
            elif self.token in ("struct", "laid_out"):
                self.struct()
            elif self.token in ("fn", "@"):
                self.function()
            elif self.token.startswith("%") or self.token in _OPERATIONS:
                self.instruction(self.module.root)
            else:
                raise self.expected("a struct, a function or a value's definition")
        for spelling, span in self.undefined.items():
            hint = did_you_mean(spelling, self.functions.keys() - self.undefined.keys())
            raise CompileError.at(span, f"there is no function {quote(spelling)}{hint}")
        return self.module

    def header(self) -> None:
        if not (self.next_line() and self.accept("shaderir")):
            raise self.error(f"IR text starts with the line 'shaderir {FORMAT_VERSION}'")
        if (version := self.integer(0, U32_MAX)) != FORMAT_VERSION:
            message = f"the IR text has version {version}, and this shaderir reads version {FORMAT_VERSION}"
            raise self.error(message + "; upgrade shaderir" * (version > FORMAT_VERSION), 1)

    def table(self) -> None:
        if not (self.token.startswith("#") and self.token[1:].isdigit()) or self.token in self.values:
            raise self.expected("a number that no other constant has, as in '#1'")
        spelling = self.take()
        self.expect("=")
        self.values[spelling] = self.constant()

    def function(self) -> None:
        stage, sizes, subgroup_size, modes = None, [], None, {}
        if self.accept("@"):
            stage = self.choice("'compute', 'vertex' or 'fragment'", _STAGES)
            if self.accept_attribute("workgroup_size"):
                sizes = self.enclosed(self.count)
            if self.accept_attribute("subgroup_size"):
                self.expect("(")
                subgroup_size = self.count()
                self.expect(")")
            modes = self.attributes()
            if not self.token:
                self.next_line()
        self.expect("fn")
        if self.token in self.functions and self.undefined.pop(self.token, None) is None:
            raise self.error(f"the function {quote(self.token)} is defined twice")
        function = self.named_function()
        function.stage, function.workgroup_size, function.span = stage, tuple(sizes), self.line_span()
        function.subgroup_size, function.modes = subgroup_size, tuple(modes.values())
        outer = len(self.values)
        for parameter in self.enclosed(self.parameter):
            function.body.add_parameter(parameter)
        if self.accept("->"):
            function.return_type = self.type()
            function.return_attributes = tuple(self.attributes().values())
        self.block(function.body)
        while len(self.values) > outer:
            self.values.popitem()
        self.module.functions.append(function)

    def accept_attribute(self, name: str) -> bool:
        return (
            self.tokens[self.index : self.index + 2] == ["@", name] and self.accept("@") and self.accept(name)
        )

    def named_function(self) -> Function:
        spelling, name = self.token, self.name()
        if spelling not in self.functions:
            self.functions[spelling] = Function(name)
        return self.functions[spelling]

    def block(self, block: Block) -> None:
        """From its opening brace to its closing one."""
        self.depth += 1
        if self.depth > MAX_BLOCK_DEPTH:
            raise self.error(f"blocks nest more than {MAX_BLOCK_DEPTH:,} deep")
        self.reach_type_depth(self.deepest_type)
        opening = self.open()
        while self.line_within(opening):
            self.instruction(block)
        self.depth -= 1

    def open(self) -> Span:
        self.expect("{")
        return self.line_span()

    def line_within(self, opening: Span) -> bool:
        if not self.next_line():
            raise CompileError.at(opening, "this block is never closed")
        return not self.accept("}")

    def definition(self) -> tuple[str, str | None, Type]:
        """A value's spelling, name and type."""
        spelling = self.token
        if spelling in self.values:
            raise self.error(f"{quote(spelling)} is defined twice")
        name = None
        if spelling.startswith("%") and spelling[1:].isdigit():
            self.take()
        else:
            name = self.name("%")
        self.expect(":")
        return spelling, name, self.type()

    def parameter(self) -> Parameter:
        spelling, name, type_ = self.definition()
        self.values[spelling] = parameter = Parameter(type_, name, tuple(self.attributes().values()))
        return parameter

    def value(self) -> Value:
        if self.token in self.values:
            return self.values[self.take()]
        if self.token.startswith(("%", "#")):
            near = did_you_mean(self.token, list(self.values)[-1000:])
            raise self.error(f"{quote(self.token)} is not defined before this{near}")
        return self.constant()

    def operands(self) -> list[Value]:
        return [] if self.token in (END, "@") else self.separated(self.value)

    def instruction(self, block: Block) -> None:
        span = self.line_span()
        defined = []
        if self.token.startswith("%"):
            defined = self.separated(self.definition)
            self.expect("=")
        word = self.token
        kind = self.choice("an instruction", _OPERATIONS)
        type_ = defined[0][2] if defined else VOID
        inst: Instruction
        if isinstance(kind, Op):
            inst = self.operator(kind, type_)
        elif kind in _SYNTAX:
            inst = _SYNTAX[kind](self, type_)
        elif issubclass(kind, ir.Terminator):
            inst = kind(self.operands())
        else:
            inst = kind(type_, self.operands())
        inst.span = span
        block.insert(inst)
        if len(defined) > 1 and not inst.blocks:
            raise CompileError.at(span, f"'{word}' gives one value at most")
        if defined and isinstance(inst, ir.Terminator):
            raise CompileError.at(span, f"'{word}' gives no value")
        for spelling, name, type_ in defined:
            value = inst.add_result(type_) if isinstance(inst, ir.Control) else inst
            value.name = name
            if self.values.setdefault(spelling, value) is not value:
                raise CompileError.at(span, f"{quote(spelling)} is defined twice")

    def operator(self, op: Op, type_: Type) -> Instruction:
        first = self.value()
        if op in UNARY_OPS.values():
            return ir.Unary(type_, op, first)
        self.expect(",")
        return ir.Binary(type_, op, first, self.value())

    def swizzle(self, type_: Type) -> Instruction:
        base = self.value()
        self.expect(",")
        if not self.token or self.token.strip("xyzw"):
            raise self.expected("components, as in 'xzy'")
        return ir.Swizzle(type_, base, ["xyzw".index(letter) for letter in self.take()])

    def var(self, type_: Type) -> Instruction:
        if not isinstance(type_, Pointer):
            raise self.error(f"a variable's type is a pointer, not {type_}", 0)
        inst = ir.Var(type_)
        inst.set_operands(self.operands())
        given = self.attributes()
        inst.group, inst.binding = self.setting(given, "group", int), self.setting(given, "binding", int)
        inst.attributes = tuple(given.pop(name) for name in list(given) if name in IO_ATTRIBUTES)
        inst.unzeroed = given.pop("unzeroed", None) is not None
        inst.aliased = given.pop("aliased", None) is not None
        self.refuse(given, "a variable")
        return inst

    def override(self, type_: Type) -> Instruction:
        inst = ir.Override(type_, "")
        inst.set_operands(self.operands())
        given = self.attributes()
        inst.id, inst.derived = self.setting(given, "id", int), given.pop("derived", None) is not None
        self.refuse(given, "an override")
        return inst

    def refuse(self, attributes: dict[str, Attribute], what: str) -> None:
        for name in attributes:
            raise self.error(f"{what} has no attribute {quote('@' + name)}", self.tokens.index("@"))

    def call(self, type_: Type) -> Instruction:
        if self.token not in self.functions:
            self.undefined[self.token] = self.span()
        inst = ir.Call(self.named_function(), self.enclosed(self.value))
        inst.type = type_
        return inst

    def builtin(self, type_: Type) -> Instruction:
        name = self.name()
        template: list[Type | str] = []
        if self.accept("<"):
            template = self.separated(lambda: self.type() if self.at_type() else self.name())
            self.expect(">")
        return ir.Builtin(type_, name, self.enclosed(self.value), tuple(template))

    def intrinsic(self, type_: Type) -> Instruction:
        return ir.Intrinsic(type_, self.name(), self.enclosed(self.value))

    def break_if(self, _: Type) -> Instruction:
        operands = [self.value()]
        for word in ("next", "exit"):
            operands += self.enclosed(self.value) if self.accept(word) else []
        return ir.BreakIf(operands)

    def if_(self, _: Type) -> Instruction:
        inst = ir.If(self.value())
        self.two_blocks(inst, "else", ir.Yield())
        return inst

    def loop(self, _: Type) -> Instruction:
        inst = ir.Loop()

        def carried() -> None:
            inst.body.add_parameter(self.parameter())
            self.expect("=")
            inst.append_operand(self.value())

        if self.token == "(":
            self.enclosed(carried)
        self.two_blocks(inst, "continuing", ir.Next())
        return inst

    def two_blocks(self, inst: ir.Control, word: str, implied: ir.Terminator) -> None:
        """The second block may be left out where it holds only the `implied` terminator."""
        first, second = inst.blocks
        implied.span = self.line_span()
        self.block(first)
        if not self.accept(word):
            second.insert(implied)
            return
        for parameter in self.enclosed(self.parameter) if self.token == "(" else ():
            second.add_parameter(parameter)
        self.block(second)

    def switch(self, _: Type) -> Instruction:
        inst = ir.Switch(self.value(), [])
        cases = []
        opening = self.open()
        while self.line_within(opening):
            self.expect("case")
            cases.append(tuple(self.separated(self.selector)))
            inst.blocks.append(Block(inst))
            self.block(inst.blocks[-1])
        if not cases:
            raise CompileError.at(opening, "a switch needs a default case")
        inst.cases = tuple(cases)
        return inst

    def selector(self) -> int | None:
        return None if self.accept("default") else self.integer(I64.min, U64.max)


# The instructions that have more to them than a list of operands.
_SYNTAX: dict[Any, Callable[[_Reader, Type], Instruction]] = {
    ir.Swizzle: _Reader.swizzle,
    ir.Var: _Reader.var,
    ir.Override: _Reader.override,
    ir.Call: _Reader.call,
    ir.Builtin: _Reader.builtin,
    ir.Intrinsic: _Reader.intrinsic,
    ir.BreakIf: _Reader.break_if,
    ir.If: _Reader.if_,
    ir.Loop: _Reader.loop,
    ir.Switch: _Reader.switch,
}

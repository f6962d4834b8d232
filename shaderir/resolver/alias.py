"""Alias analysis: a function must not reach one variable by two names if it writes through either."""

from __future__ import annotations

from collections.abc import Iterator

from shaderir.core import builtins
from shaderir.core.builtins import Effect
from shaderir.core.diagnostics import Diagnostic, note
from shaderir.core.types import Pointer
from shaderir.resolver import tree


def check_aliasing(program: tree.ResolvedModule) -> list[Diagnostic]:
    parameters = [parameter for function in program.functions for parameter in function.parameters]
    pointers = [parameter for parameter in parameters if isinstance(parameter.type, Pointer)]
    if not pointers:
        return []
    analysis = _Analysis({variable: 1 << index for index, variable in enumerate(program.globals)})
    for function in program.functions:
        analysis.function(function)
    return analysis.errors


class _Accesses:
    """What a function and its callees read, or what they write."""

    def __init__(self) -> None:
        self.globals = 0  # A set of bits.
        self.locals: set[tree.Declaration] = set()  # Only the pointer parameters among them matter.


class _Analysis:
    def __init__(self, bits: dict[tree.Declaration, int]) -> None:
        self.bits = bits
        self.errors: list[Diagnostic] = []
        self.roots: dict[tree.Declaration, tree.Declaration] = {}  # Of each `let` that holds a pointer.
        self.summaries: dict[tree.Function, tuple[_Accesses, _Accesses]] = {}

    def function(self, function: tree.Function) -> None:
        self.reads, self.writes = self.summaries[function] = _Accesses(), _Accesses()
        pending: list[tree.Statement | tree.Expression | None] = [function.body]
        while pending:
            node = pending.pop()
            match node:
                case tree.Load():
                    self.record(self.reads, node.operand)
                case tree.Assign():
                    self.record(self.writes, node.target)
                case tree.Let(type=Pointer()):
                    self.roots[node] = self.root(node.initializer)
                case tree.Call():
                    self.call(node)
                case tree.BuiltinCall():
                    self.builtin(node)
            pending += reversed(_children(node))

    def root(self, view: tree.Expression) -> tree.Declaration:
        while not isinstance(view, tree.Name):
            first = _children(view)[0]
            assert isinstance(first, tree.Expression)
            view = first
        return self.roots.get(view.declaration, view.declaration)

    def record(self, accesses: _Accesses, view: tree.Expression) -> None:
        root = self.root(view)
        if root in self.bits:
            accesses.globals |= self.bits[root]
        else:
            accesses.locals.add(root)

    def builtin(self, call: tree.BuiltinCall) -> None:
        if call.arguments and isinstance(call.arguments[0].type, Pointer):
            entry = builtins.lookup(call.name)
            if entry and entry.effect is not Effect.PURE:
                self.record(self.writes if entry.effect is Effect.WRITES else self.reads, call.arguments[0])

    def call(self, call: tree.Call) -> None:
        for own, callee in zip((self.reads, self.writes), self.summaries[call.function], strict=True):
            own.globals |= callee.globals
            for parameter, argument in zip(call.function.parameters, call.arguments, strict=True):
                if parameter in callee.locals:
                    self.record(own, argument)
        if conflict := next(self.conflicts(call), None):
            self.errors.append(conflict)

    def conflicts(self, call: tree.Call) -> Iterator[Diagnostic]:
        reads, writes = self.summaries[call.function]
        name = call.function.name
        earlier: dict[tree.Declaration, tuple[tree.Parameter, tree.Expression]] = {}
        for parameter, argument in zip(call.function.parameters, call.arguments, strict=True):
            is_written = parameter in writes.locals
            if not is_written and parameter not in reads.locals:
                continue
            root = self.root(argument)
            other, other_argument = earlier.setdefault(root, (parameter, argument))
            if other is not parameter and (is_written or other in writes.locals):
                written = (parameter if is_written else other).name
                message = f"two arguments point into '{root.name}', and '{name}' writes through '{written}'"
                hint = note("the other one is here", other_argument.span)
                yield Diagnostic(f"{message}; pointer arguments must not alias", argument.span, notes=(hint,))
            bit = self.bits.get(root, 0)
            if bit & writes.globals or (is_written and bit & reads.globals):
                direct = "writes" if bit & writes.globals else "reads"
                through = "writes" if is_written else "reads"
                message = f"'{name}' {through} '{root.name}' through '{parameter.name}', and also {direct} it"
                yield Diagnostic(f"{message} by name; pointer arguments must not alias", argument.span)


def _children(node: tree.Statement | tree.Expression | None) -> list[tree.Statement | tree.Expression | None]:
    """In the order of the text."""
    match node:
        case tree.Load() | tree.AddressOf() | tree.Deref() | tree.Convert() | tree.Bitcast() | tree.Unary():
            return [node.operand]
        case tree.Binary():
            return [node.lhs, node.rhs]
        case tree.Index():
            return [node.base, node.index]
        case tree.Member() | tree.Swizzle():
            return [node.base]
        case tree.Construct() | tree.Call() | tree.BuiltinCall():
            return [*node.arguments]
        case tree.Block():
            return [*node.statements]
        case tree.Variable() | tree.Let():
            return [node.initializer]
        case tree.Assign():
            return [node.target, node.value]
        case tree.Evaluate(value) | tree.Return(value):
            return [value]
        case tree.If():
            return [node.condition, node.then, node.otherwise]
        case tree.Switch():
            return [node.selector, *(body for _, body in node.cases)]
        case tree.Loop():
            return [node.condition, node.body, node.continuing, node.break_if]
    return []

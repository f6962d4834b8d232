"""Uniformity analysis: a workgroup or subgroup must reach a collective operation together.

This walks each function to build the spec's graph. All that an expression depends on hangs from one node.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from shaderir.core import builtins, limits
from shaderir.core.builtins import Uniformity
from shaderir.core.diagnostics import Diagnostic, Span, note
from shaderir.core.types import AccessMode, Pointer, Space, SubgroupMatrix, Texture
from shaderir.core.unwinding import unwind
from shaderir.resolver import tree
from shaderir.resolver.uniformity_graph import (
    SEVERITIES,
    SUBGROUP,
    WORKGROUP,
    Dependence,
    Graph,
    Node,
    Requirement,
    Varying,
)
from shaderir.resolver.uniformity_rules import DIFFERS, NEEDS, SAME_IN_SUBGROUP, VARYING_RESULTS, entry_input
from shaderir.resolver.uniformity_variables import Join, Variables

_T = TypeVar("_T")
# A rule for an expression yields each operand, with the list that is to gain what the operand depends on.
_Operand: TypeAlias = tuple[tree.Expression, list[Node]]
_Steps: TypeAlias = Generator[_Operand, None, _T]


def check_uniformity(program: tree.ResolvedModule) -> list[Diagnostic]:
    if not program.has_collectives:
        return []
    summaries: dict[tree.Function, _Summary] = {}
    found: list[Diagnostic] = []
    for function in program.functions:
        walk = _Walk(function, summaries)
        failures, demands = walk.graph.solve(limits.ERRORS)
        found += failures
        summaries[function] = walk.summary(demands)
    return found


class _Summary(NamedTuple):
    """The inputs are the control flow and each parameter; after a function pointer come its contents."""

    demands: list[tuple[int, Requirement]]
    result: Dependence
    written: dict[tree.Parameter, Dependence]


class _View(NamedTuple):
    """A pointer or reference: the variable or parameter that it points into, and whether it covers it all."""

    root: tree.Declaration
    is_whole: bool


def _is_tracked(declaration: tree.Declaration) -> bool:
    """Whether it is, or points to, a function-scope variable, whose value the analysis follows."""
    return _pointer_to(declaration).space is Space.FUNCTION


def _is_written(texture: tree.Expression) -> bool:
    return isinstance(texture.type, Texture) and texture.type.writable


def _pointer_to(root: tree.Declaration) -> Pointer:
    pointer = root.pointer if isinstance(root, tree.Variable) else root.type
    assert isinstance(pointer, Pointer)
    return pointer


class _Walk:
    def __init__(self, function: tree.Function, summaries: dict[tree.Function, _Summary]) -> None:
        self.summaries = summaries
        self.graph = Graph()
        self.control = self.graph.input()
        self.variables = Variables()
        self.names: dict[tree.Declaration, Node] = {}  # For a pointer, the node is that of its address.
        self.views: dict[tree.Declaration, _View] = {}  # Of each `let` that holds a pointer.
        self.breaks = self.continues = Join()
        self.result = Node([])
        self.contents_out: dict[tree.Parameter, Node] = {}
        for parameter in function.parameters:
            self.names[parameter] = entry_input(function, parameter) if function.stage else self.graph.input()
            if isinstance(parameter.type, Pointer) and _is_tracked(parameter):
                self.variables.declare(parameter, self.graph.input())
                self.contents_out[parameter] = Node([])
        self.block(function.body)
        if function.body.behaviors & tree.NEXT:
            self.leave_function()

    def summary(self, demands: list[tuple[int, Requirement]]) -> _Summary:
        written = {parameter: self.graph.dependence(node) for parameter, node in self.contents_out.items()}
        return _Summary(demands, self.graph.dependence(self.result), written)

    # Statements

    def statements(self, node: tree.Block) -> None:
        for statement in node.statements:
            _STATEMENTS[type(statement)](self, statement)
            if not statement.behaviors & tree.NEXT:
                break

    def block(self, node: tree.Block) -> None:
        count = len(self.variables.values)
        self.statements(node)
        self.variables.forget_all_but(count)

    def variable(self, node: tree.Variable) -> None:
        self.variables.declare(node, self.named_value(node, node.initializer))

    def let(self, node: tree.Let) -> None:
        if isinstance(node.type, Pointer):
            self.names[node] = Node([self.control])
            self.views[node] = self.finish(self.view(node.initializer, self.names[node].edges))
        else:
            self.names[node] = self.named_value(node, node.initializer)

    def named_value(self, declaration: tree.Declaration, initializer: tree.Expression | None) -> Node:
        value = self.value(initializer) if initializer else Node([self.control])
        value.step = "'{}' gets a non-uniform value here", declaration.name, declaration.span
        return value

    def assign(self, node: tree.Assign) -> None:
        edges = [self.control]
        root, is_whole = self.finish(self.view(node.target, edges))
        is_tracked = _is_tracked(root)
        if is_tracked and node.op:
            edges.append(self.variables.read(root))
        self.gather(node.value, edges)
        if is_tracked:
            value = Node(edges, ("'{}' gets a non-uniform value here", root.name, node.span))
            self.variables.write(root, value if is_whole else Node([value, self.variables.read(root)]))

    def condition(self, node: tree.Expression) -> Node:
        """The control flow that the expression steers."""
        edges: list[Node] = []
        self.gather(node, edges)
        return self.steered_by(node, edges)

    def steered_by(self, node: tree.Expression, edges: list[Node]) -> Node:
        return Node([self.control, Node(edges, ("control flow depends on this value", "", node.span))])

    def if_(self, node: tree.If) -> None:
        self.branch(node, self.condition(node.condition), [node.then, node.otherwise], Join())

    def switch(self, node: tree.Switch) -> None:
        control = self.condition(node.selector)
        outer, self.breaks = self.breaks, Join()
        self.branch(node, control, [body for _, body in node.cases], self.breaks)
        self.breaks = outer

    def branch(self, node: tree.Statement, inside: Node, blocks: list[tree.Block], end: Join) -> None:
        variables, before = self.variables, self.control
        saved = variables.undo, variables.joins
        variables.undo, variables.joins = {}, (self.breaks, self.continues, end)
        ends = []
        for block in blocks:
            self.control = inside
            self.block(block)
            ends.append(self.control)
            if block.behaviors & tree.NEXT:
                variables.arrive(end)
            variables.roll_back()
        variables.undo, variables.joins = saved
        variables.write_all(end.merged)
        self.control = before if node.behaviors == tree.NEXT else Node(ends)

    def loop(self, node: tree.Loop) -> None:
        variables, before = self.variables, self.control
        saved = variables.undo, variables.joins, self.breaks, self.continues
        variables.joins = self.breaks, self.continues = Join(), Join()
        variables.undo = {}
        variables.loops.append({})
        count = len(variables.values)
        head = self.control = Node([before])
        if node.condition:
            self.break_if(node.condition)
        self.statements(node.body)
        if node.body.behaviors & tree.NEXT:
            variables.arrive(self.continues)
        if self.continues.is_reached:
            variables.write_all(variables.undo | self.continues.merged)
            self.statements(node.continuing)
            if node.break_if:
                self.break_if(node.break_if)
            variables.repeat_loop()
            head.edges.append(self.control)
        variables.forget_all_but(count)
        after = variables.leave_loop(self.breaks)
        variables.undo, variables.joins, self.breaks, self.continues = saved
        variables.write_all(after)
        if not node.body.behaviors & tree.RETURN:
            self.control = before

    def break_if(self, condition: tree.Expression) -> None:
        self.control = self.condition(condition)
        self.variables.arrive(self.breaks)

    def return_(self, node: tree.Return) -> None:
        if node.value:
            self.result.edges.append(self.value(node.value))
        self.leave_function()

    def leave_function(self) -> None:
        for parameter, contents in self.contents_out.items():
            contents.edges.append(self.variables.read(parameter))

    # Expressions

    def value(self, node: tree.Expression) -> Node:
        edges = [self.control]
        self.gather(node, edges)
        return Node(edges)

    def gather(self, node: tree.Expression, edges: list[Node]) -> None:
        """Adds what the value depends on, besides the control flow around it."""
        unwind(self.begin((node, edges)), self.begin)

    def begin(self, operand: _Operand) -> object:
        node, edges = operand
        return _EXPRESSIONS[type(node)](self, node, edges) if node.stage == tree.RUNTIME else None

    def finish(self, steps: _Steps[_View]) -> _View:
        return unwind(cast(Any, steps), self.begin)

    def view(self, node: tree.Expression, edges: list[Node]) -> _Steps[_View]:
        """Adds what the address depends on."""
        parts: list[tree.Index | tree.Member] = []
        while not isinstance(node, tree.Name):
            if isinstance(node, (tree.AddressOf, tree.Deref)):
                node = node.operand
            else:
                assert isinstance(node, (tree.Index, tree.Member))
                parts.append(node)
                node = node.base
        declaration = node.declaration
        if declaration in self.names:
            edges.append(self.names[declaration])
        for part in reversed(parts):
            if isinstance(part, tree.Index):
                yield part.index, edges
        root, is_whole = self.views.get(declaration) or _View(declaration, True)
        return _View(root, is_whole and not parts)

    def load(self, node: tree.Load, edges: list[Node]) -> _Steps[None]:
        root, _ = yield from self.view(node.operand, edges)
        pointer = _pointer_to(root)
        if pointer.space is Space.FUNCTION:
            edges.append(self.variables.read(root))
        elif pointer.access is AccessMode.READ_WRITE:
            text = f"'{{}}' is writable {pointer.space} memory, so what is read from it {DIFFERS[SUBGROUP]}"
            if pointer.space is Space.WORKGROUP:
                text += "; workgroupUniformLoad gives a uniform value"
            edges.append(Varying(SUBGROUP, (text, root.name, node.span)))

    def name(self, node: tree.Name, edges: list[Node]) -> None:
        edges.append(self.names[node.declaration])

    def operation(self, node: tree.Expression, edges: list[Node]) -> _Steps[None]:
        """An operation of `_OPERANDS` depends on its operands alone, which are often more of the same."""
        pending = [node]
        while pending:
            node = pending.pop()
            if node.stage != tree.RUNTIME:
                continue
            if operands_of := _OPERANDS.get(type(node)):
                pending += operands_of(node)[::-1]
            else:
                yield node, edges

    def short_circuit(self, node: tree.ShortCircuit, edges: list[Node]) -> _Steps[None]:
        before = self.control
        left: list[Node] = []
        yield node.lhs, left
        self.control = self.steered_by(node.lhs, left)
        edges.append(self.control)
        yield node.rhs, edges
        self.control = before

    def construct(self, node: tree.Construct, edges: list[Node]) -> _Steps[None]:
        if isinstance(node.type, SubgroupMatrix):
            edges += yield from self.collective(node, str(node.type), Uniformity.SUBGROUP_MATRIX, (0,))
        else:
            for argument in node.arguments:
                yield argument, edges

    def builtin(self, node: tree.BuiltinCall, edges: list[Node]) -> _Steps[None]:
        entry = builtins.lookup(node.name)
        assert entry is not None
        kind = entry.uniformity
        if kind not in NEEDS:
            for argument in node.arguments:
                yield argument, edges
        else:
            arguments = yield from self.collective(node, node.name, kind, entry.uniform_arguments)
            if kind is not Uniformity.UNIFORM_LOAD:
                edges += arguments
        if kind in VARYING_RESULTS or (kind is Uniformity.TEXEL_LOAD and _is_written(node.arguments[0])):
            scope = WORKGROUP if node.name in SAME_IN_SUBGROUP else SUBGROUP
            edges.append(Varying(scope, (f"the result of '{{}}' {DIFFERS[scope]}", node.name, node.span)))

    def collective(
        self, node: tree.BuiltinCall | tree.Construct, name: str, kind: Uniformity, uniform: tuple[int, ...]
    ) -> _Steps[list[Node]]:
        """Records what the call needs, and returns its arguments' nodes."""
        arguments = [Node([]) for _ in node.arguments]
        for argument, value in zip(node.arguments, arguments, strict=True):
            yield argument, value.edges
        scope, rule = NEEDS[kind]
        chosen = node.filters.get(rule, "error") if rule else "error"
        adjective = "subgroup-uniform" if scope == SUBGROUP else "uniform"
        needs = [(self.control, f"'{name}' must only be called from {adjective} control flow", node.span)]
        message = f"this argument of '{name}' must be {adjective}"
        needs += [(arguments[index], message, node.arguments[index].span) for index in uniform]
        for severity in SEVERITIES:
            if severity == chosen:
                self.graph.requirements += [
                    Requirement(needed, scope, severity, rule, message, span)
                    for needed, message, span in needs
                ]
        return arguments

    def call(self, node: tree.Call, edges: list[Node]) -> _Steps[None]:
        callee, summary = node.function, self.summaries[node.function]
        inputs, spans = [self.control], [node.span]
        views: dict[tree.Parameter, tuple[_View, int]] = {}
        for parameter, argument in zip(callee.parameters, node.arguments, strict=True):
            inputs.append(value := Node([self.control]))
            if parameter in summary.written:
                views[parameter] = (yield from self.view(argument, value.edges)), len(inputs)
                inputs.append(Node([value]))
            else:
                yield argument, value.edges
            spans += [argument.span] * (len(inputs) - len(spans))
        for view, index in views.values():  # A later argument may have changed the contents.
            inputs[index].edges.append(self.variables.read(view.root))

        for index, demand in summary.demands:
            text = (
                "for that, this argument of '{}' must be uniform"
                if index
                else "it is reached by this call of '{}'"
            )
            call = note(text.format(callee.name), spans[index])
            self.graph.requirements.append(demand._replace(node=inputs[index], call=call))
        edges += _apply(
            summary.result, inputs, "the result of '{}' may be non-uniform", callee.name, node.span
        )
        for parameter, ((root, is_whole), index) in views.items():
            text = "'{}' may store a non-uniform value through this pointer"
            stored = _apply(summary.written[parameter], inputs, text, callee.name, spans[index])
            self.variables.write(root, Node(stored if is_whole else [*stored, inputs[index]]))


def _apply(dependence: Dependence, inputs: list[Node], text: str, name: str, span: Span) -> list[Node]:
    """What a value from a callee depends on at one call."""
    edges = [inputs[index] for index in dependence.inputs]
    if varying := dependence.varying:
        edges.append(Varying(varying.scope, (text, name, span), varying))
    return edges


_STATEMENTS: dict[type[tree.Statement], Callable[[_Walk, Any], None]] = {
    tree.Block: _Walk.block,
    tree.Variable: _Walk.variable,
    tree.Let: _Walk.let,
    tree.Assign: _Walk.assign,
    tree.Evaluate: lambda walk, node: walk.gather(node.expression, []),
    tree.If: _Walk.if_,
    tree.Switch: _Walk.switch,
    tree.Loop: _Walk.loop,
    tree.Return: _Walk.return_,
    tree.Break: lambda walk, node: walk.variables.arrive(walk.breaks),
    tree.Continue: lambda walk, node: walk.variables.arrive(walk.continues),
    tree.Discard: lambda walk, node: None,
}
_OPERANDS: dict[type[tree.Expression], Callable[[Any], tuple[tree.Expression, ...]]] = {
    **dict.fromkeys([tree.Unary, tree.Convert, tree.Bitcast], lambda node: (node.operand,)),
    **dict.fromkeys([tree.Member, tree.Swizzle], lambda node: (node.base,)),
    tree.Binary: attrgetter("lhs", "rhs"),
    tree.Index: attrgetter("base", "index"),
}
_EXPRESSIONS: dict[type[tree.Expression], Callable[[_Walk, Any, list[Node]], object]] = {
    tree.Name: _Walk.name,
    tree.Load: _Walk.load,
    tree.AddressOf: _Walk.view,
    **dict.fromkeys(_OPERANDS, _Walk.operation),
    tree.ShortCircuit: _Walk.short_circuit,
    tree.Construct: _Walk.construct,
    tree.BuiltinCall: _Walk.builtin,
    tree.Call: _Walk.call,
}

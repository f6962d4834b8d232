"""Module-scope declarations and functions."""

from __future__ import annotations

from shaderir import ir
from shaderir.core.diagnostics import Span
from shaderir.core.headroom import Headroom
from shaderir.lower.statements import StatementLowering
from shaderir.resolver import tree


def lower(program: tree.ResolvedModule) -> ir.Module:
    return Lowering().run(program)


class Lowering(StatementLowering):
    def run(self, program: tree.ResolvedModule) -> ir.Module:
        """Every override-expression, even one in a function, is built in the root block."""
        with Headroom(program.levels):
            for declaration in program.globals:
                if isinstance(declaration, tree.Variable):
                    self.variable(declaration)
                else:
                    self.override(declaration)
            self.hoisting = True
            self.module.functions = [self.function(function) for function in program.functions]
        self.module.relaxed_rules = set(program.relaxed_rules)
        self.module.warnings = list(program.warnings)
        return self.module

    def override(self, node: tree.Override) -> None:
        default = self.expression(node.initializer) if node.initializer else None
        inst = self.values[node] = self.emit(ir.Override(node.type, node.name, default), node.span)
        inst.id, inst.derived = node.id, node.derived

    def function(self, node: tree.Function) -> ir.Function:
        parameters = [ir.Parameter(each.type, each.name, each.attributes) for each in node.parameters]
        self.values.update(zip(node.parameters, parameters, strict=True))
        function = self.functions[node] = ir.Function(node.name, parameters, node.return_type)
        function.span, function.return_attributes = node.span, node.return_attributes
        function.stage, function.workgroup_size = node.stage, node.workgroup_size
        function.subgroup_size = node.subgroup_size

        earlier_uses = {each: len(self.values[each].uses) for each in node.globals}
        self.called = set()
        self.fill(function.body, node.body, ir.Return)
        # What the text names is part of the shader's interface, even where no instruction came to use it.
        unused = {
            each: span
            for each, span in node.globals.items()
            if len(self.values[each].uses) == earlier_uses[each]
        }
        dropped = [callee for callee in node.callees if callee not in self.called]
        first = function.body.first
        for declaration, span in (_named_under(dropped) | unused).items():
            ir.Builder(function.body, first, span).mention(self.values[declaration])
        return function


def _named_under(functions: list[tree.Function]) -> dict[tree.Variable | tree.Override, Span]:
    """The module's variables and overrides that the functions name, or those that they call."""
    named: dict[tree.Variable | tree.Override, Span] = {}
    seen, pending = set(functions), list(functions)
    for function in pending:
        named |= function.globals
        pending += [callee for callee in function.callees if callee not in seen]
        seen.update(function.callees)
    return named

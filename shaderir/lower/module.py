"""Module-scope declarations and functions."""

from __future__ import annotations

from shaderir import ir
from shaderir.core.recursion import deep_recursion
from shaderir.lower.statements import StatementLowering
from shaderir.resolver import tree


@deep_recursion()
def lower(program: tree.Program) -> ir.Module:
    """Every override-expression, even one in a function, is built in the root block."""
    lowering = _Lowering()
    for declaration in program.globals:
        if isinstance(declaration, tree.Variable):
            lowering.variable(declaration)
        else:
            lowering.override(declaration)
    lowering.hoisting = True
    module = lowering.module
    module.functions = [lowering.function(function) for function in program.functions]
    module.relaxed_rules = set(program.relaxed_rules)
    module.warnings = list(program.warnings)
    return module


class _Lowering(StatementLowering):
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

        named = [
            (self.values[each], len(self.values[each].uses), span) for each, span in node.globals.items()
        ]
        self.fill(function.body, node.body, ir.Return)
        # What the text names is part of the shader's interface, even where no instruction came to use it.
        first = function.body.first
        for value, earlier_uses, span in named:
            if len(value.uses) == earlier_uses:
                ir.Builder(function.body, first, span).mention(value)
        return function

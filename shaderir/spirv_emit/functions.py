"""Functions and their control flow: nested blocks become labels, and block arguments become phis."""

from collections.abc import Sequence
from typing import NamedTuple

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.types import Scalar
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.declarations import literal_words
from shaderir.spirv_emit.entry_points import emit_discard
from shaderir.spirv_emit.operations import OPERATIONS
from shaderir.spirv_emit.words import Section, check_limit

_NO_CONTROL = 0  # The empty mask of function, selection and loop controls.


class _Join(NamedTuple):
    """A label, and for each branch to it the label that it leaves and the ids that it passes."""

    label: int
    arrivals: list[tuple[int, list[int]]]


def emit_function(code: Code, function: ir.Function) -> None:
    writer, section = code.writer, code.writer.functions
    id_ = code.ids[function] = writer.new_id()
    writer.name(id_, function.name)
    signature = code.declarations.function_type(function.return_type, [p.type for p in function.parameters])
    section.add("Function", code.type(function.return_type), id_, _NO_CONTROL, signature)
    for parameter in function.parameters:
        code.ids[parameter] = writer.new_id()
        writer.name(code.ids[parameter], parameter.name)
        section.add("FunctionParameter", code.type(parameter.type), code.ids[parameter])
    code.variables, code.body = Section(), Section()
    first = writer.new_id()
    _Flow(code, first).block(function.body, {})
    section.add("Label", first)
    section += code.variables
    section += code.body
    section.add("FunctionEnd")


_Targets = dict[type[ir.Terminator], _Join]


class _Flow:
    def __init__(self, code: Code, label: int) -> None:
        self.code = code
        self.body = code.body
        self.label = label
        self.depth = 0

    def join(self) -> _Join:
        return _Join(self.code.writer.new_id(), [])

    def start(self, label: int) -> None:
        self.body.add("Label", label)
        self.label = label

    def leave_for(self, join: _Join, values: list[ir.Value]) -> int:
        join.arrivals.append((self.label, self.code.all(values)))
        return join.label

    def define(self, value: ir.Value, id_: int) -> None:
        self.code.ids[value] = id_
        self.code.writer.name(id_, value.name)

    def arrive(self, join: _Join, values: Sequence[ir.Value]) -> bool:
        """Starts the join's block, and says whether anything leads there."""
        self.start(join.label)
        for index, value in enumerate(values if join.arrivals else ()):
            pairs = [word for label, ids in join.arrivals for word in (ids[index], label)]
            self.define(value, self.code.op("Phi", value.type, *pairs))
        return bool(join.arrivals)

    def block(self, block: ir.Block, targets: _Targets) -> None:
        if not self.reaches_end(block, targets):
            self.body.add("Unreachable")

    def reaches_end(self, block: ir.Block, targets: _Targets) -> bool:
        """Emits the block. If its terminator cannot be reached, the last label is left open."""
        code, debug = self.code, self.code.writer.debug
        for inst in block:
            if debug and inst.span:
                code.mark_line(inst.span)
            elif debug:
                self.body.add("NoLine")
            if operation := OPERATIONS.get(type(inst)):
                try:
                    id_ = operation(code, inst)
                except ir.IRError as error:
                    raise CompileError.at(inst.span, error.message) from None
                if id_ is not None:
                    self.define(inst, id_)
            elif isinstance(inst, ir.Discard):
                if emit_discard(code, inst):
                    break  # OpKill stands for the return after the discard too.
            elif isinstance(inst, ir.Terminator):
                self.terminator(inst, targets)
            elif not self.control(inst, targets):
                return False
        return True

    def terminator(self, inst: ir.Terminator, targets: _Targets) -> None:
        if isinstance(inst, ir.Return):
            self.body.add("ReturnValue" if inst.operands else "Return", *self.code.all(inst.operands))
        elif isinstance(inst, ir.Unreachable):
            self.body.add("Unreachable")
        elif isinstance(inst, ir.BreakIf):
            out = self.leave_for(targets[ir.Break], inst.exit_values)
            again = self.leave_for(targets[ir.Next], inst.next_values)
            self.body.add("BranchConditional", self.code.id(inst.condition), out, again)
        else:
            self.body.add("Branch", self.leave_for(targets[type(inst)], inst.operands))

    def control(self, inst: ir.Instruction, targets: _Targets) -> bool:
        """Says whether execution can go on after the instruction."""
        self.depth += 1
        check_limit(self.depth, "levels of control flow", inst.span)
        merge = self.join()
        if isinstance(inst, ir.Loop):
            self.loop(inst, merge)
        else:
            self.selection(inst, merge, targets | {ir.Yield if isinstance(inst, ir.If) else ir.Break: merge})
        self.depth -= 1
        return self.arrive(merge, inst.results)

    def selection(self, inst: ir.Instruction, merge: _Join, targets: _Targets) -> None:
        labels = [self.code.writer.new_id() for _ in inst.blocks]
        selector = self.code.id(inst.operands[0])
        self.body.add("SelectionMerge", merge.label, _NO_CONTROL)
        if isinstance(inst, ir.Switch):
            cases = {value: label for case, label in zip(inst.cases, labels, strict=True) for value in case}
            scalar = inst.selector.type
            assert isinstance(scalar, Scalar)
            pairs = []
            for value, label in cases.items():
                if value is not None:
                    pairs += [*literal_words(scalar, value), label]
            self.body.add("Switch", selector, cases[None], *pairs)
        else:
            self.body.add("BranchConditional", selector, *labels)
        for label, block in zip(labels, inst.blocks, strict=True):
            self.start(label)
            self.block(block, targets)

    def loop(self, loop: ir.Loop, merge: _Join) -> None:
        header, continuing, body = self.join(), self.join(), self.code.writer.new_id()
        entry, initial = self.label, self.code.all(loop.initial)
        self.body.add("Branch", header.label)
        self.start(header.label)
        back_edges = []  # Where each phi's last two words stand; they are known only after the loop.
        for parameter, first in zip(loop.body.parameters, initial, strict=True):
            self.define(parameter, self.code.op("Phi", parameter.type, first, entry, 0, 0))
            back_edges.append(len(self.body) - 2)
        self.body.add("LoopMerge", merge.label, continuing.label, _NO_CONTROL)
        self.body.add("Branch", body)
        self.start(body)
        self.block(loop.body, {ir.Break: merge, ir.Continue: continuing})
        reached = self.arrive(continuing, loop.continuing.parameters)
        if not (reached and self.reaches_end(loop.continuing, {ir.Break: merge, ir.Next: header})):
            # SPIR-V wants the back edge all the same.
            self.body.add("Branch", self.leave_for(header, loop.initial))
        latch, ids = header.arrivals[0]
        for position, id_ in zip(back_edges, ids, strict=True):
            self.body[position : position + 2] = id_, latch

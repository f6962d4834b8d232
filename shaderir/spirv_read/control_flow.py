"""Rebuilds `if`, `switch` and `loop` from a function's branches.

Most branches become a `break`, a `continue` or the end of a block. The rest leave several levels at once,
or skip ahead, as a fall-through does. Those write their target's label to the variable `target`, and the
code on their way tests it. It is zero whenever no such branch is under way.

The methods that nest are generators. They yield the work for an inner block instead of calling it, so
Python's stack stays flat however deep the shader is.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from shaderir import ir
from shaderir.core import limits
from shaderir.core.types import U32, VOID, Scalar
from shaderir.ir import IRError, Op
from shaderir.spirv_read.flow_graph import FlowGraph
from shaderir.spirv_read.functions import FunctionScope, Region
from shaderir.spirv_read.scope import integer_of, position
from shaderir.spirv_read.sections import BasicBlock

_Work: TypeAlias = Iterator["_Work"]
_NOT_STRUCTURED = "the branch to %{} does not follow SPIR-V's rules for structured control flow"


@dataclass(eq=False)
class _Exit:
    """A loop or a switch, as the `break` instructions inside it see it."""

    around: _Sequence
    label: int | None  # The block that comes after it.
    crossing: dict[int, None] = field(default_factory=dict)  # Farther targets of branches that break from it.


@dataclass(eq=False)
class _Loop:
    header: int
    continuing: int  # The header itself, if the loop has no continuing block.
    exit: _Exit
    visible: Region  # The start of the body, up to its first `continue`. The continuing block sees that much.
    is_continued: bool = False
    in_continuing: bool = False  # Whether its continuing block is being read.


@dataclass(eq=False)
class _Sequence:
    """An IR block that is being filled."""

    block: ir.Block
    depth: int
    after: int | None  # The block that is reached by running off its end.
    exit: _Exit | None
    loop: _Loop | None
    in_continuing: bool = False  # Whether this is inside the continuing block of any enclosing loop.
    joins: list[int] = field(default_factory=list)  # Blocks still to be read here, the next one last.
    skipping: dict[int, None] = field(default_factory=dict)  # The targets of branches that may be under way.

    @property
    def next(self) -> int | None:
        return self.joins[-1] if self.joins else self.after

    def inner(self, block: ir.Block) -> _Sequence:
        if self.depth >= limits.SPIRV_CONTROL_DEPTH:
            raise IRError(
                f"control flow nests more than {limits.SPIRV_CONTROL_DEPTH} deep, which is the limit"
            )
        return _Sequence(block, self.depth + 1, self.next, self.exit, self.loop, self.in_continuing)


def read_body(s: FunctionScope) -> None:
    stack = [_Structurer(s).body()]
    while stack:
        if (inner := next(stack[-1], None)) is None:
            stack.pop()
        else:
            stack.append(inner)
    s.finish()


class _Structurer:
    def __init__(self, s: FunctionScope) -> None:
        self.s, self.b, self.blocks = s, s.b, s.text.blocks
        self.graph = FlowGraph(s.globals.sections, s.text, self._targets)
        self.home: dict[int, _Sequence] = {}  # Where each join that is still to be read will stand.
        self.announced: set[int] = set()  # The labels that some branch writes to `target`.
        self._target: ir.Var | None = None

    def _targets(self, block: BasicBlock) -> list[int]:
        opcode, operands, _ = block.terminator
        if opcode == "Switch":
            return [operands[1], *[label for _, label in self._cases(operands)]]
        return {"Branch": operands, "BranchConditional": operands[1:3]}.get(opcode, [])

    def _cases(self, operands: list[int]) -> list[tuple[int, int]]:
        """Each literal with its label. A literal is as wide as the selector."""
        element = integer_of(self.s.types.value_type(self.s.globals.sections.type_of(operands[0])))
        step = 3 if element.bits == 64 else 2
        if (len(operands) - 2) % step:
            raise IRError("its literals and labels do not come in pairs")
        cases = []
        for start in range(2, len(operands), step):
            literal = operands[start] | (operands[start + 1] << 32 if step == 3 else 0)
            cases.append(
                ((literal - element.min) % (1 << element.bits) + element.min, operands[start + step - 1])
            )
        return cases

    @property
    def target(self) -> ir.Var:
        if self._target is None:
            self._target = self.s.prologue.var(U32, name="target")
        return self._target

    def _under_way_to(self, label: int) -> ir.Value:
        return self.b.binary(Op.EQ, self.b.load(self.target), position(label))

    def body(self) -> _Work:
        here = _Sequence(self.s.function.body, 0, None, None, None)
        yield self._fill(here, self.graph.entry)
        if not _has_ended(here.block):
            self.b.return_(self.s.any_result())

    def _nested(self, here: _Sequence, source: int, label: int, end: type[ir.Terminator]) -> _Work:
        """Fills a block of an `if` or a `switch` with the branch from `source` to `label`."""
        outer = self.b.block, self.b.span, self.s.region, self.s.globals.sections.current
        self.b.block, self.s.region = here.block, Region()
        if (first := self._branch(here, source, label)) is not None:
            yield self._fill(here, first)
        if not _has_ended(here.block):
            self.b.insert(end())
        self.s.region.is_open = False
        self.b.block, self.b.span, self.s.region, self.s.globals.sections.current = outer

    def _fill(self, here: _Sequence, label: int | None, is_header: bool = False) -> _Work:
        """Reads the block, those that it leads straight to, and then the joins that wait in this sequence."""
        while label is not None or here.joins:
            if label is None:
                label = here.joins.pop()
                del self.home[label]
                here.skipping.pop(label, None)
                if here.skipping:
                    yield self._guarded(here, label)
                    label = None
                    continue
                self._arrive(label)
            block, followers = self.blocks[label], self.graph.followers.get(label, [])
            if block.merge and block.merge.opcode == "LoopMerge":
                after = [join for join in followers if join == block.merge.operands[0]]
                if not is_header:
                    self._queue(here, after)
                    yield self._loop(here, block)
                    label = None
                    continue
                followers, is_header = [join for join in followers if join not in after], False
            self._queue(here, followers)
            self.s.read_block(block)
            label, work = self._terminator(here, block)
            if work:
                yield work

    def _queue(self, here: _Sequence, joins: list[int]) -> None:
        for join in reversed(joins):
            here.joins.append(join)
            self.home[join] = here

    def _arrive(self, label: int) -> None:
        if _has_ended(self.b.block):
            raise IRError(_NOT_STRUCTURED.format(label))
        if label in self.announced:
            self.b.store(self.target, position(0))

    def _guarded(self, here: _Sequence, label: int) -> _Work:
        """Reads a join that branches to later ones must skip."""
        b, region = self.b, self.s.region
        branch = b.if_(b.binary(Op.OR, self._under_way_to(0), self._under_way_to(label)))
        ir.Builder(branch.otherwise, span=b.span).yield_()
        inner = here.inner(branch.then)
        b.block, self.s.region = inner.block, Region()
        self._arrive(label)
        yield self._fill(inner, label)
        if not _has_ended(inner.block):
            b.yield_()
        self.s.region.is_open = False
        b.block, self.s.region = here.block, region
        here.skipping |= inner.skipping
        self._note_continue(here)

    def _note_continue(self, here: _Sequence) -> None:
        """The continuing block sees no value from after the construct that holds the first `continue`."""
        if here.loop and here.loop.is_continued and self.s.region is here.loop.visible:
            self.s.region = Region()

    def _terminator(self, here: _Sequence, block: BasicBlock) -> tuple[int | None, _Work | None]:
        """Returns the block to read next in this sequence, if any, and the work for the blocks inside."""
        opcode, operands, _ = block.terminator
        s, b = self.s, self.b
        if opcode == "Branch" or (opcode == "BranchConditional" and operands[1] == operands[2]):
            return self._branch(here, block.label, operands[-1 if opcode == "Branch" else 1]), None
        if opcode == "BranchConditional":
            return self._conditional(here, block.label, s.value(operands[0]), operands[1], operands[2])
        if opcode == "Switch":
            return None, self._switch(here, block.label, operands)
        if opcode in ("Kill", "TerminateInvocation"):
            b.discard()
        elif opcode not in ("Return", "ReturnValue", "Unreachable"):
            raise IRError("it belongs to a stage that the IR does not have")
        if opcode.startswith("Return"):
            if here.in_continuing:
                raise IRError("a loop's continue construct cannot return")
            result = s.value(operands[0]) if operands else None
            if (result.type if result else VOID) is not s.function.return_type:
                raise IRError(f"the function returns {s.function.return_type}")
            b.return_(result)
        elif not here.in_continuing:
            b.return_(s.any_result())
        return None, None

    def _conditional(
        self, here: _Sequence, source: int, condition: ir.Value, if_true: int, if_false: int
    ) -> tuple[int | None, _Work | None]:
        loop, targets = here.loop, (if_true, if_false)
        if loop and loop.in_continuing and set(targets) == {loop.header, loop.exit.label}:
            self._check_back_edge(here, loop)
            for label in targets:
                self.s.pass_phis(source, label)
            self.b.break_if(condition if if_false == loop.header else self.b.unary(Op.NOT, condition))
            return None, None
        branch = self.b.if_(condition)
        arms = list(zip(branch.blocks, targets, strict=True))
        # After `if c { break }` the other way goes on in this block, so that a run of exits does not nest.
        for (_, leaving), (empty, staying) in (arms, arms[::-1]):
            if self._is_read_in_place(source, staying) and self._leaves(here, leaving):
                ir.Builder(empty, span=self.b.span).yield_()
                return staying, self._arms(here, source, [arm for arm in arms if arm[1] == leaving], staying)
        return None, self._arms(here, source, arms)

    def _arms(
        self, here: _Sequence, source: int, arms: list[tuple[ir.Block, int]], staying: int | None = None
    ) -> _Work:
        for block, label in arms:
            inner = here.inner(block)
            yield self._nested(inner, source, label, ir.Yield)
            here.skipping |= inner.skipping
        self._note_continue(here)
        if staying is not None:
            self.s.pass_phis(source, staying)

    def _switch(self, here: _Sequence, source: int, operands: list[int]) -> _Work:
        selector = self.s.value(operands[0])
        if not isinstance(selector.type, Scalar):
            raise IRError(f"the selector is one integer, not {selector.type}")
        cases: dict[int, list[int | None]] = {}
        for literal, label in [*self._cases(operands), (None, operands[1])]:
            cases.setdefault(label, []).append(literal)
        switch = self.b.switch(selector, list(cases.values()))
        exit_ = _Exit(here, here.next)
        for label, block in zip(cases, switch.blocks, strict=True):
            inner = here.inner(block)
            inner.exit = exit_
            yield self._nested(inner, source, label, ir.Break)
        self._pass_on(here, exit_)

    def _loop(self, here: _Sequence, header: BasicBlock) -> _Work:
        s, b, region = self.s, self.b, self.s.region
        assert header.merge is not None
        s.start(header.merge)
        inst, exit_ = b.loop(), _Exit(here, here.next)
        loop = _Loop(header.label, self.graph.continuing.get(header.label, header.label), exit_, Region())
        body = here.inner(inst.body)
        body.after, body.exit, body.loop = loop.continuing, exit_, loop
        b.block, s.region = inst.body, loop.visible
        has_continuing = loop.continuing != loop.header
        if has_continuing:
            self.home[loop.continuing] = body  # For the sake of an inner loop that breaks straight to it.
        yield self._fill(body, header.label, is_header=True)
        if not _has_ended(inst.body):
            b.continue_()
        s.region.is_open = s.region is loop.visible

        continuing = here.inner(inst.continuing)
        continuing.after, continuing.exit, continuing.loop = loop.header, None, loop
        continuing.in_continuing = loop.in_continuing = True
        b.block, s.region = inst.continuing, Region()
        if has_continuing:
            del self.home[loop.continuing]
            self._arrive(loop.continuing)
            yield self._fill(continuing, loop.continuing)
        if not _has_ended(inst.continuing):
            b.next_()
        s.region.is_open = loop.visible.is_open = False
        b.block, s.region = here.block, region
        self._pass_on(here, exit_)

    def _pass_on(self, here: _Sequence, left: _Exit) -> None:
        """Sends on the branches that have broken out of a loop or a switch, and must go farther."""
        for label in left.crossing:
            if self._leaves(here, label):
                with self.b.when(self._under_way_to(label)):
                    self._jump(here, label)
            else:
                here.skipping[label] = None
        self._note_continue(here)

    def _continues(self, here: _Sequence, label: int) -> bool:
        return here.loop is not None and label == here.loop.continuing and not here.loop.in_continuing

    def _is_read_in_place(self, source: int, label: int) -> bool:
        return label not in self.graph.joins and self.graph.is_forward(source, label)

    def _leaves(self, here: _Sequence, label: int) -> bool:
        """Whether the way to the label starts with a `break` or a `continue`."""
        if self._continues(here, label):
            return True
        return (
            label in self.home and here.exit is not None and self.home[label].depth <= here.exit.around.depth
        )

    def _check_back_edge(self, here: _Sequence, loop: _Loop) -> None:
        if here.joins or here.skipping or here.depth != loop.exit.around.depth + 1:
            raise IRError(_NOT_STRUCTURED.format(loop.header))

    def _branch(self, here: _Sequence, source: int, label: int) -> int | None:
        """Returns the label if its block is to be read right here."""
        self.s.pass_phis(source, label)
        if self._is_read_in_place(source, label):
            return label
        if label in self.home or self._continues(here, label):
            self._jump(here, label)
        elif not (here.loop and here.loop.in_continuing and label == here.loop.header == here.next):
            raise IRError(_NOT_STRUCTURED.format(label))
        return None

    def _jump(self, here: _Sequence, label: int) -> None:
        if self._continues(here, label):
            assert here.loop is not None
            here.loop.is_continued = True
            self.b.continue_()
        elif here.exit and self._leaves(here, label):
            if label != here.exit.label:
                self._announce(label)
                here.exit.crossing[label] = None
            self.b.break_()
        elif here.loop and self.home[label].depth <= here.loop.exit.around.depth:
            raise IRError(_NOT_STRUCTURED.format(label))
        elif label != here.next:
            self._announce(label)
            here.skipping[label] = None

    def _announce(self, label: int) -> None:
        self.announced.add(label)
        self.b.store(self.target, position(label))


def _has_ended(block: ir.Block) -> bool:
    return isinstance(block.last, ir.Terminator)

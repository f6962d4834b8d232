"""Writes a function's control flow. Results and block parameters become variables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from shaderir.core.types import ABSTRACT_INT, VOID, Pointer
from shaderir.ir import instructions as ir
from shaderir.ir.values import Block, Constant, Function, Instruction, Parameter, Result, Value
from shaderir.wgsl_emit import statements, syntax
from shaderir.wgsl_emit.spelling import Speller
from shaderir.wgsl_emit.statements import BREAK, CONTINUE, Behavior, Compound, Simple, Statement
from shaderir.wgsl_emit.syntax import Effect, Expr
from shaderir.wgsl_emit.usage import Effects, consumers, short_circuit
from shaderir.wgsl_emit.values import ValueWriter


class FunctionWriter(ValueWriter):
    def __init__(
        self, function: Function, speller: Speller, effects: Effects, outer: Mapping[Value | Function, Expr]
    ) -> None:
        super().__init__(speller, effects, outer)
        self.function = function
        instructions = function.walk()
        self.positions = {inst: position for position, inst in enumerate(instructions)}
        self.exits: dict[ir.Control | None, list[Instruction]] = {}
        self.continues: dict[ir.Control | None, list[Instruction]] = {}
        for inst in instructions:
            if isinstance(inst, ir.Break | ir.BreakIf | ir.Continue):
                jumps = self.continues if isinstance(inst, ir.Continue) else self.exits
                jumps.setdefault(inst.target, []).append(inst)
        speller.names.wanted = {inst.name for inst in instructions}

    def write(self) -> Compound:
        function, speller = self.function, self.speller
        with speller.names.scope():
            parameters = []
            for parameter in function.parameters:
                name = Expr(self.parameter_name(parameter))
                self.spelt[parameter] = (
                    syntax.unary("*", name) if isinstance(parameter.type, Pointer) else name
                )
                parameters.append(
                    f"{speller.attributes(parameter.attributes)}{name.text}: {speller.type(parameter.type)}"
                )
            self.body()
        head = f"fn {self.outer[function].text}({', '.join(parameters)})"
        if function.return_type is not VOID:
            returned = speller.type(function.return_type)
            head += f" -> {speller.attributes(function.return_attributes)}{returned}"
            # The end is never reached, but WGSL's analysis may not see that.
            if Behavior.NEXT in statements.behavior_of(self.statements):
                self.statements.append(Simple(f"return {returned}()"))
        return Compound(head, self.statements, Behavior.RETURN)

    def parameter_name(self, parameter: Parameter) -> str:
        return self.speller.names.fresh(parameter.name or "p")

    def body(self) -> None:
        self.block(self.function.body)

    @contextmanager
    def apart(self) -> Iterator[list[Statement]]:
        """Writes into a list of its own, which the values that wait outside stay out of."""
        saved = self.statements, self.ordered
        self.statements, self.ordered = [], {}
        yield self.statements
        self.statements, self.ordered = saved

    def nested(self, block: Block) -> list[Statement]:
        with self.speller.names.scope(), self.apart() as written:
            self.block(block)
        return written

    def block(self, block: Block, *, to_the_end: bool = True) -> None:
        for inst in block:
            if to_the_end or not isinstance(inst, ir.Terminator):
                self.instruction(inst)

    def instruction(self, inst: Instruction) -> None:
        if isinstance(inst, ir.If):
            if operator := short_circuit(inst):
                self.logical(inst, operator)
            else:
                self.if_(inst)
        elif isinstance(inst, ir.Loop):
            self.loop(inst)
        elif isinstance(inst, ir.Switch):
            self.switch(inst)
        elif isinstance(inst, ir.Terminator):
            self.terminator(inst)
        else:
            self.plain(inst)

    def logical(self, inst: ir.If, operator: str) -> None:
        """`a && b`, or the `if` that it stands for where `b` needs statements."""
        lhs, result = self.operand(inst.condition), inst.results[0]
        self.make_way(max(lhs.effect, self.effects.of(inst)))
        block = inst.then if operator == "&&" else inst.otherwise
        assert block.last is not None
        with self.apart() as inside:
            self.block(block, to_the_end=False)
            rhs = self.whole(block.last.operands[0])
        if not inside:
            self.define(result, syntax.binary(operator, lhs, rhs), inst.block)
            return
        self.spelt[result] = held = self.declare(result.name or "holds", lhs)
        inside.append(Simple(f"{held.text} = {rhs.text}"))
        self.statements.append(
            statements.branch(held if operator == "&&" else syntax.negation(held), inside, [])
        )

    def if_(self, inst: ir.If) -> None:
        condition = self.whole(inst.condition)
        self.make_way(Effect.WRITE)
        lone = inst.otherwise.first
        if isinstance(lone, ir.Yield) and not any(self.heir(result) for result in inst.results):
            for result, value in zip(inst.results, lone.operands, strict=True):
                self.spelt[result] = self.declare(result.name, self.whole(value))
            otherwise = []
            then = self.nested(inst.then)
        else:
            self.declare_results(inst.results)
            then, otherwise = self.nested(inst.then), self.nested(inst.otherwise)
        self.statements.append(statements.branch(condition, then, otherwise))

    def switch(self, inst: ir.Switch) -> None:
        selector = self.whole(inst.selector)
        self.make_way(Effect.WRITE)
        self.declare_results(inst.results)
        cases = []
        for case, block in zip(inst.cases, inst.blocks, strict=True):
            labels = ", ".join([self.case_label(inst.selector, value) for value in case])
            cases.append((labels, self.nested(block)))
        self.statements.append(statements.switch(selector, cases))

    def case_label(self, selector: Value, number: int | None) -> str:
        if number is None:
            return "default"
        if abs(number) <= ABSTRACT_INT.max:
            return str(number)
        return self.whole(Constant.of(selector.type, number)).text  # It is too large to go without a suffix.

    def declare_results(self, results: Sequence[Result]) -> None:
        for result in results:
            self.spelt[result] = self.heir(result) or self.declare(
                result.name, self.speller.type(result.type)
            )

    def heir(self, result: Result) -> Expr | None:
        """The variable of the outer result that this one is only handed on to, as down an `else if` chain."""
        after = result.owner.next
        if isinstance(after, ir.Yield | ir.Break) and len(result.uses) == 1:
            for user, index in result.uses:
                if user is after and (target := after.target):
                    return self.spelt.get(target.results[index])
        return None

    def loop(self, inst: ir.Loop) -> None:
        carried = inst.body.parameters
        initial = [self.whole(value) for value in inst.initial]
        self.make_way(Effect.WRITE)
        kept = self.results_kept(inst)
        counter = self.counter(inst)
        for index, parameter in enumerate(carried):
            if index != counter:
                self.spelt[parameter] = self.declare(parameter.name, initial[index])
        shared = self.continuing_shared(inst)
        for parameter in inst.continuing.parameters:
            if parameter not in shared:
                self.spelt[parameter] = self.declare(parameter.name, self.speller.type(parameter.type))
        self.declare_results([result for result in inst.results if result not in kept])
        declared = self.own_variable(inst)
        if counter is not None:
            self.spelt[carried[counter]] = self.declare(carried[counter].name, initial[counter])
            declared = None if counter in kept.values() else self.spelt[carried[counter]].text
        for value, index in (*kept.items(), *shared.items()):
            self.spelt[value] = self.spelt[carried[index]]
        if self.continues.get(inst) == [inst.body.last] and not inst.continuing.parameters:
            self.sequels[inst.body] = inst.continuing
        with self.speller.names.scope(), self.apart() as body:
            self.block(inst.body)
            continuing: list[Statement] = []
            self.statements = continuing
            self.block(inst.continuing)
        last = self.statements[-1] if self.statements else None
        offered = last if isinstance(last, Simple) and last.declares == declared else None
        written, taken = statements.loop(body, continuing, offered, self.keeps_continuing(inst))
        if taken:
            self.statements.pop()
            self.speller.names.release(taken.declares)
        self.statements.append(written)

    def keeps_continuing(self, loop: ir.Loop) -> bool:
        """Whether a continuing block stays one, even where its statements could end the body."""
        return False

    def own_variable(self, loop: ir.Loop) -> str | None:
        """The name of the variable that is declared just before the loop, and is not used after it."""
        before = loop.previous
        if not isinstance(before, ir.Var) or loop.next is None:
            return None
        end = self.positions[loop.next]
        return self.spelt[before].text if all(self.positions[user] < end for user in before.users) else None

    def counter(self, loop: ir.Loop) -> int | None:
        """Which of the body's parameters a `for` should step: one that grows or shrinks by a fixed amount."""
        assert loop.continuing.last is not None
        following = zip(loop.body.parameters, loop.continuing.last.operands, strict=False)
        for index, (parameter, value) in enumerate(following):
            stepped = (
                isinstance(value, ir.Binary)
                and value.lhs is parameter
                and (value.block is loop.continuing or isinstance(value.rhs, Constant))
            )
            if stepped and isinstance(loop.continuing.last, ir.Next):
                return index
        return None

    def results_kept(self, loop: ir.Loop) -> dict[Value, int]:
        """The results that, at every exit, are in the variable of one of the body's parameters already."""
        places: list[set[int]] = []
        for leave in self.exits.get(loop, ()):
            held: Sequence[Value] = (
                leave.next_values if isinstance(leave, ir.BreakIf) else loop.body.parameters
            )
            given = leave.exit_values if isinstance(leave, ir.BreakIf) else leave.operands
            where: dict[Value, set[int]] = {}
            for index, value in enumerate(held):
                where.setdefault(value, set()).add(index)
            here = [where.get(value, set()) for value in given]
            places = [a & b for a, b in zip(places, here, strict=True)] if places else here
        return {result: min(found) for result, found in zip(loop.results, places, strict=False) if found}

    def continuing_shared(self, loop: ir.Loop) -> dict[Value, int]:
        """The continuing block's parameters that can go straight into the variable they are bound for."""
        first, last = loop.continuing.first, loop.continuing.last
        assert first is not None and last is not None
        following = last.next_values if isinstance(last, ir.BreakIf) else last.operands
        own = set(loop.continuing.parameters)
        shared: dict[Value, int] = {}
        for index, (parameter, value) in enumerate(zip(loop.body.parameters, following, strict=True)):
            if value in own and all(self.positions[u] < self.positions[first] for u in consumers(parameter)):
                shared[value] = index
        return shared

    def terminator(self, inst: ir.Terminator) -> None:
        target = inst.target
        match inst:
            case ir.Return([value]):
                self.statements.append(Simple(f"return {self.whole(value).text}", Behavior.RETURN))
            case ir.Return() if inst.block is not self.function.body:
                self.statements.append(Simple("return", Behavior.RETURN))
            case ir.Yield(values) | ir.Break(values) if target:
                self.hand_over(target.results, values)
                self.statements += [BREAK] * isinstance(inst, ir.Break)
            case ir.Continue(values) if isinstance(target, ir.Loop):
                self.hand_over(target.continuing.parameters, values)
                self.statements.append(CONTINUE)
            case ir.Next(values) if isinstance(target, ir.Loop):
                self.hand_over(target.body.parameters, values, self.counter(target))
            case ir.BreakIf(condition) if isinstance(target, ir.Loop):
                receivers = [*target.body.parameters, *target.results]
                test = self.whole(condition)
                if receivers and (
                    test.effect or syntax.words(test.text) & {self.spelt[r].text for r in receivers}
                ):
                    test = self.let("done", test)
                self.hand_over(receivers, inst.operands[1:])
                self.statements.append(Simple(f"break if {test.text}", Behavior.BREAK | Behavior.NEXT))

    def hand_over(self, receivers: Sequence[Value], values: Sequence[Value], last: int | None = None) -> None:
        """Assigns all at once: a value that reads a variable which is assigned earlier gets a `let` first."""
        moves: dict[str, tuple[Expr, Value]] = {}
        for index in sorted(range(len(values)), key=lambda index: index == last):
            name, expr = self.spelt[receivers[index]].text, self.whole(values[index])
            if name != expr.text and name not in moves:
                stale = any(word in moves for word in syntax.words(expr.text))
                moves[name] = self.let("next", expr) if stale else expr, values[index]
        for name, (expr, value) in moves.items():
            self.assign(Expr(name), expr, value)

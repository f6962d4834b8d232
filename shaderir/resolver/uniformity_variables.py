"""Which node holds each function-scope variable's value, as the analysis moves through a function.

Only what a branch or a loop changes is merged, so that the cost does not grow with the number of variables.
"""

from __future__ import annotations

from shaderir.resolver.tree import Declaration
from shaderir.resolver.uniformity_graph import Node


class Join:
    """A place that control arrives at in several ways."""

    __slots__ = ("changed", "is_reached", "merged")

    def __init__(self) -> None:
        self.changed: dict[Declaration, Node] = {}  # Since the last arrival, each with its value before.
        self.merged: dict[Declaration, Node] = {}
        self.is_reached = False


class Variables:
    def __init__(self) -> None:
        self.values: dict[Declaration, Node] = {}  # In the order of declaration.
        self.loop_depths: dict[Declaration, int] = {}
        # For each loop around, the value at the start of a round of each variable that it has touched so far.
        self.loops: list[dict[Declaration, Node]] = []
        self.undo: dict[Declaration, Node] = {}  # The values before the innermost branch changed them.
        self.joins: tuple[Join, ...] = ()  # The joins that control flow can reach directly from here.

    def declare(self, variable: Declaration, value: Node) -> None:
        self.values[variable] = value
        self.loop_depths[variable] = len(self.loops)

    def forget_all_but(self, count: int) -> None:
        while len(self.values) > count:
            self.values.popitem()

    def read(self, variable: Declaration) -> Node:
        loops, declared = self.loops, self.loop_depths[variable]
        depth = len(loops)
        while depth > declared and variable not in loops[depth - 1]:
            depth -= 1
        for heads in loops[depth:]:
            heads[variable] = self.values[variable] = Node([self.values[variable]])
        return self.values[variable]

    def write(self, variable: Declaration, value: Node) -> None:
        old = self.read(variable)
        self.undo.setdefault(variable, old)
        for join in self.joins:
            join.changed.setdefault(variable, old)
        self.values[variable] = value

    def write_all(self, values: dict[Declaration, Node]) -> None:
        for variable, value in values.items():
            if variable in self.values:
                self.write(variable, value)

    def arrive(self, join: Join) -> None:
        for variable, old in join.changed.items():
            if variable in self.values:
                if variable not in join.merged:
                    join.merged[variable] = Node([old] if join.is_reached else [])
                join.merged[variable].edges.append(self.values[variable])
        join.changed = {}
        join.is_reached = True

    def roll_back(self) -> None:
        """To the start of the innermost branch or loop."""
        self.write_all(self.undo)
        self.undo = {}

    def repeat_loop(self) -> None:
        for variable, head in self.loops[-1].items():
            head.edges.append(self.values[variable])

    def leave_loop(self, exit: Join) -> dict[Declaration, Node]:
        """Goes back to the values before the loop. Returns the new values of what it writes."""
        after = {}
        for variable, head in self.loops.pop().items():
            self.values[variable] = head.edges[0]
            if variable in self.undo or variable in exit.merged:
                after[variable] = exit.merged.get(variable, head)
        return after

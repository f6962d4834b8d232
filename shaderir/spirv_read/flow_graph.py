"""The shape of a function's control flow: which blocks are joins, and after which block each one stands."""

from collections import defaultdict
from collections.abc import Callable

from shaderir.ir import IRError
from shaderir.spirv_read.sections import BasicBlock, FunctionText, Sections


class FlowGraph:
    """A join is a block that several branches lead to, or that a merge instruction names.

    Any other block has one way in, and is read in the place of that branch. A join is read after the block
    that dominates it. Taking merge instructions at their word keeps invocations reconverging where they did.
    """

    def __init__(
        self, sections: Sections, text: FunctionText, targets_of: Callable[[BasicBlock], list[int]]
    ) -> None:
        self.entry = next(iter(text.blocks))
        self.joins: set[int] = set()
        self.followers: dict[int, list[int]] = defaultdict(list)  # The joins after each block, in order.
        self.continuing: dict[int, int] = {}  # The continue target of each loop, if it is reached.
        self._targets: dict[int, list[int]] = {}
        order = self._reverse_postorder(sections, text, targets_of)
        self._position = {label: position for position, label in enumerate(order)}
        self._dominator: dict[int, int] = {}
        self._place_joins(sections, [text.blocks[label] for label in order])

    def is_forward(self, source: int, target: int) -> bool:
        return self._position[source] < self._position[target]

    def _reverse_postorder(
        self, sections: Sections, text: FunctionText, targets_of: Callable[[BasicBlock], list[int]]
    ) -> list[int]:
        finished: list[int] = []
        stack = [(self.entry, False)]
        while stack:
            label, is_finished = stack.pop()
            if is_finished:
                finished.append(label)
            elif label not in self._targets:
                sections.current = text.blocks[label].terminator
                targets = self._targets[label] = list(dict.fromkeys(targets_of(text.blocks[label])))
                stack.append((label, True))
                for target in targets:
                    if target not in text.blocks or target == self.entry:
                        raise IRError(f"%{target} is not a block of this function that can be branched to")
                    stack.append((target, False))
        return finished[::-1]

    def _place_joins(self, sections: Sections, blocks: list[BasicBlock]) -> None:
        sources: dict[int, list[int]] = defaultdict(list)
        merges: list[tuple[int, int]] = []
        for block in blocks:
            label = block.label
            if label not in self.joins and sources[label]:
                self._dominator[label] = self._common_dominator(sources[label])
                if len(sources[label]) > 1:
                    self.joins.add(label)
                    self.followers[self._dominator[label]].append(label)
            for target in self._targets[label]:
                sources[target].append(label)
            if block.merge:
                sections.current = block.merge
                merge, *others = block.merge.operands
                if block.merge.opcode == "LoopMerge" and others[0] != label and self._claim(others[0], label):
                    self.continuing[label] = others[0]
                if self._claim(merge, label):
                    merges.append((label, merge))
        for label, merge in merges:
            self.followers[label].append(merge)

    def _claim(self, join: int, header: int) -> bool:
        """Says whether the join is reached, and is not already that of an outer construct."""
        if join not in self._position or join in self.joins:
            return False
        if self._position[join] <= self._position[header]:
            raise IRError(f"%{join} must come after the block that names it")
        self.joins.add(join)
        self._dominator[join] = header
        return True

    def _common_dominator(self, labels: list[int]) -> int:
        position, common = self._position, labels[0]
        passed = {common}  # All of these are below `common`, so no chain is walked twice.
        for label in labels[1:]:
            while label not in passed:
                if position[label] > position[common]:
                    passed.add(label)
                    label = self._dominator[label]
                else:
                    common = self._dominator[common]
                    passed.add(common)
        return common

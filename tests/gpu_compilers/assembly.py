"""Reads AMD's and NVIDIA's assembly, as Mesa prints it, far enough to count a kernel's inner loop."""

import re
from collections import Counter
from typing import NamedTuple

_MULTIPLY_ADD = re.compile(r"ffma|v_(dual_)?(fma|mac|mad)\w*_f32")
_MATRIX_PRODUCT = re.compile(r"[hi]mma|v_wmma")


class Block(NamedTuple):
    opcodes: list[str]
    successors: list[int]


class Loop(NamedTuple):
    """Every instruction counts, waits and branches too."""

    opcodes: Counter[str]

    @property
    def instructions(self):
        return self.opcodes.total()

    @property
    def multiply_adds(self):
        return self._count(_MULTIPLY_ADD)

    @property
    def matrix_products(self):
        return self._count(_MATRIX_PRODUCT)

    def _count(self, pattern):
        return sum(count for opcode, count in self.opcodes.items() if pattern.match(opcode))


def inner_loop(listings):
    """The loop with the most arithmetic, from `kernel.listings()`. None for another vendor's driver."""
    if "NAK assembly" in listings:
        blocks = nvidia_blocks(listings["NAK assembly"])
    elif "ACO IR" in listings:
        blocks = amd_blocks(listings["Assembly"])
    else:
        return None
    reach = [_reachable(blocks, start) for start in range(len(blocks))]
    cycles = {frozenset(i for i in reach[start] if start in reach[i]) for start in range(len(blocks))}
    loops = [Loop(Counter(opcode for i in cycle for opcode in blocks[i].opcodes)) for cycle in cycles]
    return max(loops, key=lambda loop: (loop.matrix_products, loop.multiply_adds, loop.instructions))


def nvidia_blocks(text):
    """A block is `block 3 L9 [2] -> {`, lines such as `@p0 r4 = mov rZ // delay=1`, and `} -> [4, 7]`."""
    blocks = []
    for body, successors in re.findall(r"^block.*\{\n((?:.*\n)*?)\} -> \[(.*)\]", text, re.MULTILINE):
        statements = (line.split("//")[0].split(" = ")[-1] for line in body.splitlines())
        opcodes = [re.sub(r"^\s*@\S+", "", statement).split()[0] for statement in statements]
        blocks.append(Block(opcodes, [int(number) for number in re.findall(r"\d+", successors)]))
    return blocks


def amd_blocks(text):
    """A block starts at a label such as `BB7:`, and ends at the next label or after a branch."""
    labels, runs = {}, [[]]
    for line in text.splitlines():
        words = line.split(";")[0].split()
        if words and words[0].endswith(":"):
            labels[words[0][:-1]] = len(runs)
            runs.append([])
        elif words:
            runs[-1].append(words)
            if "branch" in words[0] or words[0] == "s_endpgm":
                runs.append([])
    blocks = []
    for following, run in enumerate(runs, 1):
        opcode, *operands = run[-1] if run else ["s_nop"]
        successors = [labels[operands[0]]] if "branch" in opcode else []
        if opcode not in ("s_branch", "s_endpgm") and following < len(runs):
            successors.append(following)
        blocks.append(Block([words[0] for words in run], successors))
    return blocks


def _reachable(blocks, start):
    found, pending = set(), list(blocks[start].successors)
    while pending:
        if (index := pending.pop()) not in found:
            found.add(index)
            pending += blocks[index].successors
    return found

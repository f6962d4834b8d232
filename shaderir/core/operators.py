"""The operators, which the front end, the builtin table and the IR share."""

from enum import Enum


class Op(Enum):
    """A member's value is its name in IR text. `&&` and `||` are control flow, so they are not here."""

    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    DIV = "div"
    REM = "rem"
    AND = "and"
    OR = "or"
    XOR = "xor"
    SHL = "shl"
    SHR = "shr"
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"
    NEG = "neg"
    NOT = "not"
    COMPLEMENT = "complement"

    __hash__ = object.__hash__  # Enum's own is written in Python, and operators key hot tables.

    @property
    def symbol(self) -> str:
        return _SYMBOLS[self]


BINARY_OPS = {
    "+": Op.ADD,
    "-": Op.SUB,
    "*": Op.MUL,
    "/": Op.DIV,
    "%": Op.REM,
    "&": Op.AND,
    "|": Op.OR,
    "^": Op.XOR,
    "<<": Op.SHL,
    ">>": Op.SHR,
    "==": Op.EQ,
    "!=": Op.NE,
    "<": Op.LT,
    "<=": Op.LE,
    ">": Op.GT,
    ">=": Op.GE,
}
UNARY_OPS = {"-": Op.NEG, "!": Op.NOT, "~": Op.COMPLEMENT}
_SYMBOLS = {op: symbol for table in (BINARY_OPS, UNARY_OPS) for symbol, op in table.items()}

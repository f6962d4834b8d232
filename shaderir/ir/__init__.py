"""The structured SSA IR. `values` states its invariants, and docs/ir.md describes its text form."""

from shaderir.core.operators import Op
from shaderir.ir import types
from shaderir.ir.builder import Builder
from shaderir.ir.clone import clone_function, clone_instruction
from shaderir.ir.instructions import (
    Access,
    Binary,
    Bitcast,
    Break,
    BreakIf,
    Builtin,
    Call,
    Construct,
    Continue,
    Control,
    Convert,
    Discard,
    If,
    Intrinsic,
    Let,
    Load,
    Loop,
    Mention,
    Next,
    Override,
    Return,
    Store,
    Switch,
    Swizzle,
    Terminator,
    Unary,
    Unreachable,
    Var,
    Yield,
    root_of,
)
from shaderir.ir.values import (
    Block,
    Constant,
    Function,
    Instruction,
    IRError,
    Module,
    Parameter,
    Result,
    Value,
)
from shaderir.ir.verifier import verify


def parse(text: str, path: str = "<ir>") -> Module:
    """Reads what `str(module)` wrote. Malformed or ill-typed text raises a located CompileError."""
    from shaderir.ir.reader import read_module

    return read_module(text, path)


__all__ = [
    "Access", "Binary", "Bitcast", "Block", "Break", "BreakIf", "Builder", "Builtin", "Call", "Constant",
    "Construct", "Continue", "Control", "Convert", "Discard", "Function", "IRError", "If", "Instruction",
    "Intrinsic", "Let", "Load", "Loop", "Mention", "Module", "Next", "Op", "Override", "Parameter", "Result",
    "Return", "Store", "Switch", "Swizzle", "Terminator", "Unary", "Unreachable", "Value", "Var", "Yield",
    "clone_function", "clone_instruction", "parse", "root_of", "types", "verify",
]  # fmt: skip

"""Writes shaderir/spirv_format/grammar.json from Khronos's machine-readable grammar.

Usage: python scripts/generate_spirv_spec.py SPIRV-Headers/include/spirv/unified1
"""

import json
import sys
from pathlib import Path

TARGET = Path(__file__).parent.parent / "shaderir" / "spirv_format" / "grammar.json"
EXTENDED_SETS = {"GLSL": "glsl.std.450", "DebugInfo": "nonsemantic.shader.debuginfo.100"}

# One letter for each way that an operand is encoded. shaderir/spirv_format/grammar.py explains them.
LETTERS = {
    "IdResultType": "t",
    "IdResult": "r",
    "LiteralString": "s",
    "LiteralContextDependentNumber": "n*",
}
LETTERS_BY_CATEGORY = {"Id": "i", "Literal": "n", "Composite": "n"}


def layout(operands, categories):
    def spell(operand):
        kind = operand["kind"]
        letter = LETTERS.get(kind) or LETTERS_BY_CATEGORY.get(categories[kind], kind)
        return letter + operand.get("quantifier", "")

    return " ".join(spell(operand) for operand in operands)


def numbers(entries, name, number):
    """Each number's main name comes before its aliases."""
    return {
        spelling.removeprefix("Op") if name == "opname" else spelling: int(str(entry[number]), 0)
        for entry in entries
        for spelling in (entry[name], *entry.get("aliases", ()))
    }


def main(headers):
    core = json.loads((headers / "spirv.core.grammar.json").read_text())
    categories = {kind["kind"]: kind["category"] for kind in core["operand_kinds"]}
    enumerations = {
        kind["kind"]: kind["enumerants"] for kind in core["operand_kinds"] if "enumerants" in kind
    }
    instructions = {entry["opname"].removeprefix("Op"): entry for entry in core["instructions"]}
    capabilities = {entry["enumerant"]: entry for entry in enumerations["Capability"]}

    tables = {"Op": numbers(core["instructions"], "opname", "opcode")}
    for name, file in EXTENDED_SETS.items():
        extended = json.loads((headers / f"extinst.{file}.grammar.json").read_text())
        tables[name] = numbers(extended["instructions"], "opname", "opcode")
    tables |= {kind: numbers(entries, "enumerant", "value") for kind, entries in enumerations.items()}

    version = f"{core['major_version']}.{core['minor_version']} revision {core['revision']}"
    grammar = {
        "source": f"Generated from the Khronos Group's SPIRV-Headers (MIT licence), SPIR-V {version}",
        "magic": int(core["magic_number"], 0),
        "numbers": tables,
        "layouts": {name: layout(op.get("operands", ()), categories) for name, op in instructions.items()},
        "parameters": {
            kind: {e["enumerant"]: layout(e["parameters"], categories) for e in entries if "parameters" in e}
            for kind, entries in enumerations.items()
            if any("parameters" in entry for entry in entries)
        },
        "needs": {name: op["capabilities"][0] for name, op in instructions.items() if op.get("capabilities")},
        "extensions": {
            name: f"{entry['extensions'][-1]} {entry.get('version', 'None')}"
            for name, entry in capabilities.items()
            if entry.get("extensions")
        },
    }
    TARGET.write_text(json.dumps(grammar, indent=0) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Writes shaderir/spirv_emit/spec.json from Khronos's machine-readable grammar.

Usage: python scripts/generate_spirv_spec.py SPIRV-Headers/include/spirv/unified1
"""

import json
import re
import sys
from pathlib import Path

KINDS = """AddressingModel BuiltIn Capability CooperativeMatrixLayout CooperativeMatrixOperands
CooperativeMatrixUse Decoration ExecutionMode ExecutionModel FunctionControl GroupOperation LoopControl
MemoryAccess MemoryModel MemorySemantics Scope SelectionControl SourceLanguage StorageClass"""
VENDOR = re.compile(r"(ALTERA|AMDX?|ARM|EXT|GOOGLE|INTEL|NV|QCOM|VALVE)$")


def numbers(entries, name, number):
    return {
        re.sub("^Op(?=[A-Z])", "", entry[name]): int(str(entry[number]), 0)
        for entry in entries
        if not VENDOR.search(entry[name])
    }


def main(headers):
    core = json.loads((headers / "spirv.core.grammar.json").read_text())
    glsl = json.loads((headers / "extinst.glsl.std.450.grammar.json").read_text())
    version = f"{core['major_version']}.{core['minor_version']} revision {core['revision']}"
    spec = {
        "source": f"Generated from the Khronos Group's SPIRV-Headers (MIT licence), SPIR-V {version}",
        "magic": int(core["magic_number"], 0),
        "Op": numbers(core["instructions"], "opname", "opcode"),
        "GLSL": numbers(glsl["instructions"], "opname", "opcode"),
    }
    for kind in core["operand_kinds"]:
        if kind["kind"] in KINDS.split():
            spec[kind["kind"]] = numbers(kind["enumerants"], "enumerant", "value")
    target = Path(__file__).parent.parent / "shaderir" / "spirv_emit" / "spec.json"
    target.write_text(json.dumps(spec, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Checks that Dawn accepts the WGSL that we print, as read and after `optimize`, for a set of valid cases.

    python -m tests.wgsl_emit.dawn_accepts CASES.jsonl.xz [-k REGEX] [--every N]

Each line of the archive is a JSON object with "name", "valid" and "source".
"""

import argparse
import json
import lzma
import re
import sys

import wgpudawn

import shaderir
from tests.resolver.dawn import error_of


def faults(device, source):
    module = shaderir.parse(source)
    for passes in ([], ["optimize"]):
        shaderir.transforms.run(module, passes)
        if message := error_of(device, shaderir.to_wgsl(module, keep_source=False)):
            yield f"{'optimized' if passes else 'as read'}: {message}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases")
    parser.add_argument("-k", default="", metavar="REGEX")
    parser.add_argument("--every", type=int, default=1)
    arguments = parser.parse_args()
    with lzma.open(arguments.cases, "rt") as file:
        cases = [
            case for case in map(json.loads, file) if case["valid"] and re.search(arguments.k, case["name"])
        ]
    cases = {case["source"]: case["name"] for case in cases[:: arguments.every]}
    adapter = wgpudawn.gpu.request_adapter_sync()
    device = adapter.request_device_sync(required_features=["shader-f16", "subgroups"])
    failed = unsupported = 0
    for source, name in cases.items():
        try:
            fault = next(faults(device, source), None)
        except shaderir.Error as error:
            fault = str(error)
        if fault and error_of(device, source):
            unsupported += 1
            print(f"SKIP {name}: Dawn refuses the case itself on this adapter")
        elif fault:
            failed += 1
            print(f"FAIL {name}: {' '.join(fault.split())[:300]}")
    print(f"{len(cases) - failed - unsupported} shaders accepted, {failed} failed, {unsupported} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Files of small shaders. Each starts on a line of its own, and goes on over the indented lines after it."""

import re
from pathlib import Path

TESTS = Path(__file__).parents[1]
INVALID = sorted((TESTS / "golden/errors/resolver").glob("*.cases"))
VALID = TESTS / "resolver/valid.cases"


def cases_in(path):
    return [
        case for case in re.split(r"\n(?! )", path.read_text("utf-8")) if case and not case.startswith("//")
    ]

"""The root of our errors, and the wording that they share."""

from collections.abc import Iterable


class Error(Exception):
    """Every error that shaderir raises derives from this."""

    def report(self) -> str:
        """What the command line shows. An error whose text is a diagnostic has its heading already."""
        return f"error: {self}"


class ArgumentError(Error, ValueError):
    """A call's arguments do not fit: a wrong name, shape, dtype or option."""


class ToolError(Error):
    """An outside program is missing, or refused its input."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause to end a message with, or nothing where no name is near."""
    from difflib import get_close_matches

    near = get_close_matches(name, list(known), n=1) if len(name) <= 100 else []
    return f"; did you mean '{near[0]}'?" if near else ""

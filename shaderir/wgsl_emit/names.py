"""Valid WGSL identifiers that shadow nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from shaderir.core.keywords import KEYWORDS, RESERVED_WORDS
from shaderir.core.limits import TOKEN_LENGTH

_ROOM_FOR_A_NUMBER = 12


def is_valid(name: str) -> bool:
    unusable = name == "_" or name.startswith("__") or name in KEYWORDS or name in RESERVED_WORDS
    return name.isidentifier() and not unusable and len(name) <= TOKEN_LENGTH


class Names:
    """The names that are in scope. A name is given again only after its scope has closed."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.live = set(taken)
        self.ever: set[str] = set()
        self.wanted: set[str | None] = set()  # The user's names, which no invented one takes from them.
        self.added: list[tuple[str, str, int]] = []  # A name, its stem, and the stem's count before it.
        self.counts: dict[str, int] = {}

    def fresh(self, hint: str | None) -> str:
        if hint and is_valid(hint) and hint not in self.live:
            return self.add(hint, hint, self.counts.get(hint, 0))
        stem = "".join([letter if f"_{letter}".isidentifier() else "_" for letter in hint or ""]).strip("_")
        stem = (stem if stem.isidentifier() else f"v{stem}")[: TOKEN_LENGTH - _ROOM_FOR_A_NUMBER]
        count = self.counts.get(stem, 0)
        name = stem
        while name in self.live or name in self.wanted or not is_valid(name):
            count += 1
            name = f"{stem}_{count}"
        return self.add(name, stem, count)

    def add(self, name: str, stem: str, count: int) -> str:
        self.added.append((name, stem, self.counts.get(stem, 0)))
        self.counts[stem] = count
        self.live.add(name)
        self.ever.add(name)
        return name

    def release(self, name: str) -> None:
        """Ends a name's life before its scope closes, as for the counter of a `for`."""
        self.live.discard(name)

    def fresh_global(self, hint: str) -> str:
        """A name for the module's scope that is asked for while a function is being written."""
        name, count = hint, 0
        while name in self.ever or name in self.live:
            count += 1
            name = f"{hint}_{count}"
        self.live.add(name)
        self.ever.add(name)
        return name

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = len(self.added)
        yield
        while len(self.added) > outer:
            name, stem, count = self.added.pop()
            self.counts[stem] = count
            self.live.discard(name)

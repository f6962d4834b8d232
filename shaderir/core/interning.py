"""Records of which equal ones are the same object, so that comparing and hashing them costs O(1)."""

import threading
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any, TypeVar, dataclass_transform
from weakref import WeakValueDictionary

_T = TypeVar("_T")
_interned: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()
_interning = threading.RLock()


@dataclass_transform(eq_default=False)
def interned_record(cls: type[_T]) -> type[_T]:
    """Makes a frozen dataclass whose constructor returns the one instance that has those fields.

    A metaclass could do that too, but would double the cost of each `isinstance` and `match` on a type.
    """
    dataclass(frozen=True, eq=False, repr=False)(cls)
    set_fields = cls.__init__

    @lru_cache(maxsize=4096, typed=True)  # Asking for a type again is far quicker than making it.
    @wraps(set_fields)
    def intern(subclass: type[_T], /, *args: Any, **kwargs: Any) -> Any:
        made = object.__new__(subclass)
        own = subclass.__init__  # A user's subclass may have one.
        (set_fields if own is object.__init__ else own)(made, *args, **kwargs)
        with _interning:
            return _interned.setdefault((subclass, *vars(made).values()), made)

    cls.__new__, cls.__init__ = staticmethod(intern), object.__init__  # type: ignore[assignment, method-assign]
    return cls

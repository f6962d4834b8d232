"""Compiled shaders and pipelines on disk. Whatever goes wrong with the cache counts as a miss."""

import hashlib
import logging
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shaderir.core.cache import make_private_folder
from shaderir.core.version import __version__

SIZE_LIMIT = 256 << 20
_BUSY_SECONDS = 1
# A process reads each entry once, so SQLite need not keep the pages.
_SMALL_IN_MEMORY = {"sqlite_mmap_size": 0, "sqlite_cache_size": 32}
_log = logging.getLogger("shaderir")


@cache
def _build() -> str:
    """Tells builds apart even where they share a version, as in a checkout or an install from git."""
    stamps = []
    for folder, below, files in os.walk(Path(__file__).parent.parent):
        below[:] = sorted(name for name in below if name != "__pycache__")
        found = [os.stat(os.path.join(folder, name)) for name in sorted(files) if name.endswith(".py")]
        stamps += [(file.st_size, file.st_mtime_ns) for file in found]
    return hashlib.sha256(
        repr((__version__, sys.version_info[:2], np.__version__, stamps)).encode()
    ).hexdigest()


@cache
def _warn_once(folder: Path) -> None:
    _log.warning(
        "shaderir: warning: not using the cache in %s, as another user can write to it or to the folder "
        "above; set SHADERIR_CACHE_DIR to a folder of your own",
        folder,
    )


class DiskCache:
    """Bytes by key. Each entry is sealed with a digest, because drivers crash on corrupt code."""

    def __init__(self, folder: Path, size_limit: int = SIZE_LIMIT) -> None:
        self._folder, self._size_limit = folder, size_limit
        self._build = _build()
        self._store: Any = None
        self._open()

    def _open(self) -> None:
        import diskcache

        for _ in range(2):  # Once more, after dropping a corrupt store.
            try:
                if not make_private_folder(self._folder):
                    if self._folder.is_dir():
                        _warn_once(self._folder)
                    return
                database = self._folder / diskcache.core.DBNAME
                # While a stopped process holds the lock, diskcache would try for a minute to open the store.
                with closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as probe:
                    probe.executescript("BEGIN IMMEDIATE; ROLLBACK")
                    self._store = diskcache.Cache(
                        self._folder, timeout=_BUSY_SECONDS, size_limit=self._size_limit, **_SMALL_IN_MEMORY
                    )
                return
            except Exception as error:
                if not self._drop_if_corrupt(error):
                    return

    def _drop_if_corrupt(self, error: Exception) -> bool:
        _log.debug("the cache in %s cannot be used: %r", self._folder, error)
        # The subclasses of DatabaseError mean that the store is busy, full or read-only, and not corrupt.
        if corrupt := type(error) is sqlite3.DatabaseError:
            self.close()
            shutil.rmtree(self._folder, ignore_errors=True)
        return corrupt

    def _digest(self, key: object) -> bytes:
        return hashlib.sha256(ascii((self._build, key)).encode()).digest()

    def get(self, key: object) -> bytes | None:
        if (store := self._store) is None:
            return None
        digest = self._digest(key)
        try:
            entry: bytes = store.get(digest, b"")
            seal, data = entry[:32], entry[32:]
            return data if seal == hashlib.sha256(digest + data).digest() else None
        except Exception as error:
            if self._drop_if_corrupt(error):
                self._open()
            return None

    def put(self, key: object, data: bytes) -> None:
        if (store := self._store) is None:
            return
        digest = self._digest(key)
        try:
            store.set(digest, hashlib.sha256(digest + data).digest() + data)
        except Exception as error:
            self._drop_if_corrupt(error)

    def close(self) -> None:
        store, self._store = self._store, None
        if store is not None:
            store.close()

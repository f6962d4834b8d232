"""Where caches live."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """The user's folder for our caches, which may not exist yet. All that is in it can be deleted."""
    if chosen := os.environ.get("SHADERIR_CACHE_DIR"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("shaderir", appauthor=False)

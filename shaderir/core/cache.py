"""Where caches live."""

import os
import stat
from pathlib import Path


def cache_dir() -> Path:
    """The user's folder for our caches, which may not exist yet. All that is in it can be deleted."""
    if chosen := os.environ.get("SHADERIR_CACHE_DIR"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("shaderir", appauthor=False)


def make_private_folder(folder: Path) -> bool:
    """Whether the folder now exists, is the user's, and is closed to others' writes.

    A pickle runs code when it is read, so caches are used only in such a folder.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status, above = folder.stat(), folder.absolute().parent.stat()
    except OSError:
        return False
    if not hasattr(os, "getuid"):  # On Windows the user's profile guards its folders.
        return True
    if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return False
    # Whoever can write the folder above could swap ours for their own, unless its sticky bit forbids that.
    is_shared_with_group = above.st_mode & stat.S_IWGRP and not _is_private_group(above.st_gid)
    is_open = (above.st_mode & stat.S_IWOTH or is_shared_with_group) and not above.st_mode & stat.S_ISVTX
    return above.st_uid in (os.getuid(), 0) and not is_open


def _is_private_group(group_id: int) -> bool:
    """Many systems give each user a group of the same name, and open new folders to it."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(group_id), pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return False
    return group.gr_name == user and set(group.gr_mem) <= {user}

"""Temporary files and directories that do not outlive their process for long, even after a kill.

The owner holds a lock on each one, which the operating system releases when the process ends.
"""

import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

NAME_PREFIX, NAME_SUFFIX = ".inpaint-gui-", ".partial"
LOCK_NAME = "lock"
# An owner holds no lock between creating and locking a file, nor on Windows between closing and renaming it.
GRACE_PERIOD_SECONDS = 60
MAX_UNLOCKABLE_AGE_SECONDS = 86_400  # for file systems without locks


def make_temporary_path(directory: Path) -> Path:
    return directory / f"{NAME_PREFIX}{secrets.token_hex(8)}{NAME_SUFFIX}"


def lock_file(descriptor: int) -> None:
    """Mark the file as in use until `descriptor` is closed. On Windows, an open file cannot be deleted anyway."""
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)


def get_temporary_root() -> Path:
    """Return the temporary directory, or a shared one if C libraries cannot open its path when that is in UTF-8."""
    default = tempfile.gettempdir()
    candidates = [default, *filter(None, map(os.environ.get, ("PROGRAMDATA", "PUBLIC"))), "/tmp"]
    usable = (path for path in candidates if _is_native_in_utf8(path) and os.access(path, os.W_OK))
    return Path(next(usable, default))


def _is_native_in_utf8(path: str) -> bool:
    """On Windows, `fopen` decodes a path by the ANSI code page."""
    if sys.platform == "win32":
        return path.isascii()
    return os.fsencode(path) == path.encode(errors="replace")


@contextmanager
def create_private_directory() -> Iterator[Path]:
    """Yield a directory of mode 0700 in the system's temporary directory, and delete it afterwards."""
    remove_abandoned_files()
    directory = make_temporary_path(get_temporary_root())
    directory.mkdir(0o700)
    try:
        with (directory / LOCK_NAME).open("xb", buffering=0) as lock:
            lock_file(lock.fileno())
            lock.write(b"locked")
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def remove_abandoned_files(directory: Path | None = None) -> None:
    """Delete what killed processes left in `directory`, by default the system's temporary one. It never raises."""
    with suppress(OSError):
        for path in (directory or get_temporary_root()).glob(f"{NAME_PREFIX}*{NAME_SUFFIX}"):
            with suppress(OSError):
                _remove_if_abandoned(path)


def _remove_if_abandoned(path: Path) -> None:
    if path.is_symlink():
        return
    lock_path = path / LOCK_NAME if path.is_dir() else path
    if lock_path.is_file():
        if not _is_abandoned(lock_path):
            return
        lock_path.unlink()
    elif time.time() - path.stat().st_mtime < GRACE_PERIOD_SECONDS:
        return
    shutil.rmtree(path, ignore_errors=True)


def _is_abandoned(path: Path) -> bool:
    status = path.stat()
    age_seconds = time.time() - status.st_mtime
    if sys.platform == "win32" or not status.st_size:
        return age_seconds > GRACE_PERIOD_SECONDS
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return age_seconds > MAX_UNLOCKABLE_AGE_SECONDS
    finally:
        os.close(descriptor)
    return True

"""The write policy of the window, the command line and the trainer.

A write is atomic, replaces a file only with consent, and never grants more access than the source of its data did.
"""

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from inpaint_gui.errors import FileChangedError, InpaintError, OutputExistsError
from inpaint_gui.files.temporary import lock_file, make_temporary_path, remove_abandoned_files

# Virus scanners and indexers on Windows hold a new file open for a moment. These delays total about 5 s.
RETRY_DELAYS_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 1.8)
WINDOWS_SHARING_ERRORS = (5, 32, 33)  # ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION
DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")


class FileVersion(NamedTuple):
    """Identifies a file's contents at one time. `FileVersion(*json_list)` restores a stored one."""

    size: int
    modified_ns: int
    inode: int

    @classmethod
    def from_status(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ino)


class Permissions(NamedTuple):
    """The access that a source file granted, which is the upper limit for every file derived from it."""

    mode: int
    group_id: int | None = None

    @classmethod
    def from_status(cls, status: os.stat_result) -> Self:
        return cls(stat.S_IMODE(status.st_mode), status.st_gid)


PRIVATE = Permissions(0o600)

Overwrite = bool | FileVersion | None
"""Consent to replace a file: none if false or None, any file if True, or else only that version of it."""


def get_file_version(path: Path) -> FileVersion | None:
    """Return None if there is no such file. Call it before reading the file, so that no change is missed."""
    try:
        return FileVersion.from_status(path.stat())
    except OSError:
        return None


def get_permissions(path: Path) -> Permissions | None:
    """Return None if there is no such file."""
    try:
        return Permissions.from_status(path.stat())
    except OSError:
        return None


def check_destination(path: Path, overwrite: Overwrite = False) -> None:
    """Raise the `InpaintError` that a write to `path` would raise now, so that a caller can fail before its work."""
    directory = Path(os.path.realpath(path)).parent
    if not (os.path.isdir(directory) and os.access(directory, os.W_OK)):  # noqa: PTH112 (never raises)
        raise InpaintError(f"The directory {path.parent} is missing or cannot be written to: choose another one.")
    version = get_file_version(path)
    if version is None:
        return
    if not path.is_file():
        raise InpaintError(f"{path} is not a regular file: choose another name.")
    if not overwrite:
        raise OutputExistsError(path)
    if overwrite is not True and version != overwrite:
        raise FileChangedError(path)


def write_file(
    path: Path,
    *chunks: bytes | bytearray | memoryview,
    overwrite: Overwrite = False,
    permissions: Permissions | None = None,
) -> FileVersion | None:
    """Write `chunks` as `open_atomic_writer` does, and return the new version, to pass as the next `overwrite`."""
    with open_atomic_writer(path, overwrite=overwrite, permissions=permissions) as file:
        file.writelines(chunks)
    return get_file_version(path)


@contextmanager
def open_atomic_writer(
    path: Path, *, overwrite: Overwrite = False, permissions: Permissions | None = None
) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` once it is complete. An error or a kill leaves the previous file intact.

    `overwrite` is checked before the write and again after it. `OutputExistsError` and `FileChangedError` report
    missing consent, and `InpaintError` any other failure. `permissions` are those of the data's source.
    """
    check_destination(path, overwrite)
    target = Path(os.path.realpath(path))  # write through a symbolic link, not over it
    remove_abandoned_files(target.parent)
    temporary_path = make_temporary_path(target.parent)
    try:
        try:
            with _create_file(temporary_path, get_permissions(target), permissions) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
                if sys.platform == "win32":
                    file.close()  # Windows cannot rename an open file
                elif not temporary_path.exists():
                    _link_anonymous_file(file.fileno(), temporary_path)
                _publish_with_retries(temporary_path, target, path, overwrite)
        finally:
            with suppress(OSError):
                temporary_path.unlink()
    except OSError as error:
        raise InpaintError(f"Cannot write {path} ({error.strerror}): choose another location.") from error


def _create_file(path: Path, replaced: Permissions | None, source: Permissions | None) -> BinaryIO:
    """Create a locked file that is no more accessible than either the `replaced` file or the `source`."""
    limits = [limit for limit in (replaced, source) if limit]
    mode = 0o666
    for limit in limits:
        mode &= limit.mode | stat.S_IRWXU
    descriptor = _open_descriptor(path, mode)
    lock_file(descriptor)
    if limits and sys.platform != "win32":
        with suppress(OSError):  # FAT and some network file systems have no permissions
            created_mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
            _restrict_access(descriptor, replaced.mode if replaced else created_mode, limits)
    return os.fdopen(descriptor, "wb")


def _open_descriptor(path: Path, mode: int) -> int:
    """On Linux the file has no name until it is complete, so that a kill leaves nothing behind."""
    if hasattr(os, "O_TMPFILE") and DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):  # not every file system supports it
            return os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    return os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0), mode)


def _link_anonymous_file(descriptor: int, path: Path) -> None:
    os.link(DESCRIPTOR_DIRECTORY / str(descriptor), path, follow_symlinks=True)


def _restrict_access(descriptor: int, mode: int, limits: list[Permissions]) -> None:
    for limit in limits:
        group_bits, other_bits = limit.mode >> 3 & 0o7, limit.mode & 0o7
        if limit is limits[0] and limit.group_id is not None and group_bits != other_bits:
            with suppress(OSError):  # only a member of that group may
                os.fchown(descriptor, -1, limit.group_id)
        if limit.group_id not in (None, os.fstat(descriptor).st_gid):
            group_bits &= other_bits  # the members of another group counted as others
        mode &= stat.S_IRWXU | group_bits << 3 | other_bits
    os.fchmod(descriptor, mode)


def _publish_with_retries(temporary_path: Path, target: Path, path: Path, overwrite: Overwrite) -> None:
    for delay_seconds in (*RETRY_DELAYS_SECONDS, None):
        check_destination(path, overwrite)
        try:
            if overwrite:
                temporary_path.replace(target)
            else:
                _rename_exclusively(temporary_path, target)
        except FileExistsError as error:
            raise OutputExistsError(path) from error
        except PermissionError as error:
            if delay_seconds is None or getattr(error, "winerror", None) not in WINDOWS_SHARING_ERRORS:
                raise
            time.sleep(delay_seconds)
        else:
            return


def _rename_exclusively(temporary_path: Path, target: Path) -> None:
    """Raise `FileExistsError` if `target` exists. The caller unlinks `temporary_path`."""
    if sys.platform == "win32":
        temporary_path.rename(target)
        return
    try:
        target.hardlink_to(temporary_path)
    except FileExistsError:
        raise
    except OSError:  # the file system has no hard links, so only the caller's check protects `target`
        temporary_path.rename(target)

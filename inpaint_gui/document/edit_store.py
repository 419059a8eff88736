"""The edits of every image, on disk: one private directory for each, locked while a window has it open."""

import hashlib
import json
import os
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile, ZipFile

import numpy as np
from PySide6.QtCore import QLockFile

from inpaint_gui.errors import InpaintError
from inpaint_gui.files.atomic import PRIVATE, FileVersion, get_file_version, write_file
from inpaint_gui.files.projects import Project, save_work

DEFAULT_LIMIT_MEGABYTES = 4000
MAX_ENTRY_COUNT = 1000  # Opening an image reads every entry's metadata, so exported ones beyond this are discarded.
SOURCE_FILE = "source"
WORK_FILE = "work.zip"
METADATA_FILE = "entry.json"
LEGACY_NAME_FILE = "name"
PRIVATE_DIRECTORY_MODE = 0o700


@dataclass(frozen=True, kw_only=True)
class EntryMetadata:
    """What is known about an entry without decoding it."""

    name: str
    image_path: Path | None = None  # resolved; None for a pasted image, or one that was read from a project
    source_digest: str = ""  # of the image's file
    pixel_digest: str = ""  # of its decoded pixels, which a change to its metadata leaves the same
    project_path: Path | None = None  # resolved
    project_version: FileVersion | None = None
    removal_count: int = 0
    is_exported: bool = False  # or saved as a project, with no later change
    is_open: bool = True  # If the entry is not locked, its window crashed.

    def to_json(self) -> str:
        return json.dumps(
            {
                "name": self.name,
                "image_path": self.image_path and str(self.image_path),
                "source_digest": self.source_digest,
                "pixel_digest": self.pixel_digest,
                "project_path": self.project_path and str(self.project_path),
                "project_version": self.project_version,
                "removal_count": self.removal_count,
                "is_exported": self.is_exported,
                "is_open": self.is_open,
            }
        )

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        values = json.loads(text)
        return cls(
            name=str(values["name"]),
            image_path=Path(values["image_path"]) if values["image_path"] else None,
            source_digest=str(values["source_digest"]),
            pixel_digest=str(values["pixel_digest"]),
            project_path=Path(values["project_path"]) if values["project_path"] else None,
            project_version=FileVersion(*values["project_version"]) if values["project_version"] else None,
            removal_count=int(values["removal_count"]),
            is_exported=values["is_exported"] is True,
            is_open=bool(values["is_open"]),
        )

    @classmethod
    def from_autosave(cls, directory: Path) -> Self:
        """Describe an entry with no readable metadata file, such as an autosave of version 0.1, as unexported."""
        try:
            with ZipFile(directory / WORK_FILE) as archive:
                work = json.loads(archive.read("inpaint-gui/work.json"))
            path = Path(work["name"])
            return cls(name=path.name, image_path=path.resolve(), removal_count=len(work["removals"]))
        except BadZipFile, KeyError, OSError, TypeError, ValueError:
            return cls(name="an unknown image")


class StoreEntry:
    """One image's edits. Only the holder of its lock changes it, and the lock ends with its process."""

    def __init__(self, directory: Path, metadata: EntryMetadata) -> None:
        self.directory = directory
        self.metadata = metadata
        self.source_path = directory / SOURCE_FILE
        self.work_path = directory / WORK_FILE
        self._lock = QLockFile(f"{directory}.lock")
        self._lock.setStaleLockTime(0)  # Age alone never makes a lock stale.

    @property
    def is_locked(self) -> bool:
        """Whether this object holds the lock."""
        return self._lock.isLocked()

    def acquire_lock(self) -> bool:
        """Return whether this object holds the lock. The metadata is read again, since its last holder may differ."""
        if not self._lock.isLocked() and self._lock.tryLock(0) and self.work_path.exists():
            self.metadata = _read_metadata(self.directory)
        return self._lock.isLocked()

    def release_lock(self) -> None:
        self._lock.unlock()

    def measure_size(self) -> int:
        """Return the bytes in the entry's files."""
        try:
            return sum(file.stat().st_size for file in os.scandir(self.directory))
        except OSError:  # Another window has just discarded it.
            return 0

    def get_modified_ns(self) -> int:
        version = get_file_version(self.work_path)
        return version.modified_ns if version else 0

    def write_project(self, project: Project, *, is_exported: bool) -> None:
        """Store the edits of `project`. A kill at any point leaves them readable, and never falsely marked exported.

        The image is copied too, unless the edits are exported and the image's own file is unchanged.
        """
        picture = project.picture
        needs_copy = not (is_exported and picture.version and picture.version == get_file_version(picture.path))
        self._create_directory()
        source_digest = self.metadata.source_digest
        if needs_copy and not self.source_path.exists():
            write_file(self.source_path, picture.source, permissions=PRIVATE)
            source_digest = ""
        metadata = EntryMetadata(
            name=(project.path or picture.path).name,
            image_path=picture.path.resolve() if picture.version else None,
            source_digest=source_digest or compute_source_digest(picture.source),
            pixel_digest=self.metadata.pixel_digest or compute_pixel_digest(picture.pixels),
            project_path=project.path and project.path.resolve(),
            project_version=project.version,
            removal_count=len(project.removals),
        )
        self._write_metadata(metadata)
        save_work(project, self.work_path)
        if is_exported:
            self._write_metadata(replace(metadata, is_exported=True))
        if not needs_copy:
            self.source_path.unlink(missing_ok=True)
        (self.directory / LEGACY_NAME_FILE).unlink(missing_ok=True)

    def close(self) -> None:
        """Release the lock, and record that no crash did so."""
        if self._lock.isLocked() and self.work_path.exists():
            with suppress(InpaintError):  # The next start then offers to recover it, which loses nothing.
                self._write_metadata(replace(self.metadata, is_open=False))
        self.release_lock()

    def discard(self) -> bool:
        """Delete the entry, unless another window has it open. Return whether it is gone."""
        if self.directory.exists() and self.acquire_lock():
            shutil.rmtree(self.directory, ignore_errors=True)
        self.release_lock()
        return not self.directory.exists()

    def _create_directory(self) -> None:
        root = self.directory.parent
        root.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        root.chmod(PRIVATE_DIRECTORY_MODE)
        if not self.acquire_lock():
            raise InpaintError(f"Cannot lock {self.directory}: check that its disk is writable and has free space.")
        self.directory.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)

    def _write_metadata(self, metadata: EntryMetadata) -> None:
        if metadata != self.metadata or not (self.directory / METADATA_FILE).exists():
            write_file(self.directory / METADATA_FILE, metadata.to_json().encode(), overwrite=True, permissions=PRIVATE)
        self.metadata = metadata


class EditStore:
    def __init__(self, directory: Path, limit_megabytes: int = DEFAULT_LIMIT_MEGABYTES) -> None:
        self.directory = directory
        self.limit_megabytes = limit_megabytes

    def create_entry(self) -> StoreEntry:
        """Return an entry that has no files until its first write."""
        return StoreEntry(self.directory / secrets.token_hex(8), EntryMetadata(name=""))

    def list_entries(self) -> list[StoreEntry]:
        """Return the entries, most recently written first, with no lock acquired."""
        directories = [path.parent for path in self.directory.glob(f"*/{WORK_FILE}")]
        entries = [StoreEntry(directory, _read_metadata(directory)) for directory in directories]
        return sorted(entries, key=StoreEntry.get_modified_ns, reverse=True)

    def remove_incomplete_entries(self) -> None:
        """Delete the directories whose first write a kill interrupted. They may contain a copy of an image."""
        for directory in self.directory.glob("*/"):
            entry = StoreEntry(directory, EntryMetadata(name=""))
            if not entry.work_path.exists() and entry.acquire_lock() and not entry.work_path.exists():
                entry.discard()
            entry.release_lock()

    def enforce_limit(self) -> bool:
        """Discard the oldest exported entries until the store is within its limits, and return whether its size is.

        Unexported entries and open ones are never discarded.
        """
        sizes = {entry: entry.measure_size() for entry in self.list_entries()}
        excess_bytes = sum(sizes.values()) - self.limit_megabytes * 10**6
        excess_count = len(sizes) - MAX_ENTRY_COUNT
        for entry in reversed(sizes):
            if excess_bytes <= 0 and excess_count <= 0:
                break
            if entry.metadata.is_exported and entry.acquire_lock():
                if entry.metadata.is_exported and entry.discard():  # Acquiring the lock read the metadata again.
                    excess_bytes -= sizes[entry]
                    excess_count -= 1
                entry.release_lock()
        return excess_bytes <= 0


def compute_source_digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()


def compute_pixel_digest(pixels: np.ndarray) -> str:
    digest = hashlib.sha256(f"{pixels.shape} {pixels.dtype}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def _read_metadata(directory: Path) -> EntryMetadata:
    try:
        return EntryMetadata.from_json((directory / METADATA_FILE).read_bytes())
    except KeyError, OSError, TypeError, ValueError:
        return EntryMetadata.from_autosave(directory)

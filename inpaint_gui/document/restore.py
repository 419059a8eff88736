"""Opens a file together with the stored edits that belong to it. These functions run in a worker's thread."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from inpaint_gui.document.edit_store import EditStore, StoreEntry, compute_pixel_digest, compute_source_digest
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.atomic import FileVersion, get_file_version, get_permissions
from inpaint_gui.files.projects import Project, open_project, open_work

MENU_PATH = "File ▸ Stored Edits"


@dataclass(frozen=True, kw_only=True)
class LoadedProject:
    project: Project
    path: Path | None = None  # of the file that was opened
    entry: StoreEntry | None = None  # that the edits came from, with its lock held
    warning: str = ""  # about stored edits that are not shown


def load_with_edits(path: Path, entries: list[StoreEntry]) -> LoadedProject:
    """Open `path`, with the edits of the first of `entries` that was made on the same pixels or the same project."""
    resolved_path = path.resolve()
    get_file_digest = cache(lambda: _compute_file_digest(path))
    warning = ""
    for entry in entries:
        metadata = entry.metadata
        is_project = metadata.project_path == resolved_path and not metadata.is_exported
        if not (is_project or metadata.image_path == resolved_path):
            is_missing = metadata.image_path and metadata.source_digest and not get_file_version(metadata.image_path)
            if not (is_missing and metadata.source_digest == get_file_digest()):  # It was not moved or renamed.
                continue
        was_locked = entry.is_locked
        if not entry.acquire_lock():
            warning = f"{path.name} is open in another window, whose edits are not shown here."
            continue
        if project := _restore_project(entry, path) if is_project else _restore_image(entry, path):
            if project.path and not is_project and _has_later_edits(entry, entries):
                warning = f"{project.path.name} has later changes than the edits shown here: open it to see them."
            return LoadedProject(project=project, path=path, entry=entry, warning=warning)
        warning = f"{path.name} no longer matches its stored edits, so it opened without them."
        if entry.source_path.exists():
            warning += f" {MENU_PATH} has them, with the earlier version."
        if not was_locked:
            entry.release_lock()
    return LoadedProject(project=open_project(path), path=path, warning=warning)


def load_entry(entry: StoreEntry) -> LoadedProject:
    """Open `entry` on its image's file if that still matches, and otherwise on the entry's own copy of the image."""
    if not entry.acquire_lock():
        raise InpaintError(f"{entry.metadata.name} is open in another window: close it there first.")
    path = entry.metadata.image_path
    if path and (project := _restore_image(entry, path)):
        return LoadedProject(project=project, path=path, entry=entry)
    if not entry.source_path.exists():
        entry.release_lock()
        raise InpaintError(f"{path} is missing or has changed, and these exported edits need it: put it back.")
    project = open_work(entry.work_path, entry.source_path)
    return LoadedProject(project=project, path=project.path, entry=entry)


def list_candidates(store: EditStore, open_entry: StoreEntry | None) -> list[StoreEntry]:
    """Return the store's entries. `open_entry`, whose lock this window holds, replaces its unlocked equivalent."""
    return [
        open_entry if open_entry and entry.directory == open_entry.directory else entry
        for entry in store.list_entries()
    ]


def _restore_image(entry: StoreEntry, path: Path) -> Project | None:
    """Return None unless the file at `path` has the pixels that the edits were made on."""
    version = get_file_version(path)
    try:
        project = open_work(entry.work_path, path)
    except InpaintError:
        return None
    picture = project.picture
    expected_digest = entry.metadata.source_digest or _compute_file_digest(entry.source_path)
    if compute_source_digest(picture.source) != expected_digest:
        if compute_pixel_digest(picture.pixels) != entry.metadata.pixel_digest:
            return None
        entry.metadata = replace(entry.metadata, source_digest="")  # The next write computes it again.
    return replace(project, picture=replace(picture, path=path, version=version, permissions=get_permissions(path)))


def _restore_project(entry: StoreEntry, path: Path) -> Project | None:
    """Return None unless the project at `path` is the version that the unsaved edits continue."""
    version = get_file_version(path)
    if not _is_same_version(version, entry.metadata.project_version):
        return None
    try:
        return replace(open_work(entry.work_path, entry.source_path), path=path, version=version)
    except InpaintError:
        return None


def _has_later_edits(entry: StoreEntry, entries: list[StoreEntry]) -> bool:
    """Return whether the entry's project has since been written, or has unsaved edits in another entry."""
    path = entry.metadata.project_path
    if not (path and (version := get_file_version(path))):
        return False
    others = [other.metadata for other in entries if other is not entry]
    has_unsaved_edits = any(other.project_path == path and not other.is_exported for other in others)
    return has_unsaved_edits or not _is_same_version(version, entry.metadata.project_version)


def _is_same_version(actual: FileVersion | None, expected: FileVersion | None) -> bool:
    """The inode is ignored, because removable and network disks renumber their files."""
    return bool(actual and expected and actual.size == expected.size and actual.modified_ns == expected.modified_ns)


def _compute_file_digest(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None

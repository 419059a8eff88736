"""The errors that a user can cause. Only the command lines and the window catch them."""

from pathlib import Path


class InpaintError(Exception):
    """Its message is one sentence that names the file, the cause and the way out."""


class WriteConflictError(InpaintError):
    """A write would replace the file at `path` without consent. Nothing was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path


class OutputExistsError(WriteConflictError):
    def __str__(self) -> str:
        return f"{self.path} already exists: choose another name, or add --overwrite to replace it."


class FileChangedError(WriteConflictError):
    def __str__(self) -> str:
        return f"{self.path} was changed by another program, and has not been replaced: choose another name."


class LossError(InpaintError):
    """An export would lose part of its source without consent. Nothing was written."""


class MaskPolarityError(InpaintError):
    """A mask looks like black painted on white, so the caller must say which of the two is to be removed."""


class Unreadable(Exception):
    """Why a file cannot be opened, as a sentence that lacks its subject. `pictures.reading` adds the file's name."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""

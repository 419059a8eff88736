"""The open picture, what is painted on it, its removals and its history."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoStack

from inpaint_gui.box import Box
from inpaint_gui.document.planes import FORBIDDEN, MASK, PREFERRED, Plane
from inpaint_gui.files.pictures import Picture
from inpaint_gui.files.projects import Project
from inpaint_gui.removals import Piece, Removal, Settings, paste, pasted, shown_pieces


class Document(QObject):
    """Only commands change it. The history is clean in a state that was opened, saved or exported in full."""

    pixels_changed = Signal(object)  # the Box
    removals_changed = Signal()
    stroke_ended = Signal()
    mask_added = Signal()  # by a tool, and not by undo or a menu command

    def __init__(self, project: Project, pixels: np.ndarray | None = None) -> None:
        """`pixels` are the project's with its removals pasted in, where another thread has made them already."""
        super().__init__()
        self.picture, self.removals = project.picture, project.removals
        self.path: Path | None = project.path
        self.version = project.version  # of the file at `path` when it was last read or written
        self.is_source_replaced = False  # by an export
        self.pixels = pasted(shown_pieces(self.removals), self.picture.pixels) if pixels is None else pixels
        self.box = Box.of(self.pixels)
        self.planes = {name: Plane(self.box, self) for name in (MASK, PREFERRED, FORBIDDEN)}
        self.mask = self.planes[MASK]
        self.history = QUndoStack(self)
        self.stroke_in_hand = False
        self._changes: list[Box] = []
        self._sequence_numbers = itertools.count(1)
        for name, plane in self.planes.items():
            for box, painted in project.planes.get(name, ()):
                plane.set(box, painted, True)
            plane.changed.connect(self._note_change)
        self.pixels_changed.connect(self._note_change)

    @property
    def name(self) -> str:
        return (self.path or self.picture.path).name

    @property
    def has_edits(self) -> bool:
        """Whether it may differ from its file. A project does even with no removals, if those were deleted."""
        return bool(self.path or self.removals or any(plane.count for plane in self.planes.values()))

    @property
    def revision(self) -> int:
        return len(self._changes)

    def allocate_sequence_number(self) -> int:
        """Return a number above all earlier ones, which orders an edit in the history."""
        return next(self._sequence_numbers)

    def changed_since(self, revision: int, box: Box) -> bool:
        return any(change.touches(box) for change in self._changes[revision:])

    def get_filled_image(self) -> Picture:
        """Return the image with the live pixels, which are valid until the next edit."""
        return replace(self.picture, pixels=self.pixels)

    def project(self, settings: Settings | None = None) -> Project:
        """A snapshot, which any thread may read."""
        planes = {name: plane.snapshot() for name, plane in self.planes.items()}
        return Project(self.picture, self.removals, planes, settings, self.path, self.version)

    def is_outdated(self, removal: Removal) -> bool:
        """Whether a removal that it overlaps or copied from has since been hidden, deleted or done again."""
        return bool(removal.leans_on and removal.leans_on - {other.id for other in self.removals if not other.hidden})

    def set_removals(self, removals: tuple[Removal, ...]) -> None:
        before, self.removals = self.removals, removals
        if removals[:-1] == before:
            self.show_pieces(shown_pieces(removals[-1:]))
        else:
            self._compose(piece.box for removal in set(before) ^ set(removals) for piece in removal.pieces)
        self.removals_changed.emit()

    def show_pieces(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            paste([piece], self.pixels)
            self.pixels_changed.emit(piece.box)

    def _compose(self, boxes: Iterable[Box]) -> None:
        """From the original and the removals, which is why undo need keep no pixels."""
        pieces = shown_pieces(self.removals)
        edges = np.array([piece.box for piece in pieces], int).reshape(-1, 4)
        for box in set(boxes):
            touching = np.flatnonzero((edges[:, :2] < box[2:]).all(1) & (edges[:, 2:] > box[:2]).all(1))
            self.pixels[box.slices] = self.picture.pixels[box.slices]
            paste((pieces[index] for index in touching), self.pixels[box.slices], box)
            self.pixels_changed.emit(box)

    def _note_change(self, box: Box) -> None:
        self._changes.append(box)

"""Every edit is a command that keeps only what it changed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtGui import QUndoCommand

from inpaint_gui.bits import TILE, Bits
from inpaint_gui.box import Box
from inpaint_gui.document.document import Document
from inpaint_gui.document.planes import FORBIDDEN, PREFERRED, Plane
from inpaint_gui.removals import Removal, holes_of

Flips = dict[Plane, Bits]


@dataclass(kw_only=True)
class Change:
    """The difference between two consecutive states of a document."""

    text: str
    flips: Flips
    other_removals: tuple[Removal, ...] | None  # those of the other state, or None if only the planes differ
    sequence_number: int  # when the user asked for it
    is_automatic: bool = False  # Remove on Release made it, so it is undone together with the previous change


class Edit(QUndoCommand):
    """Flips pixels of the planes, and may put another list of removals in place. It is made once it has been done."""

    def __init__(self, document: Document, change: Change) -> None:
        super().__init__()
        self._document = document
        self._is_done = True
        self.set_change(change)

    def set_change(self, change: Change) -> None:
        self.change = change
        self.setText(change.text)

    def redo(self) -> None:
        if not self._is_done:
            self._swap()

    def undo(self) -> None:
        self._swap()

    def _swap(self) -> None:
        self._is_done = not self._is_done
        for plane, bits in self.change.flips.items():
            for box, where in bits:
                plane.flip(box, where)
        if (removals := self.change.other_removals) is not None:
            self.change.other_removals = self._document.removals
            self._document.set_removals(removals)


def get_edit(document: Document, index: int) -> Edit | None:
    """Return the history's command at `index`, or None if that is out of range."""
    command = document.history.command(index)
    return command if isinstance(command, Edit) else None


def record(
    text: str,
    document: Document,
    flips: Flips,
    earlier: tuple[Removal, ...] | None = None,
    *,
    sequence_number: int | None = None,
    is_automatic: bool = False,
) -> bool:
    """Put what has just been done into the history, and return whether it changed anything.

    A fill passes the `sequence_number` from when it was requested. It then goes below the strokes that were painted
    while it ran, so that undo follows the user's order.
    """
    if earlier is None and not any(flips.values()):
        return False
    change = Change(
        text=text,
        flips=flips,
        other_removals=earlier,
        sequence_number=sequence_number or document.allocate_sequence_number(),
        is_automatic=is_automatic,
    )
    document.history.push(edit := Edit(document, change))
    for index in reversed(range(document.history.index() - 1)):
        below = get_edit(document, index)
        if (
            not below
            or below.change.other_removals is not None
            or below.change.sequence_number < change.sequence_number
        ):
            break
        edit.set_change(below.change)  # Flips commute, so the state at the top of the history is the same.
        below.set_change(change)
        edit = below
    return True


def paint(
    text: str, document: Document, parts: Iterable[tuple[Box, np.ndarray]], adds: bool, *, is_from_tool: bool = False
) -> None:
    """Add to the mask, or subtract from it. Only an addition with `is_from_tool` can start Remove on Release."""
    has_changed = record(text, document, {document.mask: _set(document.mask, parts, adds)})
    if has_changed and adds and is_from_tool:
        document.mask_added.emit()


def clear_mask(document: Document) -> None:
    paint("Clear Mask", document, document.mask.snapshot(), False)


def clear_sources(document: Document) -> None:
    planes = document.planes[PREFERRED], document.planes[FORBIDDEN]
    record("Clear Sources", document, {plane: _set(plane, plane.snapshot(), False) for plane in planes})


def invert_mask(document: Document) -> None:
    everything = Bits.of((tile, np.ones(tile.shape, bool)) for tile in document.box.tiles(TILE, TILE))
    for box, where in everything:
        document.mask.flip(box, where)
    record("Invert Mask", document, {document.mask: everything})


def keep_removal(
    document: Document,
    removal: Removal,
    replaced: Removal | None = None,
    *,
    sequence_number: int | None = None,
    is_automatic: bool = False,
) -> None:
    """A new removal clears its own part of the mask, so undoing it brings back the object, still masked."""
    if replaced:
        _change("Remove Again", document, replaced, removal, sequence_number)
        return
    earlier, holes = document.removals, holes_of(removal.pieces) if removal.settings else []
    document.set_removals((*earlier, removal))
    flips = {document.mask: _set(document.mask, holes, False)}
    text = "Remove" if holes else "Clone"
    record(text, document, flips, earlier, sequence_number=sequence_number, is_automatic=is_automatic)


def hide_removal(document: Document, removal: Removal, hidden: bool) -> None:
    _change("Hide Removal" if hidden else "Show Removal", document, removal, replace(removal, hidden=hidden))


def delete_removal(document: Document, removal: Removal) -> None:
    _change("Delete Removal", document, removal, None)


def _change(
    text: str, document: Document, old: Removal, new: Removal | None, sequence_number: int | None = None
) -> None:
    earlier = document.removals
    document.set_removals(tuple(filter(None, (new if other.id == old.id else other for other in earlier))))
    record(text, document, {}, earlier, sequence_number=sequence_number)


def _set(plane: Plane, parts: Iterable[tuple[Box, np.ndarray]], value: bool) -> Bits:
    return Bits.of((box, plane.set(box, where, value)) for box, where in parts)

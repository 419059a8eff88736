"""What is kept of a fill. The engine makes these, the document holds them, and a project stores them."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from inpaint_gui.box import EMPTY, Box


@dataclass(frozen=True)
class Settings:
    model: str = "shiftnet"
    refine: str = "patch"
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Piece:
    """New pixels for one place. Its arrays cover `box`, and only count where `hole` is true."""

    box: Box
    hole: np.ndarray
    pixels: np.ndarray  # in the picture's own depth and channels


@dataclass(frozen=True, eq=False)
class Removal:
    """A fill that the user kept. Its pixels never change."""

    pieces: tuple[Piece, ...]
    settings: Settings | None  # None for a stroke of the clone brush
    leans_on: frozenset[str] = frozenset()  # the removals that it overlaps or copied from
    hidden: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def box(self) -> Box:
        box = EMPTY
        for piece in self.pieces:
            box |= piece.box
        return box


def paste(pieces: Iterable[Piece], pixels: np.ndarray, box: Box | None = None) -> None:
    """Write the pieces into `pixels`, which hold `box` of the picture, or all of it."""
    box = box or Box.of(pixels)
    for piece in pieces:
        if piece.box.touches(box):
            shared = piece.box & box
            part = shared.within(piece.box).slices
            for channel in range(pixels.shape[2]):  # several times as quick as a mask that is broadcast
                target = pixels[shared.within(box).slices][..., channel]
                np.copyto(target, piece.pixels[part][..., channel], where=piece.hole[part])


def pasted(pieces: Iterable[Piece], pixels: np.ndarray) -> np.ndarray:
    """A copy of the whole picture with the pieces in it."""
    paste(pieces, result := pixels.copy())
    return result


def shown_pieces(removals: Iterable[Removal]) -> list[Piece]:
    return [piece for removal in removals if not removal.hidden for piece in removal.pieces]


def holes_of(pieces: Iterable[Piece]) -> list[tuple[Box, np.ndarray]]:
    return [(piece.box, piece.hole) for piece in pieces]


def leaned_on(removals: Iterable[Removal], box: Box, used: np.ndarray) -> set[str]:
    """The shown removals that have a pixel where `used`, which covers `box`, is true."""
    return {
        removal.id
        for removal in removals
        for piece in shown_pieces([removal])
        if piece.box.touches(box)
        and (shared := piece.box & box)
        and (piece.hole[shared.within(piece.box).slices] & used[shared.within(box).slices]).any()
    }

"""What goes into a fill and what comes out. Importing this does not import torch."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.colours import Colours
from inpaint_gui.errors import InpaintError
from inpaint_gui.removals import Piece, Settings

Progress = Callable[[float], object]
"""Told the share of the work that is done. It may raise `Cancelled` to stop the work."""


@dataclass(frozen=True, eq=False)
class Request:
    """Arrays are read, never written. No masked pixel is ever a source."""

    pixels: np.ndarray  # H×W×C, uint8 or uint16
    mask: np.ndarray  # H×W, true where to remove
    colours: Colours = field(default_factory=Colours)
    settings: Settings = field(default_factory=Settings)
    device: str = "auto"
    source: np.ndarray | None = None  # H×W, true where the fill may look and copy
    preferred: np.ndarray | None = None  # H×W: if given, it copies from nowhere else, though it may look

    def check(self, mask_name: str = "The mask") -> None:
        check_same_size(mask_name, self.mask, Box.of(self.pixels))
        if self.source is not None:
            check_same_size("The source mask", self.source, Box.of(self.pixels))
        if not isinstance(self.settings.seed, int | np.integer):
            raise InpaintError(f"The seed is {self.settings.seed!r}: give a whole number.")
        check_not_empty(mask_name, self.mask)
        if self.mask.all():
            raise InpaintError(f"{mask_name} covers the whole picture: leave some of it to fill from.")


@dataclass(frozen=True, eq=False)
class Fill(Piece):
    """One region's result."""

    guess: np.ndarray  # the network's, as 8-bit sRGB
    correspondences: np.ndarray | None  # h×w×2: how far down and right each pixel's source lies
    context: Box  # all that it read
    guess_seconds: float
    refine_seconds: float
    notice: str = ""  # something that the user should hear


def check_same_size(name: str, mask: np.ndarray, picture: Box) -> None:
    if mask.shape != picture.shape:
        size, wanted = ("×".join(map(str, shape[::-1])) for shape in (mask.shape, picture.shape))
        raise InpaintError(f"{name} is {size} and the picture is {wanted}: make them the same size.")


def check_not_empty(name: str, mask: np.ndarray) -> None:
    if not mask.any():
        raise InpaintError(f"{name} is empty: paint what should be removed, in white.")


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """For a step that takes the work from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))

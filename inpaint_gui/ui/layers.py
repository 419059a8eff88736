"""What a canvas draws: the picture, what is painted on it, and other views of it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtGui import QColor, QImage

from inpaint_gui.box import Box
from inpaint_gui.colours import Colours
from inpaint_gui.document.document import Document
from inpaint_gui.document.planes import FORBIDDEN, MASK, PREFERRED, Plane
from inpaint_gui.engine.requests import Fill
from inpaint_gui.files.rasters import as_seen
from inpaint_gui.removals import Piece, paste, shown_pieces
from inpaint_gui.ui.tiles import Tiles

PLANE_COLOURS = {
    PREFERRED: QColor(40, 220, 120, 100),
    FORBIDDEN: QColor(30, 70, 255, 120),
    MASK: QColor(255, 45, 110, 125),
}
DUST_SIDES = 3, 25  # of the two blurs, in screen pixels: what lies between them in size is brought out
DUST_GAIN = 14


def picture_layer(pixels: np.ndarray, colours: Colours) -> Tiles:
    return Tiles(Box.of(pixels), lambda box, level: image_of(as_seen(pixels[box.slices], colours)))


def plane_layers(document: Document) -> list[Tiles]:
    layers = []
    for name, colour in PLANE_COLOURS.items():
        layers.append(Tiles(document.box, partial(_read_plane, document.planes[name], colour), direct=True))
        document.planes[name].changed.connect(layers[-1].forget)
    return layers


def original_layer(document: Document, picture: Tiles) -> Tiles:
    pixels, colours = document.picture.pixels, document.picture.colours
    differs = [piece.box for piece in shown_pieces(document.removals)]
    return Tiles(
        document.box, lambda box, level: image_of(as_seen(pixels[box.slices], colours)), False, picture, differs
    )


def preview_layer(document: Document, picture: Tiles, fills: Sequence[Fill], raw: bool) -> Tiles:
    """The picture with the fills in it or, if `raw`, their guesses."""

    def read(box: Box, level: int) -> QImage:
        paste(fills, pixels := box.cut(document.pixels), box)
        seen = as_seen(pixels, document.picture.colours)
        if raw:
            paste((Piece(fill.box, fill.hole, fill.guess) for fill in fills), seen[..., :3], box)
        return image_of(seen)

    return Tiles(document.box, read, False, picture, [fill.box for fill in fills])


def dust_layer(document: Document, picture: Tiles) -> Tiles:
    def read(box: Box, level: int) -> QImage:
        around = box.grown(DUST_SIDES[1] // 2 + 1 << level) & document.box
        image = picture.image(around, level).convertToFormat(QImage.Format.Format_Grayscale8)
        grey = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1)[:, : image.width()]
        fine, coarse = (_blurred(grey, side) for side in DUST_SIDES)
        shown = (128 + DUST_GAIN * (fine - coarse)).clip(0, 255).astype(np.uint8)
        part = shown[box.within(around).reduced(1 << level).slices]
        return _image(part, QImage.Format.Format_Grayscale8).convertToFormat(QImage.Format.Format_RGB32)

    tiles = Tiles(document.box, read, direct=True)
    document.pixels_changed.connect(lambda box: tiles.forget(box.grown(max(document.box.shape) // 20)))
    return tiles


def image_of(seen: np.ndarray) -> QImage:
    """Of 8-bit sRGB, with or without alpha, in the layout that is quickest to draw."""
    if seen.shape[2] == 3:
        return _image(seen, QImage.Format.Format_RGB888).convertToFormat(QImage.Format.Format_RGB32)
    return _image(seen, QImage.Format.Format_RGBA8888).convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def _read_plane(plane: Plane, colour: QColor, box: Box, level: int) -> QImage | None:
    """A reduced tile samples twice as finely as it shows, so that thin lines stay in sight."""
    if not plane.may_touch(box):
        return None
    step = 1 << max(0, level - 1)
    painted = plane.values[box.slices][::step, ::step]
    if level:
        painted = Box.of(painted).reduced(2).enlarged(2).cut(painted)
        painted = (painted[::2] | painted[1::2]).view(np.uint16) != 0
    if not painted.any():
        return None
    image = _image(painted, QImage.Format.Format_Indexed8)
    image.setColorTable([0, colour.rgba()])
    return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def _blurred(grey: np.ndarray, side: int) -> np.ndarray:
    """A box blur, in NumPy since importing SciPy would stall the window."""
    sums = np.pad(grey, (side // 2 + 1, side // 2), "edge").cumsum(0, np.int32).cumsum(1, np.int32)
    return (
        np.asarray(sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side], np.float32)
        / side**2
    )


def _image(pixels: np.ndarray, layout: QImage.Format) -> QImage:
    height, width = pixels.shape[:2]
    data = pixels.tobytes()
    return QImage(data, width, height, len(data) // height, layout).copy()

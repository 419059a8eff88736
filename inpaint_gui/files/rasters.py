"""Pixels with all that it takes to read them rightly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.colours import Colours, eight_bits
from inpaint_gui.files.metadata import Metadata

STRIP_PIXELS = 2**18  # conversions work in strips, so that their floats never cover the whole picture
# For each EXIF orientation: whether to mirror, then how many quarter turns anticlockwise.
UPRIGHT = {2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3), 8: (False, 1)}

Holes = Sequence[tuple[Box, np.ndarray]]
"""Where a picture was filled: boxes, each with a mask over it."""


@dataclass(frozen=True, eq=False)
class Raster:
    pixels: np.ndarray  # H×W×C, over the whole range of uint8 or uint16
    colours: Colours
    bits: int  # that the file had for a sample, or for an index into its palette
    metadata: Metadata

    @property
    def has_alpha(self) -> bool:
        return self.colours.alpha(self.pixels) is not None

    @property
    def is_transparent(self) -> bool:
        return self.has_alpha and bool(self.pixels[..., -1].min() < np.iinfo(self.pixels.dtype).max)

    @property
    def planes(self) -> np.ndarray:
        """As codecs want them: contiguous, and H×W if there is one channel."""
        return np.ascontiguousarray(self.pixels[..., 0] if self.pixels.shape[2] == 1 else self.pixels)

    def packed_indices(self) -> np.ndarray:
        """Rows of bytes, as PNG and TIFF store a picture with a palette."""

        def pack(strip: np.ndarray) -> np.ndarray:
            digits = np.unpackbits(self.colours.indices(strip)[..., None], axis=2)[..., 8 - self.bits :]
            return np.packbits(digits.reshape(len(strip), -1), axis=1)

        return in_strips(pack, self.pixels)


def upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """A view."""
    mirrored, turns = UPRIGHT.get(orientation, (False, 0))
    return np.rot90(stored[:, ::-1] if mirrored else stored, turns)


def as_stored(seen: np.ndarray, orientation: int) -> np.ndarray:
    """A view that undoes `upright`."""
    return upright(seen, {6: 8, 8: 6}.get(orientation, orientation))


def orient_point(point: tuple[float, float], orientation: int) -> tuple[float, float]:
    """Map (x, y), as fractions of the stored image, to the same in the result of `upright`."""
    is_mirrored, turn_count = UPRIGHT.get(orientation, (False, 0))
    x, y = (1 - point[0], point[1]) if is_mirrored else point
    for _ in range(turn_count):
        x, y = y, 1 - x
    return x, y


def contiguous(pixels: np.ndarray) -> np.ndarray:
    """Moves whole pixels, which is several times as quick as NumPy's copy of a turned picture."""
    if pixels.flags.c_contiguous or pixels.strides[2] != pixels.itemsize:
        return np.ascontiguousarray(pixels)
    whole = pixels.view(f"V{pixels.shape[2] * pixels.itemsize}")
    copy = np.empty(whole.shape, whole.dtype)
    for tile in Box.of(copy).tiles(256, 256):
        copy[tile.slices] = whole[tile.slices]
    return copy.view(pixels.dtype)


def in_strips(convert: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    rows, result = max(1, STRIP_PIXELS // pixels.shape[1]), None
    for top in range(0, len(pixels), rows):
        strip = convert(pixels[top : top + rows])
        if result is None:
            result = np.empty((len(pixels), *strip.shape[1:]), strip.dtype)
        result[top : top + rows] = strip
    assert result is not None
    return result


def widened(samples: np.ndarray, bits: int) -> np.ndarray:
    """Samples of 9 to 16 bits over the whole of uint16. A shift to the right gives them back."""
    return samples if bits == 16 else in_strips(lambda strip: strip << 16 - bits | strip >> 2 * bits - 16, samples)


def scale_by_alpha(pixels: np.ndarray, power: int) -> np.ndarray:
    """Premultiply the colors if `power` is 1, and unpremultiply them if it is -1. The first undoes the second."""

    def scale(strip: np.ndarray) -> np.ndarray:
        maximum, scaled = np.iinfo(strip.dtype).max, strip.copy()
        opacity = np.maximum(strip[..., -1:], 1 if power < 0 else 0) / maximum
        scaled[..., :-1] = np.rint(strip[..., :-1] * opacity**power).clip(0, maximum)
        return scaled

    return in_strips(scale, pixels)


def as_seen(pixels: np.ndarray, colours: Colours) -> np.ndarray:
    """8-bit sRGB, with alpha if there is any. It may be `pixels` themselves."""
    if colours.alpha(pixels) is not None:
        return in_strips(lambda strip: np.dstack([colours.view(strip), eight_bits(strip[..., -1])]), pixels)
    return pixels if colours == Colours() and pixels.dtype == np.uint8 else in_strips(colours.view, pixels)

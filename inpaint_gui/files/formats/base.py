"""What each format's reader and writer are given and give back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.errors import Unreadable
from inpaint_gui.files.rasters import Raster

MOST_PIXELS = 200_000_000
TOO_LARGE = f"has more than {MOST_PIXELS // 10**6} megapixels: crop or reduce it"
HIGH_QUALITY = 95

Parts = Sequence[bytes | bytearray | memoryview]
"""A file in pieces, so that its pixels are not copied to join them."""


@dataclass(frozen=True, eq=False)
class GainMap:
    """A JPEG's HDR gain map. It covers the base image as that is stored, at any resolution."""

    stream: bytes  # as a JPEG of its own
    pixels: np.ndarray  # h×w×1 or h×w×3, uint8
    xmp: bytes
    iso_metadata: bytes  # of ISO 21496-1
    profile: bytes | None


class Attachments(NamedTuple):
    """The further images of a file that an export in the same format can keep."""

    gain_map: GainMap | None = None
    page_indices: tuple[int, ...] = ()  # of a TIFF's further pages
    frame_count: int = 1


class Decoded(NamedTuple):
    raster: Raster  # as stored
    orientation: int  # EXIF's number for the turn that is still to be made
    lossy: bool = False
    attachments: Attachments = Attachments()
    crop_box: Box | None = None  # the part to display, before orientation


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]  # the usual one first
    signature: bytes  # a pattern for the file's first bytes
    read: Callable[[bytes], Decoded]
    write: Callable[[Raster, int | None], Parts] | None = None  # with a quality, or None to lose nothing
    compression: str = "lossless"  # or "lossy", or "either"
    most_bits: int = 8
    most_side: int = 2**31 - 1
    holds: frozenset[str] = frozenset()  # of the names below


ALPHA, CMYK, GREY, PALETTE, MANY_COLOURS = "transparency", "CMYK", "grey", "palette", "more than 256 colours"
PROFILE, CODE_POINTS, EXIF, XMP, IPTC = "a colour profile", "code points", "EXIF", "XMP", "IPTC"
MAKER_NOTE, RESOLUTION, TEXTS, COMMENT = "the maker note", "the resolution", "text fields", "the comment"
USUAL = frozenset({MANY_COLOURS, GREY, PROFILE, EXIF, MAKER_NOTE, XMP})


def check_size(width: int, height: int) -> None:
    """Every reader calls this before it decodes."""
    if width * height > MOST_PIXELS:
        raise Unreadable(TOO_LARGE)
    if width <= 0 or height <= 0:
        raise ValueError("no pixels")

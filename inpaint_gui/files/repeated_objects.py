"""Finding the further pages of a TIFF that show what was removed from its first page."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
lazy from scipy import ndimage

from inpaint_gui.bits import mask_of
from inpaint_gui.box import Box
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.pictures import Picture, decode_page
from inpaint_gui.files.rasters import Holes

# A smaller object is dust, which can coincide with a dot that belongs to another page.
MIN_OBJECT_PIXELS = 256
MIN_CONTRAST = 25  # in 8-bit levels, between a pixel of the object and its fill
MAX_ERROR_RATIO = 0.25  # a page's squared difference from the object, relative to the fill's


@dataclass(frozen=True, kw_only=True)
class RepeatedObjects:
    """`identical_holes` can take the first page's fill. No fill fits the pages at `similar_page_indices`."""

    identical_holes: dict[int, Holes] = field(default_factory=dict)  # by page index
    similar_page_indices: frozenset[int] = frozenset()


_last_result: dict[bytes, RepeatedObjects] = {}  # An export is planned several times, and this decodes every page.


def find_repeated_objects(image: Picture, holes: Holes) -> RepeatedObjects:
    """Compare each page of the same size with the objects that the fills of `image` in `holes` replaced."""
    if not (holes and image.attachments.page_indices):
        return RepeatedObjects()
    digest = hashlib.sha256(image.source)
    for box, hole in holes:
        digest.update(repr(box).encode() + np.packbits(hole).tobytes() + image.pixels[box.slices][hole].tobytes())
    result = _last_result.get(digest.digest())
    if result is None:
        result = _compare_pages(image, holes)
        _last_result.clear()
        _last_result[digest.digest()] = result
    return result


def _compare_pages(image: Picture, holes: Holes) -> RepeatedObjects:
    original = decode_page(image, 0)
    objects = list(_iterate_objects(image, original, holes))
    identical_holes: dict[int, Holes] = {}
    similar_page_indices = set()
    for index in image.attachments.page_indices if objects else ():
        try:
            page = decode_page(image, index)
        except InpaintError:  # The export reports the damaged page, and writes nothing.
            continue
        if page.pixels.shape[:2] != original.pixels.shape[:2]:
            continue
        has_same_encoding = (page.colours, page.bits) == (original.colours, original.bits)
        for box, hole in objects:
            if has_same_encoding and np.array_equal(page.pixels[box.slices][hole], original.pixels[box.slices][hole]):
                identical_holes[index] = [*identical_holes.get(index, ()), (box, hole)]
            elif _is_closer_to_object(page, original, image, box, hole):
                similar_page_indices.add(index)
    return RepeatedObjects(identical_holes=identical_holes, similar_page_indices=frozenset(similar_page_indices))


def _iterate_objects(filled: Picture, original: Picture, holes: Holes) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield each connected hole whose fill replaced something recognizable."""
    labels, _ = ndimage.label(mask_of(holes, filled.pixels.shape), np.ones((3, 3)))
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        box = Box(rows.start, columns.start, rows.stop, columns.stop)
        hole = labels[box.slices] == label
        if np.count_nonzero(hole) < MIN_OBJECT_PIXELS:
            continue
        if np.count_nonzero(_compute_difference(filled, original, box, hole) >= MIN_CONTRAST) >= MIN_OBJECT_PIXELS:
            yield box, hole


def _is_closer_to_object(page: Picture, original: Picture, filled: Picture, box: Box, hole: np.ndarray) -> bool:
    fill_error = np.mean(_compute_difference(filled, original, box, hole) ** 2)
    page_error = np.mean(_compute_difference(page, original, box, hole) ** 2)
    return bool(page_error < MAX_ERROR_RATIO * fill_error)


def _compute_difference(first: Picture, second: Picture, box: Box, hole: np.ndarray) -> np.ndarray:
    """Return the largest difference among the 8-bit sRGB channels, for each pixel of `hole`."""
    return np.asarray(np.abs(first.view(box)[hole].astype(np.float32) - second.view(box)[hole]).max(1))

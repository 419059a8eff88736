"""Removing from the metadata the people that were removed from the image."""

import math
import re
from dataclasses import replace

import numpy as np
lazy from scipy import ndimage

from inpaint_gui.bits import mask_of
from inpaint_gui.box import Box
from inpaint_gui.files.formats import HEIC
from inpaint_gui.files.metadata import Metadata, photoshop, regions, xmp
from inpaint_gui.files.pictures import Picture
from inpaint_gui.files.rasters import Holes, as_stored

# A silhouette fills about 40% of its bounding box, and a retouched blemish far less than this.
MIN_COVERED_FRACTION = 0.25
# Of the image. A smaller hole is taken to be a blemish, and not a person whom someone has tagged.
MIN_PERSON_AREA_FRACTION = 0.001


def remove_covered_people(image: Picture, holes: Holes) -> Metadata:
    """Return the metadata without the regions that `holes` cover, and each name of a possibly removed person."""
    metadata = image.metadata
    packet = metadata.xmp
    names = find_unlocated_names(image, holes)
    if holes and b"Region" in packet:
        mask = as_stored(mask_of(holes, image.pixels.shape), get_region_orientation(image))
        packet, region_names = regions.remove_regions(packet, mask.shape, lambda bounds: _is_covered(mask, bounds))
        names |= region_names
    if packet is not metadata.xmp:
        metadata = replace(metadata, xmp=packet, dropped=(*metadata.dropped, "the regions of what was removed"))
    if not names:
        return metadata
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")

    def has_name(value: bytes) -> bool:
        return any(pattern.search(value.decode(encoding, "replace")) for encoding in ("utf-8", "latin-1", "utf-16-le"))

    return replace(
        metadata,
        exif=metadata.exif.remove_descriptions(has_name),
        xmp=xmp.remove_mentions(packet, pattern),
        photoshop=photoshop.remove_mentions(metadata.photoshop, has_name),
        texts={key: text for key, text in metadata.texts.items() if key == "Author" or not pattern.search(text)},
        dropped=(*metadata.dropped, "keywords and captions that name a removed person"),
    )


def find_unlocated_names(image: Picture, holes: Holes) -> set[str]:
    """Return the people who have no region, if one of the `holes` is large enough to have held such a person."""
    names = regions.find_unlocated_names(image.metadata.xmp) if holes else set()
    if not names:
        return names
    mask = mask_of(holes, image.pixels.shape)
    hole_areas = np.bincount(ndimage.label(mask)[0][mask], minlength=1)
    return names if hole_areas.max() >= MIN_PERSON_AREA_FRACTION * mask.size else set()


def get_region_orientation(image: Picture) -> int:
    """Return the orientation from the regions' coordinates to the pixels. libheif rotates a HEIC as it decodes it."""
    return image.metadata.exif.orientation if image.format is HEIC else image.orientation


def _is_covered(mask: np.ndarray, bounds: regions.Rectangle) -> bool:
    height, width = mask.shape
    left, top, right, bottom = np.clip(bounds, 0, 1) * [width, height, width, height]
    row, column = min(int(top), height - 1), min(int(left), width - 1)
    box = Box(row, column, max(math.ceil(bottom), row + 1), max(math.ceil(right), column + 1))
    return bool(mask[box.slices].mean() >= MIN_COVERED_FRACTION)

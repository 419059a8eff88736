"""Writing a JPEG's HDR gain map with the removed objects filled."""

import numpy as np

from inpaint_gui.colours import Colours
from inpaint_gui.files import conversions
from inpaint_gui.files.formats import jpeg
from inpaint_gui.files.formats.base import GainMap
from inpaint_gui.files.formats.jpeg_blocks import rewrite_blocks
from inpaint_gui.files.formats.multi_picture import add_gain_map_metadata
from inpaint_gui.files.gain_maps import fill_gain_map
from inpaint_gui.files.metadata import Metadata
from inpaint_gui.files.rasters import Raster, contiguous, upright


def encode_gain_map(
    gain_map: GainMap, base: np.ndarray, mask: np.ndarray, orientation: int = 1, scale: float = 1
) -> bytes:
    """Return the filled map as a JPEG stream. `base` is the filled image, and it and `mask` lie as they are stored.

    `orientation` and `scale` are those that the export applies to the base image.
    """
    pixels, map_mask = fill_gain_map(gain_map.pixels, base, mask)
    metadata = Metadata(profile=gain_map.profile, xmp=gain_map.xmp)
    parts = rewrite_blocks(gain_map.stream, pixels, map_mask, metadata) if orientation == scale == 1 else None
    if parts is None:
        colours = Colours("grey" if pixels.shape[2] == 1 else "rgb")
        raster = Raster(contiguous(upright(pixels, orientation)), colours, 8, metadata)
        if scale < 1:
            raster = conversions.reduced(raster, max(1, round(scale * max(pixels.shape[:2]))))
        parts = jpeg.write(raster, None)
    return add_gain_map_metadata(b"".join(parts), gain_map)

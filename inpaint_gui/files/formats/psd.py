"""The merged picture of a PSD."""

import io
import struct

import imagecodecs
import numpy as np
from PIL import PsdImagePlugin

from inpaint_gui.colours import Colours
from inpaint_gui.errors import Unreadable
from inpaint_gui.files.formats.base import Decoded, check_size
from inpaint_gui.files.metadata import Metadata, contents, gather, photoshop
from inpaint_gui.files.pillow import pixels_of
from inpaint_gui.files.rasters import Raster, in_strips

GREY, RGB, CMYK = 1, 3, 4  # PSD's colour modes
COLOUR_PLANES = {0: 1, GREY: 1, 2: 1, RGB: 3, CMYK: 4}
HEADER_END = 26


def read(source: bytes) -> Decoded:
    version, planes, height, width, bits, mode = struct.unpack_from(">4xH6xHIIHH", source)
    check_size(width, height)
    if version != 1 or bits > 8 or mode not in COLOUR_PLANES:
        raise Unreadable("is not an 8-bit grey, RGB or CMYK PSD: save a copy as TIFF, which keeps 16 bits")
    resources_at = _section_end(source, HEADER_END)
    layers_at = _section_end(source, resources_at)
    block = source[resources_at + 4 : layers_at]
    resources = {number: resource.data for number, resource in photoshop.resources_in(block)}
    if resources.get(photoshop.VERSION, b"")[4:5] == b"\0":
        raise Unreadable("has no merged picture: save it with Maximize Compatibility")
    pixels_at = _section_end(source, layers_at)
    # A negative count of layers says that the first spare plane is transparency, and not a saved selection.
    layers = struct.unpack_from(">h", source, layers_at + 8)[0] if pixels_at - layers_at >= 10 else 0
    transparent = layers < 0 and planes > COLOUR_PLANES[mode]
    if mode in (GREY, RGB, CMYK):
        pixels = _merged_planes(source, pixels_at, (planes, height, width), COLOUR_PLANES[mode] + transparent)
        if transparent:
            pixels = in_strips(_without_white_matte, pixels)
        if mode == CMYK:
            pixels[..., :4] = ~pixels[..., :4]
        colours = Colours.described(
            "grey" if mode == GREY else "rgb" if mode == RGB else "cmyk", resources.get(photoshop.PROFILE)
        )
    else:
        pixels, colours = pixels_of(PsdImagePlugin.PsdImageFile(io.BytesIO(source)))
    across, down = struct.unpack(">I4xI4x", resources.get(photoshop.RESOLUTION, bytes(16)))
    metadata = gather(
        Metadata(profile=resources.get(photoshop.PROFILE), dpi=(across / 2**16, down / 2**16)),
        exif=resources.get(photoshop.EXIF),
        xmp=[resources.get(photoshop.XMP)],
        photoshop=block,
        found={contents.LAYERS: layers, contents.CHANNELS: planes > COLOUR_PLANES[mode] + transparent},
    )
    return Decoded(Raster(pixels, colours, bits, metadata), 1)


def _section_end(source: bytes, at: int) -> int:
    return at + 4 + int(struct.unpack_from(">I", source, at)[0])


def _merged_planes(source: bytes, at: int, shape: tuple[int, int, int], wanted: int) -> np.ndarray:
    """Pillow reads these wrongly where there are spare planes."""
    (planes, height, width), (compression,) = shape, struct.unpack_from(">H", source, at)
    data: bytes | bytearray | memoryview = source[at + 2 :]
    if compression:
        lengths = np.frombuffer(data, ">u2", planes * height)
        data = imagecodecs.packbits_decode(
            data[lengths.nbytes : lengths.nbytes + int(lengths[: wanted * height].sum())]
        )
    return (
        np.frombuffer(data, np.uint8, wanted * height * width).reshape(wanted, height, width).transpose(1, 2, 0).copy()
    )


def _without_white_matte(pixels: np.ndarray) -> np.ndarray:
    straight = pixels.copy()
    straight[..., :-1] = np.rint(255 - ~pixels[..., :-1] * (255 / np.maximum(pixels[..., -1:], 1))).clip(0, 255)
    return straight

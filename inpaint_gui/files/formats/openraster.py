"""The merged picture of an OpenRaster file."""

import io
from dataclasses import replace
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from PIL import Image

from inpaint_gui.colours import Colours, eight_bits
from inpaint_gui.errors import Unreadable
from inpaint_gui.files.formats import png
from inpaint_gui.files.formats.base import Decoded, check_size
from inpaint_gui.files.metadata import Metadata, contents
from inpaint_gui.files.rasters import Raster

STACK, MERGED, NORMAL = "stack.xml", "mergedimage.png", "svg:src-over"
# By how much an entry may exceed twice its compressed size. Three uniform mask layers of 200 megapixels take 75 MB.
MAX_EXPANSION_BYTES, MAX_TEXT_EXPANSION_BYTES = 128 * 10**6, 16 * 10**6


def read(source: bytes) -> Decoded:
    with ZipFile(io.BytesIO(source)) as archive:
        if STACK not in archive.namelist():
            raise Unreadable("is an archive, not a picture: unpack it first")
        raster = read_png(archive, MERGED) if MERGED in archive.namelist() else _merge(archive)
    metadata = replace(raster.metadata, dropped=(*raster.metadata.dropped, contents.LAYERS))
    return Decoded(replace(raster, metadata=metadata), 1)


def read_png(archive: ZipFile, name: str) -> Raster:
    return png.read(read_entry(archive, name)).raster


def read_entry(archive: ZipFile, name: str) -> bytes:
    """Refuse a decompression bomb before inflating it."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Unreadable("uses a compression method that OpenRaster does not allow: save it again")
    if entry.compress_size > archive.start_dir:
        raise ValueError("cut short")
    limit = MAX_TEXT_EXPANSION_BYTES if name.endswith((".xml", ".json")) else MAX_EXPANSION_BYTES
    if entry.file_size > 2 * entry.compress_size + limit:
        raise Unreadable(f"has an entry that expands by more than {limit // 10**6} MB: export it as PNG or TIFF")
    with archive.open(entry) as file:
        return file.read(entry.file_size)  # with no size, all is inflated, whatever the header claims


def _merge(archive: ZipFile) -> Raster:
    """Early versions of the format had no merged picture."""
    image = ElementTree.fromstring(read_entry(archive, STACK))
    size = int(image.attrib["w"]), int(image.attrib["h"])
    check_size(*size)
    return Raster(np.array(_drawn(archive, image, size)), Colours(), 8, Metadata())


def _drawn(archive: ZipFile, node: ElementTree.Element, size: tuple[int, int]) -> Image.Image:
    if node.get("composite-op", NORMAL) != NORMAL:
        raise Unreadable("has blend modes and no merged picture: export it as PNG or TIFF")
    canvas = Image.new("RGBA", size)
    if node.tag == "layer":
        raster = read_png(archive, node.attrib["src"])
        layer = Image.fromarray(eight_bits(raster.planes)).convert("RGBA")
        canvas.paste(layer, (int(node.get("x", 0)), int(node.get("y", 0))))
    for child in reversed(node):
        if child.tag in ("stack", "layer") and child.get("visibility") != "hidden":
            canvas.alpha_composite(_drawn(archive, child, size))
    opacity = float(node.get("opacity", 1))
    canvas.putalpha(canvas.getchannel("A").point(lambda alpha: round(alpha * opacity)))
    return canvas

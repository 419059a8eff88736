"""WebP, BMP and GIF, which Pillow reads and writes without loss."""

import io
import struct
from dataclasses import replace

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, ImageFile, WebPImagePlugin

from inpaint_gui.colours import Colours
from inpaint_gui.files.formats.base import Attachments, Decoded, Parts, check_size
from inpaint_gui.files.metadata import Metadata, gather
from inpaint_gui.files.metadata.exif import PREFIX
from inpaint_gui.files.pillow import image_of, pixels_of
from inpaint_gui.files.rasters import Raster, in_strips

WEBP_EFFORT = 2  # of 6; more saves few bytes and takes several times as long
V5_HEADER = 124


def read_webp(source: bytes) -> Decoded:
    if source[12:16] == b"VP8X":  # libwebp sets its canvas aside as soon as it is opened
        check_size(*(int.from_bytes(source[at : at + 3], "little") + 1 for at in (24, 27)))
    at = 12
    while source[at : at + 4] not in (b"VP8 ", b"VP8L", b"ANMF"):
        at += 8 + (struct.unpack_from("<I", source, at + 4)[0] + 1) // 2 * 2
    return _read(WebPImagePlugin.WebPImageFile(io.BytesIO(source)))._replace(lossy=source[at : at + 4] == b"VP8 ")


def read_bmp(source: bytes) -> Decoded:
    embedded = source[14] == V5_HEADER and source[70:74] == b"DEBM"
    start, length = struct.unpack_from("<II", source, 126) if embedded else (0, 0)
    return _read(BmpImagePlugin.BmpImageFile(io.BytesIO(source)), source[14 + start : 14 + start + length])


def read_gif(source: bytes) -> Decoded:
    check_size(*struct.unpack_from("<HH", source, 6))
    return _read(GifImagePlugin.GifImageFile(io.BytesIO(source)))


def write_webp(raster: Raster, quality: int | None) -> Parts:
    return encode_webp(image_of(raster.pixels, raster.colours), raster.metadata, quality)


def encode_webp(image: Image.Image, metadata: Metadata, quality: int | None, **options: object) -> Parts:
    tags = PREFIX + metadata.exif_prefix + metadata.exif.block() if metadata.exif else b""  # Pillow takes one off
    blocks = {"icc_profile": metadata.profile, "exif": tags, "xmp": metadata.xmp}
    coding = {"quality": quality} if quality else {"lossless": True, "exact": True, "quality": 20}
    return _saved(image, "WEBP", method=WEBP_EFFORT, **blocks, **coding, **options)


def write_bmp(raster: Raster, quality: int | None) -> Parts:
    image = convert_to_indexed(raster) if raster.colours.palette else image_of(raster.pixels, raster.colours)
    return _saved(image, "BMP", dpi=raster.metadata.dpi or (0, 0))


def write_gif(raster: Raster, quality: int | None) -> Parts:
    return encode_gif(convert_to_indexed(raster), raster.metadata)


def encode_gif(image: Image.Image, metadata: Metadata, **options: object) -> Parts:
    comment = metadata.texts.get("Comment", "").encode(errors="surrogateescape")
    return _saved(image, "GIF", optimize=False, comment=comment, **options)


def _read(image: ImageFile.ImageFile, profile: bytes = b"") -> Decoded:
    check_size(*image.size)
    (pixels, colours), info = pixels_of(image), dict(image.info)
    prefix = PREFIX if info.get("exif", b"").startswith(PREFIX) else b""
    metadata = gather(
        Metadata(profile=profile or info.get("icc_profile"), dpi=info.get("dpi"), exif_prefix=prefix),
        exif=info.get("exif"),
        xmp=[info.get("xmp")],
        texts=[("Comment", info["comment"].decode(errors="surrogateescape"))] if "comment" in info else [],
    )
    colours = replace(Colours.described(colours.model, metadata.profile), palette=colours.palette)
    raster = Raster(pixels, colours, 1 if image.mode == "1" else 8, metadata)
    return Decoded(raster, metadata.exif.orientation, attachments=Attachments(frame_count=_count_frames(image)))


def _count_frames(image: ImageFile.ImageFile) -> int:
    try:
        return int(getattr(image, "n_frames", 1))
    except IndexError, OSError, struct.error:  # a damaged further frame, which `can_keep_frames` then rejects
        return 2


def convert_to_indexed(raster: Raster) -> Image.Image:
    colours, palette = raster.colours, raster.colours.entries(raster.pixels)
    image = Image.fromarray(in_strips(colours.indices, raster.pixels))
    image.putpalette(np.broadcast_to(palette[:, : colours.channels], (len(palette), 3)).tobytes())
    if raster.has_alpha and not palette[:, -1].all():
        image.info["transparency"] = int(palette[:, -1].argmin())
    return image


def _saved(image: Image.Image, kind: str, **options: object) -> Parts:
    image.save(file := io.BytesIO(), kind, **options)
    return [file.getbuffer()]

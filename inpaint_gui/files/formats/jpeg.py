"""JPEG. Libraries code the picture; its metadata is split off and put back here, so none comes along unseen."""

import hashlib
import io
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import imagecodecs
import numpy as np
from PIL import JpegImagePlugin

from inpaint_gui.colours import ColourModel, Colours
from inpaint_gui.errors import Unreadable
from inpaint_gui.files.formats.base import HIGH_QUALITY, Attachments, Decoded, Parts, check_size
from inpaint_gui.files.formats.jpeg_segments import (
    ADOBE,
    COMMENT,
    END,
    EXIF,
    ISO_GAIN_MAP,
    JFIF,
    MPF,
    PHOTOSHOP,
    PROFILE,
    START,
    XMP,
    XMP_EXTENSION,
    Segment,
    encode_segment,
    find_corruption,
    get_payloads,
    get_profile,
    take_apart,
)
from inpaint_gui.files.formats.multi_picture import read_trailer
from inpaint_gui.files.metadata import Metadata, gather, photoshop, xmp
from inpaint_gui.files.pillow import image_of, pixels_of
from inpaint_gui.files.rasters import Raster

MOST_SEGMENT = 65_533
UNDERSTOOD = (JFIF, EXIF, PROFILE, XMP, XMP_EXTENSION, MPF, ISO_GAIN_MAP, PHOTOSHOP, ADOBE, (COMMENT, b""))
DOTS_PER_INCH = {1: 1.0, 2: 2.54}  # by JFIF's unit
MODELS: dict[int, ColourModel] = {1: "grey", 3: "rgb", 4: "cmyk"}  # by the number of components


def read(source: bytes) -> Decoded:
    coded_parts, segments, end = take_apart(source)
    # Decoders get no metadata, since they warn about it. JFIF says how the colors are coded.
    jfif = encode_segment(JFIF, struct.pack(">BBBHH2x", 1, 1, 0, 1, 1)) if get_payloads(segments, JFIF) else b""
    stream = b"".join([START, jfif, *coded_parts])
    header = imagecodecs.jpeg_info(stream)
    height, width, component_count = (*header["shape"], 1)[:3]
    check_size(width, height)
    if header["dtype"] != np.uint8:
        raise Unreadable("is a JPEG of more than 8 bits: save it as TIFF")
    model = MODELS[component_count]
    with ThreadPoolExecutor(1) as executor:
        corruption = executor.submit(find_corruption, stream)
        if model == "cmyk" or not stream.endswith(END):  # Pillow tells whether the pixels are all there
            pixels = pixels_of(JpegImagePlugin.JpegImageFile(io.BytesIO(stream)))[0]
        else:
            pixels = np.atleast_3d(imagecodecs.jpeg8_decode(stream))  # a third of Pillow's memory
    gain_map, trailer_names = read_trailer(segments, source[end:])
    metadata = _metadata(segments, trailer_names)
    if message := corruption.result():
        metadata = replace(metadata, warnings=(f"The JPEG is damaged, and part of it may look wrong ({message}).",))
    raster = Raster(pixels, Colours.described(model, metadata.effective_profile), 8, metadata)
    return Decoded(raster, metadata.exif.orientation, lossy=True, attachments=Attachments(gain_map))


def write(raster: Raster, quality: int | None) -> Parts:
    quality = quality or HIGH_QUALITY
    subsampling = "4:4:4" if quality >= 90 or raster.colours.model != "rgb" else "4:2:0"
    image_of(raster.pixels, raster.colours).save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=subsampling)
    return with_metadata(file.getvalue(), raster.metadata, jfif=raster.colours.model != "cmyk")


def with_metadata(jpeg: bytes, metadata: Metadata, jfif: bool) -> Parts:
    """The picture in `jpeg`, with this metadata in place of its own."""
    segments = (encode_segment(block, data) for block, data in _segments(metadata, jfif))
    return [START, *segments, *take_apart(jpeg)[0]]


def _metadata(segments: list[Segment], trailer_names: list[str]) -> Metadata:
    jfif = b"".join(get_payloads(segments, JFIF)[:1]).ljust(9, b"\0")
    unit, across, down, thumbnail = struct.unpack_from(">2xBHHB", jfif)
    known = Metadata(
        profile=get_profile(segments),
        dpi=(across * DOTS_PER_INCH[unit], down * DOTS_PER_INCH[unit]) if unit in DOTS_PER_INCH else None,
    )
    comments = get_payloads(segments, (COMMENT, b""))
    return gather(
        known,
        exif=b"".join(get_payloads(segments, EXIF)),
        xmp=[
            *get_payloads(segments, XMP),
            b"".join(part[40:] for part in sorted(get_payloads(segments, XMP_EXTENSION))),
        ],
        photoshop=b"".join(get_payloads(segments, PHOTOSHOP)),
        texts=[("Comment", b"\n".join(comments).decode(errors="surrogateescape"))] if comments else [],
        found={
            "the thumbnail": thumbnail,
            **dict.fromkeys(trailer_names, True),
            "other embedded data": any(not any(get_payloads([one], block) for block in UNDERSTOOD) for one in segments),
        },
    )


def _segments(metadata: Metadata, jfif: bool) -> Iterator[tuple[Segment, bytes]]:
    if jfif:
        yield JFIF, struct.pack(">BBBHH2x", 1, 1, bool(metadata.dpi), *map(round, metadata.dpi or (1, 1)))
    yield from ((EXIF, part) for part in _cut(metadata.exif.block(), EXIF))
    packet, extension = xmp.split(metadata.xmp, MOST_SEGMENT - len(XMP[1]), _digest)
    yield from ((XMP, part) for part in _cut(packet, XMP))
    parts = _cut(extension, XMP_EXTENSION, 40)
    for number, part in enumerate(parts):
        place = struct.pack(">II", len(extension), number * len(parts[0]))
        yield XMP_EXTENSION, _digest(extension).encode() + place + part
    parts = _cut(metadata.profile or b"", PROFILE, 2)
    yield from ((PROFILE, bytes([number + 1, len(parts)]) + part) for number, part in enumerate(parts))
    yield from ((PHOTOSHOP, part) for part in _cut(photoshop.write(metadata.photoshop), PHOTOSHOP))
    comment = metadata.texts.get("Comment", "").encode(errors="surrogateescape")
    yield from (((COMMENT, b""), part) for part in _cut(comment, (COMMENT, b"")))


def _cut(data: bytes, block: Segment, heading: int = 0) -> list[bytes]:
    room = MOST_SEGMENT - len(block[1]) - heading
    return [data[start : start + room] for start in range(0, len(data), room)]


def _digest(extension: bytes) -> str:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()

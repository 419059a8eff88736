"""The properties of the primary image in a HEIC or AVIF file that the decoders do not report or apply."""

import struct
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.files.formats.avif_items import FULL, boxes
from inpaint_gui.files.metadata import Metadata
from inpaint_gui.files.rasters import upright

PNG_UNITS_PER_NIT = 10_000

Properties = Mapping[bytes, bytes]
"""Payloads by box type. A `colr` box is listed under its color type, such as `nclx`."""


def read_primary_properties(source: bytes) -> Properties:
    meta = dict(boxes(next(payload for box_type, payload in boxes(source) if box_type == b"meta")[len(FULL) :]))
    primary_id = int.from_bytes(meta[b"pitm"][len(FULL) :])
    children = list(boxes(meta[b"iprp"]))
    all_properties = list(boxes(dict(children)[b"ipco"]))
    properties: dict[bytes, bytes] = {}
    for associations in (payload for box_type, payload in children if box_type == b"ipma"):
        for index in _read_property_indices(associations, primary_id):
            box_type, payload = all_properties[index - 1]
            properties |= {payload[:4]: payload[4:]} if box_type == b"colr" else {box_type: payload}
    return properties


def get_crop_box(properties: Properties, shape: tuple[int, ...]) -> Box | None:
    """Return the clean aperture of a decoded image of `shape`. It applies before rotation and mirroring."""
    if b"clap" not in properties:
        return None
    numbers = struct.unpack(">IIIIiIiI", properties[b"clap"])
    width, height, x_offset, y_offset = map(Fraction, numbers[::2], numbers[1::2], strict=True)
    top, left = int((shape[0] - height) / 2 + y_offset), int((shape[1] - width) / 2 + x_offset)
    box = Box(top, left, top + round(height), left + round(width)) & Box(0, 0, shape[0], shape[1])
    if not box:
        raise ValueError("the clean aperture is outside the image")
    return box


def get_orientation(properties: Properties) -> int:
    """Return the EXIF orientation that equals the rotation followed by the mirroring."""
    probe = np.arange(6).reshape(2, 3)
    expected = np.rot90(probe, properties.get(b"irot", b"\0")[0] & 3)
    if b"imir" in properties:
        expected = np.flip(expected, properties[b"imir"][0] & 1)
    return next(orientation for orientation in range(1, 9) if np.array_equal(upright(probe, orientation), expected))


def get_hdr_chunks(properties: Properties) -> tuple[tuple[bytes, bytes], ...]:
    """Return the content light level and the mastering display as PNG chunks, the form that `Metadata` holds."""
    chunks = []
    if len(levels := properties.get(b"clli", b"")) == 4:
        chunks.append(
            (b"cLLI", struct.pack(">II", *(nits * PNG_UNITS_PER_NIT for nits in struct.unpack(">HH", levels))))
        )
    if len(display := properties.get(b"mdcv", b"")) == 24:  # HEIF lists green, blue, red, and PNG starts with red
        chunks.append((b"mDCV", display[8:12] + display[:8] + display[12:]))
    return tuple(chunks)


def get_hdr_properties(metadata: Metadata) -> Properties:
    """Invert `get_hdr_chunks`."""
    chunks, properties = dict(metadata.png_colour_chunks), {}
    if len(levels := chunks.get(b"cLLI", b"")) == 8:
        nits = (min(round(level / PNG_UNITS_PER_NIT), 0xFFFF) for level in struct.unpack(">II", levels))
        properties[b"clli"] = struct.pack(">HH", *nits)
    if len(display := chunks.get(b"mDCV", b"")) == 24:
        properties[b"mdcv"] = display[4:12] + display[:4] + display[12:]
    return properties


def _read_property_indices(associations: bytes, item_id: int) -> list[int]:
    """Return the 1-based indices that an `ipma` payload lists for `item_id`."""
    id_size = 4 if associations[0] else 2
    index_size, index_mask = (2, 0x7FFF) if associations[3] & 1 else (1, 0x7F)
    offset = 8
    while offset < len(associations):
        start = offset + id_size + 1
        end = start + index_size * associations[start - 1]
        if int.from_bytes(associations[offset : offset + id_size]) == item_id:
            indices = (int.from_bytes(associations[at : at + index_size]) for at in range(start, end, index_size))
            return [index & index_mask for index in indices if index & index_mask]
        offset = end
    return []

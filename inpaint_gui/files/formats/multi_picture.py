"""What follows the first image of a JPEG file: an HDR gain map, previews, stereo frames, depth maps or a video.

The index of those images is the Multi-Picture Format (MPF, CIPA DC-007). Gain maps follow Ultra HDR, ISO 21496-1 or
Apple's convention.
"""

import re
import struct
from itertools import count
from xml.parsers.expat import ExpatError

import imagecodecs
import numpy as np

from inpaint_gui.errors import Unreadable
from inpaint_gui.files.formats import jpeg_segments as markers
from inpaint_gui.files.formats.base import GainMap, Parts, check_size
from inpaint_gui.files.formats.jpeg_segments import (
    Segment,
    encode_segment,
    find_corruption,
    get_payloads,
    insert_segments,
    take_apart,
)
from inpaint_gui.files.metadata import contents, xmp
from inpaint_gui.files.metadata.directories import LONG, UNDEFINED, Entry, Reader, header, write_directory

MPF_VERSION, MPF_IMAGE_COUNT, MPF_ENTRIES = 0xB000, 0xB001, 0xB002
PRIMARY_TYPE, THUMBNAIL_CLASS = 0x030000, 0x01
MAX_IMAGE_COUNT = 16  # further images are reported as frames without being parsed
MAX_ISO_METADATA_BYTES = 256  # a three-channel record has 141
GAIN_MAP_SIGNATURE = re.compile(rb"ns\.adobe\.com/hdr-gain-map|ns\.apple\.com/HDRGainMap|aux:hdrgainmap")
VIDEO_SIGNATURE = re.compile(rb"ftyp(?:mp4|iso|qt |avc|3gp)")


def read_trailer(segments: list[Segment], trailer: bytes) -> tuple[GainMap | None, list[str]]:
    """Return the gain map, and the names of all else in `trailer`, which follows the image that has `segments`."""
    image_types = _read_image_types(segments)
    gain_map, names = None, []
    if VIDEO_SIGNATURE.search(trailer):
        names.append(contents.VIDEO)
    for index in count(1):
        start = trailer.find(markers.START + b"\xff")
        if start < 0 or VIDEO_SIGNATURE.search(trailer, 0, start):
            break
        if index == MAX_IMAGE_COUNT:
            names.append(contents.FRAMES)
            break
        trailer = trailer[start:]
        _, image_segments, end = take_apart(trailer)
        stream, trailer = trailer[:end], trailer[end:]
        if _has_gain_map_metadata(image_segments):
            candidate = None if gain_map else _read_gain_map(stream, image_segments)
            gain_map = gain_map or candidate
            names += [] if candidate else [contents.GAIN_MAP]
        elif any(b"AuxiliaryImageType" in packet for packet in get_payloads(image_segments, markers.XMP)):
            names.append(contents.DEPTH_MAPS)
        elif index >= len(image_types):
            names.append("other data after the image")
        elif image_types[index] >> 16 & 0xFF == THUMBNAIL_CLASS:
            names.append("the preview")
        else:
            names.append(contents.FRAMES)
    if not gain_map and contents.FRAMES in names and _has_gain_map_metadata(segments):
        names[names.index(contents.FRAMES)] = contents.GAIN_MAP
    if contents.VIDEO not in names and trailer.strip(b"\0\xff\r\n"):
        names.append("other data after the image")
    return gain_map, names


def add_gain_map_metadata(stream: bytes, gain_map: GainMap) -> bytes:
    """Return `stream`, a gain map's JPEG, with the ISO 21496-1 segment of `gain_map`, if that has one."""
    if not gain_map.iso_metadata:
        return stream
    return insert_segments(stream, encode_segment(markers.ISO_GAIN_MAP, gain_map.iso_metadata))[0]


def join_images(primary: bytes, gain_map_stream: bytes, gain_map: GainMap) -> Parts:
    """Return one file with both JPEG streams, and an MPF index in the primary one."""
    if gain_map.iso_metadata:  # the primary image has the two version numbers alone
        primary = insert_segments(primary, encode_segment(markers.ISO_GAIN_MAP, gain_map.iso_metadata[:4]))[0]
    index_size = len(_encode_index(0, 0, 0))
    indexed, index_end = insert_segments(primary, encode_segment(markers.MPF, bytes(index_size)))
    index_start = index_end - index_size
    index = _encode_index(len(indexed), len(gain_map_stream), len(indexed) - index_start)
    return [indexed[:index_start], index, indexed[index_end:], gain_map_stream]


def _encode_index(primary_size: int, gain_map_size: int, gain_map_offset: int) -> bytes:
    entries = struct.pack(">III4xIII4x", PRIMARY_TYPE, primary_size, 0, 0, gain_map_size, gain_map_offset)
    directory = {
        MPF_VERSION: Entry(UNDEFINED, b"0100"),
        MPF_IMAGE_COUNT: Entry.of(">", LONG, 2),
        MPF_ENTRIES: Entry(UNDEFINED, entries),
    }
    return header(">", 8) + write_directory(">", directory, 8, {})


def _read_image_types(segments: list[Segment]) -> list[int]:
    indices = get_payloads(segments, markers.MPF)
    if not indices:
        return []
    try:
        reader = Reader(indices[0])
        entries = reader.directory(reader.first)[0][MPF_ENTRIES].value
        return [image_type for (image_type,) in struct.iter_unpack(reader.order + "I12x", entries)]
    except LookupError, struct.error:
        return [0] * MAX_IMAGE_COUNT  # undefined types, so that every image counts as a frame


def _has_gain_map_metadata(segments: list[Segment]) -> bool:
    packets = get_payloads(segments, markers.XMP)
    return bool(get_payloads(segments, markers.ISO_GAIN_MAP)) or any(map(GAIN_MAP_SIGNATURE.search, packets))


def _read_gain_map(stream: bytes, segments: list[Segment]) -> GainMap | None:
    """Return None if the map is damaged, or is not 8-bit gray or RGB."""
    iso_metadata = b"".join(get_payloads(segments, markers.ISO_GAIN_MAP)[:1])
    packets = get_payloads(segments, markers.XMP)
    try:
        height, width = imagecodecs.jpeg_info(stream)["shape"][:2]
        check_size(width, height)
        pixels = np.atleast_3d(imagecodecs.jpeg8_decode(stream))
        packet = xmp.extract_gain_map_properties(packets[0]) if packets else b""
    except ExpatError, LookupError, RuntimeError, Unreadable, ValueError:
        return None
    is_supported = (
        pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3) and len(iso_metadata) <= MAX_ISO_METADATA_BYTES
    )
    if not is_supported or not stream.endswith(markers.END) or find_corruption(stream):
        return None
    return GainMap(stream, pixels, packet, iso_metadata, markers.get_profile(segments))

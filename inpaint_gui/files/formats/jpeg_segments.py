"""The marker segments of a JPEG stream."""

import re
import struct

import simplejpeg

START, END = b"\xff\xd8", b"\xff\xd9"
COMMENT, APP0 = 0xFE, 0xE0
SEARCHED_BYTES = 2**20
MARKER = re.compile(rb"\xff([^\0\xff\x01\xd0-\xd8])")
# Each block's marker, and what its segments start with.
JFIF, EXIF, PROFILE = (APP0, b"JFIF\0"), (APP0 + 1, b"Exif\0\0"), (APP0 + 2, b"ICC_PROFILE\0")
XMP, XMP_EXTENSION = (APP0 + 1, b"http://ns.adobe.com/xap/1.0/\0"), (APP0 + 1, b"http://ns.adobe.com/xmp/extension/\0")
MPF, PHOTOSHOP, ADOBE = (APP0 + 2, b"MPF\0"), (APP0 + 13, b"Photoshop 3.0\0"), (APP0 + 14, b"Adobe")
ISO_GAIN_MAP = (APP0 + 2, b"urn:iso:std:iso:ts:21496:-1\0")

Segment = tuple[int, bytes]


def take_apart(jpeg: bytes) -> tuple[list[memoryview], list[Segment], int]:
    """The parts that code the first picture, the segments of metadata, and where that picture ends."""
    coded, segments, at, kept_from, view = [], [], len(START), len(START), memoryview(jpeg)
    while (found := _next_marker(jpeg, at)) and found[0] != END:
        marker, start = found[1][0], found.end() + 2
        at = found.end() + max(2, int.from_bytes(jpeg[found.end() : start]))
        if marker == COMMENT or APP0 <= marker < APP0 + 16:
            segments.append((marker, jpeg[start:at]))
            if not get_payloads(segments[-1:], ADOBE):  # that one says how the colours are coded
                coded.append(view[kept_from : found.start()])
                kept_from = at
    end = found.end() if found else len(jpeg)
    return [*coded, view[kept_from:end]], segments, end


def get_payloads(segments: list[Segment], block: Segment) -> list[bytes]:
    return [data[len(block[1]) :] for marker, data in segments if marker == block[0] and data.startswith(block[1])]


def get_profile(segments: list[Segment]) -> bytes | None:
    return b"".join(part[2:] for part in sorted(get_payloads(segments, PROFILE))) or None


def encode_segment(block: Segment, payload: bytes) -> bytes:
    marker, prefix = block
    return struct.pack(">BBH", 0xFF, marker, len(prefix + payload) + 2) + prefix + payload


def insert_segments(jpeg: bytes, encoded_segments: bytes) -> tuple[bytes, int]:
    """Return `jpeg` with `encoded_segments` after its leading APPn segments, and the offset at which they end."""
    offset = len(START)
    while APP0 <= jpeg[offset + 1] < APP0 + 16:
        offset += 2 + int.from_bytes(jpeg[offset + 2 : offset + 4])
    return b"".join([jpeg[:offset], encoded_segments, jpeg[offset:]]), offset + len(encoded_segments)


def find_corruption(jpeg: bytes) -> str:
    """Return libjpeg's warning about the entropy-coded data, or "". The other bindings discard its warnings."""
    try:
        simplejpeg.decode_jpeg(jpeg, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        warning = re.search("(Corrupt JPEG|Inconsistent progression).*", str(error))
        return warning[0] if warning else ""
    return ""


def _next_marker(jpeg: bytes, at: int) -> re.Match[bytes] | None:
    """In short searches, since no other thread runs during one."""
    found = (MARKER.search(jpeg, start, start + SEARCHED_BYTES + 1) for start in range(at, len(jpeg), SEARCHED_BYTES))
    return next(filter(None, found), None)

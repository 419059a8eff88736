"""Photoshop's image resources, which hold IPTC in JPEG, TIFF and PSD files."""

import struct
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

RESOLUTION, IPTC, PROFILE, VERSION, EXIF, XMP, IPTC_DIGEST = 1005, 1028, 1039, 1057, 1058, 1060, 1061
THUMBNAILS = (1033, 1036)
PATHS = range(2000, 3000)
KEPT = {RESOLUTION, IPTC, 1034, 1035, IPTC_DIGEST, *PATHS}  # the unnamed two are the copyright flag and its address
PREVIEW_FIELDS = {(2, 200), (2, 201), (2, 202), (8, 10)}
LOCATION_FIELDS = {(2, 26), (2, 27), (2, 90), (2, 92), (2, 95), (2, 100), (2, 101)}
CREDIT_FIELDS = {(2, 80), (2, 110), (2, 116)}  # by-line, credit and copyright notice


class Resource(NamedTuple):
    name: bytes
    data: bytes


def resources_in(block: bytes) -> Iterator[tuple[int, Resource]]:
    at = 0
    while block[at : at + 4] == b"8BIM":
        number, name_length = struct.unpack_from(">HB", block, at + 4)
        start = at + 12 + name_length // 2 * 2
        (length,) = struct.unpack_from(">I", block, start - 4)
        if start + length > len(block):
            raise ValueError("cut short")
        yield number, Resource(block[at + 7 : at + 7 + name_length], block[start : start + length])
        at = start + length + length % 2


def read(block: bytes, iptc: bytes, dropped: list[str]) -> dict[int, Resource]:
    """Those that are known to hold no picture. `iptc` is a record that the file kept on its own."""
    found = dict(resources_in(block)) | ({IPTC: Resource(b"", iptc)} if iptc else {})
    kept = _without_fields(
        {number: found[number] for number in found if number in KEPT}, lambda key, _: key in PREVIEW_FIELDS
    )
    if any(number in found for number in THUMBNAILS):
        dropped.append("the Photoshop thumbnail")
    if IPTC in found and any(key in PREVIEW_FIELDS for key, _ in _fields(found[IPTC].data)):
        dropped.append("the IPTC preview")
    return kept


def write(resources: Mapping[int, Resource]) -> bytes:
    return b"".join(
        struct.pack(">4sHB", b"8BIM", number, len(name))
        + name.ljust(len(name) | 1, b"\0")
        + struct.pack(">I", len(data))
        + data.ljust(len(data) + len(data) % 2, b"\0")
        for number, (name, data) in resources.items()
    )


def without_location(resources: Mapping[int, Resource]) -> dict[int, Resource]:
    return _without_fields(resources, lambda key, _: key in LOCATION_FIELDS)


def remove_mentions(resources: Mapping[int, Resource], predicate: Callable[[bytes], bool]) -> dict[int, Resource]:
    """Remove each IPTC field, other than the credits, for whose value `predicate` is true."""
    return _without_fields(resources, lambda key, field: key not in CREDIT_FIELDS and predicate(field[5:]))


def without_paths(resources: Mapping[int, Resource]) -> dict[int, Resource]:
    return {number: resource for number, resource in resources.items() if number not in PATHS}


def _without_fields(
    resources: Mapping[int, Resource], is_unwanted: Callable[[tuple[int, int], bytes], bool]
) -> dict[int, Resource]:
    kept = dict(resources)
    if IPTC in kept:
        record = b"".join(field for key, field in _fields(kept[IPTC].data) if not is_unwanted(key, field))
        if record.rstrip(b"\0") != kept[IPTC].data.rstrip(b"\0"):
            kept[IPTC] = Resource(kept[IPTC].name, record)
            kept.pop(IPTC_DIGEST, None)
    return kept


def _fields(record: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    """Each field's record and number, and its whole bytes."""
    at = 0
    while record[at : at + 1] == b"\x1c":
        group, number, length = struct.unpack_from(">BBH", record, at + 1)
        start = at + 5
        if length & 0x8000:  # the length of a longer length
            start += length & 0x7FFF
            length = int.from_bytes(record[at + 5 : start])
        yield (group, number), record[at : start + length]
        at = start + length

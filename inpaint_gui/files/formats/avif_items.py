"""Adding a profile, EXIF and XMP to an AVIF from libavif. No binding writes both those and more than 8 bits."""

import struct
from collections.abc import Iterator, Mapping

from inpaint_gui.files.formats.base import Parts
from inpaint_gui.files.metadata import Metadata

FULL = bytes(4)  # a box's version and flags
FIRST_ITEM = 1000  # past any number that libavif gives


def with_metadata(avif: bytes, metadata: Metadata, properties: Mapping[bytes, bytes]) -> Parts:
    outer = dict(boxes(avif))
    meta = dict(boxes(outer[b"meta"][len(FULL) :]))
    primary = meta[b"pitm"][len(FULL) :]
    if metadata.profile:
        meta[b"iprp"] = _with_property(meta[b"iprp"], primary, _box(b"colr", b"prof" + metadata.profile))
    for box_type, payload in properties.items():
        meta[b"iprp"] = _with_property(meta[b"iprp"], primary, _box(box_type, payload))
    blocks = {
        b"Exif\0": metadata.exif and bytes(4) + metadata.exif.block(),
        b"mime\0application/rdf+xml\0": metadata.xmp,
    }
    items = [
        (struct.pack(">H", FIRST_ITEM + number), kind, data)
        for number, (kind, data) in enumerate(blocks.items())
        if data
    ]
    for item, kind, _ in items:
        entry = _box(b"infe", b"\2\0\0\0" + item + bytes(2) + kind)
        meta[b"iinf"] = FULL + struct.pack(">H", int.from_bytes(meta[b"iinf"][4:6]) + 1) + meta[b"iinf"][6:] + entry
        meta[b"iref"] = meta.get(b"iref", FULL) + _box(b"cdsc", item + b"\0\1" + primary)

    # libavif lists each item as one extent, with four-byte offsets and lengths.
    extents, end = list(struct.iter_unpack(">2s4sII", meta[b"iloc"][8:])), len(avif)
    for item, _, data in items:
        extents.append((item, b"\0\0\0\1", end, len(data)))
        end += len(data)

    def head(shift: int) -> bytes:
        places = b"".join(struct.pack(">2s4sII", *extent[:2], extent[2] + shift, extent[3]) for extent in extents)
        parts = meta | {b"iloc": meta[b"iloc"][:6] + struct.pack(">H", len(extents)) + places}
        return _box(b"ftyp", outer[b"ftyp"]) + _box(b"meta", FULL + b"".join(_box(*box) for box in parts.items()))

    growth = len(head(0)) - (len(avif) - len(outer[b"mdat"]) - 8)
    return [head(growth), _box(b"mdat", b"".join([outer[b"mdat"], *(data for _, _, data in items)]))]


def _with_property(properties: bytes, item: bytes, added: bytes) -> bytes:
    parts = dict(boxes(properties))
    number, links, at = len(list(boxes(parts[b"ipco"]))) + 1, bytearray(parts[b"ipma"]), 8
    while links[at : at + 2] != item:
        at += 3 + links[at + 2]
    links.insert(at + 3 + links[at + 2], number)
    links[at + 2] += 1
    return _box(b"ipco", parts[b"ipco"] + added) + _box(b"ipma", bytes(links))


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and the contents of each box of the container."""
    at = 0
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        size = struct.unpack_from(">Q", data, at + 8)[0] if size == 1 else size or len(data) - at
        if not 8 <= size <= len(data) - at:
            raise ValueError("cut short")
        yield kind, data[at + 8 : at + size]
        at += size


def _box(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I4s", len(data) + 8, kind) + data

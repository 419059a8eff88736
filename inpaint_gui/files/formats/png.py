"""PNG. imagecodecs codes the pixels, at any depth, and handles no other chunk."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np

from inpaint_gui.colours import ColourModel, Colours, grey_palette
from inpaint_gui.files.formats.base import Attachments, Decoded, Parts, check_size
from inpaint_gui.files.metadata import Metadata, contents, gather, photoshop
from inpaint_gui.files.metadata.profiles import PRIMARIES, CodePoints, profile_of_code_points, profile_of_gamma
from inpaint_gui.files.rasters import Raster

SIGNATURE, HEADER_END = b"\x89PNG\r\n\x1a\n", 33
GREY, INDEXED = 0, 3  # colour types
COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"mDCV", b"cLLI")
UNDERSTOOD = {
    *COLOUR_CHUNKS,
    *b"IHDR PLTE IDAT IEND tRNS iCCP cICP pHYs eXIf tEXt zTXt iTXt acTL fcTL fdAT bKGD sBIT tIME hIST iDOT".split(),
}
DAMAGED = b"damaged"  # stands for the type of an ancillary chunk with a wrong checksum
XMP_KEY, RAW_KEY = "XML:com.adobe.xmp", "Raw profile type "
MOST_INFLATED = 2**26
INCHES_PER_METRE = 1 / 0.0254
THOROUGH_BYTES = 2**21  # a larger picture is deflated quickly, which costs a photo a few per cent in size

Chunks = dict[bytes, bytes]


def read(source: bytes) -> Decoded:
    width, height, bits, colour_type = struct.unpack_from(">IIBB", source, 16)
    walk = _chunks(source)
    next(walk)  # the header's checksum tells a vast picture from a damaged one
    check_size(width, height)
    found = list(walk)
    chunks = dict(found)
    pixels = np.atleast_3d(imagecodecs.png_decode(source))
    model: ColourModel = "grey" if pixels.shape[2] < 3 else "rgb"
    metadata = _metadata(found, chunks, has_unsupported_frames=b"fdAT" in chunks and _count_frames(source, chunks) < 2)
    colours = Colours.described(model, _profile(model, metadata, chunks))
    if colour_type == INDEXED or bits < 8:
        colours = replace(colours, palette=_palette(chunks, bits, pixels.shape[2]).tobytes())
    attachments = Attachments(frame_count=max(1, _count_frames(source, chunks)))
    return Decoded(Raster(pixels, colours, bits, metadata), metadata.exif.orientation, attachments=attachments)


def write(raster: Raster, quality: int | None) -> Parts:
    if not raster.colours.palette:
        return add_metadata(encode(raster.planes), raster.metadata)
    chunks = list(_metadata_chunks(raster.metadata))
    # Packed indices are filtered and deflated just as 8-bit grey is, so only the header differs.
    palette, bits = raster.colours.entries(raster.pixels), raster.bits
    plain = bits < 8 and np.array_equal(palette[:, : raster.colours.channels], grey_palette(bits))
    if plain and raster.is_transparent:
        chunks.append((b"tRNS", struct.pack(">H", palette[:, -1].argmin())))
    elif not plain:
        colour = np.broadcast_to(palette[:, : raster.colours.channels], (len(palette), 3))
        chunks += [(b"PLTE", colour.tobytes()), *([(b"tRNS", palette[:, -1].tobytes())] if raster.has_alpha else [])]
    header = struct.pack(">IIBB3x", *raster.pixels.shape[1::-1], bits, GREY if plain else INDEXED)
    pixels = encode(raster.packed_indices())[HEADER_END:]
    return [SIGNATURE, *(_chunk(*chunk) for chunk in [(b"IHDR", header), *chunks]), pixels]


def add_metadata(encoded: memoryview, metadata: Metadata) -> Parts:
    return [encoded[:HEADER_END], *(_chunk(*chunk) for chunk in _metadata_chunks(metadata)), encoded[HEADER_END:]]


def encode(planes: np.ndarray) -> memoryview:
    """A PNG of the pixels alone. Into room of our own, since imagecodecs would copy it and hold up other threads."""
    quick = {"level": 1, "filter": imagecodecs.PNG.FILTER.UP, "strategy": imagecodecs.PNG.STRATEGY.RLE}
    room: Any = np.empty(planes.nbytes + planes.nbytes // 64 + 2 * len(planes) + 1024, np.uint8).data
    options: dict[str, Any] = quick if planes.nbytes > THOROUGH_BYTES else {}
    return memoryview(imagecodecs.png_encode(np.ascontiguousarray(planes), out=room, **options))


def _chunks(source: bytes) -> Iterator[tuple[bytes, bytes]]:
    """libpng checks the pixels' own chunks."""
    at, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", source, at)
        (checksum,) = struct.unpack_from(">I", source, at + 8 + length)
        if kind != b"IDAT":
            data = source[at + 8 : at + 8 + length]
            if zlib.crc32(kind + data) == checksum:
                yield kind, data
            elif kind.isalpha() and kind[:1].islower():  # an ancillary chunk, which libpng skips too
                yield DAMAGED, kind
            else:
                raise ValueError("wrong checksum")
        at += length + 12
    if source[at:].strip(b"\0\r\n"):
        yield b"", b""


def _count_frames(source: bytes, chunks: Chunks) -> int:
    """Return the length of the animation that starts with the still image, or 0 if there is no such animation."""
    starts_with_image = 0 <= source.find(b"\0\0\0\x1afcTL") < source.find(b"IDAT")
    return int.from_bytes(chunks.get(b"acTL", b"")[:4]) if starts_with_image else 0


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, MOST_INFLATED)


def _metadata(found: list[tuple[bytes, bytes]], chunks: Chunks, has_unsupported_frames: bool) -> Metadata:
    texts = dict(_text(kind, data) for kind, data in found if kind in (b"tEXt", b"zTXt", b"iTXt"))
    raw = {key[len(RAW_KEY) :].lower(): _unhex(texts.pop(key)) for key in list(texts) if key.startswith(RAW_KEY)}
    across, down, in_metres = struct.unpack(">IIB", chunks.get(b"pHYs", bytes(9)))
    cicp = chunks.get(b"cICP", b"")
    damaged_names = dict.fromkeys(data for kind, data in found if kind == DAMAGED)
    known = Metadata(
        profile=_inflate(chunks[b"iCCP"].partition(b"\0")[2][1:]) if b"iCCP" in chunks else None,
        code_points=CodePoints(cicp[0], cicp[1], is_full_range=bool(cicp[3])) if len(cicp) == 4 else None,
        warnings=tuple(f"A damaged {name.decode()} chunk of the PNG was ignored." for name in damaged_names),
        png_colour_chunks=tuple(chunk for chunk in found if chunk[0] in COLOUR_CHUNKS),
        dpi=(across / INCHES_PER_METRE, down / INCHES_PER_METRE) if in_metres else None,
    )
    resources = raw.get("8bim") or raw.get("iptc", b"")
    return gather(
        known,
        exif=chunks.get(b"eXIf") or raw.get("exif") or raw.get("app1"),
        xmp=[texts.pop(XMP_KEY, "").encode() or raw.get("xmp")],
        photoshop=resources if resources.startswith(b"8BIM") else None,
        iptc=raw.get("iptc") if raw.get("iptc", b"").startswith(b"\x1c") else None,
        # ImageMagick copies EXIF into texts, where it would go stale, and keep a location that was to be removed.
        texts=[(key, text) for key, text in texts.items() if not key.startswith(("exif:", "Thumb::"))],
        found={contents.FRAMES: has_unsupported_frames, "other embedded data": chunks.keys() - UNDERSTOOD - {DAMAGED}},
    )


def _text(kind: bytes, data: bytes) -> tuple[str, str]:
    key, _, rest = data.partition(b"\0")
    if kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        return key.decode("latin-1"), (_inflate(text) if rest[:1] == b"\1" else text).decode(errors="replace")
    return key.decode("latin-1"), (_inflate(rest[1:]) if kind == b"zTXt" else rest).decode("latin-1")


def _unhex(raw_profile: str) -> bytes:
    """ImageMagick's way to put a block into a text: its name, its length, then hex."""
    return bytes.fromhex("".join(re.findall("[0-9a-fA-F]{2}", raw_profile.split("\n", 3)[-1])))


def _profile(model: ColourModel, metadata: Metadata, chunks: Chunks) -> bytes | None:
    """The tags in the order in which the specification ranks them."""
    if metadata.code_points:
        return profile_of_code_points(model, metadata.code_points)
    if metadata.profile or b"sRGB" in chunks:
        return metadata.profile
    gamma = 100_000 / (int.from_bytes(chunks.get(b"gAMA", b"")) or 45_455)
    primaries = tuple(np.frombuffer(chunks[b"cHRM"], ">u4") / 100_000) if b"cHRM" in chunks else PRIMARIES[1]
    usual_gamma = abs(gamma - 2.2) < 0.03  # how programs that know no better say sRGB
    if usual_gamma and np.allclose(primaries, PRIMARIES[1], atol=0.002):
        return None
    return profile_of_gamma(model, None if usual_gamma else gamma, primaries)


def _palette(chunks: Chunks, bits: int, channels: int) -> np.ndarray:
    opacities = chunks.get(b"tRNS", b"")
    if channels > 2:
        palette = np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3)[: 2**bits]
        alpha = np.frombuffer(opacities.ljust(len(palette), b"\xff"), np.uint8)[: len(palette)]
    else:
        palette = grey_palette(bits)
        alpha = np.uint8(255) * (np.arange(len(palette)) != int.from_bytes(opacities))
    return np.column_stack([palette, alpha])[:, :channels]


def _metadata_chunks(metadata: Metadata) -> Iterator[tuple[bytes, bytes]]:
    yield from (chunk for chunk in metadata.png_colour_chunks if not (metadata.profile and chunk[0] == b"sRGB"))
    if metadata.code_points:
        yield b"cICP", bytes([*metadata.code_points[:2], 0, metadata.code_points.is_full_range])
    if metadata.profile:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.profile)
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(dpi * INCHES_PER_METRE) for dpi in metadata.dpi), 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif.block()
    if metadata.iptc:
        block = photoshop.write(metadata.photoshop)
        text = f"\nIPTC profile\n{len(block):8}\n" + block.hex("\n", -36) + "\n"
        yield b"zTXt", f"{RAW_KEY}iptc\0\0".encode() + zlib.compress(text.encode())
    texts = {key: text.encode(errors="replace") for key, text in metadata.texts.items()} | (
        {XMP_KEY: metadata.xmp} if metadata.xmp else {}
    )
    for key, data in texts.items():
        plain = data.isascii() and key != XMP_KEY
        yield b"tEXt" if plain else b"iTXt", key.encode("latin-1") + bytes(1 if plain else 5) + data

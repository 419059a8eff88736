"""TIFF. tifffile codes the pixels, and writes no EXIF, so its directory is replaced by a fuller one."""

import io
import os
import struct
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base
lazy from tifffile import TiffFile, imwrite

from inpaint_gui.colours import ColourModel, Colours, grey_palette
from inpaint_gui.errors import Unreadable
from inpaint_gui.files.formats.base import Attachments, Decoded, Parts, check_size
from inpaint_gui.files.metadata import Metadata, contents, exif, gather, photoshop
from inpaint_gui.files.metadata.directories import BYTE, LONG, SHORT, UNDEFINED, Entry, Reader, header
from inpaint_gui.files.rasters import Raster, scale_by_alpha, widened

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6  # PhotometricInterpretation
MODELS: dict[int, ColourModel] = {
    WHITE_IS_ZERO: "grey",
    BLACK_IS_ZERO: "grey",
    RGB: "rgb",
    PALETTE: "rgb",
    CMYK: "cmyk",
}
SPARE, PREMULTIPLIED, STRAIGHT = 0, 1, 2  # ExtraSamples
JPEG_COMPRESSIONS = (6, 7)
STRIP_BYTES = 2**18
HEADER_BYTES = 8
MAX_FILE_BYTES = 2**32 - 2**24  # offsets have 32 bits, and the last directories need room
MAX_COPY_ERROR = 0.15  # between thumbnails of two pages, relative to the contrast of the first
RESOLUTION_TAGS = (Base.XResolution, Base.YResolution, Base.ResolutionUnit)


def read(source: bytes) -> Decoded:
    with TiffFile(io.BytesIO(source)) as tiff:
        decoded = _decode_page(source, tiff.pages.first)
        page_indices, dropped = _classify_further_pages(source, tiff, decoded.raster)
    metadata = decoded.raster.metadata
    metadata = replace(metadata, dropped=tuple(dict.fromkeys([*metadata.dropped, *dropped])))
    return decoded._replace(
        raster=replace(decoded.raster, metadata=metadata), attachments=Attachments(page_indices=page_indices)
    )


def read_page(source: bytes, index: int) -> Decoded:
    with TiffFile(io.BytesIO(source)) as tiff:
        return _decode_page(source, tiff.pages.get(index))


def _classify_further_pages(source: bytes, tiff: Any, first: Raster) -> tuple[tuple[int, ...], list[str]]:
    """Return the indices of the pages that an export can keep, and the names of what it cannot."""
    indices, dropped = [], []
    reader = Reader(source)
    if len(tiff.pages) == 1 and reader.directory(reader.first)[1]:  # tifffile skips a damaged directory
        dropped.append(contents.PAGES)
    for index in range(1, len(tiff.pages)):
        try:
            page = tiff.pages.get(index)
            if page.is_reduced:
                dropped.append("the thumbnail")
            elif page.is_mask:
                dropped.append(contents.CHANNELS)
            elif _is_reduced_copy(source, page, first):
                dropped.append(contents.REDUCED_PAGES)
            else:
                dropped += _read_layout(source, page)[1].dropped
                indices.append(index)
        except Exception:  # a damaged or unsupported page must not keep the first one from opening
            dropped.append(contents.PAGES)
    return tuple(indices), dropped


def _is_reduced_copy(source: bytes, page: Any, first: Raster) -> bool:
    """Detect a pyramid level that is not flagged as one. It would still show a removed object."""
    height, width = first.pixels.shape[:2]
    scale = page.imagewidth / width
    if scale >= 1 or abs(page.imagelength - scale * height) > 1 + height / width:
        return False
    thumbnails = [
        np.asarray(Image.fromarray(raster.colours.view(raster.pixels)).resize((16, 16), Image.Resampling.BOX), float)
        for raster in (first, _decode_page(source, page).raster)
    ]
    residual = thumbnails[0] - thumbnails[1]
    return bool(np.sqrt(np.mean(residual**2)) < MAX_COPY_ERROR * thumbnails[0].std((0, 1)).mean())


def _read_layout(source: bytes, page: Any) -> tuple[int, Metadata]:
    """Validate `page` without decoding it. Return the number of its samples that are kept, and its metadata."""
    check_size(page.imagewidth, page.imagelength)
    model = _model(page)
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(source):
        raise ValueError("cut short")
    colour_planes = 1 if page.photometric == PALETTE else Colours(model).channels
    if page.samplesperpixel < colour_planes:
        raise ValueError("too few samples")
    extra = (*page.extrasamples, STRAIGHT)[0] if page.samplesperpixel > colour_planes else SPARE
    kept_planes = colour_planes + (extra != SPARE and page.photometric != PALETTE)
    return kept_planes, _metadata(source, page, extra == PREMULTIPLIED, page.samplesperpixel > kept_planes)


def _decode_page(source: bytes, page: Any) -> Decoded:
    kept_planes, metadata = _read_layout(source, page)
    pixels = page.asarray(squeeze=False, maxworkers=os.process_cpu_count())[:, 0]  # planes, rows, columns, samples
    pixels = np.moveaxis(pixels[..., 0], 0, 2) if len(pixels) > 1 else pixels[0]
    colours = Colours.described(_model(page), metadata.effective_profile)
    pixels, bits = pixels[..., :kept_planes], page.bitspersample
    if page.photometric == PALETTE or bits < 8:
        palette = _palette(page)
        pixels, colours = palette[pixels[..., 0].view(np.uint8)], replace(colours, palette=palette.tobytes())
    else:
        pixels = pixels if bits == 8 else widened(pixels, bits)
        if page.photometric == WHITE_IS_ZERO:
            pixels[..., 0] = ~pixels[..., 0]
        if metadata.premultiplied:
            pixels = scale_by_alpha(pixels, -1)
    lossy = page.compression in JPEG_COMPRESSIONS
    return Decoded(Raster(pixels, colours, bits, metadata), metadata.exif.orientation, lossy)


def write(raster: Raster, quality: int | None) -> Parts:
    return write_pages([raster])


def write_pages(rasters: Iterable[Raster]) -> Parts:
    parts: list[bytes | bytearray | memoryview] = []
    offset, order = HEADER_BYTES, ""
    for raster in rasters:
        if not order:
            order = raster.metadata.exif.order
            parts.append(link_part := bytearray(header(order, 0)))
            link_offset = 4
        strips, directories, directory_offset = _encode_page(raster, order, offset)
        struct.pack_into(order + "I", link_part, link_offset, directory_offset)
        parts += [strips, link_part := bytearray(directories)]
        offset += len(strips)
        (entry_count,) = struct.unpack_from(order + "H", directories, directory_offset - offset)
        link_offset = directory_offset - offset + 2 + 12 * entry_count
        offset += len(directories)
    return parts


def _encode_page(raster: Raster, order: str, offset: int) -> tuple[memoryview, bytes, int]:
    """Return the strips to write at `offset`, the directories that follow them, and the main directory's offset."""
    metadata = raster.metadata
    tags = metadata.exif if metadata.exif.order == order else exif.Exif(order)  # they differ if one had no EXIF
    planes, options = _layout(raster)
    imwrite(
        file := io.BytesIO(),
        planes,
        byteorder="<" if tags.order == "<" else ">",
        bigtiff=False,
        compression="zlib",
        compressionargs={"level": 1},
        rowsperstrip=max(1, STRIP_BYTES // planes[0].nbytes),
        maxworkers=os.process_cpu_count(),
        resolution=metadata.dpi,
        metadata=None,
        software=False,
        **options,
    )
    file.write(bytes(file.seek(0, io.SEEK_END) % 2))
    reader = Reader(coded := file.getbuffer())
    layout = reader.directory(reader.first)[0]
    if offset + len(coded) > MAX_FILE_BYTES:
        raise ValueError("it would be larger than 4 GB")
    strip_offsets = (number + offset - HEADER_BYTES for number in layout[Base.StripOffsets].numbers(order))
    layout[Base.StripOffsets] = Entry.of(order, LONG, *strip_offsets)
    if raster.colours.palette and not raster.has_alpha:
        layout |= _palette_tags(raster, tags.order)
    blocks = {
        exif.PROFILE: Entry(UNDEFINED, metadata.profile or b""),
        exif.XMP: Entry(BYTE, metadata.xmp),
        exif.IPTC: Entry(LONG, metadata.iptc + bytes(-len(metadata.iptc) % 4)),
        exif.PHOTOSHOP: Entry(BYTE, photoshop.write(metadata.photoshop)),
    }
    main = {**tags.main, **layout, **{tag: entry for tag, entry in blocks.items() if entry.value}}
    if not metadata.dpi or metadata.dpi == tags.dpi:  # in the source's own unit
        main |= {tag: tags.main[tag] for tag in RESOLUTION_TAGS if tag in tags.main}
    directories, first = replace(tags, main=main).directories(offset + len(coded) - HEADER_BYTES)
    return coded[HEADER_BYTES:], directories, first


def _model(page: Any) -> ColourModel:
    if page.is_reduced or page.is_dng:
        raise Unreadable("is a camera's raw file, or begins with a preview: develop it, and save it as TIFF")
    if page.sampleformat != 1 or not isinstance(page.bitspersample, int) or page.bitspersample > 16:
        raise Unreadable("does not hold whole numbers of up to 16 bits: save it at 16 bits")
    if page.photometric == YCBCR and page.compression in JPEG_COMPRESSIONS:
        return "rgb"
    model = MODELS.get(page.photometric)
    depths = (
        (1, 2, 4, 8) if page.photometric == PALETTE else (1, 2, 4, *range(8, 17)) if model == "grey" else range(8, 17)
    )
    if model is None or page.bitspersample not in depths:
        raise Unreadable("is in Lab or another colour model that cannot be edited: convert it to RGB")
    if not 1 <= page.samplesperpixel <= 16 or page.imagedepth != 1:
        raise ValueError("not a picture")
    if page.is_tiled:
        check_size(page.tilewidth, page.tilelength)
    return model


def _metadata(source: bytes, page: Any, premultiplied: bool, spare_planes: bool) -> Metadata:
    reader = Reader(source)
    entries = reader.directory(page.offset)[0]
    if not reader.is_whole:
        raise ValueError("cut short")
    blocks = {tag: entry.value for tag, entry in entries.items()}
    are_previews = [child.is_reduced for child in page.pages or ()]
    return gather(
        Metadata(profile=blocks.get(exif.PROFILE), premultiplied=premultiplied),
        exif=source,
        exif_offset=page.offset,
        xmp=[blocks.get(exif.XMP)],
        photoshop=blocks.get(exif.PHOTOSHOP),
        iptc=blocks.get(exif.IPTC),
        found={
            "the thumbnail": any(are_previews),
            contents.LAYERS: exif.LAYERS in blocks or not all(are_previews),
            contents.CHANNELS: spare_planes,
        },
    )


def _palette(page: Any) -> np.ndarray:
    if page.photometric == PALETTE:
        return np.ascontiguousarray(page.colormap.T[:256] >> 8, np.uint8)
    return grey_palette(page.bitspersample)[:: -1 if page.photometric == WHITE_IS_ZERO else 1].copy()


def _layout(raster: Raster) -> tuple[np.ndarray, dict[str, Any]]:
    colours = raster.colours
    if colours.palette and not raster.has_alpha:
        return raster.packed_indices(), {"photometric": BLACK_IS_ZERO}
    options: dict[str, Any] = {"photometric": {"grey": BLACK_IS_ZERO, "rgb": RGB, "cmyk": CMYK}[colours.model]}
    if raster.has_alpha:
        options["extrasamples"] = [PREMULTIPLIED if raster.metadata.premultiplied else STRAIGHT]
        if raster.metadata.premultiplied:
            raster = replace(raster, pixels=scale_by_alpha(raster.pixels, 1))
    return raster.planes, options | {"predictor": True, "planarconfig": "contig" if raster.planes.ndim == 3 else None}


def _palette_tags(raster: Raster, order: str) -> dict[int, Entry]:
    """What turns the directory of the packed bytes into that of the picture."""
    palette, greys = raster.colours.entries(raster.pixels), grey_palette(raster.bits)
    kinds = {BLACK_IS_ZERO: greys, WHITE_IS_ZERO: greys[::-1]}
    kind = next((kind for kind, ramp in kinds.items() if np.array_equal(palette, ramp)), PALETTE)
    table = np.zeros((3, len(greys)), int)
    table[:, : len(palette)] = palette.T.astype(int) * 257
    return {
        Base.ImageWidth: Entry.of(order, LONG, raster.pixels.shape[1]),
        Base.BitsPerSample: Entry.of(order, SHORT, raster.bits),
        Base.PhotometricInterpretation: Entry.of(order, SHORT, kind),
        **({Base.ColorMap: Entry.of(order, SHORT, *table.flat)} if kind == PALETTE else {}),
    }

"""HEIC and AVIF, which share one container. libheif reads what it says, for both."""

import io
import os
import re
import struct
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
lazy import pillow_heif

from inpaint_gui.colours import ColourModel, Colours
from inpaint_gui.files.formats.avif_items import boxes, with_metadata
from inpaint_gui.files.formats.base import HIGH_QUALITY, Decoded, Parts, check_size
from inpaint_gui.files.formats.heif_properties import (
    get_crop_box,
    get_hdr_chunks,
    get_hdr_properties,
    get_orientation,
    read_primary_properties,
)
from inpaint_gui.files.metadata import Metadata, contents, exif, gather
from inpaint_gui.files.metadata.profiles import CodePoints, profile_of_code_points
from inpaint_gui.files.rasters import Raster, scale_by_alpha, widened

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
NCLX_NAMES = ("color_primaries", "transfer_characteristics", "matrix_coefficients")
SRGB, UNSPECIFIED = CodePoints(1, 13), CodePoints(2, 2)
PLAIN_MATRICES = (1, 5, 6, 9)  # that every decoder knows
AVIF_SPEED = 9  # of 10; a slower search saves few bytes at high quality
HEIC_TILE = 512  # as phones write it; one large frame is past what their decoders take
HEIC_QUALITY_SCALE = 0.8  # x265 at 75 already loses less than JPEG at 95


def read_heic(source: bytes) -> Decoded:
    file = _open(source)
    pixels = np.atleast_3d(np.asarray(file))[:, : file.size[0]]
    if pixels.shape[2] == 4 and "chroma" not in file.info:  # grey with alpha comes as RGBA
        pixels = pixels[..., 2:]
    raster = _raster(file, np.array(pixels), source)
    if file.premultiplied_alpha:
        raster = replace(raster, pixels=scale_by_alpha(raster.pixels, -1))
    return Decoded(raster, 1, lossy=True)  # libheif has cropped and turned it


def read_avif(source: bytes) -> Decoded:
    file = _open(source)
    pixels = np.atleast_3d(imagecodecs.avif_decode(source, index=0, numthreads=os.process_cpu_count()))
    properties = read_primary_properties(source)
    crop_box = get_crop_box(properties, pixels.shape)
    return Decoded(_raster(file, pixels, source), get_orientation(properties), lossy=True, crop_box=crop_box)


def write_heic(raster: Raster, quality: int | None) -> Parts:
    metadata, (height, width, channels), (planes, bits) = raster.metadata, raster.pixels.shape, _samples(raster)
    points = dict(zip(NCLX_NAMES, _code_points(metadata)[:3], strict=True)) | {"full_range_flag": 1}
    pillow_heif.encode(
        MODES[channels] + (f";{bits}" if bits > 8 else ""),
        (width, height),
        planes.tobytes(),
        file := io.BytesIO(),
        quality=round((quality or HIGH_QUALITY) * HEIC_QUALITY_SCALE),
        enc_params={"preset": "ultrafast"},
        tile_size=HEIC_TILE if height % 2 == width % 2 == 0 else 0,
        icc_profile=metadata.profile,
        exif=exif.PREFIX + metadata.exif.block() if metadata.exif else None,
        xmp=metadata.xmp or None,
        save_nclx_profile=True,
        **points,
        **_get_hdr_options(metadata),
    )
    return [file.getbuffer()]


def write_avif(raster: Raster, quality: int | None) -> Parts:
    (planes, bits), (primaries, transfer, matrix, _) = _samples(raster), _code_points(raster.metadata)
    coded = imagecodecs.avif_encode(
        planes,
        level=min(quality or HIGH_QUALITY, 99),
        speed=AVIF_SPEED,
        bitspersample=bits,
        primaries=primaries,
        transfer=transfer,
        matrix=matrix,
        numthreads=os.process_cpu_count(),
    )
    return with_metadata(bytes(coded), raster.metadata, get_hdr_properties(raster.metadata))


def _get_hdr_options(metadata: Metadata) -> dict[str, Any]:
    """Return the HDR properties as pillow-heif's keyword arguments."""
    properties, options = get_hdr_properties(metadata), {}
    if b"clli" in properties:
        names = ("max_content_light_level", "max_pic_average_light_level")
        options["content_light_level"] = dict(zip(names, struct.unpack(">HH", properties[b"clli"]), strict=True))
    if b"mdcv" in properties:
        values = struct.unpack(">8H2I", properties[b"mdcv"])
        options["mastering_display_colour_volume"] = {
            "display_primaries_x": values[0:6:2],
            "display_primaries_y": values[1:6:2],
            "white_point_x": values[6],
            "white_point_y": values[7],
            "max_display_mastering_luminance": values[8],
            "min_display_mastering_luminance": values[9],
        }
    return options


def _open(source: bytes) -> Any:
    for kind, data in boxes(source):  # libheif opens a file that has lost its end
        for width, height in re.findall(rb"ispe\0{4}(.{4})(.{4})", data, re.DOTALL) if kind == b"meta" else ():
            check_size(int.from_bytes(width), int.from_bytes(height))
        if kind == b"mdat":
            break
    file = pillow_heif.open_heif(source, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_size(*file.size)
    return file


def _raster(file: Any, pixels: np.ndarray, source: bytes) -> Raster:
    info, bits = file.info, file.info["bit_depth"]
    properties = read_primary_properties(source)
    points: CodePoints | None
    if b"nclx" in properties:  # libheif reports it only if there is no ICC profile
        points = CodePoints(*struct.unpack_from(">HHH", properties[b"nclx"]))
    else:
        nclx = info.get("nclx_profile")
        points = CodePoints(*(nclx[name] for name in NCLX_NAMES)) if nclx else None
    auxiliary_types = info.get("aux") or {}
    metadata = gather(
        Metadata(profile=info.get("icc_profile"), code_points=points, png_colour_chunks=get_hdr_chunks(properties)),
        exif=info.get("exif"),
        xmp=[info.get("xmp")],
        found={
            "the thumbnail": info.get("thumbnails"),
            contents.GAIN_MAP: b"tmap" in source[:64] or any("gainmap" in name for name in auxiliary_types),
            contents.DEPTH_MAPS: info.get("depth_images") or any("gainmap" not in name for name in auxiliary_types),
            contents.FRAMES: len(file) > 1 or source[8:12] in (b"avis", b"msf1"),
            contents.VIDEO: b"mpvd\0\0\0" in source,
            "other embedded data": info.get("metadata"),
        },
    )
    model: ColourModel = "grey" if pixels.shape[2] < 3 else "rgb"
    profile = metadata.profile or (points and profile_of_code_points(model, points))
    return Raster(pixels if bits == 8 else widened(pixels, bits), Colours.described(model, profile), bits, metadata)


def _samples(raster: Raster) -> tuple[np.ndarray, int]:
    if raster.pixels.dtype == np.uint8:
        return raster.planes, 8
    bits = 10 if raster.bits <= 10 else 12
    return raster.planes >> 16 - bits, bits


def _code_points(metadata: Metadata) -> CodePoints:
    points = metadata.code_points or (UNSPECIFIED if metadata.profile else SRGB)
    return points if points.matrix in PLAIN_MATRICES else points._replace(matrix=SRGB.matrix)

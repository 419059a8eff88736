"""The formats, in one table."""

from inpaint_gui.files.formats import heif, jpeg, openraster, png, psd, simple, tiff
from inpaint_gui.files.formats.base import (
    ALPHA,
    CMYK,
    CODE_POINTS,
    COMMENT,
    GREY,
    IPTC,
    MAKER_NOTE,
    MANY_COLOURS,
    PALETTE,
    RESOLUTION,
    TEXTS,
    USUAL,
    Format,
)

PNG = Format(
    "PNG", (".png",), rb"\x89PNG", png.read, png.write, most_bits=16, most_side=1_000_000,
    holds=USUAL | {ALPHA, PALETTE, CODE_POINTS, IPTC, RESOLUTION, TEXTS, COMMENT},
)  # fmt: skip
JPEG = Format(
    "JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), rb"\xff\xd8\xff", jpeg.read, jpeg.write, "lossy", most_side=65_500,
    holds=USUAL | {CMYK, IPTC, RESOLUTION, COMMENT},
)  # fmt: skip
TIFF = Format(
    "TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", tiff.read, tiff.write, most_bits=16,
    holds=USUAL - {MAKER_NOTE} | {ALPHA, CMYK, PALETTE, IPTC, RESOLUTION},
)  # fmt: skip
WEBP = Format(
    "WebP", (".webp",), rb"RIFF....WEBP", simple.read_webp, simple.write_webp, "either", most_side=16_383,
    holds=USUAL - {GREY} | {ALPHA},
)  # fmt: skip
AVIF = Format(
    "AVIF", (".avif",), rb"....ftyp(.{4}){0,8}?avi[fs]", heif.read_avif, heif.write_avif, "lossy", 12, 16_384,
    USUAL | {ALPHA, CODE_POINTS},
)  # fmt: skip
HEIC = Format(
    "HEIC", (".heic", ".heif", ".hif"), rb"....ftyp(hei|hev|mif1|msf1)", heif.read_heic, heif.write_heic, "lossy", 12,
    32_768, USUAL | {ALPHA, CODE_POINTS},
)  # fmt: skip
BMP = Format(
    "BMP", (".bmp",), rb"BM.{12}[\x0c-\x7c]\0\0\0", simple.read_bmp, simple.write_bmp,
    holds=frozenset({MANY_COLOURS, GREY, PALETTE, RESOLUTION}),
)  # fmt: skip
GIF = Format(
    "GIF", (".gif",), rb"GIF8[79]a", simple.read_gif, simple.write_gif, most_side=65_535,
    holds=frozenset({GREY, PALETTE, COMMENT}),
)  # fmt: skip
PSD = Format("PSD", (".psd",), rb"8BPS", psd.read)
OPENRASTER = Format("OpenRaster", (".ora",), rb"PK\x03\x04", openraster.read)

FORMATS = (PNG, JPEG, TIFF, WEBP, AVIF, HEIC, BMP, GIF, PSD, OPENRASTER)
WRITABLE = {suffix: kind for kind in FORMATS if kind.write for suffix in kind.suffixes}
SUFFIXES = (*(suffix for kind in FORMATS for suffix in kind.suffixes), ".mpo")

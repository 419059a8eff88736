import contextlib
import io
import struct
import warnings
import zipfile
import zlib
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from inpaint_gui.box import Box
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.export_plan import ExportOptions, best_format, plan_export
from inpaint_gui.files.exports import encode_picture
from inpaint_gui.files.formats.base import check_size
from inpaint_gui.files.pictures import configure_image_libraries, decode_picture, open_picture, pictures_in
from support import encoded, exported, photo, psnr, swapped_profile

pillow_heif.register_heif_opener()
KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "HEIF", "AVIF", "PSD", "ORA"]


def psd(planes, mode=3, layers=0, resources=b"", bits=8):
    count, height, width = planes.shape
    rows = [imagecodecs.packbits_encode(row.tobytes()) for row in planes.reshape(-1, width)]
    head = b"8BPS" + struct.pack(">H6xHIIHHII", 1, count, height, width, bits, mode, 0, len(resources)) + resources
    return head + struct.pack(f">IIhH{len(rows)}H", 6, 2, layers, 1, *map(len, rows)) + b"".join(rows)


def openraster(stack, **entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "image/openraster")
        archive.writestr("stack.xml", f"<image w='32' h='24'><stack>{stack}</stack></image>")
        for name, pixels in entries.items():
            archive.writestr(f"{name}.png", encoded("PNG", pixels))
    return file.getvalue()


@cache
def sample(kind):
    if kind in ("PSD", "ORA"):
        return psd(photo(24, 32).transpose(2, 0, 1)) if kind == "PSD" else openraster("", mergedimage=photo(24, 32))
    exif = Image.Exif()
    exif[Base.Artist], exif[IFD.Exif] = "An artist", {Base.LensModel: "50 mm", Base.MakerNote: b"a note of the maker"}
    xmp = b"<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'><rdf:Description/></rdf:RDF>"
    return encoded(kind, exif=exif.tobytes(), xmp=xmp, icc_profile=swapped_profile())


def seen(source):
    picture = decode_picture(source, Path("a picture"))
    return picture.view(Box.of(picture.pixels))


@pytest.mark.parametrize("kind", KINDS)
def test_each_format_opens_whatever_its_name(tmp_path, kind):
    (source := tmp_path / "é <b>wrong & name.BMP").write_bytes(sample(kind))
    assert psnr(open_picture(source).pixels, photo(24, 32)) > 30


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_orientation_is_applied_exactly_once(tmp_path, kind, orientation):
    exif, stored = Image.Exif(), photo(64, 96, 100, 150)
    exif[Base.Orientation] = orientation
    (source := tmp_path / "in").write_bytes(
        encoded(kind, stored, exif=exif.tobytes(), quality=95) if kind != "TIFF" else encoded(kind, stored, exif=exif)
    )
    (tagged := Image.fromarray(stored)).info["exif"] = exif.tobytes()
    upright = np.asarray(ImageOps.exif_transpose(tagged))
    assert psnr(open_picture(source).pixels, upright) > 30
    for name in ("out.png", "out.jpg"):
        assert psnr(np.asarray(ImageOps.exif_transpose(Image.open(exported(source, name)[0]))), upright) > 30


def png_with(kind, data, pixels):
    (info := PngInfo()).add(kind, data)
    return encoded("PNG", pixels, pnginfo=info)


def test_colour_tags_are_followed():
    grey, orange = np.full((2, 2, 3), 55, np.uint8), np.tile(np.uint8([200, 100, 50]), (2, 2, 1))
    assert seen(png_with(b"gAMA", struct.pack(">I", 100_000), grey))[0, 0] == pytest.approx([128] * 3, abs=1)
    assert (seen(png_with(b"gAMA", struct.pack(">I", 45_455), grey)) == 55).all()
    assert seen(png_with(b"cICP", bytes([12, 13, 0, 1]), orange))[0, 0] == pytest.approx([215, 93, 31], abs=2)
    paper_white = np.full((2, 2, 3), round(0.58 * 255), np.uint8)
    assert 220 < seen(png_with(b"cICP", bytes([9, 16, 0, 1]), paper_white)).min() < 245
    assert np.abs(seen(encoded("PNG", orange, icc_profile=swapped_profile()))[0, 0] - [100, 200, 50]).max() <= 1


def test_a_psds_spare_plane_is_transparency_only_if_it_says_so():
    planes = np.uint8([255, 155, 155, 100])[:, None, None].repeat(4, 1).repeat(4, 2)
    assert decode_picture(psd(planes, layers=-1), Path()).pixels[0, 0].tolist() == [255, 0, 0, 100]
    assert decode_picture(psd(planes, layers=1), Path()).pixels[0, 0].tolist() == [255, 155, 155]
    assert decode_picture(psd(planes, mode=4), Path()).pixels[0, 0].tolist() == [0, 100, 100, 155]


def test_an_openraster_file_with_no_merged_picture_is_merged():
    stack = "<layer src='a.png' visibility='hidden'/><layer src='b.png' x='4' opacity='0.5'/><layer src='c.png'/>"
    shades = {name: np.full((24, 32), shade, np.uint8) for name, shade in zip("abc", (9, 200, 100), strict=True)}
    assert seen(openraster(stack, **shades))[0, [0, 9], 0].tolist() == [100, 150]


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (psd(np.zeros((3, 2, 2), np.uint8), bits=16), "save a copy as TIFF"),
        (psd(np.zeros((3, 2, 2), np.uint8), resources=b"8BIM\4\x21\0\0\0\0\0\6\0\0\0\1\0\0"), "Maximize Compatibility"),
        (tiff(np.zeros((4, 4, 3), np.uint8), photometric="cielab"), "Lab"),
        (tiff(np.zeros((4, 4), np.float32)), "whole numbers"),
        (tiff(np.zeros((4, 4), np.uint8), subfiletype=1), "raw file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_edited_is_refused_with_its_cause(source, words):
    with pytest.raises(InpaintError, match=f"^given .*{words}"):
        decode_picture(source, Path("given"))


def claiming(kind, side):
    source = bytearray(sample(kind) if kind != "TIFF" else tiff(np.zeros((24, 32), np.uint8)))
    if kind == "PNG":
        struct.pack_into(">II", source, 16, side, side)
        struct.pack_into(">I", source, 29, zlib.crc32(source[12:29]))
    elif kind == "TIFF":
        for at in (18, 30):
            struct.pack_into("<I", source, at, side)
    elif kind == "WEBP":
        source[24:30] = side.to_bytes(3, "little") * 2
    else:
        layout, at = {
            "JPEG": (">HH", source.rfind(b"\xff\xc0") + 5),
            "BMP": ("<II", 18),
            "GIF": ("<HH", 6),
            "PSD": (">II", 14),
        }.get(kind, (">II", source.find(b"ispe") + 8))
        struct.pack_into(layout, source, at, side, side)
    return bytes(source)


@pytest.mark.parametrize("side", [15_000, 60_000])
@pytest.mark.parametrize("kind", KINDS[:-1])
def test_a_header_that_claims_too_much_is_refused(kind, side):
    with pytest.raises(InpaintError, match="more than 200 megapixels"):
        decode_picture(claiming(kind, side), Path("vast"))


def test_200_megapixels_pass_with_no_warning(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    configure_image_libraries()
    with warnings.catch_warnings(action="error"):
        check_size(*Image.open(io.BytesIO(claiming("BMP", 14_142))).size)


@settings(max_examples=150)
@given(st.sampled_from(KINDS), st.floats(0, 0.95))
def test_a_file_that_is_cut_short_is_named(kind, share):
    with pytest.raises(InpaintError, match=r"^cut is"):
        decode_picture(sample(kind)[: int(share * len(sample(kind)))], Path("cut"))


@settings(max_examples=400)
@given(st.sampled_from(KINDS), st.lists(st.tuples(st.floats(0, 0.999), st.integers(1, 255)), min_size=1, max_size=3))
def test_flipped_bytes_give_a_picture_that_exports_or_one_sentence(kind, flips):
    source = bytearray(sample(kind))
    for share, bits in flips:
        source[int(share**2 * len(source))] ^= bits
    with contextlib.suppress(InpaintError):
        picture = decode_picture(bytes(source), Path("flipped"))
        if picture.pixels.size < 10**6:
            options = ExportOptions(remove_location=True)
            parts, _ = encode_picture(
                picture, [], plan_export(picture, best_format(picture, options), options), options
            )
            assert decode_picture(b"".join(parts), Path("again")).pixels.shape[:2] == picture.pixels.shape[:2]
        assert kind != "PNG" or np.array_equal(picture.pixels, photo(24, 32))


def test_a_folder_is_listed_in_natural_order(tmp_path):
    for name in ("scan 10.TIF", "Scan 9.tif", "._scan 1.tif", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in pictures_in(tmp_path)] == ["Scan 9.tif", "scan 10.TIF"]

"""Color tags, crops and damage that the decoding libraries do not handle, and the limits of reading."""

import json
import struct
import subprocess
import sys
import tracemalloc
import warnings
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from inpaint_gui.box import Box
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.export_plan import describe_source
from inpaint_gui.files.formats.avif_items import with_metadata
from inpaint_gui.files.metadata import Metadata
from inpaint_gui.files.pictures import decode_picture, open_picture
from inpaint_gui.files.projects import open_project, open_work, save_work
from support import encoded, exported, photo, psnr, swapped_profile


def get_displayed_color(path):
    return open_picture(path).view(Box(0, 0, 1, 1))[0, 0].tolist()


@pytest.mark.parametrize(("interop_index", "expected"), [("R03", [0, 161, 70]), ("R98", [80, 160, 80])])
def test_dcf_adobe_rgb_is_recognized_without_profile(tmp_path, interop_index, expected):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: interop_index}}
    pixels = np.full((16, 16, 3), (80, 160, 80), np.uint8)
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", pixels, exif=exif, quality=100))
    converted = Image.open(exported(source, "srgb.png", srgb=True)[0])
    assert converted.getpixel((0, 0)) == pytest.approx(expected, abs=3)
    for name in ("out.jpg", "out.png"):
        assert get_displayed_color(exported(source, name)[0]) == pytest.approx(expected, abs=3)


def test_premultiplied_heic_is_unpremultiplied(tmp_path):
    pixels = np.full((64, 64, 4), (76, 76, 76, 128), np.uint8)
    pillow_heif.encode("RGBa", (64, 64), pixels.tobytes(), tmp_path / "in.heic", quality=95)
    assert open_picture(tmp_path / "in.heic").pixels[9, 9] == pytest.approx([152, 152, 152, 128], abs=4)


@pytest.mark.parametrize("suffixes", [["avif"], ["heic"], ["png", "avif"]])
def test_export_keeps_nclx_and_light_level_beside_profile(tmp_path, suffixes):
    coded = imagecodecs.avif_encode(
        photo(64, 64) * np.uint16(4), 90, speed=10, bitspersample=10, primaries=9, transfer=16, matrix=9
    )
    properties = {b"clli": struct.pack(">HH", 1000, 400), b"mdcv": struct.pack(">8H2I", *range(1000, 1010))}
    (path := tmp_path / "in.avif").write_bytes(
        b"".join(with_metadata(coded, Metadata(profile=swapped_profile()), properties))
    )
    for suffix in suffixes:
        path, _ = exported(path, f"out.{suffix}", allow_loss=len(suffixes) > 1)
    data = path.read_bytes()
    assert b"nclx" + struct.pack(">HH", 9, 16) in data
    assert all(box_type + payload in data for box_type, payload in properties.items())
    if suffixes == ["avif"]:
        assert b"nclx" + struct.pack(">HHH", 9, 16, 9) in data and b"prof" in data


def test_narrow_range_png_keeps_its_range_and_appearance(tmp_path):
    (info := PngInfo()).add(b"cICP", bytes([1, 13, 0, 0]))
    pixels = np.full((16, 16, 3), (235, 16, 126), np.uint8)
    (source := tmp_path / "in.png").write_bytes(encoded("PNG", pixels, pnginfo=info))
    assert b"cICP" + bytes([1, 13, 0, 0]) in exported(source, "copy.png")[0].read_bytes()
    for suffix in ("png", "tif", "avif"):
        assert get_displayed_color(exported(source, f"out.{suffix}")[0]) == pytest.approx([255, 0, 128], abs=3)


def test_png_with_damaged_ancillary_chunk_opens():
    (info := PngInfo()).add_text("Title", "intact")
    image = decode_picture(encoded("PNG", pnginfo=info).replace(b"intact", b"broken"), Path("in.png"))
    assert np.array_equal(image.pixels, photo(24, 32)) and not image.metadata.texts
    assert describe_source(image) == ["A damaged tEXt chunk of the PNG was ignored."]


@pytest.mark.parametrize(("mode", "is_progressive"), [("RGB", False), ("RGB", True), ("L", False), ("CMYK", False)])
def test_damaged_jpeg_is_reported_on_opening_and_export(tmp_path, mode, is_progressive):
    Image.fromarray(photo(200, 200, 100, 150)).convert(mode).save(
        source := tmp_path / "in.jpg", progressive=is_progressive
    )
    assert not describe_source(open_picture(source))
    data = source.read_bytes()
    offset = (data.rindex(b"\xff\xda") + len(data)) // 2
    source.write_bytes(data[:offset] + data[offset + 200 :])
    assert "Corrupt JPEG data" in describe_source(open_picture(source))[0]
    assert "Corrupt JPEG data" in exported(source, "out.tif")[1]


def write_cropped_avif(path, turn_count):
    coded = imagecodecs.avif_encode(photo(64, 96, 100, 150), 95, speed=10)
    properties = {b"clap": struct.pack(">IIIIiIiI", 40, 1, 30, 1, -18, 1, 6, 2), b"irot": bytes([turn_count])}
    parts = with_metadata(coded, Metadata(), properties)
    head = bytearray(parts[0])
    head[-2:] = bytes(index | 0x80 for index in head[-2:])  # the last two associations must be marked as essential
    path.write_bytes(head + parts[1])
    return path


@pytest.mark.parametrize("turn_count", [0, 1, 2])
def test_avif_is_cropped_before_rotation(tmp_path, turn_count):
    expected = np.rot90(photo(64, 96, 100, 150)[20:50, 10:50], turn_count)
    source = write_cropped_avif(tmp_path / "in.avif", turn_count)
    assert psnr(np.asarray(Image.open(exported(source, "out.png")[0])), expected) > 35


def test_open_work_keeps_geometry_of_work_on_uncropped_avif(tmp_path):
    source = write_cropped_avif(tmp_path / "in.avif", 0)
    save_work(open_project(source), tmp_path / "new.zip")
    with zipfile.ZipFile(tmp_path / "new.zip") as new, zipfile.ZipFile(tmp_path / "old.zip", "w") as old:
        for name in new.namelist():
            data = new.read(name)
            if name.endswith(".json"):
                data = json.dumps({key: value for key, value in json.loads(data).items() if key != "shape"})
            old.writestr(name, data)
    assert open_work(tmp_path / "new.zip", source).picture.pixels.shape == (30, 40, 3)
    assert open_work(tmp_path / "old.zip", source).picture.pixels.shape == (64, 96, 3)


@pytest.mark.parametrize("is_size_understated", [False, True])
@pytest.mark.parametrize("entry_name", ["mergedimage.png", "inpaint-gui/work.json"])
def test_open_project_refuses_decompression_bomb(tmp_path, entry_name, is_size_understated):
    with zipfile.ZipFile(path := tmp_path / "bomb.ora", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("stack.xml", "<image/>")
        archive.writestr(entry_name, encoded("PNG") + bytes(140 * 10**6))
        if is_size_understated:
            archive.getinfo(entry_name).file_size = 1000
    tracemalloc.start()
    try:
        with pytest.raises(InpaintError, match="damaged" if is_size_understated else "expands by more than"):
            open_project(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_import_changes_no_process_wide_state():
    program = """
import logging
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
import inpaint_gui.files.exports, inpaint_gui.files.masks, inpaint_gui.files.projects
assert Image.MAX_IMAGE_PIXELS == limit and not logging.getLogger("PIL").handlers
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("image_format", ["JPEG", "WEBP", "AVIF", "PNG"])
def test_decode_picture_neither_filters_nor_emits_warnings(monkeypatch, image_format):
    exif = Image.Exif()
    exif[Base.Artist] = "An artist with a long name"
    source = encoded(image_format, exif=exif.tobytes()[: None if image_format == "AVIF" else -9])
    with warnings.catch_warnings(action="error"), monkeypatch.context() as patch:
        patch.setattr(warnings, "catch_warnings", None)  # it is not thread-safe
        assert decode_picture(source, Path("in")).pixels.shape == (24, 32, 3)

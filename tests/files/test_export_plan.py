"""What an export keeps, and what it drops only with consent."""

import struct
import sys
import tempfile

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence
from PIL.ExifTags import GPS, IFD
from PIL.PngImagePlugin import PngInfo

from inpaint_gui.errors import InpaintError, LossError
from inpaint_gui.files import temporary
from inpaint_gui.files.export_plan import ExportOptions, describe_source, plan_export
from inpaint_gui.files.formats import PNG, TIFF
from inpaint_gui.files.pictures import open_picture
from support import disc, encoded, exported, photo

HOLE = disc((48, 64), 20, 30, 6)
GEOTIFF_TAGS = [
    (33550, "d", 3, (1, 1, 0)),
    (33922, "d", 6, (0, 0, 0, 440720, 3751320, 0)),
    (34264, "d", 16, tuple(range(16))),
    (34735, "H", 4, (1, 1, 0, 0)),
    (34736, "d", 1, 1.0),
    (34737, "s", 0, "WGS 84|"),
]


def write_tiff(path, pages, byteorder="<"):
    with tifffile.TiffWriter(path, byteorder=byteorder) as writer:
        for pixels, options in pages:
            writer.write(pixels, metadata=None, **options)
    return path


@pytest.mark.parametrize("byteorder", "<>")
def test_export_keeps_tiff_pages_in_place(tmp_path, byteorder):
    pages = [photo(48, 64), photo(30, 21, 50) * np.uint16(257), HOLE, photo(48, 64, 200, 200)[..., 0], photo(9, 9)]
    source = write_tiff(tmp_path / "scan.tif", [(page, {"resolution": (200, 200)}) for page in pages], byteorder)
    assert describe_source(open_picture(source)) == ["This is page 1 of 5. Only a TIFF export keeps the others."]
    _, notes = exported(source, source.name, HOLE, 9, replace_source=True)
    assert notes == "Only page 1 of 5 was retouched."
    pages[0][HOLE] = 9
    with tifffile.TiffFile(source) as tiff:
        for page, expected in zip(tiff.pages, pages, strict=True):
            assert np.array_equal(page.asarray(), expected) and page.resolution == (200, 200)
    assert Image.open(source).n_frames == 5


def test_plan_export_names_losses_and_alternative(tmp_path):
    source = write_tiff(tmp_path / "scan.tif", [(photo(48, 64), {}), (photo(48, 64, 99), {})])
    plan = plan_export(open_picture(source), PNG, ExportOptions())
    assert (plan.describe_losses(), plan.alternative_format) == ("Exporting as PNG loses further pages.", TIFF)
    with pytest.raises(LossError, match="further pages: export it as TIFF, or add --allow-loss"):
        exported(source, "out.png")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("page", "options", "loss"),
    [
        (photo(48, 64)[::2, ::2], {"subfiletype": 1}, None),
        (np.asarray(Image.fromarray(photo(48, 64, 100, 150)).reduce(2)), {}, "reduced copies"),
        (np.zeros((5, 5), np.float32), {}, "further pages"),
    ],
    ids=["preview", "pyramid", "unsupported"],
)
def test_export_drops_pages_that_cannot_be_kept(tmp_path, page, options, loss):
    source = write_tiff(tmp_path / "in.tif", [(photo(48, 64, 100, 150), {}), (page, options)])
    if loss:
        assert loss in describe_source(open_picture(source))[0]
        with pytest.raises(LossError, match=loss):
            exported(source, "out.tif")
    assert Image.open(exported(source, "out.tif", allow_loss=bool(loss))[0]).n_frames == 1


LOGO, LOGO_MASK = disc((48, 64), 20, 30, 11), disc((48, 64), 20, 30, 14)


def make_scanned_page(text_row, logo_level=None):
    page = np.full((48, 64), 240, np.uint8)
    page[text_row] = 0
    return page if logo_level is None else np.where(LOGO, np.uint8(logo_level), page)


def test_export_fills_identical_object_on_further_pages(tmp_path):
    pages = [make_scanned_page(40, 60), make_scanned_page(20), make_scanned_page(44, 60)]
    source = write_tiff(tmp_path / "in.tif", [(page, {}) for page in pages])
    path, notes = exported(source, "out.tif", LOGO_MASK, 240)
    expected = [make_scanned_page(40), pages[1], make_scanned_page(44)]
    assert np.array_equal(tifffile.imread(path, key=range(3)), expected)
    assert notes.startswith("Pages 1 and 3 of 3")


@pytest.mark.parametrize("page", [make_scanned_page(44, 66), make_scanned_page(44, 60) * np.uint16(257)])
def test_export_requires_consent_to_drop_page_with_similar_object(tmp_path, page):
    pages = [make_scanned_page(40, 60), page, make_scanned_page(20)]
    source = write_tiff(tmp_path / "in.tif", [(page, {}) for page in pages])
    with pytest.raises(LossError, match="pages that also show what was removed"):
        exported(source, "out.tif", LOGO_MASK, 240)
    with tifffile.TiffFile(exported(source, "out.tif", LOGO_MASK, 240, allow_loss=True)[0]) as tiff:
        assert np.array_equal([page.asarray() for page in tiff.pages], [make_scanned_page(40), pages[2]])


def test_export_keeps_dot_of_further_page_that_coincides_with_dust(tmp_path):
    page = make_scanned_page(40)
    page[20:23, 30:33] = 0
    source = write_tiff(tmp_path / "in.tif", [(page, {}), (page, {})])
    assert np.array_equal(tifffile.imread(exported(source, "out.tif", LOGO_MASK, 240)[0], key=1), page)


def write_animation(path, has_alpha, is_object_moving):
    frames = []
    for index in range(3):
        pixels = np.full((48, 64, 4), (0, 0, 200, 255), np.uint8)
        pixels[40:, 20 * index : 20 * index + 9] = 0 if has_alpha else (0, 200, 0, 255)
        pixels[disc(pixels.shape, 20, 30 + 3 * index * is_object_moving, 5)] = 200, 0, 0, 255
        frames.append(Image.fromarray(pixels if has_alpha else pixels[..., :3]))
    options = {"disposal": 2} if path.suffix == ".gif" else {"lossless": True}
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=[50, 120, 80], loop=3, **options)
    return path


def read_frames(path):
    return [
        (np.array(frame.convert("RGBA")), frame.info["duration"], frame.info["loop"])
        for frame in ImageSequence.Iterator(Image.open(path))
    ]


@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_export_fills_static_object_in_every_frame(tmp_path, suffix, has_alpha):
    source = write_animation(tmp_path / f"in.{suffix}", has_alpha, is_object_moving=False)
    assert "frame 1 of 3" in describe_source(open_picture(source))[0]
    path, _ = exported(source, f"out.{suffix}", HOLE, open_picture(source).pixels[0, 0])
    for (actual, *timing), (expected, *expected_timing) in zip(read_frames(path), read_frames(source), strict=True):
        expected[HOLE] = 0, 0, 200, 255
        assert np.array_equal(actual, expected * (expected[..., 3:] > 0)) and timing == expected_timing


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_export_refuses_to_drop_frames_without_consent(tmp_path, suffix):
    source = write_animation(tmp_path / f"in.{suffix}", has_alpha=False, is_object_moving=True)
    before, color = source.read_bytes(), open_picture(source).pixels[0, 0]
    with pytest.raises(LossError, match="further frames"):
        exported(source, source.name, HOLE, color, replace_source=True)
    assert source.read_bytes() == before
    assert Image.open(exported(source, f"out.{suffix}", HOLE, color, allow_loss=True)[0]).n_frames == 1


@pytest.mark.parametrize("suffix", ["gif", "png"])
def test_export_keeps_frames_despite_quality_that_format_ignores(tmp_path, suffix):
    source = write_animation(tmp_path / f"in.{suffix}", has_alpha=False, is_object_moving=False)
    assert Image.open(exported(source, f"out.{suffix}", quality=80)[0]).n_frames == 3


def test_export_requires_consent_to_drop_hdr_transfer_function(tmp_path):
    (info := PngInfo()).add(b"cICP", bytes([9, 16, 0, 1]))
    (source := tmp_path / "in.png").write_bytes(encoded("PNG", pnginfo=info))
    with pytest.raises(LossError, match="HDR brightness: export it as PNG"):
        exported(source, "out.tif")
    assert exported(source, "out.tif", srgb=True)[0].exists()


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "gif"])
@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_export_clears_colors_under_transparent_pixels(tmp_path, suffix, mode):
    image = Image.fromarray(photo(48, 64, 100, 150)).quantize(16)
    image.info["transparency"] = bytes([0] * 8 + [255] * 8)
    image.convert(mode).save(source := tmp_path / "in.png")
    expected = np.array(image.convert("RGBA"))
    assert expected[expected[..., 3] == 0].any()
    expected[expected[..., 3] == 0] = 0
    assert np.array_equal(Image.open(exported(source, f"out.{suffix}")[0]).convert("RGBA"), expected)


def test_export_clears_transparent_pixels_of_further_pages(tmp_path):
    hidden = np.dstack([photo(8, 8), np.zeros((8, 8), np.uint8)])
    source = write_tiff(tmp_path / "in.tif", [(photo(48, 64), {}), (hidden, {"extrasamples": [2]})])
    assert not tifffile.imread(exported(source, "out.tif")[0], key=1).any()


@pytest.mark.parametrize("options", [{}, {"remove_location": True}, {"long_edge": 32, "keep_location": True}])
def test_remove_location_drops_geotiff_tags_of_every_page(tmp_path, options):
    source = write_tiff(tmp_path / "in.tif", [(photo(48, 64, top), {"extratags": GEOTIFF_TAGS}) for top in (0, 99)])
    with tifffile.TiffFile(exported(source, "out.tif", **options)[0]) as tiff:
        assert [sum(tag[0] in page.tags for tag in GEOTIFF_TAGS) for page in tiff.pages] == [0 if options else 6] * 2


@pytest.mark.parametrize(
    ("options", "has_location"),
    [
        ({}, True),
        ({"long_edge": 16}, False),
        ({"long_edge": 99}, False),
        ({"long_edge": 16, "keep_location": True}, True),
    ],
)
def test_reduced_export_drops_location_by_default(tmp_path, options, has_location):
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (48.0, 51.0, 0.0)}
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", exif=exif))
    path, notes = exported(source, "out.jpg", **options)
    assert bool(Image.open(path).getexif().get_ifd(IFD.GPSInfo)) == has_location
    assert ("includes the location" if has_location else "has no location") in notes


def test_export_drops_camera_preview_without_consent(tmp_path):
    data = bytearray(encoded("MPO", photo(48, 64), save_all=True, append_images=[Image.fromarray(photo(24, 32))]))
    second_entry_offset = data.index(b"MPF\0") + 4 + 50 + 16  # after the header, the directory and one entry
    struct.pack_into("<I", data, second_entry_offset, 0x010001)
    (source := tmp_path / "in.jpg").write_bytes(data)
    path, notes = exported(source, "out.jpg", HOLE)
    assert notes == "Left out: the preview." and path.read_bytes().count(b"\xff\xd8") == 1


def test_jpeg_export_names_full_temporary_directory(tmp_path):
    resource = pytest.importorskip("resource")
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", photo(48, 64)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InpaintError, match=r"temporary directory .*File too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
            exported(source, "out.jpg", HOLE)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.skipif(sys.platform != "linux", reason="requires a file name that is not UTF-8")
def test_jpeg_export_avoids_temporary_path_that_libjpeg_cannot_open(tmp_path, monkeypatch):
    (directory := tmp_path / "t\udce9mp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", photo(48, 64)))
    assert exported(source, "out.jpg", HOLE)[1] == ""


def test_get_temporary_root_is_ascii_on_windows(tmp_path, monkeypatch):
    (directory := tmp_path / "Zoë").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    monkeypatch.setenv("PROGRAMDATA", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "win32")
    assert temporary.get_temporary_root() == tmp_path

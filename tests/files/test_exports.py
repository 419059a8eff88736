import os
import struct
import tempfile

import imagecodecs
import jpeglib
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base
from PIL.PngImagePlugin import PngInfo

from inpaint_gui.box import Box
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.pictures import open_picture
from support import disc, encoded, exported, photo, psnr, swapped_profile

HOLE = disc((48, 64), 20, 30, 6)


def noise(channels, dtype):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, (9, 11, channels), dtype).squeeze()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_depth_and_channels_pass_between_png_and_tiff_bit_for_bit(tmp_path, dtype, channels):
    (source := tmp_path / "in.png").write_bytes(imagecodecs.png_encode(pixels := noise(channels, dtype)))
    tiff = exported(source, "out.tif")[0]
    assert np.array_equal(tifffile.imread(tiff), pixels)
    assert np.array_equal(imagecodecs.png_decode(exported(tiff, "out.png")[0].read_bytes()), pixels)


@pytest.mark.parametrize("layout", [{"photometric": "separated"}, {"photometric": "rgb", "extrasamples": [1]}])
@pytest.mark.parametrize("order", "<>")
def test_cmyk_and_premultiplied_tiffs_come_back_bit_for_bit(tmp_path, layout, order):
    pixels = np.sort(noise(4, np.uint16), 2)
    tifffile.imwrite(tmp_path / "in.tif", pixels.transpose(2, 0, 1), planarconfig="separate", byteorder=order, **layout)
    assert np.array_equal(tifffile.imread(exported(tmp_path / "in.tif", "out.tif")[0]), pixels)


@pytest.mark.parametrize("suffix", ["png", "tif", "gif", "bmp"])
@pytest.mark.parametrize("colours", [2, 11, 200])
def test_a_palette_stays_a_palette(tmp_path, suffix, colours):
    image = Image.fromarray(photo(47, 61, 100, 150)).quantize(colours)
    image.save(tmp_path / "in.png")
    result = Image.open(exported(tmp_path / "in.png", f"out.{suffix}")[0])
    assert result.mode == "P"
    assert np.array_equal(result.convert("RGB"), image.convert("RGB"))


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_one_bit_stays_one_bit(tmp_path, suffix):
    Image.fromarray(HOLE[:, :61]).save(tmp_path / f"in.{suffix}")
    result = Image.open(exported(tmp_path / f"in.{suffix}", f"out.{suffix}")[0])
    assert result.mode == "1" and np.array_equal(result, HOLE[:, :61])


@pytest.mark.parametrize("suffix", ["heic", "avif"])
@pytest.mark.parametrize(("bits", "channels"), [(8, 1), (8, 2), (8, 3), (10, 1), (10, 4), (12, 3)])
def test_a_phones_depth_and_colour_tags_are_kept(tmp_path, suffix, bits, channels):
    pixels = photo(66, 70, 100, 150)[..., [0, 1, 2, 0][:channels]]
    planes = pixels if bits == 8 else pixels.astype(np.uint16) << bits - 8
    mode, tags = ["L", "LA", "RGB", "RGBA"][channels - 1], {"color_primaries": 12, "transfer_characteristics": 13}
    pillow_heif.encode(
        mode + f";{bits}" * (bits > 8), (70, 66), planes.tobytes(), tmp_path / "in.heic", quality=90, **tags
    )
    path, notes = exported(tmp_path / "in.heic", f"out.{suffix}")
    info, again = pillow_heif.open_heif(path, convert_hdr_to_8bit=False).info, open_picture(path).pixels
    assert (info["bit_depth"], info["nclx_profile"]["color_primaries"]) == (bits, 12)
    assert psnr(again >> 8 * (bits > 8), pixels) > 33
    assert "compressed again" in notes


def test_a_lossless_webp_stays_exact(tmp_path):
    (source := tmp_path / "in.webp").write_bytes(
        encoded("WEBP", pixels := noise(4, np.uint8), lossless=True, exact=True)
    )
    assert np.array_equal(Image.open(exported(source, "out.webp")[0]), pixels)


@settings(max_examples=25)
@given(
    st.sampled_from([0, 1, 2, "grey", "rgb"]), st.integers(1, 8), st.booleans(), st.integers(0, 44), st.integers(0, 60)
)
def test_jpeg_to_jpeg_rewrites_only_the_blocks_that_the_mask_touches(tmp_path, coding, orientation, progressive, y, x):
    exif, stored = Image.Exif(), photo(45, 61, 100, 150)
    exif[Base.Orientation], in_stored = orientation, disc((45, 61), y, x, 7)
    options = {"keep_rgb": True} if coding == "rgb" else {} if coding == "grey" else {"subsampling": coding}
    stored = stored[..., 1] if coding == "grey" else stored
    (source := tmp_path / "né.jpg").write_bytes(
        encoded("JPEG", stored, exif=exif, progressive=progressive, quality=92, **options)
    )
    (mask_file := tmp_path / "mask.png").write_bytes(encoded("PNG", in_stored, exif=exif))
    path, notes = exported(source, "out.jpg", open_picture(mask_file).pixels[..., 0] > 0, 128, overwrite=True)
    assert not notes and Image.open(path).getexif()[Base.Orientation] == orientation
    assert np.abs(np.asarray(Image.open(path), int)[disc((45, 61), y, x, 4)] - 128).mean() < 6
    before, after = (jpeglib.read_dct(str(file)) for file in (source, path))
    touched = np.pad(in_stored, ((0, 3), (0, 3))).reshape(6, 8, 8, 8).any((1, 3))
    assert np.array_equal(before.Y[~touched], after.Y[~touched])
    far = ~disc((45, 61), y, x, 7 + 24)
    assert np.array_equal(np.asarray(Image.open(path))[far], np.asarray(Image.open(source))[far])


def test_the_jpeg_rewrite_leaves_no_temporary_file(tmp_path, monkeypatch):
    (scratch := tmp_path / "tëmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", photo(48, 64)))
    assert not exported(source, "out.jpg", HOLE)[1]
    assert not list(scratch.iterdir())


def test_a_cmyk_jpeg_is_compressed_again_in_all_four_inks_and_says_so(tmp_path):
    Image.new("CMYK", (64, 48), (20, 40, 60, 200)).save(tmp_path / "in.jpg")
    path, notes = exported(tmp_path / "in.jpg", "out.jpg", HOLE, 0)
    assert np.asarray(Image.open(path))[20, 30].max() < 12
    assert np.asarray(Image.open(path))[0, 0] == pytest.approx([20, 40, 60, 200], abs=2)
    assert "compressed again" in notes


@pytest.mark.parametrize(
    ("make", "name", "lost", "offered"),
    [
        (lambda: encoded("PNG", noise(4, np.uint8)), "out.jpg", "transparency", "PNG"),
        (lambda: encoded("PNG", noise(4, np.uint8)), "out.gif", "shades of transparency", "PNG"),
        (lambda: imagecodecs.png_encode(noise(3, np.uint16)), "out.webp", "16 bits", "PNG"),
        (lambda: imagecodecs.png_encode(noise(2, np.uint16)), "out.avif", "16 bits", "PNG"),
        (lambda: imagecodecs.tiff_encode(noise(4, np.uint8), photometric=5), "out.png", "CMYK", "TIFF"),
        (lambda: encoded("JPEG", icc_profile=swapped_profile()), "out.bmp", "colour profile", "JPEG"),
        (lambda: encoded("PNG", photo(60, 60, 100, 150)), "out.gif", "some colors", "PNG"),
    ],
)
def test_a_format_that_cannot_hold_the_picture_is_refused_with_one_that_can(tmp_path, make, name, lost, offered):
    (source := tmp_path / "in").write_bytes(make())
    with pytest.raises(InpaintError, match=f"{lost}.*export it as {offered}"):
        exported(source, name)
    assert not (tmp_path / name).exists()
    path, notes = exported(source, name, allow_loss=True)
    assert lost in notes and open_picture(path).pixels.shape[:2] == open_picture(source).pixels.shape[:2]


def test_a_pngs_gamma_is_kept_as_a_chunk_or_else_as_a_profile(tmp_path):
    (info := PngInfo()).add(b"gAMA", struct.pack(">I", 100_000))
    (source := tmp_path / "in.png").write_bytes(encoded("PNG", pnginfo=info))
    assert Image.open(exported(source, "out.png")[0]).info == {"gamma": 1.0}
    one, other = (open_picture(path).view(Box(0, 0, 24, 32)) for path in (source, exported(source, "out.tif")[0]))
    assert np.array_equal(one, other)


@pytest.mark.parametrize("deep", [False, True])
def test_an_export_can_be_reduced_and_converted_to_srgb(tmp_path, deep):
    pixels = np.tile(np.uint8([200, 100, 50]), (30, 40, 1))
    tifffile.imwrite(tmp_path / "in.tif", pixels * np.uint16(257) if deep else pixels, iccprofile=swapped_profile())
    result = open_picture(exported(tmp_path / "in.tif", "out.png", long_edge=20, srgb=True)[0])
    assert (result.pixels.shape, result.bits, result.colours.profile) == ((15, 20, 3), 16 if deep else 8, None)
    assert result.view(Box(0, 0, 1, 1))[0, 0] == pytest.approx([100, 200, 50], abs=1)


def test_hidden_colour_does_not_bleed_into_a_reduced_export(tmp_path):
    (source := tmp_path / "in.png").write_bytes(
        encoded("PNG", np.where(HOLE[..., None], *np.uint8([[0, 0, 255, 255], [255, 0, 0, 0]])))
    )
    assert not np.asarray(Image.open(exported(source, "out.png", long_edge=30)[0]))[..., 0].any()


def test_a_lower_quality_gives_a_smaller_file(tmp_path):
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", photo(128, 128, 100, 150), quality=98))
    for suffix in ("jpg", "webp", "avif", "heic"):
        low, high = (exported(source, f"{quality}.{suffix}", quality=quality)[0].stat().st_size for quality in (30, 90))
        assert low < 0.7 * high


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_a_layer_holds_the_fills_and_nothing_else(tmp_path, suffix):
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", photo(48, 64)))
    layer = np.asarray(Image.open(exported(source, f"out.{suffix}", HOLE, 77, layer=True)[0]))
    assert (layer[HOLE] == [77, 77, 77, 255]).all() and not layer[~HOLE].any()
    with pytest.raises(InpaintError, match="cannot be a layer"):
        exported(source, "out.jpg", HOLE, layer=True, allow_loss=True)


def test_the_source_is_replaced_only_on_request_even_under_another_name(photo_file):
    os.link(photo_file, photo_file.with_name("link.png"))
    with pytest.raises(InpaintError, match="is the original"):
        exported(photo_file, "link.png")
    exported(photo_file, photo_file.name, np.eye(240, 320, dtype=bool), 9, replace_source=True)
    assert Image.open(photo_file).getpixel((5, 5)) == (9, 9, 9)


def test_a_full_disk_leaves_the_earlier_file_whole(photo_file, monkeypatch):
    def no_space(descriptor):
        raise OSError(28, "No space left on device")

    photo_file.with_name("out.png").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(InpaintError, match="No space left"):
        exported(photo_file, "out.png", overwrite=True)
    assert photo_file.with_name("out.png").read_bytes() == b"earlier"
    assert {path.name for path in photo_file.parent.iterdir()} == {"coffee.png", "out.png"}

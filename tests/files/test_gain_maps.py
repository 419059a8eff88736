"""HDR gain maps in JPEG files. libultrahdr is the independent writer and reader."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from inpaint_gui.errors import LossError
from inpaint_gui.files.gain_maps import fill_gain_map
from inpaint_gui.files.pictures import open_picture
from inpaint_gui.files.rasters import upright
from support import disc, encoded, exported, photo

SHAPE = (96, 128)
OBJECT, MASK = disc(SHAPE, 30, 40, 10), disc(SHAPE, 30, 40, 14)
BASE = np.where(OBJECT[..., None], np.uint8(255), np.full((*SHAPE, 3), 90, np.uint8))
APPLE_XMP = (
    b"<x:xmpmeta xmlns:x='adobe:ns:meta/'><rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>"
    b"<rdf:Description xmlns:apdi='http://ns.apple.com/pixeldatainfo/1.0/' xmlns:own='urn:own/' own:City='Paris'"
    b" apdi:AuxiliaryImageType='urn:com:apple:photo:2020:aux:hdrgainmap'/></rdf:RDF></x:xmpmeta>"
)
ADOBE_XMP = APPLE_XMP.replace(
    b"own:City",
    b"xmlns:hdrgm='http://ns.adobe.com/hdr-gain-map/1.0/' hdrgm:Version='1.0'"
    b" hdrgm:GainMapMax='2' hdrgm:HDRCapacityMax='2' own:City",
)


def write_gain_map_jpeg(path, packet=APPLE_XMP, exif=None):
    gain = np.where(OBJECT, 250, 40).astype(np.uint8)[::2, ::2]
    path.write_bytes(
        encoded("JPEG", BASE, quality=95, exif=exif or b"") + encoded("JPEG", gain, quality=95, xmp=packet)
    )
    return path


def read_gain_map(path):
    image = Image.open(path)
    index = image.mpinfo[0xB002][1]
    start = path.read_bytes().index(b"MPF\0") + 4 + index["DataOffset"]
    assert start + index["Size"] == path.stat().st_size
    return Image.open(io.BytesIO(path.read_bytes()[start:]))


@given(st.integers(0, 99), st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3]))
def test_fill_gain_map_never_reads_masked_gain(seed, height, width, channel_count):
    rng = np.random.default_rng(seed)
    mask = disc((40, 50), rng.integers(40), rng.integers(50), rng.uniform(0, 30))
    gain = rng.integers(0, 256, (height, width, channel_count), np.uint8)
    filled, map_mask = fill_gain_map(gain, photo(40, 50), mask)
    rows, columns = np.nonzero(mask)
    assert map_mask[rows * height // 40, columns * width // 50].all()
    assert np.array_equal(filled[~map_mask], gain[~map_mask])
    gain[map_mask] = ~gain[map_mask]
    assert np.array_equal(fill_gain_map(gain, photo(40, 50), mask)[0], filled)


def test_fill_gain_map_keeps_smooth_map_smooth():
    ramp = np.indices(SHAPE)[0][..., None]
    noise = np.random.default_rng(0).integers(0, 30, (*SHAPE, 1))
    mask = disc(SHAPE, 48, 64, 20)
    filled, _ = fill_gain_map(ramp.astype(np.uint8), (2 * ramp + noise).astype(np.uint8), mask)
    # The global slope of 0.5 would copy half of the noise, a mean step of 5.
    assert np.abs(np.diff(filled.astype(int), axis=1))[mask[:, 1:]].mean() < 3


def test_fill_gain_map_follows_highlights_of_filled_base():
    base = photo(*SHAPE, 100, 150)
    expected = np.clip(3 * (base.mean(2, keepdims=True) - 100), 0, 255).astype(np.uint8)
    mask = disc(SHAPE, 48, 64, 20)
    filled, _ = fill_gain_map(expected, base, mask)
    assert np.abs(filled.astype(int) - expected)[mask].mean() < 0.15 * expected[mask].std()


@pytest.mark.parametrize("options", [{}, {"quality": 90}, {"long_edge": 64}])
@pytest.mark.parametrize("writer", ["libultrahdr", "xmp"])
def test_export_keeps_hdr_rendition_without_the_object(tmp_path, writer, options):
    source = tmp_path / "in.jpg"
    if writer == "xmp":
        write_gain_map_jpeg(source, ADOBE_XMP)
    else:
        light = np.dstack([np.where(OBJECT, 6, 0.3)] * 3 + [np.ones(SHAPE)]).astype(np.float16)
        source.write_bytes(imagecodecs.ultrahdr_encode(light, level=95))
    before = imagecodecs.ultrahdr_decode(source.read_bytes())[..., :3].astype(float)
    assert before.max() > 10 * before[-1, -1, 0]
    path, _ = exported(source, "out.jpg", MASK, open_picture(source).pixels[-1, -1], **options)
    assert imagecodecs.ultrahdr_decode(path.read_bytes())[..., :3] == pytest.approx(before[-1, -1, 0], rel=0.15)
    assert open_picture(path).attachments.gain_map


@pytest.mark.parametrize("quality", [None, 90])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_export_fills_gain_map_of_rotated_image(tmp_path, orientation, quality):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    source = write_gain_map_jpeg(tmp_path / "in.jpg", exif=exif)
    path, _ = exported(source, "out.jpg", upright(MASK, orientation), 90, quality=quality)
    gain_map = read_gain_map(path)
    assert np.abs(np.asarray(gain_map, int) - 40).max() <= 4
    assert tuple(2 * side for side in gain_map.size) == Image.open(path).size
    assert b"hdrgainmap" in gain_map.info["xmp"] and b"Paris" not in path.read_bytes()


def test_remove_location_keeps_apple_headroom(tmp_path):
    headroom = struct.pack(">ii", 12345, 10000)
    entries = struct.pack(">HHHI4sHHIII", 2, 17, 2, 4, b"here", 33, 10, 1, 44, 0)
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.MakerNote: b"Apple iOS\0\0\1MM" + entries + headroom}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N"}
    path, _ = exported(write_gain_map_jpeg(tmp_path / "in.jpg", exif=exif), "out.jpg", remove_location=True)
    note = Image.open(path).getexif().get_ifd(IFD.Exif)[Base.MakerNote]
    assert note == b"Apple iOS\0\0\1MM" + struct.pack(">HHHIII", 1, 33, 10, 1, 32, 0) + headroom


@pytest.mark.parametrize(("output_name", "cut_byte_count"), [("out.png", 0), ("out.heic", 0), ("out.jpg", 9)])
def test_export_requires_consent_to_drop_gain_map(tmp_path, output_name, cut_byte_count):
    source = write_gain_map_jpeg(tmp_path / "in.jpg")
    source.write_bytes(source.read_bytes()[: -cut_byte_count or None])
    with pytest.raises(LossError, match="HDR gain map"):
        exported(source, output_name, MASK)
    assert b"hdrgainmap" not in exported(source, output_name, MASK, allow_loss=True)[0].read_bytes()

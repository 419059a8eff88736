"""What an export keeps of a file's metadata, and that the removed object is nowhere in it."""

import base64
import io
import re
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageSequence, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.PngImagePlugin import PngInfo

from inpaint_gui.cli import main
from inpaint_gui.files.metadata import Metadata, gather
from inpaint_gui.files.pictures import open_picture
from support import disc, encoded, exported, segment, swapped_profile

pillow_heif.register_heif_opener()
MASK = disc((96, 128), 48, 64, 26)
SCENE = np.where(disc((96, 128), 48, 64, 14)[..., None], *np.uint8([[255, 255, 255], [30, 40, 50]]))
PREVIEW = encoded("JPEG", SCENE)
CODED = base64.b64encode(PREVIEW).decode()
XMP_MARK = b"http://ns.adobe.com/xap/1.0/\0"
SPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpGImg": "http://ns.adobe.com/xap/1.0/g/img/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "own": "urn:own/",
}


def xmp(attributes="", elements=""):
    spaces = " ".join(f"xmlns:{name}='{space}'" for name, space in SPACES.items())
    return (
        "<x:xmpmeta xmlns:x='adobe:ns:meta/'><rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>"
        f"<rdf:Description {spaces} dc:rights='Zoë' {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def exif(maker_note=b"a note of the maker"):
    tags = Image.Exif()
    tags[Base.Artist], tags[IFD.Exif] = "An artist", {Base.LensModel: "50 mm", Base.MakerNote: maker_note}
    tags[IFD.GPSInfo] = {GPS.GPSMapDatum: "somewhere"}
    return tags.tobytes()


def exif_with_thumbnail():
    first = struct.pack("<HHHI4sI", 1, Base.Make, 2, 4, b"cam\0", 26)
    second = struct.pack("<HHHIIHHIII", 2, 0x201, 4, 1, 56, 0x202, 4, 1, len(PREVIEW), 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + first + second + PREVIEW


def resource(number, data):
    return b"8BIM" + struct.pack(">HHI", number, 0, len(data)) + data + bytes(len(data) % 2)


def iptc(**fields):
    return b"".join(struct.pack(">BBBH", 28, 2, int(key[1:]), len(data)) + data for key, data in fields.items())


def jpeg(*segments, trailer=b"", **options):
    plain = encoded("JPEG", SCENE, **options)
    return plain[:2] + b"".join(segment(*one) for one in segments) + plain[2:] + trailer


def png(**texts):
    info = PngInfo()
    for key, text in texts.items():
        info.add_text(key, text, zip=True) if key != "prVW" else info.add(b"prVW", text)
    return encoded("PNG", SCENE, pnginfo=info)


def frames(kind, **options):
    return encoded(kind, SCENE, save_all=True, append_images=[Image.fromarray(SCENE[::-1, ::-1] | 1)], **options)


def tiff(pixels=SCENE, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric="rgb", **options)
    return file.getvalue()


EXTENSION = xmp(f"GDepth:Data='{CODED}'")
HIDING_PLACES = {
    "EXIF thumbnail": jpeg(exif=exif_with_thumbnail()),
    "EXIF thumbnail in a WebP": encoded("WEBP", SCENE, exif=exif_with_thumbnail()),
    "EXIF thumbnail in an AVIF": encoded("AVIF", SCENE, exif=exif_with_thumbnail()),
    "JFXX thumbnail": jpeg((0xE0, b"JFXX\0\x10" + PREVIEW)),
    "maker note preview": jpeg(exif=exif(b"Nikon\0" + PREVIEW)),
    "raw maker note preview": jpeg(exif=exif(SCENE.tobytes())),
    "Photoshop thumbnail": jpeg((0xED, b"Photoshop 3.0\0" + resource(0x40C, bytes(28) + PREVIEW))),
    "IPTC preview": jpeg((0xED, b"Photoshop 3.0\0" + resource(0x404, iptc(_202=PREVIEW)))),
    "XMP thumbnail": jpeg(xmp=xmp(elements=f"<xmp:Thumbnails><xmpGImg:image>{CODED}</xmpGImg:image></xmp:Thumbnails>")),
    "a stranger's XMP field": jpeg(xmp=xmp(f"own:small='{CODED}'")),
    "depth map": jpeg(
        (0xE1, b"http://ns.adobe.com/xmp/extension/\0" + bytes(32) + struct.pack(">II", len(EXTENSION), 0) + EXTENSION),
        xmp=xmp("GDepth:Mime='image/jpeg'"),
    ),
    "second frame": frames("MPO"),
    "motion video": jpeg(xmp=xmp("GCamera:MotionPhoto='1'"), trailer=b"\0\0\0\x18ftypmp42" + PREVIEW),
    "content credentials": jpeg((0xEB, b"JP" + PREVIEW)),
    "TIFF layers": tiff(extratags=[(37724, 7, len(PREVIEW), PREVIEW)]),
    "TIFF spare channel": tiff(SCENE[..., [0, 1, 2, 0]], extrasamples=[0]),
    "PNG frame": frames("PNG"),
    "PNG private chunk": png(prVW=PREVIEW),
    "PNG text": png(workflow=CODED),
    "GIF frame": frames("GIF"),
    "WebP frame": frames("WEBP"),
    "HEIC frame": frames("HEIF"),
    "HEIC thumbnail": encoded("HEIF", SCENE, thumbnails=[64]),
}


def readings(data):
    """The file, and whatever inflates from it."""
    yield data
    for start in re.finditer(rb"\x78[\x01\x5e\x9c\xda]", data):
        try:
            yield zlib.decompressobj().decompress(data[start.start() :])
        except zlib.error:
            continue


def remove_object(source, name):
    Image.fromarray(MASK).save(mask := source.with_name("mask.png"))
    arguments = [str(source), str(mask), "-o", str(source.with_name(name)), "--model", "smooth", "--allow-loss"]
    assert main(["fill", *arguments]) == 0
    return source.with_name(name)


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_the_removed_object_is_nowhere_in_the_export(tmp_path, capsys, place):
    (source := tmp_path / "in").write_bytes(HIDING_PLACES[place])
    for name in ("own" + open_picture(source).format.suffixes[0], "other.png"):
        path = remove_object(source, name)
        assert re.search("Left out: |It lost ", capsys.readouterr().err)
        image = Image.open(path)
        assert [np.asarray(frame.convert("RGB")).max() < 90 for frame in ImageSequence.Iterator(image)] == [True]
        assert not image.info.get("thumbnails")
        assert place != "TIFF spare channel" or image.mode == "RGB"
        for reading in readings(path.read_bytes()):
            assert reading.find(b"\xff\xd8\xff\xe0", 1) < 0
            traces = (CODED[:40].encode(), SCENE[48].tobytes(), b"GDepth:", b"hdrgm:", b"MotionPhoto", b"MPF\0")
            assert not [trace for trace in traces if trace in reading]


def test_the_object_does_not_survive_under_transparent_pixels(tmp_path):
    (source := tmp_path / "in.png").write_bytes(
        encoded("PNG", np.dstack([SCENE, np.uint8(255) * (SCENE[..., 0] < 99)]))
    )
    assert np.asarray(Image.open(remove_object(source, "out.png")))[..., :3].max() < 90


def test_the_object_does_not_survive_in_a_jpegs_padding(tmp_path):
    edge = np.full((20, 20), 30, np.uint8)
    edge[:, -1] = 255
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", edge, quality=98))
    data = bytearray(exported(source, "out.jpg", edge > 99, 30)[0].read_bytes())
    struct.pack_into(">H", data, data.index(b"\xff\xc0") + 7, 24)
    assert np.asarray(Image.open(io.BytesIO(data))).max() < 45


@pytest.fixture
def described(tmp_path):
    record = (0xED, b"Photoshop 3.0\0" + resource(0x404, iptc(_80=b"A byline", _90=b"A city")))
    packet = xmp("exif:GPSLatitude='48,51N'", "<photoshop:City>A city</photoshop:City>")
    source = jpeg(record, exif=exif(), xmp=packet, icc_profile=swapped_profile(), dpi=(300, 200), comment="héllo")
    (tmp_path / "in.jpg").write_bytes(source)
    return tmp_path / "in.jpg"


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
def test_the_profile_exif_and_xmp_are_kept(described, suffix):
    path, notes = exported(described, f"out.{suffix}")
    result, source = Image.open(path), Image.open(described)
    assert result.info["icc_profile"] == source.info["icc_profile"] and result.info["xmp"] == source.info["xmp"]
    tags = result.getexif()
    assert (tags[Base.Artist], tags.get_ifd(IFD.Exif)[Base.LensModel]) == ("An artist", "50 mm")
    assert tags.get_ifd(IFD.GPSInfo) == {GPS.GPSMapDatum: "somewhere"}
    if suffix in ("jpg", "png", "tif"):
        assert result.info["dpi"] == pytest.approx((300, 200), abs=0.1)
        again = Image.open(exported(path, "again.jpg")[0])
        assert IptcImagePlugin.getiptcinfo(again)[2, 80] == b"A byline"
    else:
        assert "IPTC" in notes


def test_a_maker_note_stays_where_its_own_offsets_expect_it(described):
    before, after = (Image.open(path).info["exif"] for path in (described, exported(described, "out.jpg")[0]))
    assert before.index(b"a note of") == after.index(b"a note of")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
def test_the_location_can_be_removed(described, suffix):
    data = exported(described, f"out.{suffix}", remove_location=True)[0].read_bytes()
    said = b"".join(readings(data)).replace(b"\n", b"")
    assert b"An artist" in said and "Zoë".encode() in said
    assert not [word for word in (b"somewhere", b"48,51N", b"A city", b"A city".hex().encode()) if word in said]


def test_xmp_too_large_for_one_segment_is_extended(tmp_path):
    story = "a long story " * 12_000
    tifffile.imwrite(tmp_path / "in.tif", SCENE, extratags=[(700, 1, 0, xmp(f"own:story='{story}'"))])
    path, _ = exported(tmp_path / "in.tif", "out.jpg")
    assert "Zoë".encode() in Image.open(path).info["xmp"]
    assert story.encode() in open_picture(path).metadata.xmp


BLOCKS = {"exif": exif(), "xmp": xmp("exif:GPSLatitude='1'"), "photoshop": resource(0x404, iptc(_80=b"A", _90=b"B"))}


@settings(max_examples=600)
@given(st.sampled_from(list(BLOCKS)), st.floats(0, 1), st.floats(0, 1), st.binary(max_size=5))
def test_any_block_is_read_or_named_as_damaged_and_what_is_read_reads_again(name, place, length, junk):
    block = bytearray(BLOCKS[name])
    block[int(place * len(block)) : int(place * len(block)) + len(junk)] = junk
    block = bytes(block[: int(min(1, 4 * length) * len(block))])
    metadata = gather(Metadata(), **{name: [block] if name == "xmp" else block})
    changed = metadata.upright(6).without_location().in_srgb()
    for kept in (metadata, changed):
        again = gather(Metadata(), exif=kept.exif.block(), xmp=[kept.xmp], iptc=kept.iptc)
        assert not again.dropped and (again.xmp, again.iptc) == (kept.xmp, kept.iptc)
        assert {tag: entry[:2] for tag, entry in again.exif.gps.items()} == {
            tag: entry[:2] for tag, entry in kept.exif.gps.items()
        }


@pytest.mark.parametrize("gps", [{}, {1: "N"}])
def test_an_export_speaks_of_the_location_only_if_there_was_one(tmp_path, gps):
    exif = Image.Exif()
    exif[271] = "A maker"
    exif.get_ifd(0x8825).update(gps)
    (source := tmp_path / "in.jpg").write_bytes(encoded("JPEG", exif=exif))
    assert ("no location" in exported(source, "out.jpg", remove_location=True)[1]) == bool(gps)

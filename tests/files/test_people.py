"""Face regions and names in the metadata."""

import struct

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

from inpaint_gui.errors import LossError
from inpaint_gui.files.rasters import upright
from support import disc, encoded, exported, photo, segment

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "mwg": "http://www.metadataworkinggroup.com/schemas/regions/",
    "area": "http://ns.adobe.com/xmp/sType/Area#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "iptc": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}
SHAPE = (60, 100)
CENTERS = {"Alice Zoë": (0.2, 0.25), "Bob": (0.7, 0.6)}
STRUCT = "rdf:parseType='Resource'"


def make_bag(name, items, attributes=""):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li {attributes}>{item}</rdf:li>' for item in items)}</rdf:Bag></{name}>"


SCHEMA_WITHOUT_POSITIONS = ("mwg:RegionList", lambda name, x, y: "")
SCHEMAS = {
    "MWG": (
        "mwg:RegionList",
        lambda name, x, y: f"<mwg:Name>{name}</mwg:Name><mwg:Area area:x='{x}' area:y='{y}' area:w='.2' area:h='.3'/>",
    ),
    "Microsoft": (
        "MP:Regions",
        lambda name, x, y: (
            f"<MP:PersonDisplayName>{name}</MP:PersonDisplayName>"
            f"<MP:Rectangle>{x - 0.1}, {y - 0.15}, 0.2, 0.3</MP:Rectangle>"
        ),
    ),
    "IPTC circle in pixels": (
        "iptc:ImageRegion",
        lambda name, x, y: (
            make_bag("iptc:PersonInImage", [name])
            + f"<iptc:RegionBoundary iptc:rbUnit='pixel' iptc:rbX='{100 * x}' iptc:rbY='{60 * y}' iptc:rbRx='9'/>"
        ),
    ),
}


def write_portrait(path, schema, orientation=1):
    list_name, make_region = SCHEMAS[schema] if schema else SCHEMA_WITHOUT_POSITIONS
    properties = [
        make_bag(list_name, [make_region(name, *center) for name, center in CENTERS.items()], STRUCT),
        make_bag("iptc:PersonInImage", CENTERS),
        make_bag("dc:subject", [*CENTERS, "Bobsleigh"]),
        make_bag("lr:hierarchicalSubject", [f"People|{name}" for name in CENTERS]),
    ]
    declarations = " ".join(f"xmlns:{prefix}='{uri}'" for prefix, uri in NAMESPACES.items())
    packet = f"<rdf:RDF {declarations}><rdf:Description>{''.join(properties)}</rdf:Description></rdf:RDF>"
    exif = Image.Exif()
    exif[Base.Orientation], exif[Base.XPKeywords] = orientation, "Alice Zoë".encode("utf-16-le")
    record = b"".join(struct.pack(">BBBH", 28, 2, 25, len(name.encode())) + name.encode() for name in CENTERS)
    resources = segment(0xED, b"Photoshop 3.0\x008BIM" + struct.pack(">HHI", 1028, 0, len(record)) + record)
    data = encoded("JPEG", photo(*SHAPE), xmp=packet.encode(), exif=exif)
    path.write_bytes(data[:2] + resources + data[2:])
    return path


def mask_person(name, orientation=1, radius=10):
    x, y = CENTERS[name]
    return np.ascontiguousarray(upright(disc(SHAPE, y * SHAPE[0], x * SHAPE[1], radius), orientation))


@pytest.mark.parametrize("orientation", [1, 3, 5, 6])
@pytest.mark.parametrize("schema", SCHEMAS)
def test_export_drops_region_and_name_of_removed_person(tmp_path, schema, orientation):
    source = write_portrait(tmp_path / "in.jpg", schema, orientation)
    first, _ = exported(source, "first.jpg", mask_person("Alice Zoë", orientation), quality=90)
    data = first.read_bytes()
    assert b"Alice" not in data and "Alice".encode("utf-16-le") not in data
    assert data.count(b"Bob") == source.read_bytes().count(b"Bob")
    # The first export is upright, so this finds the other region only if that was rotated too.
    data = exported(first, "second.jpg", mask_person("Bob", orientation))[0].read_bytes()
    assert data.count(b"Bob") == data.count(b"Bobsleigh") == 1


@pytest.mark.parametrize("schema", SCHEMAS)
def test_export_keeps_person_after_small_retouch(tmp_path, schema):
    source = write_portrait(tmp_path / "in.jpg", schema)
    path, notes = exported(source, "out.jpg", mask_person("Bob", radius=2))
    assert Image.open(path).info["xmp"] == Image.open(source).info["xmp"] and not notes


def test_export_requires_consent_to_drop_names_without_regions(tmp_path):
    source = write_portrait(tmp_path / "in.jpg", None)
    with pytest.raises(LossError, match="names of people who may have been removed"):
        exported(source, "out.jpg", mask_person("Bob"))
    data = exported(source, "out.jpg", mask_person("Bob"), allow_loss=True)[0].read_bytes()
    assert b"Alice" not in data and data.count(b"Bob") == data.count(b"Bobsleigh") == 1


def test_export_keeps_names_without_regions_after_removing_dust(tmp_path):
    source = write_portrait(tmp_path / "in.jpg", None)
    path, _ = exported(source, "out.jpg", mask_person("Bob", radius=1) | mask_person("Alice Zoë", radius=1))
    assert Image.open(path).info["xmp"] == Image.open(source).info["xmp"]

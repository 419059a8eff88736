import contextlib
import io
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inpaint_gui.bits import Bits, mask_of
from inpaint_gui.box import Box
from inpaint_gui.document.errands import export
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.export_plan import ExportOptions
from inpaint_gui.files.pictures import decode_picture
from inpaint_gui.files.projects import WORK, Project, open_project, save_project
from inpaint_gui.removals import Piece, Removal, Settings, pasted
from support import disc, encoded, photo, swapped_profile

SOURCES = {
    "plain.jpg": encoded("JPEG", comment="kept"),
    "wide.jpg": encoded("JPEG", icc_profile=swapped_profile()),
    "deep.png": imagecodecs.png_encode(photo(24, 32)[..., :2] * np.uint16(251)),
    "cmyk.tif": imagecodecs.tiff_encode(photo(24, 32)[..., [0, 1, 2, 0]], photometric=5),
}
MASK = disc((24, 32), 5, 25, 3)


def saved(folder, name="plain.jpg"):
    picture, hole = decode_picture(SOURCES[name], folder / name), disc((9, 9), 4, 4, 4)
    pieces = [Piece(Box(at, at, at + 9, at + 9), hole, ~picture.pixels[:9, :9]) for at in (2, 8)]
    first = Removal((pieces[0],), Settings("ce", "none", 2**70))
    removals = first, Removal((pieces[1],), None, frozenset([first.id]), hidden=True)
    save_project(
        project := Project(picture, removals, {"mask": Bits.of_mask(MASK)}, Settings("ce")),
        folder / "work.ora",
        overwrite=True,
    )
    return project, folder / "work.ora"


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name in filter(entries.get, entries):
            archive.writestr(name, entries[name])
    return path


@pytest.mark.parametrize("name", SOURCES)
def test_a_project_reopens_whole_and_exports_the_same_file(tmp_path, name):
    project, path = saved(tmp_path, name)
    again = open_project(path)
    assert (again.path, again.picture.path.name, again.settings) == (path, name, Settings("ce"))
    assert np.array_equal(mask_of(again.planes["mask"], MASK.shape), MASK)
    facts = [[(one.id, one.settings, one.hidden, one.leans_on) for one in each.removals] for each in (project, again)]
    assert facts[0] == facts[1]
    outputs = [tmp_path / f"{number}{Path(name).suffix}" for number in range(2)]
    for each, output in zip((project, again), outputs, strict=True):
        export(each, output, ExportOptions())
    assert outputs[0].read_bytes() == outputs[1].read_bytes()


def test_a_project_of_format_version_1_opens():
    project = open_project(Path(__file__).with_name("version-1.ora"))
    assert [(removal.settings, removal.hidden) for removal in project.removals] == [
        (Settings("ce", "none", 2**70), False),
        (None, True),
    ]
    assert np.array_equal(project.removals[0].pieces[0].pixels, ~project.picture.pixels[:9, :9])
    assert np.array_equal(mask_of(project.planes["mask"], MASK.shape), MASK)


def test_a_project_is_valid_openraster_whose_layers_add_up_to_its_merged_picture(tmp_path):
    project, path = saved(tmp_path)
    assert path.read_bytes()[30:54] == b"mimetypeimage/openraster"
    with zipfile.ZipFile(path) as archive:
        layers = ElementTree.fromstring(archive.read("stack.xml")).findall("stack/layer")
        merged = np.asarray(Image.open(archive.open("mergedimage.png")))
        assert max(Image.open(archive.open("Thumbnails/thumbnail.png")).size) <= 256
    assert [layer.get("name") for layer in layers] == ["Removal 2", "Removal 1", "Original"]
    assert np.array_equal(merged, pasted(project.removals[0].pieces, project.picture.pixels))
    layers_alone = rewritten(path, lambda name, data: None if name.startswith(("inpaint", "merged")) else data)
    assert np.array_equal(open_project(layers_alone).picture.pixels[..., :3], merged)


@pytest.mark.parametrize(
    "change",
    [
        lambda name, data: None if name.startswith("inpaint-gui/") else data,
        lambda name, data: data.replace(b"Removal 1", b"Renamed") if name == "stack.xml" else data,
    ],
    ids=["our entries dropped", "our entries gone stale"],
)
def test_a_project_that_another_program_saved_opens_merged(tmp_path, change):
    project, path = saved(tmp_path)
    again = open_project(rewritten(path, change))
    assert not again.removals and again.path is None
    assert np.array_equal(again.picture.pixels, pasted(project.removals[0].pieces, project.picture.pixels))


def test_a_newer_project_asks_for_an_upgrade(tmp_path):
    path = rewritten(saved(tmp_path)[1], lambda name, data: json.dumps({"format_version": 2}) if name == WORK else data)
    with pytest.raises(InpaintError, match="newer inpaint-gui"):
        open_project(path)


def test_a_damaged_source_is_told_of_the_project_that_holds_it(tmp_path):
    path = rewritten(saved(tmp_path)[1], lambda name, data: data[:80] if name == "inpaint-gui/source" else data)
    with pytest.raises(InpaintError) as error:
        open_project(path)
    assert str(error.value) == f"{path} is cut short or damaged: copy or save it again."


@settings(max_examples=150)
@given(st.floats(0, 0.9999), st.integers(1, 255))
def test_a_flipped_byte_gives_the_same_pixels_or_one_sentence(tmp_path, place, bits):
    project, path = saved(tmp_path)
    data = io.BytesIO(path.read_bytes()).getbuffer()
    data[int(place * len(data))] ^= bits
    path.write_bytes(data)
    with contextlib.suppress(InpaintError):
        again = open_project(path)
        pieces = again.removals[0].pieces if again.removals else []
        assert np.array_equal(
            pasted(pieces, again.picture.pixels), pasted(project.removals[0].pieces, project.picture.pixels)
        )

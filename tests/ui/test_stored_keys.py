"""The spellings in users' projects, stored edits and settings. No rename in the code may change them."""

import json
from zipfile import ZipFile

import pytest

from inpaint_gui.engine.downloads import LAMA, SAM, VGG, Pretrained
from inpaint_gui.files.formats import WRITABLE
from inpaint_gui.ui.actions import Act
from inpaint_gui.ui.export_options import STORED_FORMATS

COMMON_WORK_KEYS = {"format_version", "settings", "removals", "planes", "name"}


def read_work(path):
    with ZipFile(path) as archive:
        entry_names = {name for name in archive.namelist() if name.startswith("inpaint-gui/")}
        return json.loads(archive.read("inpaint-gui/work.json")), entry_names


def test_project_keys_are_stable(driver, tmp_path):
    driver.remove((60, 200))
    driver.will_answer(tmp_path / "work.ora")
    driver.press_all("Ctrl+S")
    work, entry_names = read_work(tmp_path / "work.ora")
    assert entry_names == {f"inpaint-gui/{name}" for name in ("work.json", "source", "pieces", "planes")}
    assert work.keys() == COMMON_WORK_KEYS | {"exact", "layers"}
    assert work["planes"].keys() == {"mask", "preferred", "forbidden"}
    assert work["removals"][0].keys() == {"id", "settings", "hidden", "leans_on", "boxes"}
    assert work["settings"] == work["removals"][0]["settings"] == {"model": "smooth", "refine": "none", "seed": 0}


def test_stored_edit_keys_are_stable(driver, photo_file):
    driver.remove((60, 200))
    driver.window.autosave.flush().result()
    (directory,) = driver.store_directory.glob("*/")
    assert {path.name for path in directory.iterdir()} == {"source", "work.zip", "entry.json"}
    work, _ = read_work(directory / "work.zip")
    assert work.keys() == COMMON_WORK_KEYS | {"saved_as", "shape", "saved_version", "source_version", "permissions"}
    status = photo_file.stat()
    assert work["source_version"] == [status.st_size, status.st_mtime_ns, status.st_ino]
    assert work["permissions"] == [status.st_mode & 0o7777, status.st_gid]
    assert json.loads((directory / "entry.json").read_bytes()).keys() == {
        *("name", "image_path", "source_digest", "pixel_digest", "project_path", "project_version"),
        *("removal_count", "is_exported", "is_open"),
    }


def test_settings_keys_are_stable(driver, store):
    for act in (Act.ON_RELEASE, Act.CONTIGUOUS, Act.WIPE, Act.PANEL):
        driver.window.acts[act].toggle()
    driver.will_answer(lambda dialog: dialog.accept(), lambda dialog: dialog.reject())
    driver.press_all("P", "]", "Ctrl+Shift+E")
    driver.will_answer(lambda dialog: dialog.reject())
    driver.window.acts[Act.STORED_EDITS].trigger()
    driver.wait()
    driver.restart()
    assert set(store.allKeys()) == {
        *("model", "refine", "added_models", "recent", "brush", "curve", "geometry"),
        *("on_release", "contiguous", "wipe", "panel", "store/limit_megabytes"),
        *(f"export/{name}" for name in ("format", "quality", "long_edge", "srgb", "remove_location", "layer")),
    }
    assert store.value("export/format") == "PNG"


def test_stored_format_values_are_stable():
    assert list(STORED_FORMATS) == ["PNG", "JPEG", "TIFF", "WebP", "AVIF", "HEIC", "BMP", "GIF"]
    assert list(STORED_FORMATS.values()) == list(dict.fromkeys(WRITABLE.values()))


@pytest.mark.parametrize(("model", "key"), [(VGG, "folders/VGG-16"), (SAM, "folders/SAM 2.1"), (LAMA, "folders/LaMa")])
def test_weights_directory_keys_are_stable(window, store, monkeypatch, tmp_path, model, key):
    directories = []
    monkeypatch.setattr(Pretrained, "has_weights", lambda model, directory: directories.append(directory))
    store.setValue(key, str(tmp_path))
    window._fetching.at_hand(model)
    assert directories == [tmp_path]

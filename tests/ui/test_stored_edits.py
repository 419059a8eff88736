"""Each image's edits are kept when the user leaves it, and restored on return."""

import errno
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from PySide6.QtCore import QSettings
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from inpaint_gui.document import edit_store
from inpaint_gui.removals import Settings
from inpaint_gui.ui.actions import Act
from support import photo

POINT = (60, 200)
FIXTURES = Path(__file__).parent / "version-0.1"

CRASHING_PROGRAM = """
import sys, time
from pathlib import Path
from PySide6.QtWidgets import QApplication
from inpaint_gui.document.autosave import AutosaveManager
from inpaint_gui.document.document import Document
from inpaint_gui.document.edit_store import EditStore
from inpaint_gui.document.strokes import CloneStroke, Stroke
from inpaint_gui.files.projects import open_project
application = QApplication([])
document = Document(open_project(Path(sys.argv[1])))
autosave = AutosaveManager(EditStore(Path(sys.argv[2])), application)
autosave.watch_document(document, None, should_discard=False)
CloneStroke(document, (50, 50), 20, (100, 100)).finish()
Stroke(document, document.mask, (200, 100), 20, True).finish()
while not list(Path(sys.argv[2]).glob("*/work.zip")):
    application.processEvents()
    time.sleep(0.05)
print(flush=True)
time.sleep(100)
"""


def list_stored(driver):
    """Return whether each entry is exported, by its name."""
    driver.window.autosave.flush().result()
    return {entry.metadata.name: entry.metadata.is_exported for entry in driver.window.autosave.store.list_entries()}


def trigger_action(driver, act, *answers):
    driver.will_answer(*answers)
    driver.window.acts[act].trigger()
    driver.wait()


def select_row(dialog, name):
    items = [dialog.table.topLevelItem(row) for row in range(dialog.table.topLevelItemCount())]
    dialog.table.setCurrentItem(next(item for item in items if item.text(0) == name))


def make_opener(name):
    return lambda dialog: (select_row(dialog, name), dialog.open_button.click())


def make_discarder(name):
    return lambda dialog: (select_row(dialog, name), dialog.discard_button.click(), dialog.reject())


@pytest.mark.parametrize("key", ["PgDown", "N"])
@pytest.mark.parametrize("should_restart", [False, True])
def test_returning_to_an_image_restores_its_edits(driver, image_paths, key, should_restart):
    driver.remove(POINT)
    expected = driver.document.pixels.copy()
    driver.press_all(key)
    assert not driver.document.removals
    if should_restart:
        driver.restart(image_paths[1])
    driver.press_all("PgUp")
    assert len(driver.document.removals) == 1 and np.array_equal(driver.document.pixels, expected)
    assert driver.window.isWindowModified() == (key != "N") and not driver.questions


def test_quitting_keeps_the_mask_and_the_welcome_page_lists_it(driver):
    driver.drag(POINT)
    expected = driver.mask.copy()
    driver.restart()
    driver.will_answer(make_opener("coffee.png"))
    driver.click(driver.window.welcome.stored_edits_button)
    driver.wait()
    assert np.array_equal(driver.mask, expected)


def test_store_is_private_and_copies_an_image_only_until_it_is_exported(driver, image_paths):
    driver.store_directory.mkdir(0o755)
    driver.remove(POINT)
    assert list_stored(driver) == {"coffee.png": False}
    paths = [driver.store_directory, *driver.store_directory.glob("*/"), *driver.store_directory.glob("*/*")]
    assert len(paths) == 5 and not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)
    driver.press_all("N")
    assert list_stored(driver) == {"coffee.png": True} and not list(driver.store_directory.glob("*/source"))


def test_image_without_edits_has_no_entry(driver, image_paths):
    driver.drag(POINT)
    assert list_stored(driver)
    driver.press_all("Ctrl+Z", "PgDown", "N")
    assert not list_stored(driver) and not list(driver.store_directory.iterdir())


def test_discard_edits_asks_and_returns_to_the_file(driver):
    driver.remove(POINT)
    trigger_action(driver, Act.DISCARD_EDITS, "Cancel")
    assert driver.document.removals
    trigger_action(driver, Act.DISCARD_EDITS, "Discard")
    assert np.array_equal(driver.document.pixels, photo(240, 320)) and not list_stored(driver)


def test_dialog_discards_only_the_selected_entry(driver, image_paths):
    for _ in range(2):
        driver.remove(POINT)
        driver.press_all("PgDown")
    trigger_action(driver, Act.STORED_EDITS, make_discarder("coffee.png"), "Discard")
    assert list_stored(driver) == {"scan 2.png": False}


def test_changed_image_opens_without_the_edits_which_stay_available(driver, image_paths):
    driver.remove(POINT)
    expected = driver.document.pixels.copy()
    driver.press_all("PgDown")
    shutil.copy(image_paths[2], image_paths[0])
    driver.press_all("PgUp")
    assert np.array_equal(driver.document.pixels, Image.open(image_paths[2]))
    assert "no longer matches its stored edits" in driver.banner_text
    trigger_action(driver, Act.STORED_EDITS, make_opener("coffee.png"))
    assert np.array_equal(driver.document.pixels, expected)


def test_image_that_is_deleted_while_open_stays_in_the_store(driver, image_paths):
    driver.remove(POINT)
    expected = driver.document.pixels.copy()
    image_paths[0].unlink()
    driver.restart()
    trigger_action(driver, Act.STORED_EDITS, make_opener("coffee.png"))
    assert np.array_equal(driver.document.pixels, expected)


def test_edits_apply_to_an_image_whose_metadata_changed(driver, image_paths):
    driver.remove(POINT)
    driver.press_all("N")
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "rated")
    Image.fromarray(photo(240, 320)).save(image_paths[0], pnginfo=text)
    driver.press_all("PgUp")
    assert driver.document.removals and driver.document.picture.source == image_paths[0].read_bytes()


def test_edits_follow_a_renamed_image_but_not_a_copy(driver, image_paths, tmp_path):
    driver.remove(POINT)
    driver.open(Path(shutil.copy(image_paths[0], tmp_path / "copy.png")))
    assert not driver.document.removals
    driver.open(image_paths[0].rename(tmp_path / "renamed.png"))
    assert driver.document.removals and list_stored(driver) == {"renamed.png": False}


def test_unsaved_changes_to_a_project_are_restored_until_it_is_saved(driver, image_paths, tmp_path):
    driver.remove(POINT)
    trigger_action(driver, Act.SAVE, tmp_path / "work.ora")
    driver.remove((250, 60))
    driver.open(image_paths[1])
    driver.open(tmp_path / "work.ora")
    assert len(driver.document.removals) == 2 and driver.window.isWindowModified()
    driver.press_all("Ctrl+S")
    driver.restart(tmp_path / "work.ora")
    assert len(driver.document.removals) == 2 and not driver.window.isWindowModified()


@pytest.mark.parametrize("should_save", [False, True])
def test_image_warns_that_its_project_has_later_changes(driver, photo_file, tmp_path, should_save):
    driver.remove(POINT)
    trigger_action(driver, Act.SAVE, tmp_path / "work.ora")
    driver.open(photo_file)
    assert driver.document.removals and not driver.banner_text
    driver.open(tmp_path / "work.ora")
    driver.remove((250, 60))
    if should_save:
        driver.press_all("Ctrl+S")
    driver.open(photo_file)
    assert "work.ora has later changes" in driver.banner_text


def test_status_bar_says_whether_the_previous_image_was_exported(driver, image_paths):
    for key, expected in (("PgDown", "coffee.png are stored, but not exported"), ("N", "Exported clean/scan 2.png")):
        driver.remove(POINT)
        driver.press_all(key)
        assert expected in driver.window.status.message.text()


def test_pasted_image_stays_in_the_store(newcomer, photo_file):
    QApplication.clipboard().setImage(QImage(str(photo_file)))
    newcomer.press_all("Ctrl+V")
    QApplication.clipboard().clear()
    newcomer.drag(POINT)
    newcomer.open(photo_file)
    assert not newcomer.mask.any()
    trigger_action(newcomer, Act.STORED_EDITS, make_opener("Pasted picture.png"))
    assert newcomer.mask.any()


@pytest.mark.parametrize("limit", ["size", "count"])
def test_limit_discards_the_oldest_exported_edits_first(driver, image_paths, monkeypatch, limit):
    for key in ("PgDown", "N", "N"):
        driver.remove(POINT)
        driver.press_all(key)
    driver.open(image_paths[0])
    store = driver.window.autosave.store
    assert len(list_stored(driver)) == 3
    if limit == "count":
        monkeypatch.setattr(edit_store, "MAX_ENTRY_COUNT", 2)
    else:
        store.limit_megabytes = (sum(entry.measure_size() for entry in store.list_entries()) - 100) / 10**6
    assert list_stored(driver) == {"coffee.png": False, "scan 3.png": True}


@pytest.mark.parametrize("cause", ["limit", "full disk"])
def test_leaving_asks_when_the_store_cannot_keep_unexported_edits(driver, image_paths, monkeypatch, tmp_path, cause):
    def fail_write(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if cause == "limit":
        driver.window.autosave.store.limit_megabytes = 0
    else:
        monkeypatch.setattr(edit_store, "save_work", fail_write)
    driver.remove(POINT)
    expected = driver.document.pixels.copy()
    for keys in ("PgDown", "Ctrl+Q"):
        driver.will_answer("Cancel")
        driver.press_all(keys)
        assert driver.window.isVisible() and driver.document.removals
    assert ("limit" if cause == "limit" else "No space left") in driver.questions[-1]
    driver.will_answer("Export…", tmp_path / "out.png")
    driver.press_all("Ctrl+Q")
    assert driver.window.isHidden() and np.array_equal(Image.open(tmp_path / "out.png"), expected)


def test_second_window_leaves_an_open_entry_alone(driver, create_driver, store, photo_file):
    driver.remove(POINT)
    assert list_stored(driver)
    second_driver = create_driver(store, driver.store_directory)
    second_driver.open(photo_file)
    assert not second_driver.document.removals and "another window" in second_driver.banner_text
    assert not second_driver.window.autosave.store.list_entries()[0].discard()
    assert list_stored(driver) == {"coffee.png": False}


def test_crashed_edits_are_offered_and_never_while_their_program_runs(newcomer, photo_file):
    command = [sys.executable, "-c", CRASHING_PROGRAM, photo_file, newcomer.store_directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        newcomer.restart()
        assert not newcomer.questions
        other.kill()
    photo_file.unlink()
    newcomer.will_answer("Recover")
    newcomer.restart()
    assert newcomer.mask[100, 200] and newcomer.window.isWindowModified()
    assert np.array_equal(newcomer.document.pixels[50, 50], photo(240, 320)[150, 150])


def test_start_deletes_an_image_copy_that_a_kill_left_without_edits(newcomer):
    (newcomer.store_directory / "0123").mkdir(parents=True)
    (newcomer.store_directory / "0123" / "source").write_bytes(b"image")
    newcomer.restart()
    assert not list(newcomer.store_directory.iterdir())


def test_autosave_and_settings_of_version_0_1_open(create_driver, tmp_path):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    driver = create_driver(QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat), tmp_path / "empty")
    driver.store_directory = tmp_path / "recovery"
    driver.will_answer("Recover")
    driver.restart()
    assert "sample.png" in driver.questions[0] and driver.window.isWindowModified()
    assert np.array_equal(driver.document.pixels, Image.open(tmp_path / "expected.png")) and driver.mask[30, 40]
    assert driver.window.preferences.settings == Settings("ce", "none")
    assert driver.window.acts[Act.ON_RELEASE].isChecked() and driver.window.toolbar.tolerance == 55
    driver.restart()
    assert list_stored(driver) == {"sample.png": False} and len(driver.questions) == 1

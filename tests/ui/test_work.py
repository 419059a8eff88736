"""The removals panel, projects, exports, going through a folder, and recovery."""

import shutil

import imagecodecs
import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QApplication, QComboBox, QListWidget, QScrollBar

from inpaint_gui.ui import dialogs
from inpaint_gui.ui.actions import Act
from support import photo


def choose(artist, row):
    panel = artist.window.panel.list
    artist.qtbot.mouseClick(
        panel.viewport(), Qt.MouseButton.LeftButton, pos=panel.visualItemRect(panel.item(row)).center()
    )


def marks(artist):
    panel = artist.window.panel.list
    return [bool(panel.item(row).toolTip()) for row in range(panel.count())]


def test_a_removal_can_be_hidden_done_again_and_deleted_and_one_that_leans_on_it_is_marked(artist):
    for point in ((60, 200), (80, 200), (280, 30)):
        artist.remove(point)
    document, original, before = artist.document, artist.document.picture.pixels, artist.document.pixels.copy()
    choose(artist, 0)
    artist.press("Ctrl+,")
    assert np.array_equal(document.pixels[:, :64], original[:, :64]) and marks(artist) == [False, True, False]
    artist.press("Ctrl+,")
    assert np.array_equal(document.pixels, before) and not any(marks(artist))
    artist.qtbot.keyClick(artist.window.toolbar.refine, Qt.Key.Key_End)
    artist.press("R")
    artist.wait()
    assert document.removals[0].settings.refine == "none" and marks(artist) == [False, True, False]
    assert np.array_equal(document.pixels[:, 78:], before[:, 78:])
    artist.press("Del")
    assert len(document.removals) == 2 and np.array_equal(document.pixels[:, :64], original[:, :64])


def test_a_saved_project_says_what_it_holds_and_reopens(artist, tmp_path):
    artist.remove((60, 200))
    artist.drag((200, 50))
    pixels, mask = artist.document.pixels.copy(), artist.mask.copy()
    artist.will_answer(tmp_path / "work")
    artist.press("Ctrl+S")
    artist.wait()
    assert "still holds the removed objects" in artist.window.banner.label.text()
    assert not artist.window.isWindowModified()
    artist.open(artist.window.preferences.recent[0])
    assert artist.window.windowTitle().startswith("work.ora") and artist.window.panel.list.count() == 1
    assert np.array_equal(artist.document.pixels, pixels) and np.array_equal(artist.mask, mask)


def test_one_key_exports_and_goes_on_through_the_folder(artist, photo_file):
    for name in ("scan 9.png", "scan 10.png"):
        shutil.copy(photo_file, photo_file.with_name(name))
    photo_file.with_name("damaged.png").write_text("no")
    artist.drag((60, 200))
    titles = []
    for keys in ("Return", "N", "PgDown", "PgDown", "PgDown", "PgUp"):
        artist.press(keys)
        if keys != "Return":
            artist.wait()
            titles.append(artist.window.windowTitle().partition("[")[0])
    assert titles == ["coffee.png", "scan 9.png", "scan 10.png", "scan 10.png", "scan 9.png"]
    assert not np.array_equal(Image.open(photo_file.parent / "clean" / "coffee.png"), photo(240, 320))


def test_a_format_that_would_lose_something_is_met_with_an_offer(artist, tmp_path):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(photo(40, 40) * np.uint16(255)))
    artist.open(tmp_path / "deep.png")
    artist.will_answer(tmp_path / "out.jpg", "Export as PNG…", tmp_path / "out.png")
    artist.press("Ctrl+E")
    artist.wait()
    assert [path.name for path in tmp_path.glob("out.*")] == ["out.png"]


def test_an_export_with_options_is_reduced_and_does_not_count_as_saving(artist, tmp_path):
    def for_the_web(dialog):
        dialog.format.setCurrentText("JPEG")
        dialog.long_edge.setValue(160)
        artist.qtbot.keyClick(dialog, Qt.Key.Key_Return)

    artist.remove((60, 200))
    artist.will_answer(for_the_web, tmp_path / "web")
    artist.press("Ctrl+Shift+E")
    artist.wait()
    assert Image.open(tmp_path / "web.jpg").size == (160, 120) and artist.window.isWindowModified()


def test_the_original_is_replaced_only_after_a_question_of_its_own(artist, photo_file, monkeypatch):
    artist.remove((60, 200))
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *asked: photo_file)  # past Qt's own question
    for answer, is_replaced in (("Cancel", False), ("Replace", True)):
        artist.will_answer(answer)
        artist.press("Ctrl+E")
        artist.wait()
        assert np.array_equal(Image.open(photo_file), artist.document.pixels) == is_replaced


def test_a_mask_can_be_exported_and_imported(artist, tmp_path):
    artist.drag((60, 200), (100, 100))
    mask = artist.mask.copy()
    for act in (Act.EXPORT_MASK, Act.CLEAR, Act.IMPORT_MASK):
        if act is not Act.CLEAR:
            artist.will_answer(tmp_path / "mask.png")
        artist.window.acts[act].trigger()
        artist.wait()
        assert np.array_equal(artist.mask, mask & (act is not Act.CLEAR))


def test_a_picture_can_be_pasted_and_the_result_copied(newcomer, photo_file):
    QApplication.clipboard().setImage(QImage(str(photo_file)))
    newcomer.press("Ctrl+V")
    newcomer.wait()
    assert np.array_equal(newcomer.document.pixels, photo(240, 320))
    newcomer.remove((60, 200))
    newcomer.press("Ctrl+C")
    newcomer.wait()
    assert QApplication.clipboard().image().pixelColor(60, 200).getRgb()[:3] == tuple(newcomer.document.pixels[200, 60])
    QApplication.clipboard().clear()


def test_every_control_has_a_tooltip_and_a_name(artist):
    artist.drag((60, 200))
    for keys in ("U", "C"):
        artist.press(keys)
        kinds = (QAbstractButton, QAbstractSlider, QComboBox, QListWidget)
        controls = [one for kind in kinds for one in artist.window.findChildren(kind) if one.isVisible()]
        controls = [
            one for one in controls if not isinstance(one, QScrollBar) and not one.objectName().startswith("qt_")
        ]
        assert len(controls) > 20 and not [one for one in controls if not (one.toolTip() and one.accessibleName())]


def test_no_two_actions_share_a_key_and_each_has_one_with_no_altgr():
    keys = [key for act in Act for key in act.keys]
    assert len(keys) == len(set(keys))
    assert all(any(not set(key) & set("[]{}\\|@~") for key in act.keys) for act in Act if act.keys)


def test_a_layer_after_an_export_for_the_web_lies_on_the_original(artist, store, tmp_path):
    for name, value in (("format", "JPEG"), ("long_edge", 160), ("srgb", True)):
        store.setValue(f"export/{name}", value)
    artist.remove((60, 200))
    artist.will_answer(lambda dialog: (dialog.layer.click(), dialog.accept()), lambda dialog: dialog.accept())
    artist.press("Ctrl+Shift+E")
    artist.wait()
    layer = Image.open(tmp_path / "coffee-fills.png")
    assert (layer.size, layer.mode) == ((320, 240), "RGBA")

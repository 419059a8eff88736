import gc
import shutil
import threading
import weakref

import numpy as np
import pytest
import torch
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QToolButton

from inpaint_gui import inpaint
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.engine import fill as engine
from inpaint_gui.engine.checkpoints import encode_checkpoint
from inpaint_gui.engine.downloads import Pretrained
from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_gui.ui.actions import Act

STROKE = (230, 130), (260, 150)


def test_with_no_picture_the_samples_are_offered(newcomer):
    assert not newcomer.window.acts[Act.EXPORT].isEnabled()
    newcomer.click(newcomer.window.welcome.findChildren(QToolButton)[0])
    newcomer.wait()
    assert newcomer.window.windowHandle().title().startswith("rocket.jpg")


def test_a_picture_opens_by_dialog_and_its_name_stays_text(newcomer, photo_file):
    name = "<b>é & [*].PNG"
    newcomer.will_answer(shutil.copy(photo_file, photo_file.with_name(name)))
    newcomer.press("Ctrl+O")
    newcomer.wait()
    assert newcomer.window.windowHandle().title() == f"{name} — inpaint-gui"


def test_a_picture_opens_by_drop(qtbot, window, photo_file):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(photo_file)])
    for kind in (QDragEnterEvent, QDropEvent):
        event = kind(
            QPointF(300, 300), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0)
        )
        QApplication.sendEvent(window, event)
    qtbot.waitUntil(lambda: window.windowTitle().startswith("coffee.png"))


def test_a_bad_file_is_named_and_the_work_stays(artist, tmp_path):
    artist.drag(*STROKE)
    (tmp_path / "<i>bad.png").write_text("no")
    artist.open(tmp_path / "<i>bad.png")
    label = artist.window.banner.label
    assert label.isVisible() and "<i>bad.png is not a picture" in label.text()
    assert label.textFormat() == Qt.TextFormat.PlainText
    assert artist.mask.any()


def test_remove_undo_redo_and_export(artist, photo_file):
    source, original = photo_file.read_bytes(), artist.document.pixels.copy()
    artist.drag(*STROKE)
    mask = artist.mask.copy()
    artist.press("Return")
    artist.wait()
    expected = inpaint(original, mask)
    states = [(expected, mask & False), (original, mask), (original, mask & False)]
    for keys, (pixels, masked) in zip(
        ["Ctrl+Z"] * 2 + ["Ctrl+Shift+Z"] * 2, [*states[1:], *states[1::-1]], strict=True
    ):
        artist.press(keys)
        assert np.array_equal(artist.document.pixels, pixels) and np.array_equal(artist.mask, masked)
    artist.press("Ctrl+1")
    assert artist.colour_at(235, 135) == tuple(expected[135, 235])
    artist.will_answer(photo_file.with_name("done"))
    artist.press("Ctrl+E")
    artist.wait()
    assert np.array_equal(Image.open(photo_file.with_name("done.png")), expected)
    assert photo_file.read_bytes() == source
    assert not artist.window.isWindowModified()


def test_the_chosen_model_and_refinement_are_used_and_remembered(artist, store):
    artist.qtbot.keyClick(artist.window.toolbar.model, Qt.Key.Key_Down)
    artist.qtbot.keyClick(artist.window.toolbar.refine, Qt.Key.Key_End)
    artist.drag(*STROKE)
    expected = inpaint(artist.document.pixels, artist.mask, "ce", "none")
    artist.press("Return")
    artist.wait()
    assert np.array_equal(artist.document.pixels, expected)
    assert Preferences(store).settings == artist.document.removals[0].settings


def test_the_window_works_during_a_fill_and_escape_cancels_it(artist, monkeypatch):
    began, go_on, guess = threading.Event(), threading.Event(), engine.make_guesses
    monkeypatch.setattr(engine, "make_guesses", lambda *given: (began.set(), go_on.wait(60), guess(*given))[-1])
    artist.drag(*STROKE)
    artist.press("Return")
    artist.qtbot.waitUntil(began.is_set, timeout=120_000)
    assert artist.window.status.progress.isVisible() and artist.window.status.cancel.isVisible()
    artist.drag((40, 40), (60, 40))
    artist.press("Esc")
    go_on.set()
    artist.wait()
    assert artist.mask[40, 50] and artist.mask[130, 230] and not artist.document.removals
    assert not artist.window.status.progress.isVisible()


def test_the_status_bar_names_the_device(newcomer):
    newcomer.window.warm_up()
    newcomer.wait()
    assert newcomer.window.status.device.text().endswith(("CPU", "(CUDA)", "(MPS)"))


def test_a_full_mask_is_told_and_kept(artist):
    artist.window.toolbar.set_diameter(1000)
    artist.drag((160, 120))
    artist.press("Return")
    artist.wait()
    assert "covers the whole picture" in artist.window.banner.label.text()
    assert artist.mask.all()


@pytest.mark.parametrize("name", ["ce-paper", "shiftnet-paper"])
def test_an_added_model_is_remembered_and_offered_everywhere(artist, store, tmp_path, name):
    path, architecture = tmp_path / "mine.safetensors", ARCHITECTURES[name]
    path.write_bytes(encode_checkpoint(architecture(architecture.settings_type(width=4))))
    artist.will_answer(path)
    artist.window.acts[Act.ADD_MODEL].trigger()
    artist.wait()
    assert artist.window.toolbar.model.currentText() == Preferences(store).models[str(path)] == "mine"
    artist.drag(*STROKE)
    expected = inpaint(artist.document.pixels, artist.mask, path)
    artist.press("C")
    artist.wait()
    artist.click(artist.window.editor.compare.candidates[1].keep)
    artist.wait()
    assert np.array_equal(artist.document.pixels, expected)
    artist.window.acts[Act.FORGET_MODEL].trigger()
    assert artist.window.toolbar.model.count() == 3


def test_a_damaged_model_is_not_added(artist, tmp_path):
    (tmp_path / "bad.safetensors").write_text("no")
    artist.will_answer(tmp_path / "bad.safetensors")
    artist.window.acts[Act.ADD_MODEL].trigger()
    artist.wait()
    assert "bad.safetensors is damaged" in artist.window.banner.label.text()
    assert artist.window.toolbar.model.count() == 3


def test_neural_refinement_asks_before_a_download_and_then_fills(artist, vgg, monkeypatch):
    artist.qtbot.keyClick(artist.window.toolbar.refine, Qt.Key.Key_Down)
    artist.window.toolbar.set_diameter(8)
    artist.drag((5, 5))
    with monkeypatch.context() as patch:
        patch.setattr(Pretrained, "at_hand", lambda self: None)
        artist.will_answer("Cancel")
        artist.press("Return")
        assert not artist.window.worker.jobs and "needs VGG-16" in artist.window.banner.label.text()
    artist.press("Return")
    artist.wait()
    assert artist.document.removals[0].settings.refine == "neural"


def test_a_closed_picture_is_freed(driver, photo_file):
    artist = driver
    pixels = weakref.ref(artist.document.pixels)
    artist.remove(*STROKE)
    gc.freeze()  # as the warm-up does, so nothing may wait for the collector
    artist.open(photo_file)
    artist.qtbot.waitUntil(lambda: pixels() is None)


def test_an_unused_nvidia_card_is_told_once(newcomer, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for is_told in (True, False):
        newcomer.window.banner.clear_messages()
        newcomer.window.warm_up()
        newcomer.wait()
        assert newcomer.window.banner.isVisible() == is_told
    assert "NVIDIA card is going unused" in newcomer.window.status.device.toolTip()

"""Devices, pretrained weights and the desktop's integration."""

import os
import platform
import plistlib
import sys

import numpy as np
import pytest
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication
from safetensors.numpy import save_file

from inpaint_gui.document.preferences import Preferences
from inpaint_gui.engine import fill as engine
from inpaint_gui.engine.downloads import FILE_NAME, LAMA, VGG, Pretrained
from inpaint_gui.removals import Settings
from inpaint_gui.ui import dialogs
from inpaint_gui.ui.application import FileOpenFilter
from inpaint_gui.ui.launcher import add_launcher
from support import write_lama_stand_in


def test_selected_device_is_remembered_and_used_by_every_fill(driver, store, monkeypatch):
    devices = []
    choose_device = engine.choose_device

    def record_device(name):
        devices.append(name)
        return choose_device(name)

    monkeypatch.setattr(engine, "choose_device", record_device)
    next(action for action in driver.window.devices.menu.actions() if action.text() == "CPU").trigger()
    driver.remove((60, 200))
    driver.press_all("V")
    assert devices == ["cpu"] * 7  # two fills of the warm-up, the removal and four variants
    assert Preferences(store).get_device() == "cpu" and driver.window.status.device.text() == "CPU"


def test_absent_device_is_reported_and_replaced_by_automatic(newcomer):
    newcomer.window.preferences.set("device", "cuda:99")
    newcomer.window.warm_up()
    newcomer.wait()
    assert "cuda:99" in newcomer.banner_text and newcomer.window.preferences.get_device() == "auto"
    assert [action.text() for action in newcomer.window.devices.menu.actions() if action.isChecked()] == ["Automatic"]


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if "INPAINT_GUI" not in name})


@pytest.mark.parametrize("is_stored", [False, True])
def test_wrong_weights_directory_is_refused_and_asked_for_again(driver, empty_cache, monkeypatch, tmp_path, is_stored):
    save_file({"other": np.zeros(1)}, tmp_path / FILE_NAME)
    monkeypatch.setattr(dialogs, "ask_folder", lambda *arguments: tmp_path)
    if is_stored:  # as version 0.1 did, without a check
        driver.window.preferences.set("folders/VGG-16", str(tmp_path))
    driver.window.preferences.choose(Settings("smooth", "neural"))
    driver.drag((60, 200))
    for _ in range(2):
        driver.will_answer("Choose Folder…")
        driver.press_all("Return")
        assert "has no complete model.safetensors of VGG-16" in driver.banner_text and VGG.at_hand() is None


def test_lama_is_never_downloaded_without_consent(driver, empty_cache, monkeypatch):
    monkeypatch.setattr(Pretrained, "fetch", lambda *arguments: pytest.fail("A download started."))
    driver.drag((60, 200))
    driver.press_all("C", "Shift+A", "Shift+A")
    assert "lama" not in [candidate.settings.model for candidate in driver.window.editor.compare.candidates]
    driver.press("Esc")
    driver.window.preferences.choose(Settings("lama", "none"))
    driver.window.warm_up()
    for keys in ("Return", "C", "V", "T"):
        driver.will_answer("Cancel")
        driver.press_all(keys)
        assert "needs LaMa" in driver.questions[-1] and not driver.window.editor.compare


def test_lama_from_a_checked_directory_fills_and_joins_the_comparison(driver, empty_cache, monkeypatch, tmp_path):
    monkeypatch.setattr(dialogs, "ask_folder", lambda *arguments: tmp_path)
    (tmp_path / LAMA.file_name).write_text("not ONNX")
    driver.window.preferences.choose(Settings("lama", "none"))
    driver.drag((60, 200))
    for expected in ("is not OpenCV's LaMa file", "LaMa is ready"):
        driver.will_answer("Choose Folder…")
        driver.press_all("Return")
        assert expected in driver.banner_text
        write_lama_stand_in(tmp_path)
    driver.press_all("Return")
    assert driver.document.removals[0].settings.model == "lama"
    driver.select_fast_model()
    driver.press_all("C")
    lama_pane = driver.window.editor.compare.candidates[2]
    assert lama_pane.trial and lama_pane.caption.text().startswith(LAMA.file_name)


def test_macos_launcher_names_the_architecture_and_the_document_types(qapp, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        bundle = add_launcher()
    properties = plistlib.loads((bundle / "Contents" / "Info.plist").read_bytes())
    assert properties["LSArchitecturePriority"] == ["arm64"]
    assert {"jpg", "png", "heic", "ora"} <= set(properties["CFBundleDocumentTypes"][0]["CFBundleTypeExtensions"])


def test_file_open_events_open_their_images_as_one_set(newcomer, qapp, image_paths):
    event_filter = FileOpenFilter(newcomer.window, newcomer.window.open)
    qapp.installEventFilter(event_filter)
    for path in (image_paths[0], image_paths[2]):
        QApplication.sendEvent(qapp, QFileOpenEvent(str(path)))
    qapp.removeEventFilter(event_filter)
    newcomer.qtbot.waitUntil(lambda: newcomer.window.editor is not None)
    newcomer.press_all("PgDown")
    assert newcomer.document.name == "scan 3.png"

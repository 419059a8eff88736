"""The questions that precede a write, and the messages that follow it."""

import stat

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from inpaint_gui.ui import dialogs
from inpaint_gui.ui.actions import Act
from inpaint_gui.ui.export_options import ExportDialog
from support import disc, photo

POINT = (60, 200)
GPS_TAG = 0x8825


def save_with_location(path):
    exif = Image.Exif()
    exif[GPS_TAG] = {1: "N", 2: (48.0, 51.0, 29.0)}
    Image.fromarray(photo(240, 320)).save(path, exif=exif)
    return path


def save_pages(path):
    pages = [Image.fromarray(photo(240, 320, top=top)) for top in (0, 40, 80)]
    pages[0].save(path, save_all=True, append_images=pages[1:])
    return path


@pytest.mark.parametrize("keys", ["N", "Ctrl+E", "Ctrl+Shift+E", "Ctrl+C"])
def test_export_with_a_mask_asks_before_anything_is_written(driver, tmp_path, keys):
    QApplication.clipboard().clear()
    driver.drag(POINT)
    driver.will_answer("Cancel")
    driver.press_all(keys)
    assert len(driver.questions) == 1 and "has not been removed" in driver.questions[0]
    assert len(list(tmp_path.rglob("*.png"))) == 1 and QApplication.clipboard().image().isNull()


@pytest.mark.parametrize(("answer", "is_removed"), [("Remove First", True), ("Export Anyway", False)])
def test_export_with_a_mask_follows_the_answer(driver, tmp_path, answer, is_removed):
    driver.drag(POINT)
    driver.will_answer(answer)
    driver.press_all("N")
    assert (np.asarray(Image.open(tmp_path / "clean" / "coffee.png")) != photo(240, 320)).any() == is_removed
    assert driver.window.isWindowModified() != is_removed


def test_export_counts_an_unfinished_curve_as_masked(driver):
    driver.press("P")
    for point in (POINT, (200, 180)):
        driver.drag(point)
    driver.will_answer("Cancel")
    driver.press_all("N")
    assert "has not been removed" in driver.questions[0]


def test_export_stops_if_removing_first_fails(driver, tmp_path):
    driver.will_answer("Remove First")
    driver.press_all("Ctrl+I", "N")
    assert "covers the whole picture" in driver.banner_text and not (tmp_path / "clean").exists()


@pytest.mark.parametrize(("answer", "is_replaced"), [("Keep It and Go On", False), ("Replace", True)])
def test_export_and_go_on_replaces_only_with_consent(driver, image_paths, tmp_path, answer, is_replaced):
    existing = tmp_path / "clean" / "coffee.png"
    existing.parent.mkdir()
    existing.write_text("earlier")
    driver.will_answer(answer)
    driver.press_all("N")
    assert (existing.read_bytes() != b"earlier") == is_replaced and driver.document.name == "scan 2.png"


def test_export_does_not_replace_a_file_that_appeared_after_the_dialog(driver, job_gate, monkeypatch, tmp_path):
    path = tmp_path / "out.png"
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *arguments: (job_gate.clear(), path)[1])
    driver.press("Ctrl+E")
    driver.qtbot.waitUntil(lambda: not job_gate.is_set())
    path.write_text("other")
    job_gate.set()
    driver.wait()
    assert path.read_text() == "other" and "was not replaced" in driver.banner_text


@pytest.mark.parametrize("should_restart", [False, True])
def test_save_asks_if_the_project_changed_on_disk(driver, tmp_path, should_restart):
    path = tmp_path / "work.ora"
    driver.will_answer(path)
    driver.press_all("Ctrl+S")
    driver.remove(POINT)
    driver.press_all("Ctrl+S")
    assert len(driver.questions) == 1
    driver.remove((250, 60))
    path.write_text("changed by another program")
    if should_restart:
        driver.restart(tmp_path / "coffee.png")
    driver.will_answer("Cancel")
    driver.press_all("Ctrl+S")
    assert "has changed on disk" in driver.questions[1] and path.read_bytes().startswith(b"changed")
    driver.will_answer("Replace")
    driver.press_all("Ctrl+S")
    assert path.read_bytes().startswith(b"PK") and not driver.window.isWindowModified()


def test_replacing_the_original_leaves_no_copy_in_the_store(driver, photo_file, monkeypatch):
    driver.remove(POINT)
    driver.window.autosave.flush().result()
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *arguments: photo_file)
    driver.will_answer("Replace")
    driver.press_all("Ctrl+E")
    driver.restart(photo_file)
    assert not list(driver.store_directory.iterdir()) and not driver.banner_text


def test_every_output_is_as_private_as_its_image(driver, photo_file, tmp_path):
    photo_file.chmod(0o600)
    driver.remove(POINT)
    driver.restart(photo_file)
    outputs = {Act.EXPORT: "out.png", Act.EXPORT_MASK: "mask.png", Act.SAVE: "work.ora", Act.EXPORT_PANES: "sheet.png"}
    for act, name in outputs.items():
        if act is Act.EXPORT_PANES:
            driver.press("V")
        driver.will_answer(tmp_path / name)
        driver.window.acts[act].trigger()
        driver.wait()
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


def test_pages_are_announced_on_opening_and_lost_only_with_consent(driver, tmp_path):
    driver.open(save_pages(tmp_path / "pages.tif"))
    assert "page 1 of 3" in driver.banner_text
    driver.will_answer(tmp_path / "out.png", "Cancel")
    driver.press_all("Ctrl+E")
    assert "pages" in driver.questions[1] and not (tmp_path / "out.png").exists()
    driver.will_answer(tmp_path / "out.png", "Export as PNG Anyway")
    driver.press_all("Ctrl+E", "N")
    assert (tmp_path / "out.png").exists() and Image.open(tmp_path / "clean" / "pages.tif").n_frames == 3


def test_export_and_go_on_asks_before_a_loss_that_no_format_avoids(driver, tmp_path):
    driver.open(save_pages(tmp_path / "frames.png"))
    driver.remove(POINT)
    driver.will_answer("Cancel")
    driver.press_all("N")
    assert "frames" in driver.questions[0] and not (tmp_path / "clean").exists()


@pytest.mark.parametrize(("answer", "question_count"), [("Export as PNG Anyway", 2), ("Accept for This Folder", 1)])
def test_export_and_go_on_remembers_a_loss_only_on_request(driver, tmp_path, answer, question_count):
    driver.open(*[save_pages(tmp_path / name) for name in ("first.png", "second.png")])
    driver.find_default_answer = lambda question: answer
    for _ in range(2):
        driver.remove(POINT)
        driver.press_all("N")
    assert len(driver.questions) == question_count and len(list((tmp_path / "clean").iterdir())) == 2


def test_export_asks_before_dropping_a_page_that_shows_the_removed_object(driver, tmp_path):
    logo = disc((240, 320), *POINT[::-1], 11)
    first, second = (Image.fromarray(np.where(logo, np.uint8(level), np.uint8(240))) for level in (60, 66))
    first.save(tmp_path / "pages.tif", save_all=True, append_images=[second])
    driver.open(tmp_path / "pages.tif")
    driver.remove(POINT)
    driver.will_answer("Anyway")
    driver.press_all("N")
    assert "also show what was removed" in driver.questions[0]
    assert Image.open(tmp_path / "clean" / "pages.tif").n_frames == 1


def test_options_dialog_consents_only_to_the_losses_that_it_showed(driver, tmp_path):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(photo(40, 40) * np.uint16(255)))
    driver.open(tmp_path / "deep.png")
    driver.will_answer(lambda dialog: dialog.accept(), tmp_path / "out.jpg", "Cancel")
    driver.press_all("Ctrl+Shift+E")
    assert "16 bits" in driver.questions[-1] and not (tmp_path / "out.jpg").exists()


@pytest.mark.parametrize("should_keep", [False, True])
def test_reduced_export_has_the_location_only_on_request(driver, tmp_path, should_keep):
    def reduce_image(dialog):
        dialog.long_edge.setValue(160)
        dialog.keep_location.setChecked(should_keep)
        assert ("no location" in dialog.warning.text()) != should_keep
        dialog.accept()

    driver.open(save_with_location(tmp_path / "trip.jpg"))
    driver.will_answer(reduce_image, tmp_path / "web.jpg")
    driver.press_all("Ctrl+Shift+E")
    assert bool(Image.open(tmp_path / "web.jpg").getexif().get_ifd(GPS_TAG)) == should_keep


def test_banner_describes_only_the_last_export_and_does_not_cover_the_image(driver, tmp_path):
    driver.will_answer(tmp_path / "out.jpg")
    driver.press_all("Ctrl+E")
    banner, canvas = driver.window.banner, driver.canvas
    assert "out.jpg" in driver.banner_text
    assert banner.mapToGlobal(banner.rect().topLeft()).y() > canvas.mapToGlobal(canvas.rect().bottomLeft()).y()
    driver.will_answer(tmp_path / "out.tif")
    driver.press_all("Ctrl+E")
    assert "out.jpg" not in driver.banner_text and "out.tif" in driver.window.status.message.text()


def test_banner_does_not_move_the_image_during_a_stroke(driver):
    position = driver.at(*POINT)
    driver.qtbot.mousePress(driver.canvas, Qt.MouseButton.LeftButton, pos=position)
    driver.window.banner.warn("A message.")
    QApplication.processEvents()
    assert driver.at(*POINT) == position
    driver.qtbot.mouseRelease(driver.canvas, Qt.MouseButton.LeftButton, pos=position)
    driver.qtbot.waitUntil(lambda: driver.banner_text == "A message.")


def test_export_options_step_through_usual_values(driver, tmp_path):
    Image.new("RGB", (2000, 100)).save(tmp_path / "wide.jpg")
    driver.open(tmp_path / "wide.jpg")
    dialog = ExportDialog(driver.window, driver.document, driver.window.preferences)
    for spin_box, expected in ((dialog.quality, [0, 95, 90, 95, 0]), (dialog.long_edge, [0, 1920, 1600, 1920, 0])):
        values = []
        for key in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Down, Qt.Key.Key_Up, Qt.Key.Key_Up):
            driver.qtbot.keyClick(spin_box, key)
            values.append(spin_box.value())
        assert values == expected


@pytest.mark.parametrize("answer", ["The Black Area", "The White Area", "Cancel"])
def test_import_mask_asks_which_area_of_a_black_on_white_mask_is_meant(driver, tmp_path, answer):
    black_area = disc((240, 320), 120, 160, 75)
    Image.fromarray(~black_area).convert("L").save(tmp_path / "mask.png")
    driver.will_answer(tmp_path / "mask.png", answer)
    driver.window.acts[Act.IMPORT_MASK].trigger()
    driver.wait()
    expected = {"The Black Area": black_area, "The White Area": ~black_area, "Cancel": black_area & False}
    assert np.array_equal(driver.mask, expected[answer])

"""Commands that are given while a job runs. `job_gate` holds the jobs back until every key has been pressed."""

import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt

from inpaint_gui.document import errands
from inpaint_gui.document.errands import Errand
from inpaint_gui.removals import Settings
from inpaint_gui.ui.actions import Act

POINT = (60, 200)
OTHER_POINT = (250, 60)


def press_while_blocked(driver, job_gate, *key_sequences):
    job_gate.clear()
    for keys in key_sequences:
        driver.press(keys)


def release_jobs(driver, job_gate):
    job_gate.set()
    driver.wait()


def read_pixels(path):
    return np.asarray(Image.open(path))


def test_remove_and_export_wait_for_a_selection(driver, job_gate, image_paths):
    driver.press_all("Shift+U", "U")
    job_gate.clear()
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "Return", "N")
    assert driver.window.status.activity.text() == "Select by Colour… then Remove, Export and Go On"
    release_jobs(driver, job_gate)
    exported = read_pixels(image_paths[0].parent / "clean" / "coffee.png")
    assert (exported != read_pixels(image_paths[0])).any() and driver.document.name == "scan 2.png"


def test_export_and_go_on_twice_exports_two_images(driver, job_gate, image_paths):
    press_while_blocked(driver, job_gate, "N", "N")
    release_jobs(driver, job_gate)
    for path in image_paths[:2]:
        assert np.array_equal(read_pixels(path.parent / "clean" / path.name), read_pixels(path))
    assert driver.document.name == "scan 3.png"


def test_quit_waits_for_an_export_and_a_load(driver, monkeypatch, image_paths, tmp_path):
    has_started, may_finish, export = threading.Event(), threading.Event(), errands.export

    def export_when_released(*arguments, **options):
        has_started.set()
        may_finish.wait(60)
        return export(*arguments, **options)

    monkeypatch.setattr(errands, "export", export_when_released)
    driver.remove(POINT)
    expected = driver.document.pixels.copy()
    driver.will_answer(tmp_path / "out.png")
    driver.press("Ctrl+E")
    driver.qtbot.waitUntil(has_started.is_set)
    driver.press("PgDown")
    other_workers = [worker for worker in driver.window.workers if worker is not driver.window.worker]
    driver.qtbot.waitUntil(lambda: not any(worker.jobs for worker in other_workers))  # a load may overtake the export
    driver.press("Ctrl+Q")
    assert driver.window.isVisible()
    may_finish.set()
    driver.wait()
    assert driver.window.isHidden() and np.array_equal(read_pixels(tmp_path / "out.png"), expected)


def test_escape_drops_the_export_that_waits_for_a_fill(driver, job_gate):
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "Return", "Ctrl+E", "E", "Esc")
    release_jobs(driver, job_gate)
    assert not driver.questions and driver.mask.any() and not driver.document.removals
    driver.drag(POINT)
    assert not driver.mask.any()  # The choice of the eraser was kept.


@pytest.mark.parametrize("key", ["N", "PgDown"])
def test_escape_stops_a_command_that_has_written_nothing_yet(driver, job_gate, image_paths, key):
    press_while_blocked(driver, job_gate, key, "Esc")
    release_jobs(driver, job_gate)
    assert driver.document.name == "coffee.png" and not (image_paths[0].parent / "clean").exists()


def test_failed_fill_drops_and_names_the_waiting_commands(driver, job_gate, image_paths):
    driver.press("Ctrl+I")
    press_while_blocked(driver, job_gate, "Return", "N")
    release_jobs(driver, job_gate)
    assert "covers the whole picture" in driver.banner_text and "not run: Export and Go On" in driver.banner_text
    assert driver.document.name == "coffee.png" and not (image_paths[0].parent / "clean").exists()


@pytest.mark.parametrize("stage", ["prepare", "is_stale", "land"])
def test_worker_reports_an_exception_and_runs_the_next_job(driver, stage):
    results = []
    failing_job = Errand("Failing", lambda progress: None, results.append)
    setattr(failing_job, stage, lambda *arguments: 1 / 0)
    driver.window.worker.submit(failing_job)
    driver.window.worker.submit(Errand("Next", lambda progress: "done", results.append))
    driver.wait()
    assert results == ["done"] and "ZeroDivisionError" in driver.banner_text


def test_stroke_during_a_fill_is_painted_at_once_and_undone_first(driver, job_gate):
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "Return")
    driver.drag(OTHER_POINT)
    assert driver.mask[OTHER_POINT[::-1]]
    driver.press("Ctrl+Z")
    release_jobs(driver, job_gate)
    assert len(driver.document.removals) == 1 and not driver.mask.any()


def test_stroke_behind_a_waiting_command_is_replayed_with_its_own_tool_and_size(driver, job_gate):
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "Return", "Ctrl+Z")
    driver.drag((200, 60), OTHER_POINT)
    press_while_blocked(driver, job_gate, "]", "E")
    assert not driver.mask[OTHER_POINT[::-1]]
    release_jobs(driver, job_gate)
    assert not driver.document.removals and driver.mask[POINT[::-1]]
    assert driver.mask[:, 225].sum() == pytest.approx(30, abs=1)


def test_stroke_on_the_previous_image_is_not_applied_to_the_next(driver, job_gate, image_paths):
    press_while_blocked(driver, job_gate, "PgDown")
    driver.drag(POINT)
    release_jobs(driver, job_gate)
    assert driver.document.name == "scan 2.png" and not driver.mask.any() and "not applied" in driver.banner_text


def test_clone_stroke_copies_the_result_of_an_earlier_fill(driver, job_gate):
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "Return", "S")
    driver.drag(POINT, holding=Qt.KeyboardModifier.ControlModifier)
    driver.drag(OTHER_POINT)
    release_jobs(driver, job_gate)
    pixels = driver.document.pixels
    assert [removal.settings is None for removal in driver.document.removals] == [False, True]
    assert np.array_equal(pixels[55:65, 245:255], pixels[195:205, 55:65])


def test_setting_does_not_apply_to_an_earlier_command(driver, job_gate):
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "G", "Return")
    driver.qtbot.keyClick(driver.window.toolbar.refine, Qt.Key.Key_Home)
    release_jobs(driver, job_gate)
    assert driver.document.removals[0].settings == Settings("smooth", "none")
    assert driver.window.preferences.settings == Settings("smooth", "patch")


def test_delete_applies_to_the_removal_that_was_selected_when_it_was_pressed(driver, job_gate):
    for point in (POINT, OTHER_POINT):
        driver.remove(point)
    first, second = driver.document.removals
    driver.drag((150, 120))
    press_while_blocked(driver, job_gate, "Return")
    driver.window.panel.list.setCurrentRow(0)
    driver.press("Del")
    driver.window.panel.list.setCurrentRow(1)
    release_jobs(driver, job_gate)
    assert first not in driver.document.removals and driver.window.editor.chosen is second


def test_keep_waits_for_its_variant(driver, job_gate):
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "V", "3")
    release_jobs(driver, job_gate)
    assert [removal.settings.seed for removal in driver.document.removals] == [2]


def test_steps_in_a_row_read_only_the_last_image(driver, job_gate, image_paths):
    image_paths[1].write_text("damaged")
    driver.drag(POINT)
    press_while_blocked(driver, job_gate, "Return", "PgDown", "PgDown", "PgDown")
    release_jobs(driver, job_gate)
    assert driver.document.name == "scan 3.png" and not driver.banner_text


def test_held_key_does_not_repeat_into_a_busy_queue(driver, job_gate, image_paths):
    action = driver.window.acts[Act.NEXT]
    press_while_blocked(driver, job_gate, "PgDown")
    assert not action.autoRepeat()
    release_jobs(driver, job_gate)
    assert action.autoRepeat()

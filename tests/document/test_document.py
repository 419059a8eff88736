import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt

from inpaint_gui import inpaint
from inpaint_gui.box import Box
from inpaint_gui.document.commands import keep_removal, paint
from inpaint_gui.document.document import Document
from inpaint_gui.document.jobs import FillJob
from inpaint_gui.document.strokes import Stroke
from inpaint_gui.document.worker import Worker
from inpaint_gui.files.projects import open_project
from inpaint_gui.removals import Settings

WAIT = 120_000  # the first fill compiles the kernels


@pytest.fixture
def document(qapp, photo_file):
    return Document(open_project(photo_file))


@pytest.fixture
def worker(qapp):
    worker = Worker()
    worker.failed.connect(pytest.fail)
    yield worker
    worker.close()


def dab(document, x, y, diameter=24, adds=True):
    Stroke(document, document.mask, (x, y), diameter, adds).finish()


def remove(document, worker):
    """Returns an event that is set once the work is done. It cannot land until the test lets Qt run."""
    done = threading.Event()
    job = FillJob("", document, Settings(), lambda trial: keep_removal(document, trial.removal), None)
    worker.progressed.connect(lambda share: share == 1 and done.set(), Qt.ConnectionType.DirectConnection)
    worker.submit(job)
    return done


def settle(qtbot, worker):
    qtbot.waitUntil(lambda: not worker.jobs, timeout=WAIT)


def test_a_quick_stroke_has_no_gaps(document):
    stroke = Stroke(document, document.mask, (10, 100), 10, True)
    stroke.extend((300, 100))
    assert document.mask.values[95:105, 10:300].all()
    assert not document.mask.values[:95].any() and not document.mask.values[105:].any()


def test_a_landing_fill_clears_only_its_own_part_of_the_mask(qtbot, document, worker):
    dab(document, 60, 60)
    first = document.mask.values.copy()
    remove(document, worker)
    dab(document, 250, 180)
    later = document.mask.values & ~first
    settle(qtbot, worker)
    assert np.array_equal(document.mask.values, later)
    assert np.array_equal(document.pixels, inpaint(document.picture.pixels, first))


def test_a_fill_whose_crop_changed_runs_again(qtbot, document, worker):
    dab(document, 60, 60)
    remove(document, worker)
    settle(qtbot, worker)
    removal = document.removals[0]
    dab(document, 90, 60)
    second = document.mask.values.copy()
    assert remove(document, worker).wait(WAIT / 1000)
    changed = removal.pieces[0]
    document.show_pieces([replace(changed, pixels=255 - changed.pixels)])
    expected = inpaint(document.pixels, second)
    settle(qtbot, worker)
    assert np.array_equal(document.pixels, expected)


def test_what_is_erased_during_a_fill_is_not_removed(qtbot, document, worker):
    dab(document, 60, 60, 40)
    remove(document, worker)
    dab(document, 75, 60, 30, adds=False)
    expected = inpaint(document.pixels, document.mask.values)
    settle(qtbot, worker)
    assert np.array_equal(document.pixels, expected)


def test_asking_twice_removes_once(qtbot, document, worker):
    dab(document, 60, 60)
    remove(document, worker)
    remove(document, worker)
    settle(qtbot, worker)
    assert len(document.removals) == 1


def test_a_fill_waits_for_the_stroke_in_hand(qtbot, document, worker):
    dab(document, 60, 60)
    assert remove(document, worker).wait(WAIT / 1000)
    stroke = Stroke(document, document.mask, (250, 180), 10, True)
    qtbot.wait(100)
    stroke.finish()
    settle(qtbot, worker)
    assert [document.history.text(index) for index in range(3)] == ["Brush", "Brush", "Remove"]


def test_a_cancelled_fill_never_lands_even_if_it_had_finished(qtbot, document, worker):
    dab(document, 60, 60)
    assert remove(document, worker).wait(WAIT / 1000)
    worker.cancel()
    settle(qtbot, worker)
    assert np.array_equal(document.pixels, document.picture.pixels)
    assert document.mask.values.any()


def test_no_fill_copies_from_a_hole_that_was_painted_while_it_ran(qtbot, document, worker):
    dab(document, 60, 60)
    first = document.mask.values.copy()
    assert remove(document, worker).wait(WAIT / 1000)
    dab(document, 90, 60)
    expected = inpaint(document.pixels, first, source=~document.mask.values)
    settle(qtbot, worker)
    assert np.array_equal(document.pixels, expected)


def test_200_removals_keep_only_what_they_changed(qtbot, qapp, worker, tmp_path):
    Image.new("RGB", (3000, 1500), "teal").save(tmp_path / "large.png")
    document, done = Document(open_project(tmp_path / "large.png")), []
    for number in range(201):
        if number == 1:  # the engine is loaded by now
            tracemalloc.start()
        box = Box(0, 0, 100, 100).moved(140 * (number // 21), 140 * (number % 21))
        paint("", document, [(box, np.ones(box.shape, bool))], True)
        job = FillJob("", document, Settings("smooth", "none"), done.append, None)
        keep_removal(document, job.prepare()(lambda share: None).removal)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(document.removals) == 201 and held < 15 * 10**6

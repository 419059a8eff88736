from itertools import combinations

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from inpaint_gui import inpaint
from inpaint_gui.removals import Settings
from inpaint_gui.ui.canvas import BACKDROP

STROKE = (230, 130), (260, 150)


def compare(artist, keys="C"):
    artist.drag(*STROKE)
    artist.press(keys)
    artist.wait()
    return artist.window.editor.compare


@pytest.mark.parametrize(("side", "model"), [(0, "ce"), (1, "shiftnet")])
def test_guesses_show_above_fills_and_one_click_keeps_either(artist, side, model):
    candidates = compare(artist).candidates
    guess, fill = (inpaint(artist.document.pixels, artist.mask, model, refine) for refine in ("none", "patch"))
    one, other = candidates[side], candidates[1 - side]
    assert one.guess.y() < one.fill.y() and one.caption.text().startswith(f"{model}.safetensors · guess 0.")
    before = artist.at(240, 140, other.guess)
    artist.drag((240, 140), (250, 140), canvas=one.fill)
    artist.press("Ctrl+1")
    assert artist.at(240, 140, other.guess) != before
    assert artist.colour_at(240, 140, one.guess) == tuple(guess[140, 240])
    assert artist.colour_at(240, 140, one.fill) == tuple(fill[140, 240])
    artist.click(one.keep)
    assert artist.canvas.isVisible() and np.array_equal(artist.document.pixels, fill)


def test_escape_leaves_with_the_mask_as_it_was(artist):
    artist.drag(*STROKE)
    artist.press("C")
    artist.press("Esc")
    artist.wait()
    assert artist.canvas.isVisible() and artist.mask.any() and not artist.document.removals


def test_more_fills_can_be_added_and_changed_and_a_key_keeps_one(artist):
    shown = compare(artist)
    width = artist.window.width()
    artist.press("Shift+A")
    artist.press("Shift+A")
    artist.qtbot.keyClick(shown.candidates[2].model, Qt.Key.Key_Down)
    artist.wait()
    artist.press("3")
    assert artist.document.removals[0].settings == Settings("ce", "none")
    artist.wait()
    assert artist.window.width() == width


def test_a_wipe_shows_one_fill_on_each_side_of_its_divider(artist):
    shown = compare(artist)
    guesses = [inpaint(artist.document.pixels, artist.mask, model, "none")[140, 240] for model in ("ce", "shiftnet")]
    artist.press("Shift+C")
    wipe = shown.wipes[0]
    for share, guess in zip((0.9, 0.1), guesses, strict=True):
        start, end = (QPoint(round(one * wipe.width()), 50) for one in (wipe.dividers[0], share))
        artist.qtbot.mousePress(wipe, Qt.MouseButton.LeftButton, pos=start)
        artist.qtbot.mouseRelease(wipe, Qt.MouseButton.LeftButton, pos=end)
        artist.press("Ctrl+1")
        assert artist.colour_at(240, 140, wipe) == tuple(guess)


def test_the_comparison_exports_as_one_picture(artist, tmp_path):
    compare(artist)
    artist.will_answer(tmp_path / "sheet")
    artist.press("Shift+E")
    artist.wait()
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    fill = inpaint(artist.document.pixels, artist.mask)
    assert sheet.shape[1] > 800 and (sheet[len(sheet) // 2 :, sheet.shape[1] // 2 :] == fill[140, 240]).all(2).any()


def test_four_variants_differ_and_one_replaces_the_last_removal(artist):
    artist.remove((30, 60), (60, 100))
    artist.press("V")
    artist.wait()
    fills = [candidate.trial.fills[0] for candidate in artist.window.editor.compare.candidates]
    assert len(fills) == 4
    assert (
        min(np.abs(one.pixels.astype(int) - other.pixels)[one.hole].mean() for one, other in combinations(fills, 2)) > 2
    )
    artist.press("4")
    (removal,) = artist.document.removals
    assert np.array_equal(artist.document.pixels[fills[3].box.slices][fills[3].hole], fills[3].pixels[fills[3].hole])
    assert removal.settings.seed == 3


def test_one_key_tries_the_last_removal_again(artist):
    artist.drag(*STROKE)
    expected = inpaint(artist.document.pixels, artist.mask, seed=1)
    for keys in ("Return", "T"):
        artist.press(keys)
        artist.wait()
    assert len(artist.document.removals) == 1 and np.array_equal(artist.document.pixels, expected)


def test_waiting_panes_show_no_image(driver, job_gate):
    driver.remove(*STROKE)
    job_gate.clear()
    driver.press("C")
    shown = driver.window.editor.compare
    for candidate in shown.candidates:
        for pane in (candidate.guess, candidate.fill):
            assert driver.colour_at(230, 125, pane) == BACKDROP.getRgb()[:3] and "waiting" in pane.placeholder
    driver.press("Shift+C")
    assert driver.colour_at(230, 125, shown.wipes[1]) == BACKDROP.getRgb()[:3]

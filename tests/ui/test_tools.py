import numpy as np
import pytest
from PIL import Image, ImageDraw
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QInputDevice, QPointingDevice, QTabletEvent
from PySide6.QtWidgets import QApplication

from inpaint_gui import inpaint
from inpaint_gui.engine.downloads import SAM, Pretrained
from inpaint_gui.ui.actions import Act
from support import disc, photo

ALT, SHIFT = Qt.KeyboardModifier.AltModifier, Qt.KeyboardModifier.ShiftModifier


def draw_with_pen(artist, end, *touches):
    pen = QPointingDevice("pen", 7, QInputDevice.DeviceType.Stylus, end, QInputDevice.Capability.Pressure, 1, 1)
    kinds = [QEvent.Type.TabletPress, *[QEvent.Type.TabletMove] * (len(touches) - 1), QEvent.Type.TabletRelease]
    for kind, (x, y, pressure) in zip(kinds, [*touches, touches[-1]], strict=True):
        at, left = QPointF(artist.at(x, y)), Qt.MouseButton.LeftButton
        event = QTabletEvent(kind, pen, at, at, pressure, 0, 0, 0, 0, 0, Qt.KeyboardModifier.NoModifier, left, left)
        QApplication.sendEvent(artist.canvas, event)


def test_a_pens_pressure_sets_the_width_and_its_other_end_erases(artist):
    draw_with_pen(artist, QPointingDevice.PointerType.Pen, (40, 100, 0.1), (280, 100, 1))
    assert artist.mask[:, 50].sum() < 10 and artist.mask[:, 275].sum() > 27
    draw_with_pen(artist, QPointingDevice.PointerType.Eraser, (160, 60, 1), (160, 140, 1))
    assert not artist.mask[:, 160].any() and artist.mask[100, 200]


def test_shift_click_draws_a_straight_line_and_alt_subtracts(artist):
    artist.drag((40, 40))
    artist.drag((240, 140), holding=SHIFT)
    assert artist.mask[90, 140] and not artist.mask[40, 140]
    artist.drag((140, 90), holding=ALT)
    assert not artist.mask[90, 140]


def test_a_curve_follows_a_hanging_wire_through_three_points(artist):
    x = np.arange(20, 300)
    y = (150 - (x - 160) ** 2 / 400).astype(int)
    artist.press("P")
    artist.window.toolbar.set_diameter(8)
    for point in ((20, 101), (160, 120), (300, 101), (5, 5)):
        artist.drag(point)
    artist.qtbot.keyClick(artist.canvas, Qt.Key.Key_Backspace)
    artist.drag((160, 120), (160, 150))
    assert not artist.mask.any()
    artist.press("Return")
    assert artist.mask[y, x].all() and artist.mask.sum() < 11 * len(x) and not artist.window.worker.jobs


def test_the_lasso_and_the_rectangle_add_to_one_mask(artist):
    artist.press("L")
    artist.drag((20, 20), (120, 20), (20, 120))
    assert artist.mask[40, 40] and not artist.mask[100, 100]
    artist.press("M")
    artist.drag((200, 150), (400, 300))
    artist.drag((10, 10), (50, 50), holding=ALT)
    assert artist.mask[152:, 202:].all() and artist.mask[30, 70] and not artist.mask[40, 40]


def test_the_mask_can_be_grown_shrunk_inverted_and_cleared(artist):
    artist.drag((100, 100))
    first, counts = artist.mask.copy(), []
    for keys in ("G", "Shift+G", "Ctrl+Shift+I", "Ctrl+D", "Ctrl+Z", "Ctrl+Z"):
        artist.press(keys)
        artist.wait()
        counts.append(artist.mask.sum())
    assert counts[0] > counts[1] == first.sum() == first.size - counts[2] and counts[3] == 0
    assert np.array_equal(artist.mask, first)


def test_select_by_colour_takes_lettering(artist, tmp_path):
    page = Image.new("RGB", (320, 240), "ivory")
    for y in (30, 150):
        ImageDraw.Draw(page).text((30, y), "HI THERE", "navy", font_size=44, stroke_width=1)
    page.save(tmp_path / "page.png")
    ink = np.asarray(page)[..., 0] < 250
    artist.open(tmp_path / "page.png")
    artist.press("U")
    artist.drag((10, 20), (300, 100))
    artist.wait()
    assert (
        artist.mask[:120][ink[:120]].all() and not artist.mask[120:].any() and artist.mask.sum() < 2 * ink[:120].sum()
    )
    y, x = np.argwhere(np.asarray(page)[170:171, :, 0] == 0)[1] + (170.5, 0.5)
    for keys, is_all in (("Shift+U", False), ("Shift+U", True)):
        artist.press(keys)
        artist.drag((x, y))
        artist.wait()
        assert artist.mask[int(y), int(x)] and artist.mask[ink].all() == is_all


def test_the_curve_keeps_a_size_of_its_own(artist):
    toolbar = artist.window.toolbar
    artist.press("P")
    assert toolbar.diameter() < 5
    toolbar.set_diameter(8)
    for x in (50, 250):
        artist.drag((x, 100))
    artist.press("B")
    assert toolbar.diameter() == 30 and 7 <= artist.mask[:, 150].sum() <= 9
    artist.press("P")
    assert toolbar.diameter() == 8


def test_select_dust_takes_the_specks_in_a_box_or_in_view(artist, tmp_path):
    left, right = disc((240, 320), 60, 50, 2), disc((240, 320), 180, 270, 2)
    Image.fromarray(np.where(left | right, np.uint8(250), np.uint8(120))).save(tmp_path / "scan.png")
    artist.open(tmp_path / "scan.png")
    artist.press("K")
    for points, takes_right in ((((10, 10), (150, 200)), False), (((160, 20),), True)):
        artist.drag(*points)
        artist.wait()
        assert artist.mask[left].all() and artist.mask[right].all() == takes_right and artist.mask.sum() < 250


@pytest.mark.parametrize("modifier", [ALT, Qt.KeyboardModifier.ControlModifier])
def test_the_clone_brush_copies_from_where_alt_or_ctrl_was_clicked(artist, modifier):
    before = artist.document.pixels.copy()
    artist.press("S")
    artist.press("Ctrl+1")
    artist.drag((60, 60), holding=modifier)
    artist.drag((200, 160), (230, 160))
    assert np.array_equal(artist.document.pixels[155:165, 200:230], before[55:65, 60:90])
    assert np.array_equal(artist.document.pixels[:140], before[:140]) and not artist.mask.any()
    artist.press("Ctrl+Z")
    assert np.array_equal(artist.document.pixels, before)


def test_strokes_that_are_removed_on_release_queue_up_and_undo_in_one_step(artist):
    artist.press("A")
    for x in (40, 80, 160, 260):
        artist.drag((x, 200))
    artist.wait()
    changed = (artist.document.pixels != artist.document.picture.pixels).any(2)
    assert not artist.mask.any() and all(changed[190:210, x].any() for x in (40, 80, 160, 260))
    before = artist.document.pixels.copy()
    artist.drag((160, 60))
    artist.wait()
    artist.press("Ctrl+Z")
    assert not artist.mask.any() and np.array_equal(artist.document.pixels, before)


@pytest.mark.parametrize("tool", ["B", "L", "M", "P", "U"])
def test_remove_on_release_is_one_undo_step_with_every_tool(driver, tool):
    driver.press_all("A", tool)
    driver.drag((40, 170), (90, 170), (90, 220))
    if tool == "P":
        driver.drag((150, 200))
        driver.press("Return")
    driver.wait()
    assert len(driver.document.removals) == 1 and not driver.mask.any()
    driver.press("Ctrl+Z")
    assert not driver.document.removals and not driver.mask.any()
    driver.press("Ctrl+Y")
    assert len(driver.document.removals) == 1 and not driver.mask.any()


def test_remove_on_release_ignores_import_and_grow(driver, tmp_path):
    mask = disc((240, 320), 100, 100, 10)
    Image.fromarray(mask).save(tmp_path / "mask.png")
    driver.press("A")
    driver.will_answer(tmp_path / "mask.png")
    driver.window.acts[Act.IMPORT_MASK].trigger()
    driver.press_all("G")
    assert not driver.document.removals and driver.mask.sum() > mask.sum()


@pytest.mark.parametrize("device", ["mouse", "pen"])
def test_curve_is_finished_by_a_double_click(artist, device):
    artist.press("P")
    for x in (40, 160, 280):
        draw_with_pen(artist, QPointingDevice.PointerType.Pen, (x, 100, 1))
    assert not artist.mask.any()
    if device == "pen":
        draw_with_pen(artist, QPointingDevice.PointerType.Pen, (280, 100, 1))
    else:
        artist.qtbot.mouseDClick(artist.canvas, Qt.MouseButton.LeftButton, pos=artist.at(280, 100))
    assert artist.mask[100, 41:280].all() and not artist.canvas.tool.is_unfinished


def test_a_held_key_shows_the_original(artist):
    artist.press("Ctrl+1")
    artist.remove((200, 130))
    artist.qtbot.mouseMove(artist.canvas, QPoint(1, 1))
    artist.window.panel.list.setFocus()
    artist.qtbot.keyPress(artist.window.focusWidget(), Qt.Key.Key_O)
    assert artist.colour_at(200, 130) == tuple(artist.document.picture.pixels[130, 200])
    artist.qtbot.keyRelease(artist.window.focusWidget(), Qt.Key.Key_O)
    assert artist.colour_at(200, 130) == tuple(artist.document.pixels[130, 200]) != tuple(photo(240, 320)[130, 200])


def test_the_dust_view_brings_out_a_faint_spot(artist, tmp_path):
    Image.fromarray(np.uint8(180 - 4 * disc((240, 320), 100, 255, 4))).save(tmp_path / "sky.png")
    artist.open(tmp_path / "sky.png")
    artist.press("D")
    assert artist.colour_at(60, 60)[0] - artist.colour_at(255, 100)[0] > 40


def test_a_touch_up_refills_only_the_part_that_is_brushed(artist):
    artist.remove((160, 200), (220, 200))
    before = artist.document.pixels.copy()
    artist.window.toolbar.set_diameter(12)
    artist.drag((190, 200))
    mask = artist.mask.copy()
    artist.press("Return")
    artist.wait()
    assert np.array_equal(artist.document.pixels, inpaint(before, mask))


@pytest.fixture
def two_grounds(artist, tmp_path):
    grain = np.random.default_rng(0).integers(90, 130, (240, 320, 1), np.uint8).repeat(3, 2)
    grain[:, 170:, 1] = 255
    Image.fromarray(grain).save(tmp_path / "grounds.png")
    artist.open(tmp_path / "grounds.png")
    artist.window.toolbar.set_diameter(60)
    return artist


def test_nothing_comes_from_where_copying_is_forbidden(two_grounds):
    two_grounds.press("X")
    for x in (195, 240):
        two_grounds.drag((x, 0), (x, 240))
    two_grounds.press("B")
    two_grounds.remove((160, 120))
    assert two_grounds.document.pixels[110:130, 150:180, 1].max() < 150


def test_a_fill_copies_from_where_it_is_told_to_even_far_away(two_grounds):
    stripes = np.arange(70) % 4 < 2
    two_grounds.document.pixels[:70, :70] = np.uint8(60 + 100 * stripes)[:, None, None]
    two_grounds.press("I")
    two_grounds.drag((35, 35))
    two_grounds.press("B")
    two_grounds.window.toolbar.set_diameter(24)
    two_grounds.remove((120, 200))
    assert np.ptp(two_grounds.document.pixels[195:205, 115:125].mean((1, 2))) > 50


def test_a_click_selects_an_object_and_further_clicks_add_and_subtract(artist, tmp_path):
    SAM.fetch()
    scene, balls = (
        photo(120, 150, 0, 0).repeat(4, 0).repeat(4, 1) // 4 + 60,
        [disc((480, 600), 250, x, 60) for x in (150, 420)],
    )
    scene[balls[0]], scene[balls[1]] = (30, 90, 230), (240, 230, 40)
    Image.fromarray(scene).save(tmp_path / "balls.png")
    artist.open(tmp_path / "balls.png")
    artist.press("W")
    artist.drag((150, 250))
    artist.wait()
    assert artist.mask[disc((480, 600), 250, 150, 62)].all() and artist.mask.sum() < 1.35 * balls[0].sum()
    artist.drag((350, 180), (490, 320))
    artist.wait()
    assert artist.mask[balls[0] | balls[1]].all()
    artist.drag((150, 250), holding=ALT)
    artist.wait()
    assert not artist.mask[disc((480, 600), 250, 150, 55)].any() and artist.mask[balls[1]].all()


def test_without_its_model_the_selection_tool_says_what_it_needs(artist, monkeypatch):
    monkeypatch.setattr(Pretrained, "at_hand", lambda self: None)
    artist.will_answer("Cancel")
    artist.press("W")
    assert "needs SAM 2.1" in artist.window.banner.label.text() and not artist.window.selecting.jobs
    artist.window.acts[Act.BRUSH].trigger()
    artist.remove((100, 100))
    assert artist.document.removals

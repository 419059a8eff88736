import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from support import swapped_profile


def turn_wheel(canvas, at, notches):
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(canvas, QWheelEvent(at, canvas.mapToGlobal(at), QPoint(), QPoint(0, 120 * notches), *keys))


def test_the_brush_paints_and_the_eraser_erases(artist):
    plain = artist.colour_at(100, 50)
    artist.drag((50, 50), (150, 50), (150, 150))
    mask = artist.mask
    assert mask[50, 100] and mask[100, 150] and not mask[100, 100]
    assert mask[:, 100].sum() == pytest.approx(30, abs=1)
    assert artist.colour_at(100, 50) != plain
    artist.press("E")
    artist.drag((100, 20), (100, 80))
    artist.qtbot.mouseMove(artist.canvas, QPoint(1, 1))
    assert not mask[50, 100] and mask[50, 50]
    assert artist.colour_at(100, 50) == plain


def test_the_cursor_shows_the_brush_size(artist):
    artist.press("]")
    artist.press("]")
    artist.press("[")
    diameter = artist.window.toolbar.diameter()
    assert diameter > 30
    before = artist.colour_at(160 + diameter / 2, 120)
    artist.qtbot.mouseMove(artist.canvas, artist.at(160, 120))
    artist.qtbot.waitUntil(lambda: artist.colour_at(160 + diameter / 2, 120) != before)


def test_zoom_holds_the_point_under_the_pointer(artist):
    pointer, zoom = QPointF(artist.at(40, 200)), artist.canvas.viewport.zoom
    turn_wheel(artist.canvas, pointer, 3)
    assert artist.canvas.viewport.zoom > 1.5 * zoom
    assert (artist.canvas.to_picture(pointer) - QPointF(40, 200)).manhattanLength() < 1
    artist.press("Ctrl+1")
    assert artist.window.status.picture.text() == "320 × 240 · 100%"
    artist.press("Ctrl+0")
    assert artist.canvas.viewport.zoom == zoom


@pytest.mark.parametrize("way", ["hand", "space", "middle button"])
def test_panning_moves_the_picture_and_paints_nothing(artist, way):
    if way == "hand":
        artist.press("H")
    if way == "space":
        artist.window.toolbar.model.setFocus()
        artist.qtbot.keyPress(artist.window.focusWidget(), Qt.Key.Key_Space)
    end, button = artist.at(140, 130), Qt.MouseButton.MiddleButton if "button" in way else Qt.MouseButton.LeftButton
    artist.drag((100, 100), (140, 130), button=button)
    assert (artist.at(100, 100) - end).manhattanLength() <= 2
    assert not artist.mask.any()


def test_a_large_picture_shows_through_its_profile_with_no_gap_between_tiles(artist, tmp_path):
    Image.new("RGB", (3001, 2003), (255, 0, 0)).save(tmp_path / "large.jpg", icc_profile=swapped_profile())
    artist.open(tmp_path / "large.jpg")
    QApplication.processEvents()
    shown = (
        artist.shown().toImage().copy(*artist.at(9, 9).toTuple(), *(artist.at(2990, 1990) - artist.at(9, 9)).toTuple())
    )
    green = np.frombuffer(shown.constBits(), np.uint8).reshape(-1, 4)[:, 1]
    assert green.min() > 250

"""The real window, driven by real events. Run it on a screen, or under Xvfb, in a process of its own."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QPoint, QPointF, QSettings, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks import inputs
from benchmarks.report import row, seconds
from inpaint_gui.document.preferences import Preferences
from inpaint_gui.engine.downloads import SAM
from inpaint_gui.ui.actions import Act
from inpaint_gui.ui.application import make_application
from inpaint_gui.ui.canvas import Canvas
from inpaint_gui.ui.window import Window

FRAMES = 100
LEFT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton
FIRST_FRAME = """
import os
from inpaint_gui.cli import main
from inpaint_gui.ui.status import StatusBar
StatusBar.paintEvent = lambda *_: os._exit(0)
main([])
"""


def launch(folder: Path) -> None:
    row(
        "from launch to the first frame",
        seconds(partial(subprocess.run, [sys.executable, "-c", FIRST_FRAME], check=True), 3),
    )


def window(folder: Path) -> None:
    application = make_application()
    shown = Window(
        Preferences(QSettings(str(folder / "settings.ini"), QSettings.Format.IniFormat)), folder / "recovery"
    )
    shown.resize(1280, 720)
    shown.show()
    QTest.qWaitForWindowExposed(shown)
    _time_job("warm-up", shown, shown.warm_up)
    for megapixels in (24, 100):
        _time_photo(shown, inputs.saved(inputs.photo(megapixels), folder / f"{megapixels}.jpg"), f"{megapixels} MP")
    shown.close()
    application.shutdown()


def _time_photo(shown: Window, path: Path, size: str) -> None:
    _time_job(f"open, {size}", shown, partial(shown.open, path))
    assert shown.editor
    canvas, document = shown.editor.canvas, shown.editor.document
    middle = canvas.rect().center()
    shown.acts[Act.BRUSH].trigger()
    _time_frames(f"paint, {size}", canvas, LEFT, lambda n: QTest.mouseMove(canvas, middle + QPoint(n - 50, n % 20)))
    _time_job(f"fill that stroke, {size}", shown, shown.acts[Act.REMOVE].trigger)
    for act in (Act.UNDO, Act.REDO):
        _time_job(f"{act.label.lower()}, {size}", shown, shown.acts[act].trigger)
    _time_frames(f"zoom, {size}", canvas, None, lambda n: _turn_wheel(canvas, 120 if n % 40 < 20 else -120))
    shown.acts[Act.ACTUAL].trigger()
    _time_frames(f"pan at 100%, {size}", canvas, MIDDLE, lambda n: QTest.mouseMove(canvas, middle - QPoint(20, 9) * n))
    shown.acts[Act.FIT].trigger()
    if SAM.at_hand():
        _time_job(f"encode for selection, {size}", shown, shown.acts[Act.OBJECT].trigger, at_least=0.5)
        for name in ("the first click", "a click"):
            _time_job(
                f"select, {name}, {size}", shown, partial(QTest.mouseClick, canvas, LEFT, pos=middle - QPoint(0, 99))
            )
            shown.acts[Act.CLEAR].trigger()
    shown.acts[Act.SPECKS].trigger()
    _time_job(f"select dust, {size}", shown, partial(QTest.mouseClick, canvas, LEFT, pos=middle))
    document.path = path.with_suffix(".ora")
    _time_job(f"save, {size}", shown, shown.acts[Act.SAVE].trigger)
    shown.acts[Act.CLEAR].trigger()  # the export would otherwise ask about the dust mask
    _time_job(f"export, {size}", shown, shown.acts[Act.EXPORT_NEXT].trigger)


def _time_frames(what: str, canvas: Canvas, button: Qt.MouseButton | None, move: Callable[[int], object]) -> None:
    """From the event to the end of its painting."""

    def frame(number: int) -> None:
        move(number)
        QApplication.processEvents()

    if button:
        QTest.mousePress(canvas, button, pos=canvas.rect().center())
    times = [seconds(partial(frame, number)) for number in range(FRAMES)]
    if button:
        QTest.mouseRelease(canvas, button, pos=canvas.rect().center())
    row(what, float(np.percentile(times, 95)), "a frame, 95th percentile")


def _time_job(what: str, shown: Window, start: Callable[[], object], at_least: float = 0) -> None:
    """Until the workers are idle, with the longest wait between the ticks of a quick timer."""
    loop, timer, ticks, idle = QEventLoop(), QTimer(interval=2), [time.perf_counter()], [False]

    def tick() -> None:
        ticks.append(time.perf_counter())
        is_idle = shown.commands.is_idle and not any(worker.jobs for worker in shown.workers)
        idle.append(is_idle and ticks[-1] - ticks[0] > at_least)
        if all(idle[-3:]):
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    start()
    loop.exec()
    timer.stop()
    row(what, ticks[-1] - ticks[0], f"longest stall {1000 * np.diff(ticks).max():.0f} ms")


def _turn_wheel(canvas: Canvas, angle: int) -> None:
    at = QPointF(canvas.rect().center())
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(canvas, QWheelEvent(at, canvas.mapToGlobal(at), QPoint(), QPoint(0, angle), *keys, False))

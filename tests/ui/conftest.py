import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from PySide6.QtCore import QPointF, QSettings, QSizeF, Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from inpaint_gui.document.preferences import Preferences
from inpaint_gui.removals import Settings
from inpaint_gui.ui.window import Window
from support import photo

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
JOB_TIMEOUT_MS = 240_000  # The first fill compiles the kernels.


class Artist:
    """Drives the window with real mouse and key events."""

    def __init__(self, qtbot, settings, store_directory):
        self.qtbot = qtbot
        self.store_directory = store_directory
        self.window = None
        self.is_closed = False
        self.answers = deque()
        self.find_default_answer = lambda question: None  # used when `answers` is empty
        self.questions = []  # the text or title of every dialog so far
        self.unexpected_questions = []
        self._settings = settings
        self._dialogs_in_use = []
        self._dialog_timer = QTimer(interval=2)
        self._dialog_timer.timeout.connect(self._answer_dialog)
        self._dialog_timer.start()

    @property
    def canvas(self):
        return self.window.editor.canvas

    @property
    def document(self):
        return self.window.editor.document

    def at(self, x, y, canvas=None):
        canvas = canvas or self.canvas
        return canvas.viewport.transform(QSizeF(canvas.size())).map(QPointF(x, y)).toPoint()

    def colour_at(self, x, y, canvas=None):
        return self.shown(canvas).toImage().pixelColor(self.at(x, y, canvas)).getRgb()[:3]

    def shown(self, canvas=None):
        canvas = canvas or self.canvas
        self.qtbot.waitUntil(lambda: bool(canvas.grab()) and canvas.is_settled)
        return canvas.grab()

    @property
    def mask(self):
        return self.document.mask.values

    def open(self, *paths):
        self.window.open(*paths)
        self.wait()

    def remove(self, *points):
        self.drag(*points)
        self.press("Return")
        self.wait()

    def drag(self, *points, button=LEFT, canvas=None, holding=NO_KEYS):
        canvas = canvas or self.canvas
        places = [self.at(*point, canvas) for point in points]
        self.qtbot.mousePress(canvas, button, holding, places[0])
        for place in places[1:]:
            self.qtbot.mouseMove(canvas, place)
        self.qtbot.mouseRelease(canvas, button, holding, places[-1])

    def click(self, widget):
        self.qtbot.mouseClick(widget, LEFT)

    def press(self, keys):
        self.window.activateWindow()
        self.qtbot.waitUntil(self.window.isActiveWindow)
        self.qtbot.keySequence(self.window, keys)

    @property
    def is_idle(self):
        return self.window.commands.is_idle and not any(worker.jobs for worker in self.window.workers)

    @property
    def banner_text(self):
        banner = self.window.banner
        return banner.label.text() if banner.isVisible() else ""

    def wait(self):
        self.qtbot.waitUntil(lambda: self.is_idle, timeout=JOB_TIMEOUT_MS)
        QApplication.processEvents()  # for the layout
        assert not self.answers, "An expected dialog did not open."

    def press_all(self, *key_sequences):
        """Press the keys with no pause between them, and wait until their commands have ended."""
        for keys in key_sequences:
            self.press(keys)
        self.wait()

    def select_fast_model(self):
        """For tests that do not depend on the network's prediction."""
        self.window.preferences.set("added_models", ["smooth"])
        self.window.preferences.choose(Settings("smooth", "none"))

    def will_answer(self, *answers):
        """For each dialog that comes: the path to type, the button to click, or what to do with it."""
        self.answers.extend(answers)

    def start(self, *paths):
        self.window = Window(Preferences(self._settings), self.store_directory)
        with self.qtbot.waitActive(self.window):
            self.window.show()
        self.window.start(paths)
        self.wait()

    def restart(self, *paths):
        self.press("Ctrl+Q")
        self.qtbot.waitUntil(self.window.isHidden, timeout=JOB_TIMEOUT_MS)
        self.window.deleteLater()
        self.start(*paths)

    def close(self):
        self.answers.clear()
        if self.window.isVisible():
            self.window.commands.cancel()
            self.wait()
            if self.window.editor:
                self.document.history.setClean()
            self.window.close()
            self.wait()
        self.window.deleteLater()
        self._dialog_timer.stop()
        self.is_closed = True

    def _answer_dialog(self):
        dialog = QApplication.activeModalWidget()
        if dialog is None or dialog in self._dialogs_in_use:
            return
        text = dialog.text() if isinstance(dialog, QMessageBox) else dialog.windowTitle()
        self.questions.append(text)
        answer = self.answers.popleft() if self.answers else self.find_default_answer(text)
        if answer is None:
            self.unexpected_questions.append(text)
            dialog.reject()
            return
        self._dialogs_in_use.append(dialog)
        dialog.finished.connect(lambda: self._dialogs_in_use.remove(dialog))
        # A timer does not fire within its own slot, and the answer may open a further dialog.
        QTimer.singleShot(0, lambda: self._apply_answer(dialog, answer))

    def _apply_answer(self, dialog, answer):
        try:
            if callable(answer):
                answer(dialog)
            elif isinstance(dialog, QFileDialog):
                name = dialog.findChild(QLineEdit, "fileNameEdit")
                name.setText(str(answer))
                self.qtbot.keyClick(name, Qt.Key.Key_Return)
            else:
                self.click(next(button for button in dialog.buttons() if button.text().endswith(answer)))
        except Exception:
            dialog.reject()
            raise


@pytest.fixture
def store(tmp_path):
    return QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat)


@pytest.fixture
def create_driver(qtbot):
    """Return a function that starts a window. Each fails the test if it leaves a thread or asks unexpectedly."""
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    drivers = []

    def create(settings, store_directory):
        drivers.append(driver := Artist(qtbot, settings, store_directory))
        driver.start()
        return driver

    yield create
    for driver in drivers:
        if not driver.is_closed:
            driver.close()
    assert not [question for driver in drivers for question in driver.unexpected_questions]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith(("worker", "autosave"))]


@pytest.fixture
def newcomer(create_driver, store, tmp_path):
    return create_driver(store, tmp_path / "recovery")


@pytest.fixture
def window(newcomer):
    return newcomer.window


@pytest.fixture
def artist(newcomer, photo_file):
    newcomer.open(photo_file)
    newcomer.window.toolbar.set_diameter(30)
    QApplication.processEvents()
    return newcomer


@pytest.fixture
def driver(artist):
    artist.select_fast_model()
    return artist


@pytest.fixture
def image_paths(photo_file):
    """`photo_file` and the two images after it in its directory, which differ from it."""
    paths = [photo_file, photo_file.with_name("scan 2.png"), photo_file.with_name("scan 3.png")]
    for index, path in enumerate(paths[1:], 1):
        Image.fromarray(photo(240, 320, top=40 * index)).save(path)
    return paths


@pytest.fixture
def job_gate(newcomer, monkeypatch):
    """An event that every job waits for before its work. It is set, until the test clears it."""
    gate = threading.Event()
    gate.set()
    submit = ThreadPoolExecutor.submit

    def submit_gated(executor, work, *arguments, **options):
        def run():
            assert gate.wait(JOB_TIMEOUT_MS / 1000)
            return work(*arguments, **options)

        return (
            submit(executor, run)
            if executor._thread_name_prefix == "worker"
            else submit(executor, work, *arguments, **options)
        )

    monkeypatch.setattr(ThreadPoolExecutor, "submit", submit_gated)
    yield gate
    gate.set()

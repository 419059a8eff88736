"""Any sequence of keys and strokes, with random delays, against a model that runs each to its end before the next."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from PIL import Image
from PySide6.QtCore import QSettings, Qt

from inpaint_gui.ui import dialogs

IMAGE_COUNT = 3
CELL_SIZE = 60
OBJECT_COUNT = 6
OBJECT_COLOR = (255, 0, 255)
CENTERS = [(CELL_SIZE // 2 + CELL_SIZE * (index % 3), CELL_SIZE // 2 + CELL_SIZE * (index // 3)) for index in range(6)]
PAUSES_MS = st.sampled_from([0, 0, 0, 3, 15])  # between two of the user's commands
OBJECT_INDICES = st.integers(0, OBJECT_COUNT - 1)


@dataclass(frozen=True)
class State:
    """Objects are identified by their index in `CENTERS`."""

    masked: frozenset = frozenset()
    removals: tuple = ()  # a frozenset for each
    is_automatic: bool = False  # Remove on Release led to it

    @property
    def removed(self):
        return frozenset().union(*self.removals)


@dataclass
class History:
    states: list = field(default_factory=lambda: [State()])
    index: int = 0
    clean_index: int | None = 0

    @property
    def state(self):
        return self.states[self.index]

    def push_state(self, state):
        if self.clean_index is not None and self.clean_index > self.index:
            self.clean_index = None
        self.index += 1
        self.states[self.index :] = [state]

    def reopen(self):
        """Return the history after leaving the image and coming back."""
        is_clean = self.index == self.clean_index or not (self.state.masked or self.state.removals)
        return History([State(self.state.masked, self.state.removals)], 0, 0 if is_clean else None)


def find_objects(pixels):
    return {index for index, (x, y) in enumerate(CENTERS) if tuple(pixels[y, x]) == OBJECT_COLOR}


class WindowStateMachine(RuleBasedStateMachine):
    def __init__(self, create_driver, directory, job_delays):
        super().__init__()
        self.directory = directory
        self.job_delays = job_delays
        self.paths = [directory / f"{index}.png" for index in range(IMAGE_COUNT)]
        for index, path in enumerate(self.paths):
            pixels = np.full((2 * CELL_SIZE, 3 * CELL_SIZE, 3), (40 * index, 140, 60), np.uint8)
            for x, y in CENTERS:
                pixels[y - 4 : y + 4, x - 4 : x + 4] = OBJECT_COLOR
            Image.fromarray(pixels).save(path)
        (directory / "exports").mkdir()
        preferences = QSettings(str(directory / "settings.ini"), QSettings.Format.IniFormat)
        preferences.setValue("contiguous", True)
        self.driver = create_driver(preferences, directory / "store")
        self.driver.select_fast_model()
        self.driver.open(self.paths[0])
        self.driver.window.toolbar.set_diameter(24)
        self.histories = [History() for _ in self.paths]
        self.image_index = 0
        self.expected_exports = {}  # the image's index and its removed objects, by path
        self.is_on_release = False
        self.is_navigating = False

    @property
    def history(self):
        return self.histories[self.image_index]

    @initialize(delays_ms=st.lists(st.sampled_from([0, 4, 25]), min_size=1, max_size=5), removes_first=st.booleans())
    def configure(self, delays_ms, removes_first):
        self.job_delays["ms"] = cycle(delays_ms)
        self.removes_first = removes_first
        mask_answer = "Remove First" if removes_first else "Export Anyway"
        self.driver.find_default_answer = lambda question: (
            mask_answer if "is masked" in question else "Replace" if question.startswith("Replace") else None
        )

    @rule(tool=st.sampled_from("BMU"), index=OBJECT_INDICES, pause_ms=PAUSES_MS)
    def mask_object(self, tool, index, pause_ms):
        """With the brush, the rectangle, or selection by color, which is a job."""
        state = self.history.state
        if index in state.masked | state.removed:
            return
        self.wait_for_image()
        self.press_keys(tool, pause_ms)
        x, y = CENTERS[index]
        self.driver.drag(*([(x - 10, y - 10), (x + 10, y + 10)] if tool == "M" else [(x, y)]))
        self.history.push_state(State(state.masked | {index}, state.removals))
        if self.is_on_release:
            self.apply_removal(is_automatic=True)

    @rule(tool=st.sampled_from("BMU"), index=OBJECT_INDICES, pause_ms=PAUSES_MS)
    def mask_and_remove_object(self, tool, index, pause_ms):
        self.mask_object(tool, index, pause_ms)
        self.remove(pause_ms)

    @rule(index=OBJECT_INDICES, pause_ms=PAUSES_MS)
    def unmask_object(self, index, pause_ms):
        state = self.history.state
        if index in state.masked:
            self.wait_for_image()
            self.press_keys("M", pause_ms)
            x, y = CENTERS[index]
            self.driver.drag((x - 25, y - 25), (x + 25, y + 25), holding=Qt.KeyboardModifier.AltModifier)
            self.history.push_state(State(state.masked - {index}, state.removals))

    @rule(pause_ms=PAUSES_MS)
    def remove(self, pause_ms):
        self.press_keys("Return", pause_ms)
        self.apply_removal()

    @rule(pause_ms=PAUSES_MS)
    def toggle_remove_on_release(self, pause_ms):
        self.press_keys("A", pause_ms)
        self.is_on_release = not self.is_on_release

    @rule(pause_ms=PAUSES_MS)
    def clear_mask(self, pause_ms):
        self.press_keys("Ctrl+D", pause_ms)
        if self.history.state.masked:
            self.history.push_state(State(removals=self.history.state.removals))

    @rule(pause_ms=PAUSES_MS)
    def undo(self, pause_ms):
        self.press_keys("Ctrl+Z", pause_ms)
        history = self.history
        history.index = max(0, history.index - (2 if self.is_on_release and history.state.is_automatic else 1))

    @rule(pause_ms=PAUSES_MS)
    def redo(self, pause_ms):
        self.press_keys("Ctrl+Y", pause_ms)
        history = self.history
        is_pair = self.is_on_release and any(state.is_automatic for state in history.states[history.index + 2 :][:1])
        history.index = min(len(history.states) - 1, history.index + (2 if is_pair else 1))

    @rule(pause_ms=PAUSES_MS)
    def export(self, pause_ms):
        self.press_keys("Ctrl+E", pause_ms)
        self.apply_export(self.directory / "exports" / f"{self.image_index}-clean.png")

    @rule(pause_ms=PAUSES_MS)
    def export_and_go_on(self, pause_ms):
        self.press_keys("N", pause_ms)
        self.apply_export(self.directory / "clean" / f"{self.image_index}.png")
        self.apply_step(1)

    @rule(offset=st.sampled_from([1, -1]), pause_ms=PAUSES_MS)
    def step(self, offset, pause_ms):
        self.press_keys("PgDown" if offset > 0 else "PgUp", pause_ms)
        self.apply_step(offset)

    @rule()
    def quit_and_restart(self):
        self.driver.restart(self.paths[self.image_index])
        self.histories[self.image_index] = self.history.reopen()
        self.check_window()

    @rule()
    def check_window(self):
        driver = self.driver
        driver.wait()
        state = self.history.state
        assert not driver.banner_text and not driver.unexpected_questions
        assert driver.document.picture.path == self.paths[self.image_index]
        assert {index for index, (x, y) in enumerate(CENTERS) if driver.mask[y, x]} == state.masked
        assert find_objects(driver.document.pixels) == set(range(OBJECT_COUNT)) - state.removed
        assert len(driver.document.removals) == driver.window.panel.list.count() == len(state.removals)
        assert driver.window.isWindowModified() == (self.history.index != self.history.clean_index)
        assert set(self.directory.glob("*/*.png")) == self.expected_exports.keys()
        for path, (image_index, removed) in self.expected_exports.items():
            pixels = np.asarray(Image.open(path))
            assert pixels[0, 0, 0] == 40 * image_index and find_objects(pixels) == set(range(OBJECT_COUNT)) - removed

    def teardown(self):
        try:
            self.check_window()
            for index, path in enumerate(self.paths):
                self.driver.open(path)
                self.image_index = index
                self.histories[index] = self.history.reopen()
                self.check_window()
        finally:
            self.driver.close()

    def press_keys(self, keys, pause_ms):
        if pause_ms:
            self.driver.qtbot.wait(pause_ms)
        self.driver.press(keys)

    def wait_for_image(self):
        """A user paints only on an image that is visible."""
        if self.is_navigating:
            self.driver.wait()
            self.is_navigating = False

    def apply_removal(self, is_automatic=False):
        state = self.history.state
        if state.masked:
            self.history.push_state(State(removals=(*state.removals, state.masked), is_automatic=is_automatic))

    def apply_export(self, path):
        if self.removes_first:
            self.apply_removal()
        self.expected_exports[path] = self.image_index, self.history.state.removed
        if not self.history.state.masked:
            self.history.clean_index = self.history.index

    def apply_step(self, offset):
        if 0 <= self.image_index + offset < IMAGE_COUNT:
            self.histories[self.image_index] = self.history.reopen()
            self.image_index += offset
            self.is_navigating = True


def test_window_matches_the_sequential_model_despite_delays(create_driver, tmp_path_factory, monkeypatch):
    job_delays = {"ms": cycle([0])}
    submit = ThreadPoolExecutor.submit

    def submit_delayed(executor, work, *arguments):
        if not executor._thread_name_prefix.startswith(("worker", "autosave")):
            return submit(executor, work, *arguments)
        delay_ms = next(job_delays["ms"])
        return submit(executor, lambda: (time.sleep(delay_ms / 1000), work(*arguments))[1])

    monkeypatch.setattr(ThreadPoolExecutor, "submit", submit_delayed)
    monkeypatch.setattr(dialogs, "ask_to_save", lambda parent, title, path, kinds: path.parent / "exports" / path.name)
    run_state_machine_as_test(
        lambda: WindowStateMachine(create_driver, tmp_path_factory.mktemp("window"), job_delays),
        settings=settings(max_examples=12, stateful_step_count=25),
    )

"""Any sequence of edits, against a model that keeps whole copies of every state."""

from dataclasses import dataclass, replace

import imagecodecs
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from inpaint_gui import inpaint
from inpaint_gui.document import commands
from inpaint_gui.document.document import Document
from inpaint_gui.document.jobs import FillJob
from inpaint_gui.document.planes import FORBIDDEN, MASK
from inpaint_gui.document.strokes import Stroke
from inpaint_gui.document.worker import Worker
from inpaint_gui.files.projects import open_project, save_project
from inpaint_gui.removals import Settings
from support import disc, photo

SHAPE = 90, 560  # across two tiles
DABS = st.tuples(st.integers(0, SHAPE[0] - 1), st.integers(440, SHAPE[1] - 1), st.integers(3, 13))  # y, x, radius


@dataclass(frozen=True)
class State:
    planes: dict
    layers: tuple = ()  # each is its hole, whole pixels, and whether it is hidden


class DocumentStateMachine(RuleBasedStateMachine):
    def __init__(self, qtbot, directory):
        super().__init__()
        self.qtbot = qtbot
        self.folder = directory
        self.worker = Worker()
        self.worker.failed.connect(pytest.fail)

    @initialize(is_16_bit=st.booleans())
    def open_image(self, is_16_bit):
        pixels = photo(*SHAPE, 200)
        source = self.folder / "in.png"
        source.write_bytes(imagecodecs.png_encode(pixels * np.uint16(255) if is_16_bit else pixels))
        self.document = Document(open_project(source))
        self.original = self.document.pixels.copy()
        self.states, self.at = [State({name: np.zeros(SHAPE, bool) for name in (MASK, FORBIDDEN)})], 0

    def teardown(self):
        self.worker.close()

    @property
    def state(self):
        return self.states[self.at]

    def pixels(self):
        pixels = self.original.copy()
        for hole, filled, hidden in self.state.layers:
            pixels[hole & (not hidden)] = filled[hole & (not hidden)]
        return pixels

    def push(self, layers=None, **planes):
        if layers is not None or any((plane != self.state.planes[name]).any() for name, plane in planes.items()):
            state = State(self.state.planes | planes, self.state.layers if layers is None else tuple(layers))
            self.states[self.at + 1 :], self.at = [state], self.at + 1

    @rule(name=st.sampled_from([MASK, FORBIDDEN]), adds=st.booleans(), dab=DABS)
    def stroke(self, name, adds, dab):
        y, x, radius = dab
        Stroke(self.document, self.document.planes[name], (x + 0.5, y + 0.5), 2 * radius, adds).finish()
        self.push(**{name: np.where(disc(SHAPE, y, x, radius), adds, self.state.planes[name])})

    @rule()
    def clear(self):
        commands.clear_mask(self.document)
        self.push(mask=np.zeros(SHAPE, bool))

    def submit(self, seed, again=None):
        def keep(trial):
            commands.keep_removal(self.document, trial.removal, trial.replaced)

        self.worker.submit(FillJob("", self.document, Settings("smooth", seed=seed), keep, again))

    def expected(self, hole, seed, but=None):
        hidden = [one for index, (one, _, hidden) in enumerate(self.state.layers) if hidden and index != but]
        barred = np.any([*self.state.planes.values(), *hidden], axis=0)
        return hole, inpaint(self.pixels(), hole, "smooth", seed=seed, source=~barred), False

    @rule(dab=DABS)
    def paint_and_fill(self, dab):
        self.stroke(MASK, True, dab)
        self.fill()

    @rule()
    def fill(self):
        self.submit(0)
        if self.state.planes[MASK].any():
            self.push([*self.state.layers, self.expected(self.state.planes[MASK], 0)], mask=np.zeros(SHAPE, bool))

    @rule()
    def cancel(self):
        self.submit(0)
        self.worker.cancel()

    @rule(index=st.integers(0, 9), how=st.sampled_from(["hide", "delete", "again"]))
    def edit_history(self, index, how):
        if layers := list(self.state.layers):
            index %= len(layers)
            removal, (hole, filled, hidden) = self.document.removals[index], layers[index]
            if how == "hide":
                commands.hide_removal(self.document, removal, not hidden)
                layers[index] = hole, filled, not hidden
            elif how == "delete":
                commands.delete_removal(self.document, removal)
                del layers[index]
            else:
                self.submit(7, removal)
                layers[index] = self.expected(hole, 7, but=index)
            self.push(layers)

    @rule()
    def undo(self):
        self.document.history.undo()
        self.at = max(0, self.at - 1)

    @rule()
    def redo(self):
        self.document.history.redo()
        self.at = min(len(self.states) - 1, self.at + 1)

    @rule()
    def reopen(self):
        save_project(self.document.project(), self.folder / "work.ora", True)
        marks = [self.document.is_outdated(removal) for removal in self.document.removals]
        self.document = Document(open_project(self.folder / "work.ora"))
        assert [self.document.is_outdated(removal) for removal in self.document.removals] == marks
        self.states, self.at = [replace(self.state)], 0

    @invariant()
    def check(self):
        self.qtbot.waitUntil(lambda: not self.worker.jobs, timeout=240_000)
        assert np.array_equal(self.document.pixels, self.pixels())
        assert [removal.hidden for removal in self.document.removals] == [layer[2] for layer in self.state.layers]
        for name, plane in self.state.planes.items():
            assert np.array_equal(self.document.planes[name].values, plane)
            assert self.document.planes[name].count == plane.sum()


def test_document_matches_the_model_after_any_sequence_of_edits(qtbot, tmp_path_factory):
    run_state_machine_as_test(
        lambda: DocumentStateMachine(qtbot, tmp_path_factory.mktemp("model")),
        settings=settings(max_examples=10, stateful_step_count=30),
    )

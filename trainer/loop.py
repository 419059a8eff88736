"""The training loop."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import torch

from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.errors import InpaintError
from inpaint_trainer.batches import create_batch_source
from inpaint_trainer.directories import Manifest, lock_directory
from inpaint_trainer.journal import STEPS_PER_POINT, Journal
from inpaint_trainer.learner import Acceleration, Learner
from inpaint_trainer.photos import find_training_photos
from inpaint_trainer.presets import FeaturePreset, Preset
from inpaint_trainer.runs import Run
from inpaint_trainer.schedules import Phase, Position, Schedule
from inpaint_trainer.team import Team
from inpaint_trainer.validation import Validation
from inpaint_trainer.workers import STOP_SIGNALS


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Where a run reads and writes, and how it uses the machine."""

    data: Path
    out: Path
    val: Path | None = None
    workers: int = 0
    save_seconds: float = 120.0
    acceleration: Acceleration = field(default_factory=Acceleration)
    should_skip_pretraining: bool = False  # applies to a new run


def train(preset: Preset, setup: Setup, team: Team, start: Network | None = None) -> bool:
    """Train, or resume what `setup.out` holds. Returns whether the run reached its end."""
    with lock_directory(setup.out) if team.leads else nullcontext():
        return TrainingLoop(preset, setup, team, start).run_phases()


def create_network(preset: Preset, start: Network | None) -> Network:
    """Return the preset's network with seeded weights, or with those of `start`, which may have more tensors."""
    torch.manual_seed(preset.seed)
    network = ARCHITECTURES[preset.architecture](preset.shape)
    if start:
        initial_weights = start.state_dict()
        network.load_state_dict({name: initial_weights[name] for name in network.state_dict()})
    return network


class TrainingLoop:
    """One run, from its saved state if it has one. The constructor checks every input, and writes nothing."""

    def __init__(self, preset: Preset, setup: Setup, team: Team, start: Network | None) -> None:
        self._preset = preset
        self._setup = setup
        self._team = team
        self._run = Run(setup.out)
        saved = self._run.resume(preset)
        self._photos, self._held_out = find_training_photos(setup.data, setup.val, preset.photo_side)
        self._manifest = Manifest.from_inputs(self._photos, self._held_out, start)
        self._manifest.check_directory(setup.out)

        self._learner = Learner(create_network(preset, start), preset, team, setup.acceleration)
        self._position = Position(main_start_step=0 if setup.should_skip_pretraining else None)
        if saved:
            tensors, self._position = saved
            self._learner.restore(tensors)
        if len(set(map(abs, team.greatest(self._position.step, -self._position.step)))) > 1:
            raise InpaintError(f"The machines see different runs in {setup.out}: put it on a disk that they share.")

        side = self._learner.network.side
        self._schedule = Schedule(preset, side, self._position)
        self._batch_source = create_batch_source(self._photos, preset, side, team, setup.workers)
        self._get_validation = cache(lambda side: Validation(self._held_out, preset, side, team.device))

    def run_phases(self) -> bool:
        """Return whether the run reached its end, and was not stopped by a signal."""
        position = self._position
        if self._team.leads:
            self._manifest.write_if_missing(self._setup.out)
            if not self._run.state_path.exists():  # before any weights, since weights with no state are refused
                self._run.save(self._learner.state(), position, self._preset)
        journal = Journal(self._setup.out, position.step, self._get_progress(), self._team.leads)
        with journal, _stop_requests() as stop:
            counts = f"{len(self._photos)} pictures, {len(self._held_out)} held out"
            journal.say(f"{counts}, on {self._team.device}, from step {position.step}.")
            is_stopping = False
            while self._get_progress() < 1 and not is_stopping:
                phase = self._schedule.plan_step(self._get_progress()).phase
                if position.best_psnr is None:  # a fine-tuning run that only gets worse keeps its start as the best
                    self._validate_and_save(phase, journal)
                is_stopping = self._run_phase(phase, journal, stop)
        return self._get_progress() >= 1

    def _run_phase(self, phase: Phase, journal: Journal, stop: threading.Event) -> bool:
        """Step until `phase` or the run ends, or `stop` is set in any process, and save. Return whether it was set."""
        position = self._position
        team = self._team
        journal.record_phase(phase)
        plan = self._schedule.plan_step(self._get_progress())
        saved_seconds = position.seconds
        previous_time = None  # the first step may compile for minutes, which is not training time
        with closing(self._batch_source.iterate_batches(position.samples, phase)) as batches:
            while True:
                terms = self._learner.step(next(batches), plan)
                position.step += 1
                position.samples += phase.batch_size * team.size
                current_time = time.monotonic()
                elapsed_seconds = 0 if previous_time is None else current_time - previous_time
                previous_time = current_time
                position.seconds, is_stopping = team.greatest(position.seconds + elapsed_seconds, stop.is_set())
                progress = self._get_progress()
                journal.record_step(terms, position.step, progress)
                plan = self._schedule.plan_step(progress)
                is_last_step = is_stopping or progress >= 1 or plan.phase != phase
                if is_last_step or position.seconds - saved_seconds >= self._setup.save_seconds:
                    self._check_gradients()
                    self._validate_and_save(phase, journal)
                    saved_seconds = position.seconds
                    previous_time = time.monotonic()
                elif team.device.type == "cpu" or position.step % STEPS_PER_POINT == 0:
                    self._check_gradients()  # makes a GPU wait, which the journal has just done
                if is_last_step:
                    return bool(is_stopping)

    def _get_progress(self) -> float:
        preset = self._preset
        if preset.steps:
            return self._position.step / preset.steps
        if preset.minutes:
            return self._position.seconds / 60 / preset.minutes
        return self._position.samples / (preset.epochs * len(self._photos))

    def _check_gradients(self) -> None:
        if self._learner.has_diverged():
            raise self._create_divergence_error()

    def _validate_and_save(self, phase: Phase, journal: Journal) -> None:
        if not self._team.leads:
            return
        position = self._position
        figures, sheet = self._get_validation(phase.side)(self._learner.average)
        if not (math.isfinite(figures["PSNR"]) and self._learner.has_finite_weights()):
            raise self._create_divergence_error()
        if self._is_best(figures["PSNR"], phase):
            position.best_psnr = figures["PSNR"]
            position.best_is_adversarial = phase.is_adversarial
            self._run.keep_best(self._learner.average)
        self._run.save(self._learner.state(), position, self._preset)
        journal.record_validation(figures, sheet, position.step)

    def _is_best(self, psnr: float, phase: Phase) -> bool:
        position = self._position
        if isinstance(self._preset, FeaturePreset):
            return True  # its losses trade PSNR for sharpness throughout, so PSNR would select a blur
        # An adversarial phase makes the same trade, so its weights compete only with each other.
        has_phase_changed = position.best_is_adversarial != phase.is_adversarial
        return position.best_psnr is None or psnr >= position.best_psnr or has_phase_changed

    def _create_divergence_error(self) -> InpaintError:
        return InpaintError(
            f"The loss stopped being finite by step {self._position.step}, and {self._setup.out} keeps the last good "
            f"state: start a new run with --init {self._run.best_path} and a lower --learning-rate."
        )


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns Ctrl-C and a polite kill into a flag, so that the step in hand ends and is saved."""
    stop = threading.Event()
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in STOP_SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)

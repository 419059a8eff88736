"""The phases of a run, and the hyperparameters of each step."""

from dataclasses import dataclass
from typing import NamedTuple

from inpaint_trainer.presets import FeaturePreset, PixelPreset, Preset

LINEAR_WARMUP_FRACTION = 0.02  # of the run
MIN_DISCRIMINATOR_RATE_SCALE = 0.3  # the discriminator keeps adapting while the network's learning rate decays


@dataclass
class Position:
    """How far a run has come. Its fields are stored in the run's state."""

    step: int = 0
    samples: int = 0
    seconds: float = 0.0
    best_psnr: float | None = None
    best_is_adversarial: bool = False
    main_start_step: int | None = None  # where a FeaturePreset's pretraining ended, or None until then
    main_start_progress: float = 0.0


class Phase(NamedTuple):
    """The values that are constants of a compiled or captured step."""

    side: int
    batch_size: int
    momentum: float
    is_pretraining: bool
    is_adversarial: bool


class StepPlan(NamedTuple):
    phase: Phase
    step: int
    schedule_step: int  # counted from the start of the current learning rate schedule
    learning_rate: float
    discriminator_learning_rate: float
    ema_decay: float


class Decay(NamedTuple):
    """A learning rate that falls linearly to `final_scale` times its peak in the last `fraction` of a phase."""

    fraction: float
    final_scale: float

    def compute_scale(self, phase_progress: float) -> float:
        remaining = min(1, (1 - phase_progress) / self.fraction)
        return self.final_scale + (1 - self.final_scale) * remaining


PRETRAINING_DECAY = Decay(fraction=0.5, final_scale=0.4)
MAIN_DECAY = Decay(fraction=0.7, final_scale=0.03)


@dataclass(frozen=True)
class Schedule:
    """Plans the step at `position`, where it also records the end of pretraining, so that no run returns to it."""

    preset: Preset
    side: int
    position: Position

    def plan_step(self, progress: float) -> StepPlan:
        """Return the next step's plan. `progress` is the fraction of the run that is complete."""
        if isinstance(self.preset, FeaturePreset):
            return self._plan_feature_step(self.preset, progress)
        assert isinstance(self.preset, PixelPreset)
        return self._plan_pixel_step(self.preset, progress)

    def _plan_pixel_step(self, preset: PixelPreset, progress: float) -> StepPlan:
        is_adversarial = preset.adversarial_weight > 0 and progress >= preset.adversarial_from
        phase = Phase(self.side, preset.batch_size, preset.momentum, False, is_adversarial)
        scale = 1 if preset.schedule == "constant" else min(0.05 + progress / LINEAR_WARMUP_FRACTION, 1 - progress)
        return self._create_plan(phase, self.position.step, preset.learning_rate * scale, discriminator_scale=1)

    def _plan_feature_step(self, preset: FeaturePreset, progress: float) -> StepPlan:
        position = self.position
        if position.main_start_step is None and preset.pretrain_fraction <= progress < 1:
            position.main_start_step = position.step
            position.main_start_progress = progress
        if position.main_start_step is None:
            phase = Phase(self.side // 2, preset.pretrain_batch_size, preset.pretrain_momentum, True, False)
            schedule_step = position.step
            peak_rate = preset.pretrain_learning_rate
            scale = PRETRAINING_DECAY.compute_scale(progress / preset.pretrain_fraction)
        else:
            phase = Phase(self.side, preset.batch_size, preset.momentum, False, preset.adversarial_weight > 0)
            schedule_step = position.step - position.main_start_step
            peak_rate = preset.learning_rate
            phase_length = 1 - position.main_start_progress
            scale = MAIN_DECAY.compute_scale((progress - position.main_start_progress) / phase_length)
        scale *= min(1, (schedule_step + 1) / preset.warmup_steps)
        return self._create_plan(phase, schedule_step, peak_rate * scale, max(scale, MIN_DISCRIMINATOR_RATE_SCALE))

    def _create_plan(
        self, phase: Phase, schedule_step: int, learning_rate: float, discriminator_scale: float
    ) -> StepPlan:
        discriminator_rate = self.preset.discriminator_learning_rate * discriminator_scale
        # The decay starts at 0, so that the average of a short phase does not keep its initial weights.
        ema_decay = min(self.preset.average_decay, schedule_step / (schedule_step + 9))
        return StepPlan(phase, self.position.step, schedule_step, learning_rate, discriminator_rate, ema_decay)

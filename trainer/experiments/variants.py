"""The networks that the experiments compare, and their training."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import torch
from tqdm import trange

from inpaint_gui.engine.checkpoints import encode_checkpoint, load_checkpoint
from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.atomic import write_file
from inpaint_trainer.batches import BatchSource, create_batch_source
from inpaint_trainer.learner import Acceleration, Learner
from inpaint_trainer.photos import PhotoSet
from inpaint_trainer.presets import FeaturePreset, Preset
from inpaint_trainer.schedules import Position, Schedule
from inpaint_trainer.team import Team


@dataclass(frozen=True)
class Variant:
    family: str  # its members train on the same batches
    label: str
    preset: Preset

    @property
    def name(self) -> str:
        return f"{self.family}-{self.label}"


@dataclass(frozen=True)
class Laboratory:
    """Trains variants for equal steps, and keeps them in a folder so that experiments share them."""

    folder: Path
    photos: PhotoSet
    steps: int
    team: Team

    def path(self, variant: Variant, seed: int) -> Path:
        return self.folder / f"{variant.name}-{self.steps}-steps-seed-{seed}.safetensors"

    def network(self, variant: Variant, seed: int) -> Network:
        network = ARCHITECTURES[variant.preset.architecture](variant.preset.shape)
        # Release 0.1.0 wrote the shift ablations under the architecture name of their base network.
        network.load_state_dict(load_checkpoint(self.path(variant, seed)).state_dict())
        return network.requires_grad_(False).eval().to(self.team.device)

    def train_missing(self, variants: Iterable[Variant], seed: int) -> None:
        families = defaultdict(list)
        for variant in dict.fromkeys(variants):
            if not self.path(variant, seed).exists():
                families[variant.family].append(variant)
        for family in families.values():
            self._train_family(family, seed)

    def _train_family(self, variants: list[Variant], seed: int) -> None:
        preset = replace(variants[0].preset, seed=seed)
        source = create_batch_source(self.photos, preset, preset.shape.side, self.team, self.team.spare_cores)
        # Small networks train side by side, so that each batch is made once. Large ones need the device's memory.
        is_large = isinstance(preset, FeaturePreset)
        for group in batched(variants, 1 if is_large else len(variants), strict=True):
            self._train_together(group, seed, source, Acceleration(should_use_cuda_graph=is_large))
        if failed := [variant.name for variant in variants if not self.path(variant, seed).exists()]:
            raise InpaintError(f"The loss of {', '.join(failed)} stopped being finite: try other --seeds.")

    def _train_together(
        self, variants: Sequence[Variant], seed: int, source: BatchSource, acceleration: Acceleration
    ) -> None:
        learners = [self._create_learner(variant, seed, acceleration) for variant in variants]
        position = Position()
        schedules = [Schedule(learner.preset, learner.network.side, position) for learner in learners]
        description = f"{variants[0].family} × {len(variants)}, seed {seed}"
        with closing(source.iterate_batches(0, schedules[0].plan_step(0).phase)) as stream:
            for step in trange(self.steps, desc=description, mininterval=1):
                position.step = step
                batch = next(stream)
                for learner, schedule in zip(learners, schedules, strict=True):
                    learner.step(batch, schedule.plan_step(step / self.steps))
        for variant, learner in zip(variants, learners, strict=True):
            if not learner.has_diverged() and learner.has_finite_weights():
                write_file(self.path(variant, seed), encode_checkpoint(learner.average, torch.float16))

    def _create_learner(self, variant: Variant, seed: int, acceleration: Acceleration) -> Learner:
        torch.manual_seed(seed)
        preset = replace(variant.preset, seed=seed)
        return Learner(ARCHITECTURES[preset.architecture](preset.shape), preset, self.team, acceleration)

"""The recipe of the 256 px networks, at a reduced size."""

from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from trainer_support import same, words

from inpaint_gui import inpaint
from inpaint_gui.engine.checkpoints import load_checkpoint
from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.networks.transformer import TransformerConfig
from inpaint_trainer import banks, objective
from inpaint_trainer.batches import DeviceBatchSource
from inpaint_trainer.cli import main
from inpaint_trainer.data import Sample
from inpaint_trainer.learner import Acceleration, Learner
from inpaint_trainer.loop import create_network
from inpaint_trainer.photos import find_photos
from inpaint_trainer.presets import LARGE_CE, LARGE_SHIFT_NET, PRESETS
from inpaint_trainer.schedules import Position, Schedule
from inpaint_trainer.team import Team
from support import disc, photo

SHIFT_NET_NAME, CE_NAME = (
    next(name for name in PRESETS if PRESETS[name] is preset) for preset in (LARGE_SHIFT_NET, LARGE_CE)
)
SIZE_OPTIONS = "--side 32 --widths 8 40 40 64 --bottleneck-blocks 1"
BATCH_OPTIONS = "--photo-side 48 --batch-size 2 --pretrain-batch-size 3"
PRESET = replace(
    LARGE_SHIFT_NET, shape=TransformerConfig(32, (8, 40, 40, 64), 1), photo_side=48, batch_size=2, pretrain_batch_size=3
)


def plan_step(preset, step, progress):
    position = Position(step=step, main_start_step=0 if progress >= preset.pretrain_fraction else None)
    return Schedule(preset, preset.shape.side, position).plan_step(progress)


def load_batches(photos, preset, phase, first_index=0, batch_count=1, team=None, max_resident_bytes=0):
    source = DeviceBatchSource(photos, preset, preset.shape.side, team or Team(CPU), 0, max_resident_bytes)
    with closing(source.iterate_batches(first_index, phase)) as batches:
        return list(islice(batches, batch_count))


def create_learner(preset, acceleration=None):
    return Learner(create_network(preset, None), preset, Team(CPU), acceleration)


@pytest.fixture(scope="module")
def photos(photo_folder):
    return find_photos(photo_folder, 48)


@pytest.fixture(scope="module")
def batch(photos):
    return load_batches(photos, PRESET, plan_step(PRESET, 0, 0.5).phase)[0]


def test_train_runs_all_phases_then_initializes_ce_without_pretraining(photo_folder, tmp_path, capsys):
    image, mask = photo(100, 140), disc((100, 140), 50, 60, 20)
    checkpoints = {name: tmp_path / f"{name}.safetensors" for name in (SHIFT_NET_NAME, CE_NAME)}
    for name, options in ((SHIFT_NET_NAME, SIZE_OPTIONS), (CE_NAME, f"--init {checkpoints[SHIFT_NET_NAME]}")):
        assert main(words(name, photo_folder, tmp_path / name, f"{options} {BATCH_OPTIONS} --steps 3")) == 0
        output = capsys.readouterr().out
        assert ("Pretraining at 16 px, in batches of 3." in output) == (name == SHIFT_NET_NAME)
        assert "Adversarial training at 32 px, in batches of 2." in output
        tags = EventAccumulator(str(tmp_path / name)).Reload().Tags()["scalars"]
        assert {"loss/structural", "loss/dino", "loss/discriminator_dino", "weight/adversarial"} <= set(tags)
        assert ("loss/guidance" in tags) == (name == SHIFT_NET_NAME)
        assert main(["export", str(tmp_path / name), "-o", str(checkpoints[name]), "--precision", "int8"]) == 0
        assert torch.int8 in {tensor.dtype for tensor in load_file(checkpoints[name]).values()}
        result = inpaint(image, mask, checkpoints[name], "none")
        assert np.array_equal(result[~mask], image[~mask])
        assert np.array_equal(result, inpaint(image * ~mask[..., None], mask, checkpoints[name], "none"))
    shift_net, ce = (load_checkpoint(path) for path in checkpoints.values())
    assert (shift_net.architecture, ce.architecture) == ("shiftnet-transformer", "ce-transformer")
    assert torch.allclose(ce.stem[0].weight, shift_net.stem[0].weight, atol=1e-3)


def test_train_resumes_both_phases_to_same_state(photo_folder, tmp_path, monkeypatch):
    options = f"{SIZE_OPTIONS} {BATCH_OPTIONS} --steps 5 --pretrain-fraction 0.4 --save-seconds 0"
    options += " --adversarial-warmup-steps 1"
    assert main(words(SHIFT_NET_NAME, photo_folder, tmp_path / "unbroken", options)) == 0
    step, interrupted_steps = Learner.step, [1, 3]

    def interrupt_step(learner, batch, plan):
        if plan.step in interrupted_steps:
            interrupted_steps.remove(plan.step)
            raise KeyboardInterrupt
        return step(learner, batch, plan)

    monkeypatch.setattr(Learner, "step", interrupt_step)
    statuses = [main(words(SHIFT_NET_NAME, photo_folder, tmp_path / "resumed", options)) for _ in range(3)]
    assert statuses == [130, 130, 0]
    assert same(*(load_file(tmp_path / run / "state.safetensors") for run in ("resumed", "unbroken")))


def test_schedule_restarts_after_pretraining_and_never_returns_to_it():
    position = Position()
    schedule = Schedule(LARGE_SHIFT_NET, 256, position)
    plans = []
    for position.step in range(10_000):
        plans.append(schedule.plan_step(position.step / 10_000))
    assert [plan.phase.side for plan in plans] == [128] * 1500 + [256] * 8500
    rates = [plans[step].learning_rate for step in (0, 500, 1499, 1500, 3000, 9999)]
    assert rates == pytest.approx([0.002 / 200, 0.002, 0.0008, 0.001 / 200, 0.001, 0.00003], rel=0.01)
    assert plans[1500].ema_decay == 0
    assert schedule.plan_step(0.01).phase == plans[-1].phase, "a run that is resumed with 100 times its length"


def test_device_batches_depend_only_on_seed_and_index(photos, monkeypatch):
    monkeypatch.setattr(banks, "MASK_COUNT", 40)
    monkeypatch.setattr(banks, "SYNTHETIC_IMAGE_COUNT", 20)
    preset = replace(PRESET, generated_share=0.5)
    phase = plan_step(preset, 0, 0).phase
    expected = load_batches(photos, preset, phase, batch_count=8)
    resident = load_batches(photos, preset, phase, batch_count=8, max_resident_bytes=10**9)
    resumed = load_batches(photos, preset, phase, first_index=9, batch_count=5)
    second_process = load_batches(photos, preset, phase, batch_count=4, team=Team(CPU, 1, 2))
    torch.testing.assert_close(
        [resident, resumed, second_process], [expected, expected[3:], expected[1::2]], rtol=0, atol=0
    )
    assert not torch.equal(load_batches(photos, replace(preset, seed=1), phase)[0].crop, expected[0].crop)
    crop, hole, unknown = map(torch.cat, zip(*expected, strict=True))
    assert crop.shape == (24, 3, 16, 16) and 0 <= crop.min() < crop.max() <= 1
    assert hole.flatten(1).any(1).all() and (unknown >= hole).all() and (unknown > hole).any()


def test_adversarial_weight_sets_gradient_norm_ratio(batch):
    preset = replace(PRESET, adversarial_warmup_steps=1)
    learner = create_learner(preset)
    for step in range(1, 6):  # an untrained discriminator's gradient is so small that the ratio would be clamped
        learner.step(batch, plan_step(preset, step, 0.5)._replace(discriminator_learning_rate=0.003))
    for _ in range(20):  # converges the power iteration
        learner.modules["critic"].normalize_weights()
    plan = plan_step(preset, 0, 0.5)
    torch.manual_seed(0)
    learner._objective.prepare_step(batch, plan)
    learner._objective.prepare_step(batch, plan._replace(schedule_step=1))
    torch.manual_seed(0)
    loss, terms, _ = learner._objective.compute_losses(batch, plan.phase, is_compiled=False)
    adversarial_loss = terms["weight/adversarial"] * terms["adversarial"]
    weight = learner.network.decoder[0].conv1.weight
    (adversarial,) = torch.autograd.grad(adversarial_loss, weight, retain_graph=True)
    (total,) = torch.autograd.grad(loss, weight)
    assert (adversarial.norm() / (total - adversarial).norm()).item() == pytest.approx(0.8, rel=0.05)


def test_step_lowers_network_and_discriminator_losses(batch):
    preset = replace(PRESET, warmup_steps=1, learning_rate=0.003)
    learner = create_learner(preset)
    first, *_, last = (learner.step(batch, plan_step(preset, step, 0.2)) for step in range(15))
    for name in ("pixel", "guidance", "discriminator_conv3_1", "discriminator_dino"):
        assert last[name] < 0.95 * first[name], name


def test_step_survives_isolated_nonfinite_gradients(batch):
    preset = replace(PRESET, adversarial_weight=0.0, dino_weight=0.0)
    learner = create_learner(preset)
    plan = plan_step(preset, 0, 0.5)
    nonfinite_batch = batch._replace(crop=batch.crop * torch.nan)
    for step_batch in [nonfinite_batch, batch] + [nonfinite_batch] * 10:
        learner.step(step_batch, plan)
    assert learner.has_finite_weights() and not learner.has_diverged()
    learner.step(nonfinite_batch, plan)
    assert learner.has_diverged()


class OperationRecorder(TorchDispatchMode):
    """Records what a CUDA graph would fix: each operation, its scalars, and the tensors that it does not create."""

    def __init__(self):
        super().__init__()
        self.operations = []
        self._created = {}  # keeps each storage alive, so that no address is reused

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        inputs = [self._describe_input(value) for value in tree_leaves((args, kwargs))]
        self.operations.append((function, inputs))
        result = function(*args, **kwargs or {})
        for value in tree_leaves(result):
            if isinstance(value, torch.Tensor) and value.untyped_storage().data_ptr() not in inputs:
                self._created[value.untyped_storage().data_ptr()] = value
        return result

    def _describe_input(self, value):
        if not isinstance(value, torch.Tensor):
            return repr(value) if not isinstance(value, torch.ScriptObject) else None
        address = value.untyped_storage().data_ptr()
        return value.shape if address in self._created else address


@pytest.mark.parametrize("progress", [0.01, 0.5])
def test_step_is_replayable_as_a_graph(photos, monkeypatch, progress):
    learner = create_learner(PRESET)
    plans = [plan_step(PRESET, step, progress + step / 1000) for step in (0, 7, 100)]
    batches = load_batches(photos, PRESET, plans[0].phase, batch_count=3)
    static_batch = Sample(*(part.clone() for part in batches[0]))
    run_step, recordings = learner._run_step, []

    def record_step(*args, **kwargs):
        with OperationRecorder() as recorder:
            terms = run_step(*args, **kwargs)
        recordings.append(recorder.operations)
        return terms

    monkeypatch.setattr(learner, "_run_step", record_step)
    for batch, plan in zip(batches, plans, strict=True):
        torch._foreach_copy_(static_batch, batch)
        learner.step(static_batch, plan)
    assert recordings[1] == recordings[2]
    host_dependent_tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    functions = {function for function, _ in recordings[1]}
    assert not {function for function in functions if host_dependent_tags & set(function.tags)}
    assert torch.ops.aten.lift_fresh.default not in functions, "a tensor made from host data"


def test_step_runs_uncompiled_when_compilation_fails(batch, monkeypatch, capsys):
    def fail_compilation(graph, inputs):
        raise RuntimeError("no compiler")

    preset = replace(PRESET, adversarial_weight=0.0, dino_weight=0.0)
    compile_function = torch.compile
    monkeypatch.setattr(
        objective.torch,
        "compile",
        lambda stage, dynamic: compile_function(stage, backend=fail_compilation, fullgraph=True),
    )
    learners = [create_learner(preset, Acceleration(should_compile)) for should_compile in (False, True)]
    for learner in learners:
        learner.step(batch, plan_step(preset, 0, 0.5))
    assert "runs uncompiled: backend='fail_compilation' raised" in capsys.readouterr().out
    assert same(*(learner.state() for learner in learners))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("should_compile", [False, True])
def test_cuda_graph_matches_eager_steps(photos, should_compile):
    team = Team(torch.device("cuda"))
    preset = replace(PRESET, warmup_steps=8)
    plans = [plan_step(preset, step, 0.5) for step in range(8)]
    batches = load_batches(photos, preset, plans[0].phase, batch_count=8, team=team)
    histories = []
    for acceleration in (Acceleration(), Acceleration(should_compile, should_use_cuda_graph=True)):
        learner = Learner(create_network(preset, None), preset, team, acceleration)
        histories.append([learner.step(batch, plan)["pixel"] for batch, plan in zip(batches, plans, strict=True)])
    torch.testing.assert_close(*histories, rtol=0.1, atol=0)

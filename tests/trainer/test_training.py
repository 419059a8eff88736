import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from trainer_support import TINY, same, words

from inpaint_gui import inpaint
from inpaint_gui.engine.checkpoints import load_checkpoint
from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.models import load_network
from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_trainer.cli import main
from inpaint_trainer.data import Samples
from inpaint_trainer.learner import Learner
from inpaint_trainer.photos import find_photos
from inpaint_trainer.presets import PRESETS
from inpaint_trainer.schedules import Position, Schedule
from inpaint_trainer.team import Team
from support import disc, photo

SMALL = {
    "shiftnet": TINY,
    "ce": TINY,
    "shiftnet-paper": "--width 2",
    "ce-paper": "--width 4 --bottleneck 16 --batch-size 2",
}


def logged(run):
    return EventAccumulator(str(run)).Reload()


@pytest.mark.parametrize(
    ("preset", "terms"),
    [
        ("shiftnet", "pixel guidance"),
        ("ce", "pixel structural"),
        ("shiftnet-paper", "pixel guidance adversarial discriminator"),
        ("ce-paper", "pixel structural adversarial discriminator"),
    ],
)
def test_each_preset_goes_from_training_to_a_fill(photo_folder, tmp_path, preset, terms):
    steps = 2 if preset == "shiftnet-paper" else 6
    assert main(words(preset, photo_folder, tmp_path, f"{SMALL[preset]} --steps {steps}")) == 0
    model = tmp_path / "model.safetensors"
    assert main(["export", str(tmp_path), "-o", str(model)]) == 0
    tags = logged(tmp_path).Tags()
    assert {tag for tag in tags["scalars"] if tag.startswith("loss")} == {f"loss/{term}" for term in terms.split()}
    assert "validation/PSNR" in tags["scalars"] and tags["images"]
    assert load_checkpoint(model).architecture == preset
    image, mask = photo(100, 300), disc((100, 300), 10, 40, 30) | np.eye(100, 300, 150, dtype=bool)
    result = inpaint(image, mask, model, "none")
    assert np.array_equal(result[~mask], image[~mask])
    assert np.array_equal(result, inpaint(image * ~mask[..., None], mask, model, "none"))


@pytest.mark.parametrize("name", SMALL)
def test_each_network_learns_and_makes_no_tensor_on_the_default_device(photo_folder, name):
    preset = replace(PRESETS[name], structural_share=0.5, adversarial_weight=0.0, schedule="constant")
    small = {"width": 8} if "paper" in name else {"side": 32, "widths": (16,) * 4}
    torch.manual_seed(0)
    network = ARCHITECTURES[preset.architecture](replace(preset.shape, **small))
    samples = Samples(find_photos(photo_folder, 350), preset, network.side)
    batch, learner = samples.batch([0, 1]), Learner(network, preset, Team(CPU))
    plan = Schedule(preset, network.side, Position()).plan_step(0)
    history = [learner.step(batch, plan)["pixel"] for _ in range(60)]
    with torch.device("meta"):
        history.append(learner.step(batch, plan)["pixel"])
    assert history[-1] < 0.8 * history[0]


def test_the_adversarial_phase_takes_the_last_ten_of_sixty_epochs():
    schedule = Schedule(PRESETS["ce-paper"], 128, Position())
    assert [schedule.plan_step(epoch / 60).phase.is_adversarial for epoch in range(60)] == [False] * 50 + [True] * 10


def test_two_processes_train_as_one_with_twice_the_batch(photo_folder, tmp_path):
    options = (
        f"{TINY} --steps 4 --optimiser adam --adversarial-weight 0.01 --adversarial-from 0.5 --discriminator light"
    )
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    launcher += ["--local-addr", "127.0.0.1", "-m", "inpaint_trainer"]
    subprocess.run([*launcher, *words("shiftnet", photo_folder, tmp_path / "two", options)], check=True, timeout=300)
    for run, batch in (("one", 4), ("half", 2)):
        assert main(words("shiftnet", photo_folder, tmp_path / run, f"{options} --batch-size {batch}")) == 0
    two, one, half = (
        load_file(tmp_path / run / "state.safetensors")["network.head.1.weight"] for run in ("two", "one", "half")
    )
    assert (two - one).abs().mean() < 0.1 * (two - half).abs().mean()


def test_export_takes_the_best_validated_weights_and_not_the_last(photo_folder, tmp_path):
    options = "--init shiftnet --steps 2 --batch-size 2 --learning-rate 0.05 --schedule constant"
    assert main(words("shiftnet", photo_folder, tmp_path, options)) == 0
    first, last = (point.value for point in logged(tmp_path).Scalars("validation/PSNR"))
    assert last < first
    model = tmp_path / "model.safetensors"
    assert main(["export", str(tmp_path), "-o", str(model)]) == 0
    assert same(load_checkpoint(model).state_dict(), load_network("shiftnet").state_dict())


def test_a_run_in_minutes_ends_by_itself(photo_folder, tmp_path):
    assert main(words("shiftnet", photo_folder, tmp_path, f"{TINY} --minutes 0.005 --workers 1")) == 0
    assert logged(tmp_path).Scalars("validation/PSNR")[-1].step > 0


@pytest.mark.parametrize(
    ("preset", "options", "cause"),
    [
        ("ce", "--data nowhere", "nowhere is not a folder"),
        ("ce", "--init shiftnet", "is a shiftnet model"),
        ("ce", "--init ce --side 128", "another size"),
        ("ce", "--widths 8 8", "one number for each width"),
        ("ce", "--vgg nowhere", "does not hold VGG-16"),
        ("ce", "--guidance-weight 1", "Only a Shift-Net"),
        ("ce-paper", "--masks blobs", "only its centre square"),
        ("shiftnet", "--masks squiggles", "neither a folder nor a kind of mask"),
        ("shiftnet-large", "--side 48", "--side must be a multiple of 32"),
        ("shiftnet-large", "--photo-side 128", "--photo-side must be at least"),
        ("shiftnet-large", "--dinov2 nowhere", "does not hold DINOv2"),
        ("ce-large", "--guidance-weight 1", "Only a Shift-Net"),
        ("shiftnet", "--device cuda:7", "no device"),
    ],
)
def test_a_bad_command_gets_one_sentence_and_makes_no_run(
    photo_folder, tmp_path, capsys, monkeypatch, preset, options, cause
):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    assert main(words(preset, photo_folder, tmp_path / "run", options)) == 1
    (sentence,) = capsys.readouterr().err.splitlines()
    assert cause in sentence
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("option", ["--steps 0", "--batch-size 1.5", "--learning-rate nan", "--generated-share 2"])
def test_a_value_out_of_range_is_refused(photo_folder, tmp_path, capsys, option):
    with pytest.raises(SystemExit):
        main(words("ce", photo_folder, tmp_path, option))
    assert f"'{option.split()[1]}' is not a" in capsys.readouterr().err


def test_evaluate_scores_each_model_by_each_convention(photo_folder, tmp_path, capsys):
    sheet = tmp_path / "sheet.png"
    assert main(["evaluate", "smooth", "ce", "--data", str(photo_folder), "--crops", "3", "--sheet", str(sheet)]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    smooth, ce = (np.array([line[1:] for line in lines if line[:1] == [model]], float) for model in ("smooth", "ce"))
    assert smooth.shape == ce.shape == (4, 4) and not np.array_equal(smooth, ce)
    assert smooth[2, 0] == pytest.approx(smooth[1, 0] * 56**2 / 64**2, abs=0.02)
    assert Image.open(sheet).width > 4 * 256


def test_train_without_tensorboard_names_the_extra(photo_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert main(["train", "shiftnet", "--data", str(photo_folder), "--out", str(tmp_path / "run")]) == 1
    assert 'pip install -e ".[train]"' in capsys.readouterr().err
    assert not (tmp_path / "run").exists()

from dataclasses import replace

import pytest
import torch
from PIL import Image

from inpaint_gui.engine.checkpoints import load_checkpoint
from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_gui.engine.networks.ablations import NoShift, RandomShift
from inpaint_gui.engine.networks.transformer import TransformerConfig
from inpaint_trainer.cli import main
from inpaint_trainer.data import Samples
from inpaint_trainer.experiments import looks
from inpaint_trainer.experiments.catalogue import EXPERIMENTS, SMALL_CE, SMALL_SHIFT_NET, Experiment
from inpaint_trainer.experiments.report import report
from inpaint_trainer.experiments.variants import Laboratory
from inpaint_trainer.photos import find_photos
from inpaint_trainer.team import Team


def untrained(preset, photo_folder):
    torch.manual_seed(0)
    network = ARCHITECTURES[preset.architecture](preset.shape).requires_grad_(False)
    for weight in network.parameters():
        weight += 0.01 * torch.randn_like(weight)  # the last layer starts at zero
    return looks.Subject(network, None), Samples(find_photos(photo_folder, 350), preset, network.side).batch([0])


def test_experiments_give_tables_and_pictures_and_share_their_networks(photo_folder, tmp_path, capsys):
    options = ["--data", str(photo_folder), "--out", str(tmp_path), "--steps", "4", "--crops", "2"]
    assert main(["experiment", "shift-random", *options]) == 0
    trained = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.safetensors")}
    assert len(trained) == 3 * 2
    assert main(["experiment", "shift-slices", *options]) == 0
    assert trained == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.safetensors")}
    nearest, whole = ((tmp_path / f"shift-{name}.md").read_text("utf-8").split("|") for name in ("random", "slices"))
    assert nearest[-7:] == whole[-7:] and not all(cell.rstrip("0. ").endswith("±") for cell in whole[-7:-1])
    assert Image.open(tmp_path / "shift-slices.png").width > 6 * 256
    for label, expected_type in (("none", NoShift), ("random", RandomShift)):
        network = load_checkpoint(tmp_path / f"shiftnet-{label}-4-steps-seed-0.safetensors")
        assert isinstance(network.shift, expected_type)
    assert main(["experiment", "shift-slices", *options]) == 1
    assert "shift-slices.md already exists" in capsys.readouterr().err
    assert main(["experiment", "guidance", *options, "--data", str(photo_folder / "more")]) == 1
    assert "images differ" in capsys.readouterr().err


def test_a_name_means_one_recipe_and_a_family_shares_its_samples():
    variants = {row.variant for experiment in EXPERIMENTS.values() for row in experiment.rows}
    assert len({variant.name for variant in variants}) == len(variants)
    losses = {"structural_weight": 0, "adversarial_weight": 0, "guidance_weight": 0, "shape": None}
    losses["architecture"] = ""
    assert len({(variant.family, replace(variant.preset, **losses)) for variant in variants}) == 3


def test_large_ablations_train_and_report(photo_folder, tmp_path, vgg):
    def shrink_row(row):
        shape = TransformerConfig(32, (8, 40, 40, 64), 1)
        preset = replace(row.variant.preset, shape=shape, batch_size=2, photo_side=48, warmup_steps=1)
        return row._replace(variant=replace(row.variant, preset=preset))

    experiment = Experiment([shrink_row(row) for row in EXPERIMENTS["shift-random-large"].rows])
    variants = [row.variant for row in experiment.rows]
    photos = find_photos(photo_folder, 350)
    laboratory = Laboratory(tmp_path, photos, 2, Team(CPU))
    laboratory.train_missing(variants, 0)
    table, _ = report(experiment, laboratory, [0], photos, 2, vgg)
    assert len({line.split("|", 2)[2] for line in table.splitlines()[2:]}) == 3
    architectures = [load_checkpoint(laboratory.path(variant, 0)).architecture for variant in variants]
    assert architectures == [f"shiftnet-transformer{suffix}" for suffix in ("-no-shift", "-random-shift", "")]


def test_a_random_shift_copies_known_cells_into_the_hole():
    torch.manual_seed(0)
    numbers, cells = torch.arange(1.0, 129).view(2, 1, 8, 8), torch.rand(2, 1, 8, 8) > 0.5
    for shifted, own, hidden in zip(RandomShift()(numbers, numbers, cells), numbers, cells, strict=True):
        assert not shifted[~hidden].any() and torch.isin(shifted[hidden], own[~hidden]).all()
        assert len(shifted[hidden].unique()) > 10


def test_zeroing_the_last_slice_leaves_a_u_net(photo_folder):
    subject, batch = untrained(SMALL_SHIFT_NET, photo_folder)
    zeroed = [looks.with_zeroed_slice(number, subject, batch) for number in range(3)]
    assert not any(torch.equal(looks.guessed(subject, batch), one) for one in zeroed)
    subject.network.shift = NoShift()
    assert [torch.equal(looks.guessed(subject, batch), one) for one in zeroed] == [False, False, True]


@pytest.mark.parametrize(("pixels", "sees"), [(8, False), (10, True)])
def test_context_ends_where_it_is_said_to(photo_folder, pixels, sees):
    subject, batch = untrained(SMALL_CE, photo_folder)
    before = looks.with_context(pixels, subject, batch)
    batch.crop[..., (36 - 10) // 2, :] = 1
    assert ((looks.with_context(pixels, subject, batch) - before) * batch.hole).any() == sees

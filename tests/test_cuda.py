"""What only a GPU can show. With one, the other tests run on it too, since `auto` is their device."""

import numpy as np
import pytest
import torch

from inpaint_gui import inpaint
from inpaint_gui.engine.checkpoints import encode_checkpoint
from inpaint_gui.engine.models import BUNDLED
from inpaint_trainer.cli import main
from inpaint_trainer.loop import create_network
from inpaint_trainer.presets import PRESETS
from support import disc, photo, psnr

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
IMAGE, MASK = photo(256, 256, 100, 200), disc((256, 256), 120, 130, 40)


@pytest.mark.parametrize("name", PRESETS)
def test_a_guess_is_the_cpus_and_the_same_each_time(name, tmp_path):
    model = name
    if name not in BUNDLED:
        model = tmp_path / "model.safetensors"
        model.write_bytes(encode_checkpoint(create_network(PRESETS[name], None)))
    first, *others = (inpaint(IMAGE, MASK, model, "none", device="cuda") for _ in range(4))
    assert all(np.array_equal(first, other) for other in others)
    assert psnr(first[MASK], inpaint(IMAGE, MASK, model, "none", device="cpu")[MASK]) > 40


def test_neural_refinement_is_the_same_each_time_and_blind_to_the_hole():
    first = inpaint(IMAGE, MASK, refine="neural", device="cuda")
    assert np.array_equal(first, inpaint(IMAGE * ~MASK[..., None], MASK, refine="neural", device="cuda"))
    assert np.array_equal(first[~MASK], IMAGE[~MASK])


def test_a_run_resumes(photo_folder, tmp_path, capsys):
    words = ["train", "shiftnet", "--data", str(photo_folder), "--out", str(tmp_path), "--batch-size", "4"]
    assert main([*words, "--workers", "2", "--steps", "8"]) == main([*words, "--workers", "2", "--steps", "16"]) == 0
    assert "on cuda, from step 8" in capsys.readouterr().out

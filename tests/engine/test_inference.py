import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inpaint_gui import inpaint
from inpaint_gui.box import Box
from inpaint_gui.engine.checkpoints import encode_checkpoint
from inpaint_gui.engine.holes import find_holes
from inpaint_gui.engine.inference import DEFAULT_INFERENCE_CONFIG, plan_grid
from inpaint_gui.engine.networks.transformer import STRIDE, TransformerConfig, TransformerShiftNet
from inpaint_gui.engine.regions import cut_region
from inpaint_gui.engine.requests import Request
from support import check_invariants, disc, generate_cases, photo

torch.manual_seed(0)
NETWORK = TransformerShiftNet(TransformerConfig(64, (8, 40, 48, 64), 1))


@pytest.fixture(scope="module")
def checkpoint_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    path.write_bytes(encode_checkpoint(NETWORK))
    return path


@given(st.integers(0, 999), st.integers(20, 900), st.integers(20, 900), st.integers(0, 9))
def test_plan_grid_covers_the_hole_with_a_bounded_crop(mask_seed, height, width, seed):
    rng = np.random.default_rng(mask_seed)
    mask = disc((height, width), rng.integers(height), rng.integers(width), rng.uniform(1, max(height, width) / 2.1))
    region = cut_region(Request(np.zeros((height, width, 3), np.uint8), mask), find_holes(mask)[0], [])
    grid = plan_grid(NETWORK, region, seed, DEFAULT_INFERENCE_CONFIG)
    edges = np.array([grid.top, grid.left, grid.top + grid.height * grid.scale, grid.left + grid.width * grid.scale])
    assert Box(*edges.round().astype(int).tolist()) & region.box == region.box
    assert (grid.height % STRIDE, grid.width % STRIDE) == (0, 0)
    assert (grid.height - STRIDE) * (grid.width - STRIDE) <= DEFAULT_INFERENCE_CONFIG.max_area_crops * NETWORK.side**2


@pytest.mark.parametrize("refine", ["patch", "none"])
@settings(max_examples=15)
@given(case=generate_cases(150), seed=st.integers(0, 9))
def test_single_pass_inference_keeps_the_invariants(checkpoint_path, refine, case, seed):
    check_invariants(case, model=checkpoint_path, refine=refine, seed=seed)


@pytest.mark.parametrize("seed", [0, 1])
def test_prediction_is_aligned_with_the_image_when_mirrored_or_not(checkpoint_path, seed):
    image = np.broadcast_to(np.linspace(0, 255, 200).astype(np.uint8)[:, None], (120, 200, 3))
    mask = disc(image.shape, 60, 30, 20)
    assert np.abs(inpaint(image, mask, checkpoint_path, "none", seed).astype(int) - image)[mask].mean() < 5


def test_each_seed_gives_another_prediction(checkpoint_path):
    image = photo(100, 100, 100, 200)
    results = {
        inpaint(image, disc(image.shape, 50, 50, 6), checkpoint_path, "none", seed).tobytes() for seed in range(6)
    }
    assert len(results) == 6

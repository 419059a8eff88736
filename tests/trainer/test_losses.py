import math

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from inpaint_gui.engine.downloads import DINOV2, VGG
from inpaint_gui.engine.models import load_network
from inpaint_gui.engine.vgg import normalised
from inpaint_trainer import losses
from inpaint_trainer.dino import Dino
from inpaint_trainer.discriminators import light_discriminator, patch_discriminator
from inpaint_trainer.experiments.inversion import inversion_loss, picture_of_features
from inpaint_trainer.metrics import measure
from inpaint_trainer.optimisers import orthogonalize_bfloat16, orthogonalize_float32
from inpaint_trainer.pixel_objective import compute_total_loss
from inpaint_trainer.presets import PRESETS
from support import photo

PREDICTED, TRUTH = torch.rand(2, 2, 3, 16, 16, generator=torch.Generator().manual_seed(0))
HOLE = functional.pad(torch.ones(2, 1, 8, 8), [4] * 4)
ERRORS = (PREDICTED - TRUTH).numpy()


def inside(index):
    return 4 <= index[2] < 12 and 4 <= index[3] < 12


def test_the_pixel_loss_counts_the_overlap_band_tenfold():
    expected = np.mean([error**2 * (1 if inside(index) else 10) for index, error in np.ndenumerate(ERRORS)])
    assert losses.pixel_loss(PREDICTED, TRUTH, HOLE, 10).item() == pytest.approx(expected, rel=1e-5)


def test_the_l1_loss_is_equation_6():
    assert losses.l1_loss(PREDICTED, TRUTH).item() == pytest.approx(np.mean([abs(e) for e in ERRORS.flat]), rel=1e-5)


def test_the_guidance_loss_counts_only_the_hole_and_leaves_its_target_alone():
    target = TRUTH.clone().requires_grad_()
    loss = losses.guidance_loss(PREDICTED, target, HOLE > 0)
    assert loss.item() == pytest.approx(
        np.mean([e**2 * inside(index) for index, e in np.ndenumerate(ERRORS)]), rel=1e-5
    )
    assert not loss.requires_grad


def test_the_structural_terms_are_those_of_equation_8(vgg):
    weights = load_file(VGG.fetch())

    def plain_features(pixels):
        x = (pixels - torch.tensor([0.485, 0.456, 0.406])[:, None, None]) / torch.tensor([0.229, 0.224, 0.225])[
            :, None, None
        ]
        for index in (0, 2, 5, 7, 10):
            x = functional.max_pool2d(x, 2) if index in (5, 10) else x
            x = functional.conv2d(
                x, weights[f"features.{index}.weight"], weights[f"features.{index}.bias"], padding=1
            ).relu()
            if index in (0, 5, 10):
                yield x.numpy()

    expected = sum(np.mean((a - b) ** 2) for a, b in zip(plain_features(PREDICTED), plain_features(TRUTH), strict=True))
    assert losses.structural_terms(vgg, PREDICTED, TRUTH).item() == pytest.approx(expected, rel=1e-4)


def test_the_adversarial_losses_are_logs_of_the_discriminators_belief():
    def belief(logit):
        return 1 / (1 + math.exp(-logit))

    real, fake = torch.tensor([2.0]), torch.tensor([-0.5])
    assert losses.adversarial_value(real, fake).item() == pytest.approx(
        math.log(belief(2)) + math.log(1 - belief(-0.5))
    )
    assert losses.fooling_loss(fake).item() == pytest.approx(-math.log(belief(-0.5)))


def test_the_objectives_have_the_papers_weights():
    terms = {name: torch.tensor(value) for name, value in (("pixel", 3.0), ("adversarial", 5.0))}
    seven = torch.tensor(7.0)
    assert compute_total_loss(terms | {"structural": seven}, PRESETS["ce-paper"]).item() == pytest.approx(
        3 + 7 + 0.01 * 5
    )
    assert compute_total_loss(terms | {"guidance": seven}, PRESETS["shiftnet-paper"]).item() == pytest.approx(
        3 + 0.07 + 0.01
    )


def test_the_discriminators_have_the_published_shapes():
    light = light_discriminator(64, 1)
    assert [layer.out_channels for layer in light if isinstance(layer, torch.nn.Conv2d)] == [32, 64, 128, 256]
    assert light(torch.zeros(2, 3, 64, 64)).shape == (2, 1)
    seen = 1
    for layer in reversed([layer for layer in patch_discriminator(256, 1) if isinstance(layer, torch.nn.Conv2d)]):
        seen = (seen - 1) * layer.stride[0] + layer.kernel_size[0]
    assert seen == 70


def test_the_metrics_match_their_definitions():
    l1, l2, psnr, ssim = measure(PREDICTED, TRUTH, functional.pad(torch.ones(2, 1, 1, 1), [8, 7, 8, 7]))[0].tolist()
    errors, taps = ERRORS[0, :, 8, 8], np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    assert (l1, l2) == pytest.approx((100 * np.abs(errors).mean(), 100 * np.mean(errors**2)), rel=1e-4)
    assert psnr == pytest.approx(-10 * np.log10(l2 / 100), rel=1e-4)
    window, plain = np.outer(taps, taps).ravel(), []
    for pair in torch.stack([PREDICTED, TRUTH])[:, 0, :, 3:14, 3:14].flatten(2).transpose(0, 1).numpy():
        (a, b), spread = np.average(pair, 1, window), np.cov(pair, aweights=window, bias=True)
        plain.append((2 * a * b + 1e-4) * (2 * spread[0, 1] + 9e-4) / (a * a + b * b + 1e-4) / (spread.trace() + 9e-4))
    assert ssim == pytest.approx(np.mean(plain), abs=1e-4)


def test_orthogonalize_brings_singular_values_near_one_in_both_precisions():
    matrices = torch.randn(2, 16, 90, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.1, 2, 90)
    matrices[1] *= 100
    result = orthogonalize_float32(matrices)
    assert (torch.linalg.svdvals(result) - 1).abs().max() < 0.35
    assert (orthogonalize_bfloat16(matrices) - result).norm() < 0.05 * result.norm()


def test_compute_masked_mean_weights_each_sample_by_its_own_mask():
    mask = HOLE.clone()
    mask[1, :, 8:] = 0
    values = torch.where(mask > 0, torch.tensor([2.0, 6.0]).view(2, 1, 1, 1), 99)[..., ::2, ::2]
    expected = (2 * 0.25 / (0.25 + 0.05) + 6 * 0.125 / (0.125 + 0.05)) / 2
    assert losses.compute_masked_mean(values, mask).item() == pytest.approx(expected)


def test_compute_hinge_losses_is_two_at_chance_and_zero_past_the_margin():
    zeros, ones = torch.zeros(2, 1, 4, 4), torch.ones(2, 1, 4, 4)
    head_losses = losses.compute_hinge_losses([zeros, ones, -ones], [zeros, -ones, ones], torch.ones_like(HOLE))
    assert (1.05 * head_losses).tolist() == pytest.approx([2, 0, 4])


def test_dino_matches_transformers_implementation():
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=384, num_hidden_layers=9, num_attention_heads=6, image_size=518)
    expected_model = Dinov2Model.from_pretrained(None, config=config, state_dict=load_file(DINOV2.fetch())).eval()
    pixels = torch.from_numpy(photo(64, 64, 100, 150)).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        hidden_states = expected_model(normalised(pixels)[..., :56, :56], output_hidden_states=True).hidden_states
    for features, block_count in zip(Dino(DINOV2.fetch(), 64)(pixels), (4, 8), strict=True):
        assert torch.allclose(features.flatten(2).mT, hidden_states[block_count][:, 1:], atol=1e-3)


def test_the_inversion_loss_is_equations_2_and_3():
    expected = sum(error**2 for index, error in np.ndenumerate(ERRORS) if inside(index))
    assert inversion_loss(PREDICTED, TRUTH, HOLE > 0).item() == pytest.approx(expected, rel=1e-5)


def test_a_picture_of_the_intact_features_shows_what_the_hole_hid():
    network, hole = load_network("shiftnet"), functional.pad(torch.ones(1, 1, 24, 24), [20] * 4)
    crop = torch.from_numpy(photo(64, 64, 100, 150)).permute(2, 0, 1)[None] / 255
    picture = picture_of_features(network, crop * (1 - hole), hole, network.intact_features(crop, hole), steps=100)
    assert (picture - crop).abs().mean() < 0.5 * ((0.5 - crop) * hole).abs().mean()

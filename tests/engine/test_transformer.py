import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inpaint_gui.box import Box
from inpaint_gui.engine.networks.transformer import (
    STRIDE,
    NormalizedInput,
    TransformerConfig,
    TransformerContextEncoder,
    TransformerShiftNet,
)
from inpaint_gui.engine.networks.transformer_layers import SoftShift
from support import make_crop_and_hole

CONFIG = TransformerConfig(64, (8, 40, 48, 64), 1)
ARCHITECTURES = [TransformerShiftNet, TransformerContextEncoder]


def build_network(architecture):
    torch.manual_seed(0)
    network = architecture(CONFIG).requires_grad_(False)
    for scale in network.noise_scale:
        scale.fill_(0.1)
    return network.eval()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@settings(max_examples=8)
@given(height=st.integers(1, 6), width=st.integers(1, 6))
def test_forward_accepts_any_aspect_ratio(architecture, height, width):
    crop, hole = (x[..., : STRIDE * height, : STRIDE * width] for x in make_crop_and_hole(96))
    pixels = build_network(architecture)(crop, hole).pixels
    assert pixels.shape == crop.shape
    assert pixels.isfinite().all()


def test_forward_in_eval_mode_equals_training_mode():
    network = build_network(TransformerShiftNet)
    crop, hole = make_crop_and_hole(64)
    crops = torch.cat([crop, crop.flip(3)])
    holes = torch.cat([hole, hole.roll(20, 3)])
    torch.testing.assert_close(network(crops, holes).pixels, network.train()(crops, holes).pixels)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_predict_normalized_in_a_window_equals_the_whole_prediction(architecture):
    network = build_network(architecture)
    crop, hole = make_crop_and_hole(96)
    inputs = NormalizedInput.from_crop(crop, hole)
    noise = torch.randn(1, 3, 48, 48)
    window = Box(8, 20, 80, 84)
    inner = window.grown(-STRIDE)
    actual = network.predict_normalized(inputs, hole, noise, window).pixels[..., *inner.within(window).slices]
    torch.testing.assert_close(actual, network(crop, hole, noise).pixels[..., *inner.slices])


def test_soft_shift_copies_only_known_features_and_only_into_the_hole():
    _, hole = make_crop_and_hole(16)
    coverage = hole.flatten(2).mT
    encoded = torch.where(hole > 0, -5.0, 2.0).expand(1, 40, 16, 16)
    shifted = SoftShift(40, 4).shift_features(torch.randn(1, 40, 16, 16), encoded, coverage)
    torch.testing.assert_close(shifted, 2 * coverage.expand_as(shifted))


@pytest.mark.parametrize(
    ("architecture", "has_skips"), [(TransformerShiftNet, True), (TransformerContextEncoder, False)]
)
def test_only_shift_net_bypasses_the_bottleneck(architecture, has_skips):
    network = build_network(architecture)
    network.bottleneck.register_forward_hook(lambda module, inputs, output: torch.zeros_like(output))
    crop, hole = make_crop_and_hole(64)
    features = [network(image, hole).decoded for image in (crop, 1 - crop)]
    assert torch.equal(*features) != has_skips


@pytest.mark.parametrize(
    "values", [{"side": 1024}, {"side": 100}, {"widths": (8, 16, 64, 64)}, {"widths": (8, 64, 64, 96)}]
)
def test_config_names_the_invalid_field(values):
    with pytest.raises(ValueError, match=next(iter(values))):
        TransformerConfig(**values)

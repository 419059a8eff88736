import json
import pickle
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open

from inpaint_gui.engine.checkpoints import encode_checkpoint, load_checkpoint
from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.models import ready_network
from inpaint_gui.engine.networks.base import centre
from inpaint_gui.engine.networks.shift_net import ShiftNet, ShiftShape
from inpaint_gui.engine.networks.transformer import TransformerConfig, TransformerShiftNet
from inpaint_gui.errors import InpaintError
from support import make_crop_and_hole

FIXTURES = Path(__file__).parents[1] / "fixtures"
SHAPE = ShiftShape(32, (4, 8), (0, 1), (1,), shift_layer=1)
NETWORK = ShiftNet(SHAPE)
WHOLE = encode_checkpoint(NETWORK)


def same_weights(one, other):
    return all(torch.equal(*pair) for pair in zip(one.parameters(), other.parameters(), strict=True))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(WHOLE)
    return tmp_path / "model.safetensors"


def test_the_header_is_all_that_loading_needs(path):
    with safe_open(path, "pt") as file:
        header = file.metadata()
    assert (header["format_version"], header["architecture"]) == ("1", "shiftnet")
    assert json.loads(header["settings"])["widths"] == [4, 8]
    loaded = load_checkpoint(path)
    assert loaded.settings == SHAPE
    assert same_weights(loaded, NETWORK)


@given(st.integers(0, len(WHOLE) - 1), st.booleans())
def test_a_damaged_file_is_named(path, at, cut):
    path.write_bytes(WHOLE[:at] if cut else WHOLE[:at] + bytes([WHOLE[at] ^ 0x80]) + WHOLE[at + 1 :])
    with pytest.raises(InpaintError, match=r"model\.safetensors is"):
        load_checkpoint(path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": "3"}, "newer"),
        ({"architecture": "lama"}, "newer"),
        ({"format": "pt"}, "not an inpaint-gui checkpoint"),
        ({"settings": '{"widths": [99999, 99999, 99999, 99999]}'}, "damaged"),
        ({"settings": "[]"}, "damaged"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(path, change, words):
    with safe_open(path, "pt") as file:
        header = file.metadata()
    path.write_bytes(safetensors.torch.save(safetensors.torch.load(WHOLE), header | change))
    with pytest.raises(InpaintError, match=words):
        load_checkpoint(path)


def test_nothing_is_unpickled(path):
    class Trap:
        def __reduce__(self):
            return open, (str(path.with_name("sprung")), "w")

    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InpaintError):
        load_checkpoint(path)
    assert not path.with_name("sprung").exists()


def test_a_model_loads_once_until_its_file_changes(path):
    first, other = ready_network(str(path), CPU), ShiftNet(SHAPE)
    assert ready_network(str(path), CPU) is first
    path.write_bytes(encode_checkpoint(other, note="exported again"))
    assert same_weights(ready_network(str(path), CPU), other)


@pytest.mark.parametrize("architecture", ["shiftnet", "ce", "shiftnet-paper", "ce-paper"])
def test_load_checkpoint_of_the_first_release_predicts_as_it_did(architecture):
    network = load_checkpoint(FIXTURES / f"checkpoint-1-{architecture}.safetensors")
    expected = safetensors.torch.load_file(FIXTURES / "checkpoint-1-predictions.safetensors")[architecture]
    actual = centre(network.guess(*make_crop_and_hole(network.side))[0], 8)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_int8_checkpoint_is_a_quarter_of_the_size_and_within_half_a_step(path):
    network = TransformerShiftNet(TransformerConfig(64, (16, 64, 128, 128), 1))
    path.write_bytes(encode_checkpoint(network, torch.int8))
    assert path.stat().st_size < 0.28 * len(encode_checkpoint(network))
    for loaded, expected in zip(load_checkpoint(path).parameters(), network.parameters(), strict=True):
        torch.testing.assert_close(loaded, expected, atol=expected.abs().max().item() / 253, rtol=0)

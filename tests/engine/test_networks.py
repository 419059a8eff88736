import numpy as np
import pytest
import torch

from inpaint_gui.engine.checkpoints import encode_checkpoint, load_checkpoint
from inpaint_gui.engine.models import load_network
from inpaint_gui.engine.networks import ARCHITECTURES
from inpaint_gui.engine.networks.layers import Attention, Shape
from inpaint_gui.engine.networks.paper_shift_net import PaperShiftNet, PaperShiftShape
from inpaint_gui.engine.networks.shift import Shift, hole_cells, nearest_known
from inpaint_gui.engine.networks.smooth import blur_inward
from support import make_crop_and_hole


def features_and_cells():
    torch.manual_seed(0)
    cells = torch.zeros(2, 1, 4, 4, dtype=torch.bool)
    cells[0, 0, 1:3, 1:3], cells[1, 0, :3] = True, True  # holes of unequal size in one batch
    return torch.randn(2, 3, 4, 4, dtype=torch.float64), torch.randn(2, 3, 4, 4, dtype=torch.float64), cells


def shift_matrix(decoded, encoded, cells):
    """Shift-Net Eqs. 4 and 10 for one picture, one pair of cells at a time."""
    decoded, encoded, cells = decoded.flatten(1).T.numpy(), encoded.flatten(1).T.numpy(), cells.flatten().numpy()
    matrix = np.zeros((len(cells), len(cells)))
    for y in np.flatnonzero(cells):
        cosines = {
            x: decoded[y] @ encoded[x] / np.linalg.norm(decoded[y]) / np.linalg.norm(encoded[x])
            for x in np.flatnonzero(~cells)
        }
        matrix[y, max(cosines, key=cosines.get)] = 1
    return torch.from_numpy(matrix)


def test_the_shift_and_its_gradient_follow_equations_4_5_10_and_11():
    decoded, encoded, cells = features_and_cells()
    matrices = torch.stack([shift_matrix(*parts) for parts in zip(decoded, encoded, cells, strict=True)])
    shifted, upstream = Shift()(decoded, encoded.requires_grad_(), cells), torch.randn_like(encoded)
    assert torch.allclose(shifted.flatten(2).mT, matrices @ encoded.flatten(2).mT)
    shifted.backward(upstream)
    assert torch.allclose(encoded.grad.flatten(2).mT, matrices.mT @ upstream.flatten(2).mT)
    assert torch.autograd.gradcheck(lambda features: Shift()(decoded, features, cells), encoded)


def test_features_that_are_all_zero_still_match_a_known_cell():
    decoded, _, cells = features_and_cells()
    assert not cells.flatten(1).gather(1, nearest_known(decoded, torch.zeros_like(decoded), cells)).any()


def test_a_tiny_hole_keeps_a_cell():
    hole = torch.zeros(2, 1, 256, 256)
    hole[0, 0, 17, 100] = 1
    assert hole_cells(hole, 32).nonzero().tolist() == [[0, 0, 2, 12]]


def test_zeroing_the_shifted_features_changes_the_guess():
    network, inputs = load_network("shiftnet"), make_crop_and_hole(64)
    guess = network.guess(*inputs)
    network.shift.register_forward_hook(lambda module, given, shifted: torch.zeros_like(shifted))
    assert (network.guess(*inputs) - guess).abs().max() > 1 / 255


def test_all_that_the_context_encoder_adds_passes_through_its_bottleneck():
    network, (crop, hole) = load_network("ce"), make_crop_and_hole(64)

    def additions():
        """For a crop and one with its channels exchanged, which have the same spread."""
        return [network(view, hole).pixels - blur_inward(view, hole) for view in (crop, crop.roll(1, 1))]

    assert not torch.allclose(*additions(), atol=1e-3)
    network.encoder[-1].register_forward_hook(lambda module, given, code: torch.zeros_like(code))
    assert torch.allclose(*additions(), atol=1e-5)


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_no_network_makes_a_tensor_on_the_wrong_device(architecture):
    with torch.device("meta"):
        network = architecture(architecture.settings_type())
    crop, hole = (part.to("meta") for part in make_crop_and_hole(network.side))
    guess = network.guess(crop, hole)
    assert (guess.device.type, guess.shape) == ("meta", crop.shape)


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_no_network_sees_under_the_hole(architecture):
    small = {"width": 4} if "paper" in architecture.architecture else {}
    network = architecture(architecture.settings_type(**small))
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    crop, hole = make_crop_and_hole(network.side)
    assert torch.equal(network.guess(crop, hole), network.guess(torch.where(hole > 0, 1 - crop, crop), hole))


def traced_shapes(architecture, layers):
    with torch.device("meta"):
        network = architecture(architecture.settings_type())
    shapes = []
    for layer in network.modules():
        if isinstance(layer, layers):
            layer.register_forward_hook(lambda module, given, output: shapes.append(tuple(output.shape[1:3])))
    network(*(part.to("meta") for part in make_crop_and_hole(network.side)))
    return network, shapes, round(sum(weight.numel() for weight in network.parameters()) / 1e6, 1)


def test_the_paper_context_encoder_has_the_published_shape():
    _, shapes, millions = traced_shapes(ARCHITECTURES["ce-paper"], torch.nn.Conv2d | torch.nn.Linear)
    encoder, decoder = [(64, 64), (64, 32), (128, 16), (256, 8), (512, 4)], [(256, 8), (128, 16), (64, 32), (3, 64)]
    assert shapes == [*encoder, (2000,), (8192,), *decoder]
    assert millions == 37.2


def test_the_paper_shift_net_has_the_published_shape():
    network, shapes, millions = traced_shapes(PaperShiftNet, torch.nn.Conv2d | Shift)
    assert shapes == [(64, 128), (128, 64), (256, 32), (512, 16), (512, 8), (512, 4), (512, 2), (512, 1), (256, 32)]
    assert network.decoder[2][0].in_channels == 768
    assert millions == 54.9


@pytest.mark.parametrize(("layer", "side"), [(2, 64), (3, 32), (4, 16)])
def test_the_shift_layer_can_be_chosen(layer, side):
    network, inputs = PaperShiftNet(PaperShiftShape(2, layer)), make_crop_and_hole(256)
    decoded = network(*inputs).decoded
    assert decoded.shape[-1] == side
    assert decoded.shape == network.intact_features(*inputs).shape


def test_attention_reads_the_cell_at_the_offset_that_it_likes():
    attention, features = Attention(4, 5), torch.randn(1, 4, 5, 5)
    with torch.no_grad():
        attention.offsets[0, 4 + 1, 4 - 2] = 100
        before = attention(features)
        features[..., 3, 1] += torch.arange(4)
        changed = ((attention(features) - before).abs().amax(1)[0] > 1e-5)[:4, 2:]
    assert changed.nonzero().tolist() == [[2, 1]]


def test_a_network_that_attends_comes_back_from_its_checkpoint(tmp_path):
    network = ARCHITECTURES["ce"](Shape(32, (8, 64), (1, 1), (1,), attending_levels=1))
    torch.nn.init.normal_(network.head[1].weight)
    (tmp_path / "model").write_bytes(encode_checkpoint(network))
    crop, hole = torch.rand(2, 3, 32, 32), (torch.rand(2, 1, 32, 32) > 0.5).float()
    assert torch.equal(load_checkpoint(tmp_path / "model").guess(crop, hole), network.guess(crop, hole))

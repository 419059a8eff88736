from itertools import product

import numpy as np
import pytest
import torch

from inpaint_gui import InpaintError, inpaint
from inpaint_gui.colours import to_unit
from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.holes import find_holes
from inpaint_gui.engine.refinement import energy as terms
from inpaint_gui.engine.refinement import neural
from inpaint_gui.engine.refinement.base import Task
from inpaint_gui.engine.regions import cut_region
from inpaint_gui.engine.requests import Request
from inpaint_gui.engine.seams import membrane
from inpaint_gui.engine.vgg import Vgg
from support import disc, photo


def patch(features, place):
    return features[0, :, place[0] : place[0] + 3, place[1] : place[1] + 3]


def test_correspondences_match_a_plain_search():
    torch.manual_seed(0)
    features, source, usable = torch.rand(1, 4, 5, 6), torch.rand(1, 4, 7, 5), torch.rand(15) > 0.4
    places = list(product(range(5), range(3)))

    def cosine(place, number):
        return torch.cosine_similarity(patch(features, place).flatten(), patch(source, places[number]).flatten(), 0)

    allowed = usable.nonzero()[:, 0].tolist()
    expected = [max(allowed, key=lambda number: cosine(place, number)) for place in product(range(3), range(4))]
    assert terms.correspondences(features, source, usable)[1].tolist() == expected


def test_the_energy_is_equation_9():
    torch.manual_seed(0)
    pixels, hole = torch.rand(1, 3, 5, 5), (torch.rand(1, 1, 5, 5) > 0.5).float()
    features, wanted, guess = torch.rand(3, 1, 4, 5, 5)
    places, in_hole = list(product(range(3), range(3))), (torch.arange(9) % 2).float()
    inside = [tuple(place) for place in hole[0, 0].nonzero().tolist()]
    likeness = np.mean([(patch(features, place) - patch(wanted, place)).square().mean() for place in places[1::2]])
    guidance = np.mean([(features - guess)[0, :, y, x].square().mean() for y, x in inside])
    variation = sum(
        (pixels[0, :, y, x] - pixels[0, :, y + down, x + right]).square().mean()
        for y, x, (down, right) in product(range(5), range(5), [(0, 1), (1, 0)])
        if max(y + down, x + right) < 5 and ((y, x) in inside or (y + down, x + right) in inside)
    ) / len(inside)
    targets = terms.Targets(terms.patches_of(wanted), in_hole, guess, hole)
    expected = terms.PATCH_WEIGHT * likeness + terms.GUESS_WEIGHT * guidance + terms.VARIATION_WEIGHT * variation.item()
    assert terms.energy(pixels, hole, [features], [targets]).item() == pytest.approx(expected, rel=1e-5)


def test_the_energy_falls_at_every_scale(vgg):
    request = Request(photo(96, 96, 280, 480), disc((96, 96), 48, 48, 26))
    region = cut_region(request, find_holes(request.mask)[0], [])
    picture = membrane(to_unit(region.view), ~region.unknown, region.unknown)
    energies = [pair for _, pair in neural.descend(vgg, picture, region, Task(0, CPU, lambda share: None))]
    assert len(energies) == 2
    assert all(after < 0.95 * before for before, after in energies)


def test_vgg_never_sees_more_than_a_window(monkeypatch):
    for name, value in {"CORE": 16, "SOURCE_SIDE": 48, "TURNS": 1, "STEPS": (1, 1)}.items():
        monkeypatch.setattr(neural, name, value)
    sides, forward = [], Vgg.forward
    monkeypatch.setattr(Vgg, "forward", lambda *given: sides.extend(given[1].shape[2:]) or forward(*given))
    image, mask = photo(110, 130), disc((110, 130), 50, 60, 22)
    changed = (inpaint(image, mask, refine="neural") != inpaint(image, mask, refine="none")).any(2)
    assert max(sides) <= 48
    assert changed[mask].mean() > 0.8


def test_a_named_folder_without_vgg_is_told(tmp_path, monkeypatch):
    monkeypatch.setenv("INPAINT_GUI_VGG", str(tmp_path))
    with pytest.raises(InpaintError, match="does not hold VGG-16"):
        inpaint(photo(30, 30), np.eye(30), refine="neural")

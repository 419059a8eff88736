"""`neural`: CE Eq. 9, minimised coarse to fine, by turns over correspondences and over pixels.

VGG only ever sees a window of bounded size, so memory stays bounded on any hole.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from inpaint_gui.box import Box
from inpaint_gui.colours import to_unit
from inpaint_gui.engine.devices import use_deterministic_convolutions
from inpaint_gui.engine.downloads import VGG
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.refinement.base import Refined, Task, in_own_channels
from inpaint_gui.engine.refinement.energy import CELLS, LAYERS, SPAN, Targets, correspondences, energy, patches_of
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.requests import Progress, part_of
from inpaint_gui.engine.seams import membrane
from inpaint_gui.engine.vgg import Vgg

COARSEST_DEPTH = 12
TURNS = 3  # of correspondences, then pixels, at each scale
STEPS = (6, 10)  # of L-BFGS in a turn: at full size, where they are dear, and at the smaller scales
CORE = 192  # the most of the hole, across, that is optimised at once
MARGIN = 16  # of fixed pixels around that, about half of what a conv4_1 cell sees
SOURCE_SIDE = 320
MOST_SOURCES = 4  # the nearest source tiles that a window may copy from
CHROMA_PACE = 0.3  # of brightness's; at the same pace, edges get coloured fringes
BROAD_PACE = 1.5  # added for what is broader than a few pixels, which VGG's gradients hardly move
START_NOISE = 0.01  # the seed's part: it decides between patches that a smooth guess leaves tied


class Scale(NamedTuple):
    """1×C×H×W tensors. H and W are multiples of the largest cell."""

    guess: Tensor  # the picture with the guess in its hole
    hole: Tensor
    sources: Tensor  # each pixel's share that may be copied


class Source(NamedTuple):
    """One layer's view of one tile of the picture."""

    features: Tensor
    usable: Tensor  # flat: true for the patches that may be copied


def refine_with_features(region: Region, prediction: RegionPrediction, task: Task) -> Refined:
    picture = to_unit(region.view)
    membrane(picture, ~region.unknown, region.unknown)  # blanked places would show VGG false edges
    box = region.box.slices
    np.copyto(picture[box], prediction.pixels, where=region.unknown[box][..., None])
    vgg = _loaded(VGG.fetch(), task.device)
    with use_deterministic_convolutions(task.device), torch.inference_mode(False):
        *_, (pixels, _) = descend(vgg, picture, region, task)
    return Refined(in_own_channels(region, np.ascontiguousarray(pixels[0].permute(1, 2, 0)[box].cpu().numpy())))


def descend(vgg: Vgg, picture: np.ndarray, region: Region, task: Task) -> Iterator[tuple[Tensor, tuple[float, float]]]:
    """For each scale, coarsest first: the picture, and the energy before and after."""
    factors = [2**level for level in reversed(range(1 + int(math.log2(max(1, region.depth / COARSEST_DEPTH)))))]
    planes = np.dstack([picture, region.hole, region.sources])
    full = _padded(torch.from_numpy(planes).to(task.device).permute(2, 0, 1)[None], max(CELLS) * factors[0])
    rng, change = np.random.default_rng(task.seed), None
    for factor in factors:
        reduced = functional.avg_pool2d(full, factor)
        scale = Scale(reduced[:, :3], (reduced[:, 3:4] > 0).float(), reduced[:, 4:])
        if change is None:
            change = START_NOISE * torch.from_numpy(rng.standard_normal(scale.guess.shape, np.float32)).to(task.device)
        else:
            change = functional.interpolate(change, scale_factor=2, mode="bicubic")
        pixels = (scale.guess + change * scale.hole).clamp(0, 1)
        report = part_of(
            task.progress, 0 if factor == factors[0] else 0.4 / factor, 0.4 / (factor / 2) if factor > 1 else 1
        )
        energies = _descend_at(vgg, scale, pixels, STEPS[factor > 1], report)
        change = pixels - scale.guess
        yield pixels, energies


@lru_cache(2)
def _loaded(weights: Path, device: torch.device) -> Vgg:
    with torch.inference_mode(False):
        return Vgg(weights).to(device)


def _padded(planes: Tensor, cell: int) -> Tensor:
    """To whole cells, and to one whole patch at least. The padding is neither hole nor source."""
    down, right = (max(SPAN, math.ceil(length / cell)) * cell - length for length in planes.shape[2:])
    colour = functional.pad(planes[:, :3], (0, right, 0, down), "replicate")
    return torch.cat([colour, functional.pad(planes[:, 3:], (0, right, 0, down))], 1)


def _descend_at(vgg: Vgg, scale: Scale, pixels: Tensor, steps: int, progress: Progress) -> tuple[float, float]:
    """Improve `pixels` in place, window by window."""
    cell = max(CELLS)
    hole, sources = (functional.avg_pool2d(plane, cell)[0, 0].cpu().numpy() for plane in (scale.hole, scale.sources))
    windows = [core.grown(MARGIN // cell) & Box.of(hole) for core in _tiles(hole > 0, CORE // cell)]
    tiles = _tiles(sources > 0, SOURCE_SIDE // cell, tight=False)

    @lru_cache(2 * MOST_SOURCES)
    def source_at(tile: Box) -> list[Source]:
        area = (..., *tile.enlarged(cell).slices)
        return _source(vgg, scale.guess[area], scale.sources[area], _whole_shares(scale.sources))

    before = after = 0.0
    for number, window in enumerate(windows):
        nearest = sorted(tiles, key=lambda tile: (sources[tile.slices].mean() < 0.2, math.dist(tile, window)))
        area = (..., *window.enlarged(cell).slices)
        report = part_of(progress, number / len(windows), (number + 1) / len(windows))
        banks = [source_at(tile) for tile in nearest[:MOST_SOURCES]]
        first, last = _descend_in(vgg, Scale(*(plane[area] for plane in scale)), pixels[area], banks, steps, report)
        before, after = before + first, after + last
    return before, after


def _tiles(wanted: np.ndarray, most_side: int, tight: bool = True) -> list[Box]:
    """Boxes of cells, of even size, that cover what is wanted."""
    box = Box.around(wanted) if tight else Box.of(wanted)
    height, width = (math.ceil(length / math.ceil(length / most_side)) for length in box.shape)
    return [tile for tile in box.tiles(height, width) if wanted[tile.slices].any()]


def _patch_shares(plane: Tensor, cell: int) -> Tensor:
    return functional.avg_pool2d(functional.avg_pool2d(plane, cell), SPAN, 1).flatten()


def _whole_shares(sources: Tensor) -> list[Tensor]:
    """For each layer, how much of a patch must lie on sources: all of it, unless the picture has no such patch."""
    return [0.999 * _patch_shares(sources, cell).max() for cell in CELLS]


@torch.no_grad()
def _source(vgg: Vgg, pixels: Tensor, sources: Tensor, least_shares: list[Tensor]) -> list[Source]:
    layers = zip(vgg(pixels, LAYERS), CELLS, least_shares, strict=True)
    return [Source(features, _patch_shares(sources, cell) >= least) for features, cell, least in layers]


def _descend_in(
    vgg: Vgg, window: Scale, pixels: Tensor, banks: list[list[Source]], steps: int, progress: Progress
) -> tuple[float, float]:
    with torch.no_grad():
        guessed = vgg(window.guess, LAYERS)
    energies: list[float] = []
    for turn in range(TURNS):
        with torch.no_grad():
            layers = zip(vgg(pixels, LAYERS), zip(*banks, strict=True), guessed, CELLS, strict=True)
            targets = [
                _targets(features, sources, guess, window.hole, cell) for features, sources, guess, cell in layers
            ]
        report = part_of(progress, turn / TURNS, (turn + 1) / TURNS)
        energies += _minimise(vgg, targets, pixels, window.hole, steps, report)
    return energies[0], energies[-1]


def _targets(features: Tensor, sources: tuple[Source, ...], guess: Tensor, hole: Tensor, cell: int) -> Targets:
    """A patch that finds no usable source is its own target."""
    patches = patches_of(features)
    best = torch.full_like(patches[0], -torch.inf)
    for source in sources:
        likeness, index = correspondences(features, *source)
        patches = torch.where(likeness > best, patches_of(source.features)[:, index], patches)
        best = torch.maximum(best, likeness)
    return Targets(patches, (_patch_shares(hole, cell) > 0).float(), guess, functional.avg_pool2d(hole, cell))


def _minimise(
    vgg: Vgg, targets: list[Targets], pixels: Tensor, hole: Tensor, steps: int, progress: Progress
) -> list[float]:
    """Change the hole of `pixels` in place. Returns the energy before, and after."""
    change = torch.zeros_like(pixels, memory_format=torch.contiguous_format).requires_grad_()
    values: list[float] = []
    optimiser = torch.optim.LBFGS([change], max_iter=steps, max_eval=steps + 1, line_search_fn="strong_wolfe")
    area = hole.sum()

    def evaluate() -> Tensor:
        progress(min(1, len(values) / (steps + 2)))
        optimiser.zero_grad()
        trial = pixels + _shaped(change) * hole
        value = energy(trial, hole, vgg(trial, LAYERS), targets)
        (value * area).backward()  # as a sum, so that L-BFGS's first step and its tolerances suit any size
        values.append(value.item())
        return value.detach() * area

    optimiser.step(evaluate)
    pixels.add_(_shaped(change.detach()) * hole).clamp_(0, 1)
    return [values[0], min(values)]


def _shaped(change: Tensor) -> Tensor:
    """The optimiser's variables as pixels. The minimum is the same, and the few steps toward it look like a photo."""
    change = torch.lerp(change.mean(1, keepdim=True).expand_as(change), change, CHROMA_PACE)
    return change + BROAD_PACE * functional.avg_pool2d(functional.avg_pool2d(change, 3, 1, 1), 3, 1, 1)

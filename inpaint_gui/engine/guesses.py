"""Asking a network about a region: at the scale that it knows, in as many crops as the hole needs."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from inpaint_gui.box import Box
from inpaint_gui.engine.devices import configure_inference
from inpaint_gui.engine.inference import predict_region
from inpaint_gui.engine.lama import Lama
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.transformer import TransformerNetwork
from inpaint_gui.engine.predictions import RegionPrediction, find_unknown_cells
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.requests import Progress
from inpaint_gui.engine.scaling import PixelGrid, downsample_area
from inpaint_gui.engine.seams import membrane

OTHER_ZOOMS = (1.0, 0.7, 1.4, 0.85, 1.2)  # another seed takes one look alone, which keeps its own mind
THIN = 0.8  # of the network's depth: a thinner hole leaves little doubt, and has many crops
BATCH_PIXELS = 16 * 64 * 64  # bounds memory, and the wait for a cancel


def make_guesses(
    network: Network, regions: Sequence[Region], seed: int, device: torch.device, progress: Progress
) -> list[RegionPrediction]:
    """Return one prediction for each region. A small or published network sees it in overlapping crops."""
    if isinstance(network, TransformerNetwork | Lama):
        predictions = []
        for index, region in enumerate(regions):
            progress(index / len(regions))
            predictions.append(predict_region(network, region, seed, device))
        return predictions
    questions = [Question(network, region, seed) for region in regions]
    looks = [(question, look) for question in questions for look in question.looks]
    size, trust = max(1, BATCH_PIXELS // network.side**2), network.trust().numpy()[..., None]
    for first in range(0, len(looks), size):
        progress(first / len(looks))
        batch = looks[first : first + size]
        answers = _ask(network, np.stack([question.planes[look] for question, look in batch]), device)
        for (question, look), answer in zip(batch, answers, strict=True):
            question.total[look] += answer * trust
            question.weights[look] += trust
    return [question.guess() for question in questions]


class Question:
    """One region as the network reads it, and the answers so far."""

    def __init__(self, network: Network, region: Region, seed: int) -> None:
        zoom, mirrorings = _viewpoint(network, region, seed)
        self._region, self._factor = region, max(1, round(region.depth / (network.depth * zoom)))
        self._wanted = region.box.reduced(self._factor).grown(2)
        self._canvas = self._wanted.grown(network.side // 2 + 1) | Box.of(region.hole).reduced(self._factor)
        self._colour, known_share, hole_share = reduce_region(region, self._factor, self._canvas)
        self._unknown = find_unknown_cells(known_share)
        self.planes = np.concatenate([self._colour, self._unknown[..., None]], 2, dtype=np.float32)
        self.total, self.weights = np.zeros_like(self._colour), np.zeros_like(self._colour[..., :1])
        crops = _crops(hole_share > 0, self._unknown, network)
        self.looks = [_look(crop, mirrored) for crop, mirrored in product(crops, mirrorings)]

    def guess(self) -> RegionPrediction:
        region, colour, wanted = self._region, self._colour, self._wanted.within(self._canvas).slices
        np.divide(self.total, self.weights, out=colour, where=self.weights > 0)
        unseen = self._unknown & (self.weights[..., 0] == 0)
        if unseen[wanted].any():
            membrane(colour, ~unseen, unseen)
        return RegionPrediction.from_cells(
            region, PixelGrid.from_cells(self._canvas, self._factor), colour, self._unknown
        )


def _viewpoint(network: Network, region: Region, seed: int) -> tuple[float, list[bool]]:
    """The zoom, and whether each look is mirrored. Their errors differ, so the mean of two is truer than either."""
    if seed:
        return OTHER_ZOOMS[seed % len(OTHER_ZOOMS)], [seed % 2 == 1]
    return 1.0, [False] if region.depth < THIN * network.depth else [False, True]


def _look(crop: Box, mirrored: bool) -> tuple[slice, slice]:
    return (crop.slices[0], slice(crop.right - 1, crop.left - 1, -1)) if mirrored else crop.slices


@torch.inference_mode()
def _ask(network: Network, planes: np.ndarray, device: torch.device) -> np.ndarray:
    batch = torch.from_numpy(planes).to(device).permute(0, 3, 1, 2)
    with configure_inference(device):
        return network.guess(batch[:, :3], batch[:, 3:]).permute(0, 2, 3, 1).cpu().numpy()


def _crops(hole: np.ndarray, unknown: np.ndarray, network: Network) -> list[Box]:
    """Crops whose cores cover the hole."""
    box = Box.around(hole)
    height, width = (math.ceil(length / math.ceil(length / network.core)) for length in box.shape)
    crops, waiting = [], hole.copy()
    for tile in box.tiles(height, width):
        if part := Box.around(waiting[tile.slices]):
            # A slanted wire only clips most tiles, so a crop takes on what else its core can reach.
            part = part.moved(tile.top, tile.left)
            reach = Box(part.top, part.left, part.top + network.core, part.left + network.core) & box
            part = Box.around(waiting[reach.slices]).moved(reach.top, reach.left)
            waiting[part.slices] = False
            top, left = (part.top + part.bottom - network.side) // 2, (part.left + part.right - network.side) // 2
            crops.append(Box(top, left, top + network.side, left + network.side))
    return [crop for crop in crops if not unknown[crop.slices].all()]


def reduce_region(region: Region, factor: int, canvas: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over `canvas`, in reduced pixels: the mean known colour from 0 to 1, the known share, and the hole's share."""
    grid = PixelGrid.from_cells(canvas, factor)
    colors, known_coverage = downsample_area(region.view, region.unknown, grid)
    _, hole_coverage = downsample_area(region.view, ~region.hole, grid)
    return colors / np.float32(255), known_coverage, hole_coverage

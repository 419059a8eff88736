"""The one fill that the window, the command line and `inpaint()` share."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from inpaint_gui.box import Box
from inpaint_gui.colours import from_unit
from inpaint_gui.engine.devices import CPU, choose_device, describe_device, is_out_of_memory
from inpaint_gui.engine.guesses import make_guesses
from inpaint_gui.engine.holes import Hole, find_holes
from inpaint_gui.engine.models import ready_network
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.refinement import REFINEMENTS
from inpaint_gui.engine.refinement.base import Refined, Refinement, Task
from inpaint_gui.engine.regions import Region, cut_region
from inpaint_gui.engine.requests import Fill, Progress, Request, part_of
from inpaint_gui.errors import InpaintError
from inpaint_gui.removals import Settings

GUESS_SHARE = 0.2  # of a region's progress
MOST_TOGETHER, SMALL_AREA = 16, 200**2  # regions that are held at once, and the size above which one goes alone


type Predictor = Callable[[Network, Sequence[Region], int, torch.device, Progress], list[RegionPrediction]]


def fill(
    request: Request,
    progress: Progress = lambda share: None,
    *,
    predict: Predictor | None = None,
    refine: Refinement | None = None,
) -> list[Fill]:
    """One `Fill` for each region. The caller pastes them. The quality benchmark replaces `predict` and `refine`."""
    request.check()
    device, notice = check_settings(request.settings, request.device), ""
    fill_regions = partial(_fill_regions, predict or make_guesses, refine or REFINEMENTS[request.settings.refine])
    holes = find_holes(request.mask)
    preferred_boxes = [] if request.preferred is None else [area.box for area in find_holes(request.preferred)]
    areas = np.cumsum([0] + [np.count_nonzero(hole.mask) for hole in holes])
    fills: list[Fill] = []
    while (done := len(fills)) < len(holes):
        regions = _independent_regions(request, holes[done:], fills, preferred_boxes)
        report = part_of(progress, areas[done] / areas[-1], areas[done + len(regions)] / areas[-1])
        try:
            fills += fill_regions(regions, request.settings, device, report, notice)
        except RuntimeError as error:
            if device == CPU or not is_out_of_memory(error):
                raise
            device, notice = CPU, f"{describe_device(device)} ran out of memory, so the fill finished on the CPU."
            fills += fill_regions(regions, request.settings, device, report, notice)
    progress(1.0)
    return fills


def check_settings(settings: Settings, device: str) -> torch.device:
    """Raises unless the model, the refinement and the device are all there. Returns the device."""
    if settings.refine not in REFINEMENTS:
        raise InpaintError(f"There is no refinement '{settings.refine}': choose {', '.join(REFINEMENTS)}.")
    chosen = choose_device(device)
    ready_network(settings.model, CPU)
    return chosen


def _independent_regions(
    request: Request, holes: list[Hole], earlier: list[Fill], preferred_boxes: list[Box]
) -> dict[Hole, Region]:
    """The next holes that need not wait for each other. Their crops can share a batch, which specks gain most from."""
    regions: dict[Hole, Region] = {}
    for hole in holes[:MOST_TOGETHER]:
        if regions and max(hole.box.area, *(one.hole.size for one in regions.values())) > SMALL_AREA:
            break
        region = cut_region(request, hole, earlier, preferred_boxes)
        if any(region.context.touches(other.box) for other in regions):
            break
        if not region.sources.any():
            raise InpaintError("There is nothing left to fill from: allow more of the picture as a source.")
        regions[hole] = region
    return regions


def _fill_regions(
    predict: Predictor,
    refine: Refinement,
    regions: dict[Hole, Region],
    settings: Settings,
    device: torch.device,
    progress: Progress,
    notice: str,
) -> list[Fill]:
    network, seed = ready_network(settings.model, device), int(settings.seed) % 2**64
    started = time.perf_counter()
    guesses = predict(network, list(regions.values()), seed, device, part_of(progress, 0, GUESS_SHARE))
    guess_seconds, fills = (time.perf_counter() - started) / len(regions), []
    starts = np.linspace(GUESS_SHARE, 1, len(regions) + 1)
    for (hole, region), guess, (start, end) in zip(regions.items(), guesses, pairwise(starts), strict=True):
        progress(start)
        started = time.perf_counter()
        refined = refine(region, guess, Task(seed, device, part_of(progress, start, end)))
        fills.append(
            _finished(hole.box, region, guess.pixels, refined, guess_seconds, time.perf_counter() - started, notice)
        )
    return fills


def _finished(
    box: Box,
    region: Region,
    guess: np.ndarray,
    refined: Refined,
    guess_seconds: float,
    refine_seconds: float,
    notice: str,
) -> Fill:
    in_context = box.within(region.context)
    tight = in_context.within(region.box).slices
    pixels = from_unit(refined.values[tight], region.pixels.dtype)
    if region.colours.palette:
        pixels = region.colours.entries(pixels)[region.colours.indices(pixels)]
    correspondences = refined.correspondences
    if correspondences is not None:
        correspondences = region.convert_to_image_offsets(correspondences)[tight]
    return Fill(
        box=box,
        hole=in_context.cut(region.hole),
        pixels=pixels,
        guess=from_unit(guess[tight], np.uint8),
        correspondences=correspondences,
        context=region.footprint,
        guess_seconds=guess_seconds,
        refine_seconds=refine_seconds,
        notice=notice,
    )

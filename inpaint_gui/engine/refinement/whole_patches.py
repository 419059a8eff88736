"""Rebuilding the hole, coarse to fine, from whole patches of the image that stay near a blurred prediction."""

from typing import NamedTuple

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.colours import to_unit
from inpaint_gui.engine.depths import depth_map
from inpaint_gui.engine.refinement.base import Refined, Task
from inpaint_gui.engine.refinement.config import PatchConfig
from inpaint_gui.engine.refinement.finish import tone_change
from inpaint_gui.engine.refinement.lines import carry_lines
from inpaint_gui.engine.refinement.pyramid import PATCH, Level, build_pyramid
from inpaint_gui.engine.refinement.rendering import blend_boundary, render_matches
from inpaint_gui.engine.refinement.repeats import Repeats
from inpaint_gui.engine.refinement.search import (
    ANYWHERE,
    UPRIGHT_DISTANCE,
    Matches,
    compute_similarity,
    inherit,
    lay_grid,
    mend,
    search,
)
from inpaint_gui.engine.refinement.votes import vote
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.requests import Progress, part_of


class Stage(NamedTuple):
    """How hard one level works."""

    rounds: int  # of voting and searching
    stride: int  # between patches
    radius: int  # of the random search
    pull: float  # of each vote toward the guess: more is truer, and blurrier
    rim_weight: float  # how many times more a patch counts than one a pixel deeper, so that structure grows inward

    lean: complex = 0j  # where sources are preferred, in hole depths


COARSEST_DEPTH = 20.0  # at most; a deeper hole at the coarsest level is truer to the rim, and blurrier
MIN_VALID_PATCHES_PER_PIXEL = 0.1  # of the hole: fewer offer too little choice, and more leave a large hole no levels
STAGES = (  # coarsest first; further levels repeat the last
    Stage(11, 1, ANYWHERE, 0.25, 3.0),
    Stage(6, 2, ANYWHERE, 0.25, 3.0),
    Stage(3, 3, 4, 0.15, 2.0),
    Stage(1, 4, 2, 0.0, 1.0),
)
LEAST_ROUNDS = 4  # a round carries structure about a pixel inward, so a thin hole needs few
# Another seed should give another picture, and not the same one in other grain: each copies from its own side.
LEAN = 1.3
GOLDEN_SHARE = 0.618  # of a turn between one seed's side and the next's
LINE_PULL = 0.4  # where a straight edge was carried across
TONE_DEPTH = 30.0  # tones are mended on the finest level where the hole is no deeper
TONE_FACTOR = 8  # or on this level, since a coarser one leaves each step its sharp edge
FIRST_SEARCHES = 3  # against the guess itself, before any vote replaces it
DEEPEST_WEIGHT = 50  # pixels; any deeper, and a weight would vanish in float32


class Guide(NamedTuple):
    """What holds the votes to the guess. Its planes cover `box`, and run from 0 to 1."""

    box: Box
    repeats: Repeats
    lines: np.ndarray

    def pull(self, level: Level, least: float) -> np.ndarray:
        """Over the level's box. Lines are drawn coarsely, so they only pull where the guess does."""
        free = (1 - least) * (1 - self._sampled(self.repeats.certainty, level))
        return 1 - free * (1 - LINE_PULL * self._sampled(self.lines, level)) if least else 1 - free

    def _sampled(self, plane: np.ndarray, level: Level) -> np.ndarray:
        factor = level.factor
        full = level.box.enlarged(factor).within(self.box).moved(factor // 2, factor // 2)
        rows, columns = np.arange(full.top, full.bottom, factor), np.arange(full.left, full.right, factor)
        return plane.take(rows, 0, mode="clip").take(columns, 1, mode="clip") if factor > 1 else plane


def synthesize_whole_patches(region: Region, repeats: Repeats, task: Task, config: PatchConfig) -> Refined | None:
    """Return None if no whole patch can be copied."""
    lines = carry_lines(region, repeats.guess, repeats.certainty) if config.use_lines else 0 * repeats.certainty
    levels = build_pyramid(region, repeats.guess, COARSEST_DEPTH, MIN_VALID_PATCHES_PER_PIXEL)
    if not levels:
        return None
    guide, rng, matches = Guide(region.box, repeats, lines), np.random.default_rng(task.seed), None
    for number, level in enumerate(reversed(levels)):
        progress = part_of(task.progress, number / len(levels), (number + 1) / len(levels))
        stage = _stage(number, level, task.seed)
        if not config.use_boundary_weights:
            stage = stage._replace(rim_weight=1.0)
        if not config.use_texture_channel:
            level.pixels[..., 3] = 0
        matches = _solve(level, stage, matches, guide, rng, progress)
    assert matches

    values, offsets, voted = render_matches(region, matches, config)
    if region.colours.palette:  # a mean of votes would lose the dithering
        return _copied(region, offsets)
    level = next((level for level in levels if level.depth <= TONE_DEPTH or level.factor >= TONE_FACTOR), levels[-1])
    values += tone_change(region, level, values, offsets, repeats.guess, _rim_error(levels[0], matches), config)
    return Refined(blend_boundary(region, values, voted), offsets)


def _stage(number: int, level: Level, seed: int) -> Stage:
    stage = STAGES[min(number, len(STAGES) - 1)]
    stage = stage._replace(rounds=min(stage.rounds, max(LEAST_ROUNDS, round(level.depth))))
    if not seed:
        return stage
    way = np.exp(2j * np.pi * (seed % 2**20 * GOLDEN_SHARE % 1))
    return stage._replace(lean=LEAN * complex(way.real, way.imag / UPRIGHT_DISTANCE))


def _copied(region: Region, offsets: np.ndarray) -> Refined:
    rows, columns = np.indices(region.box.shape) + np.reshape(region.box[:2], (2, 1, 1)) + np.moveaxis(offsets, 2, 0)
    return Refined(to_unit(region.pixels[rows, columns]), offsets)


def _solve(
    level: Level, stage: Stage, coarse: Matches | None, guide: Guide, rng: np.random.Generator, progress: Progress
) -> Matches:
    matches, guess = lay_grid(level, stage.stride), level.box.cut(level.pixels)
    rim_weights = _rim_weights(level, matches, stage.rim_weight)
    pull, steps = guide.pull(level, stage.pull), guide.repeats.steps_at(level.factor)
    if coarse:
        inherit(matches, coarse)
    mend(level, matches)
    first = 0 if coarse else -FIRST_SEARCHES
    for turn in range(first, stage.rounds):
        progress((turn - first) / (stage.rounds - first))
        if turn >= 0:
            vote(level, matches, rim_weights * compute_similarity(matches), guess, pull)
        offered = steps if turn == first else steps[:0]
        search(level, matches, offered, stage.radius, stage.lean, int(rng.integers(2**62)), backward=turn % 2 == 1)
    return matches


def _rim_error(level: Level, matches: Matches) -> float:
    """How well patches fit the picture. Deeper in, most lie within one copied piece, and so fit exactly."""
    middles = level.coverage[np.ix_(matches.tops + PATCH // 2, matches.lefts + PATCH // 2)]
    at_rim = matches.active & (middles == 0)
    return float(np.median(matches.errors[at_rim if at_rim.any() else matches.active]))


def _rim_weights(level: Level, matches: Matches, base: float) -> np.ndarray:
    if base == 1:
        return np.ones_like(matches.errors)
    depths = depth_map(level.coverage[level.box.slices] > 0)
    middles = np.ix_(matches.tops + PATCH // 2 - level.box.top, matches.lefts + PATCH // 2 - level.box.left)
    return np.float32(base) ** -np.minimum(depths[middles], DEEPEST_WEIGHT)

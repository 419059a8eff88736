import platform
from functools import partial

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

from inpaint_gui import inpaint
from inpaint_gui.box import Box
from inpaint_gui.colours import to_unit
from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.fill import fill
from inpaint_gui.engine.holes import find_holes
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.refinement import REFINEMENTS
from inpaint_gui.engine.refinement.base import Task
from inpaint_gui.engine.refinement.config import PatchConfig
from inpaint_gui.engine.refinement.lines import carry_lines
from inpaint_gui.engine.refinement.patch import refine_with_patches
from inpaint_gui.engine.refinement.pyramid import FULL, PATCH, build_pyramid
from inpaint_gui.engine.refinement.search import lay_grid, mend, patch_distance, search
from inpaint_gui.engine.refinement.votes import vote
from inpaint_gui.engine.regions import cut_region
from inpaint_gui.engine.requests import Request
from inpaint_gui.engine.scaling import enlarged
from inpaint_gui.removals import Settings, pasted
from support import disc, photo, psnr


def region_of(image, mask):
    return cut_region(Request(image, mask), find_holes(mask)[0], [])


def searched_level(seed, stride):
    region = region_of(photo(70, 80, 100 + seed, 200), disc((70, 80), 35, 40, 12))
    level = build_pyramid(region, np.full((*region.box.shape, 3), 0.5, np.float32), 20, 0.1)[0]
    mend(level, matches := lay_grid(level, stride))
    search(level, matches, np.zeros((0, 2), np.int64), 64, 0j, seed, backward=False)
    return level, matches


def patches(matches):
    """Each active patch's place in the grid, its own slices, and its source's."""
    for row, column in np.argwhere(matches.active):
        top, left, (down, right) = matches.tops[row], matches.lefts[column], matches.offsets[row, column]
        own, source = (np.s_[y : y + PATCH, x : x + PATCH] for y, x in ((top, left), (top + down, left + right)))
        yield (row, column), own, source


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(1, 4))
def test_each_match_is_a_known_patch_at_its_plain_distance(seed, stride):
    level, matches = searched_level(seed, stride)
    for place, own, source in patches(matches):
        assert not level.coverage[source].any()
        assert matches.errors[place] == np.square(level.pixels[own].astype(int) - level.pixels[source]).sum()


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(1, 4))
def test_a_vote_is_the_weighted_mean_of_the_sources(seed, stride):
    level, matches = searched_level(seed, stride)
    weights = np.random.default_rng(seed).uniform(0.1, 1, matches.errors.shape).astype(np.float32)
    sums, totals = np.zeros(level.pixels.shape), np.zeros((*level.coverage.shape, 1))
    for place, own, source in patches(matches):
        sums[own] += weights[place] * level.pixels[source]
        totals[own] += weights[place]
    vote(level, matches, weights, level.box.cut(level.pixels), np.zeros(level.box.shape, np.float32))
    hole = level.coverage == FULL
    assert np.abs(level.pixels[hole] - sums[hole] / totals[hole]).max() <= 0.501


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it reads x86 assembly")
def test_the_patch_distance_is_vectorised():
    fresh = numba.njit(fastmath=True, error_model="numpy")(patch_distance.py_func)  # cached code cannot be inspected
    fresh(np.zeros(4096, np.uint8), 0, 64, 256)
    assembly = fresh.inspect_asm(fresh.signatures[0])
    assert "pmaddwd" in assembly or "vpdpwssd" in assembly


@pytest.mark.parametrize("refine", ["patch", "neural"])
def test_a_different_guess_gives_a_different_refined_fill(refine):
    blotches = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(90, 90)), 5) > 0
    region = region_of(np.dstack([np.uint8(60 + 130 * blotches)] * 3), disc((90, 90), 45, 45, 14))
    hole, known = region.hole[region.box.slices], to_unit(region.view[region.sources])
    brightness = []
    for colour in np.percentile(known, (10, 90), axis=0).astype(np.float32):
        guess = RegionPrediction.from_image(region, np.broadcast_to(np.uint8(255 * colour), region.view.shape), 1)
        brightness.append(REFINEMENTS[refine](region, guess, Task(0, CPU, lambda share: None)).values[hole].mean())
    assert brightness[1] > brightness[0] + 0.05


@pytest.mark.parametrize("pattern", ["bricks", "halftone", "slanted edge"])
def test_regular_structure_stays_in_phase(pattern):
    y, x = np.indices((220, 240))
    ink = {
        "bricks": (y % 14 < 2) | ((x + y // 14 % 2 * 15) % 30 < 2),
        "halftone": np.hypot(y % 7 - 3, x % 7 - 3) < 2.3,
        "slanted edge": 3 * y > x + 210,
    }[pattern]
    picture, mask = (
        np.where(ink[..., None], np.uint8([40, 30, 30]), np.uint8([220, 140, 90])),
        disc(y.shape, 110, 120, 35),
    )
    assert psnr(inpaint(picture, mask)[mask], picture[mask]) > 30


@pytest.mark.parametrize(("dtype", "grain"), [(np.uint8, 6), (np.uint16, 1500), (np.uint16, 60)])
def test_grain_is_as_strong_in_the_fill_as_around_it(dtype, grain):
    shape, middle = (240, 260, 3), np.iinfo(dtype).max // 2
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), (0.5, 0.5, 0))
    picture, mask = np.rint(middle + grain * noise / noise.std()).astype(dtype), disc(shape, 120, 130, 45)
    filled = inpaint(picture, mask)
    assert filled[mask].std() == pytest.approx(picture[mask].std(), rel=0.15)


def drawn(shape, resampling):
    big = Image.new("RGB", (800, 800), (250, 220, 40))
    pen = ImageDraw.Draw(big)
    if shape == "disc":
        pen.circle((230, 250), 240, "navy")
    elif shape == "tip":
        pen.rectangle((0, 400, 800, 800), "red")
        pen.polygon([(0, 110), (420, 400), (0, 690)], "navy")
    else:
        pen.rectangle((0, 380, 800, 560), "navy")
        pen.rectangle((250, 0, 410, 800), "navy")
    return np.asarray(big.resize((200, 200), resampling))


@pytest.mark.parametrize("resampling", [Image.Resampling.NEAREST, Image.Resampling.BOX, Image.Resampling.LANCZOS])
@pytest.mark.parametrize("shape", ["disc", "tip", "cross"])
def test_flat_art_gets_its_arcs_and_corners_back(shape, resampling):
    picture, mask = drawn(shape, resampling), disc((200, 200), 100, 100, 28)
    wrong = np.abs(inpaint(picture, mask).astype(int) - picture).max(2) > 40
    assert wrong.sum() < 25


def test_no_step_of_tone_is_left_where_pieces_from_two_sides_meet():
    y, x = np.indices((200, 300))
    picture = np.uint8(90 + 0.3 * x + np.random.default_rng(0).normal(0, 2, x.shape))
    across = inpaint(picture, (abs(x - 150) < 60) & (abs(y - 100) < 90), "smooth")[60:140].mean(0)
    assert np.abs(across[8:] - across[:-8]).max() < 10  # of the 36 levels between the sides


def test_a_hairline_in_flat_art_is_not_dropped():
    picture = drawn("disc", Image.Resampling.BOX).copy()
    picture[:, 122] = 0
    assert inpaint(picture, disc((200, 200), 100, 100, 28))[88:112, 122].mean() < 120


def test_a_slanted_bar_is_drawn_across_a_hole_in_a_photo():
    y, x = np.indices((260, 260))
    bar, mask = np.abs(y - 130 - 0.37 * (x - 130)) < 4, disc(y.shape, 130, 130, 55)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(100, 60, (260, 260, 3)), (1.5, 1.5, 0))
    region = region_of(np.uint8(np.where(bar[..., None], 230, grain)), mask)
    guess = np.full((*region.box.shape, 3), 0.4, np.float32)
    carry_lines(region, guess, np.zeros(region.box.shape, np.float32))
    on_bar, off_bar = (part[region.context.slices][region.box.slices] for part in (bar & mask, ~bar & mask))
    assert guess[on_bar].mean() > 0.75 and guess[off_bar].mean() < 0.43


def test_colour_under_transparent_pixels_does_not_tint_what_shows():
    rng = np.random.default_rng(0)
    picture = np.where(rng.random((90, 90, 1)) < 0.5, *np.uint8([[0, 255, 0, 0], [200, 0, 0, 255]]))
    filled = inpaint(picture, mask := disc((90, 90), 45, 45, 15))[mask]
    assert filled[filled[:, 3] > 128, 1].mean() < 20


@given(st.integers(0, 99), st.integers(1, 6))
def test_enlarging_matches_pillows_bicubic(seed, factor):
    planes = np.random.default_rng(seed).random((7, 9, 1), np.float32)
    inner = Box(2, 2, 5, 7).enlarged(factor)
    expected = Image.fromarray(planes[..., 0]).resize((9 * factor, 7 * factor), Image.Resampling.BICUBIC)
    assert np.allclose(enlarged(planes, factor, inner)[..., 0], np.asarray(expected)[inner.slices], atol=1e-5)


@pytest.mark.parametrize("refine", ["patch", "neural", "none"])
@pytest.mark.parametrize("model", ["shiftnet", "ce", "smooth"])
def test_a_strongly_coloured_forbidden_area_leaves_no_trace_in_the_fill(model, refine):
    picture, mask = photo(48, 64, 250, 420), disc((48, 64), 24, 30, 8)
    picture[:, 34:] = 0, 0, 255
    filled = inpaint(picture, mask, model, refine, source=np.indices(mask.shape)[1] < 34)[mask].astype(int)
    assert (filled[:, 2] - filled[:, 0]).max() < 0


@pytest.mark.parametrize("radius", [30, 330])
def test_tone_correction_approaches_the_prediction_in_a_hole_of_any_size(radius):
    image = np.asarray(Image.fromarray(photo(400, 600)).resize((6 * radius, 4 * radius), Image.Resampling.BICUBIC))
    mask = disc(image.shape, 2.5 * radius, 4.5 * radius, radius)

    def predict(network, regions, *_):
        return [RegionPrediction.from_image(region, region.context.cut(image), radius // 10) for region in regions]

    def measure_psnr(**stages):
        refine = partial(refine_with_patches, config=PatchConfig(use_residual_transfer=False, **stages))
        fills = fill(Request(image, mask, settings=Settings("smooth")), predict=predict, refine=refine)
        return psnr(pasted(fills, image)[mask], image[mask])

    assert measure_psnr() > measure_psnr(use_tone_prior=False) + 0.1

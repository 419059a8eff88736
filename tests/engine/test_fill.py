import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from inpaint_gui.box import Box
from inpaint_gui.engine import fill as engine
from inpaint_gui.engine import kernels
from inpaint_gui.engine.depths import depth_map
from inpaint_gui.engine.fill import fill
from inpaint_gui.engine.holes import find_holes
from inpaint_gui.engine.refinement import REFINEMENTS
from inpaint_gui.engine.requests import Request
from inpaint_gui.engine.seams import membrane
from inpaint_gui.errors import Cancelled
from inpaint_gui.removals import Settings, pasted
from support import disc, photo

TWO_HOLES = disc((200, 300), 60, 60, 25) | disc((200, 300), 90, 135, 12)


@given(st.integers(0, 999), st.integers(1, 900), st.integers(1, 900))
def test_each_masked_pixel_is_in_exactly_one_hole(seed, height, width):
    rng = np.random.default_rng(seed)
    mask = (rng.random((height, width)) < 2e-4) | np.eye(height, width, dtype=bool)
    counts = np.zeros(mask.shape, int)
    for hole in find_holes(mask):
        counts[hole.box.slices] += hole.mask
    assert np.array_equal(counts, mask)


def test_a_long_wire_reads_only_what_lies_along_it():
    mask = np.eye(2400, dtype=bool)
    fills = fill(Request(np.zeros((2400, 2400, 3), np.uint8), mask, settings=Settings("smooth", "none")))
    assert sum(one.context.height * one.context.width for one in fills) < mask.size / 3


def test_depths_are_near_the_exact_distance():
    hole = disc((90, 90), 20, 50, 35)
    assert np.allclose(depth_map(hole), ndimage.distance_transform_edt(hole), rtol=0.085)


def test_a_membrane_continues_a_slope():
    slope = np.float32(np.indices((120, 130)).sum(0) / 250)[..., None]
    hole = disc(slope.shape, 60, 60, 45)
    assert np.abs(membrane(slope * ~hole[..., None], ~hole, hole) - slope).max() < 0.02


def test_no_hole_is_a_source():
    for one in fill(Request(photo(200, 300), TWO_HOLES)):
        sources = (np.argwhere(one.hole) + one.box[:2] + one.correspondences[one.hole]).T
        assert sources.min() >= 0
        assert not TWO_HOLES[tuple(sources)].any()


@pytest.mark.parametrize("refine", ["patch", "neural", "none"])
def test_progress_rises_to_one_and_can_cancel(refine):
    mask = disc((40, 90), 20, 15, 5) | disc((40, 90), 20, 70, 5)
    request, shares = Request(photo(40, 90), mask, settings=Settings(refine=refine)), []
    fill(request, shares.append)
    assert np.diff(shares).min() > -1e-9
    assert (shares[0], shares[-1]) == (0, 1)

    def cancel_half_way(share):
        if 0.4 < share < 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        fill(request, cancel_half_way)


def test_the_result_does_not_depend_on_the_number_of_cores(monkeypatch):
    request, results = Request(photo(400, 600), disc((400, 600), 200, 300, 110)), []
    for cores in (1, 7):
        monkeypatch.setattr(kernels, "CORES", cores)
        results.append(pasted(fill(request), request.pixels))
    assert np.array_equal(*results)


def test_specks_that_share_a_batch_get_the_fills_that_they_would_get_in_turn(monkeypatch):
    mask = np.zeros((400, 600), bool)
    for y, x in np.random.default_rng(0).integers(0, (400, 600), (40, 2)):
        mask |= disc(mask.shape, y, x, 5)
    request, sizes, guess = Request(photo(400, 600), mask, settings=Settings(refine="none")), [], engine.make_guesses
    monkeypatch.setattr(engine, "make_guesses", lambda *given: sizes.append(len(given[1])) or guess(*given))
    together = pasted(fill(request), request.pixels)
    assert max(sizes) > 2
    monkeypatch.setattr(engine, "MOST_TOGETHER", 1)
    assert np.abs(together.astype(int) - pasted(fill(request), request.pixels)).max() <= 2


def test_running_out_of_gpu_memory_finishes_on_the_cpu_and_says_so(monkeypatch):
    request = Request(photo(200, 300), TWO_HOLES, device="cpu")
    expected, on_cpu = pasted(fill(request), request.pixels), engine.ready_network

    def no_room_on_the_gpu(model, device):
        if device.type != "cpu":
            raise torch.OutOfMemoryError("out of memory")
        return on_cpu(model, device)

    monkeypatch.setattr(engine, "choose_device", lambda name: torch.device("mps"))
    monkeypatch.setattr(engine, "ready_network", no_room_on_the_gpu)
    fills = fill(request)
    assert "finished on the CPU" in fills[-1].notice
    assert np.array_equal(pasted(fills, request.pixels), expected)


@pytest.mark.parametrize("settings", [Settings("shiftnet", "patch"), Settings("ce", "neural")], ids=str)
def test_a_fill_makes_no_tensor_on_the_default_device(settings):
    request = Request(photo(40, 50), disc((40, 50), 20, 20, 6), settings=settings, device="cpu")
    expected = pasted(fill(request), request.pixels)
    with torch.device("meta"):
        assert np.array_equal(pasted(fill(request), request.pixels), expected)


def test_a_fill_reads_only_its_context():
    image, mask = photo(400, 600), disc((400, 600), 100, 100, 15)
    (first,) = fill(Request(image, mask))
    assert first.context & Box(300, 300, 400, 600) == Box(0, 0, 0, 0)
    elsewhere = 255 - image
    elsewhere[first.context.slices] = image[first.context.slices]
    (second,) = fill(Request(elsewhere, mask))
    assert np.array_equal(first.pixels, second.pixels)


def test_fill_copies_a_distant_preferred_source_without_reading_what_lies_between():
    image = np.random.default_rng(0).integers(90, 110, (1500, 2000, 3), np.uint8)
    preferred = disc(image.shape, 1400, 1900, 40) | disc(image.shape, 100, 1900, 30)
    mask = disc(image.shape, 60, 60, 12)
    request = Request(image, mask, preferred=preferred, settings=Settings("smooth"))
    region_sizes = []

    def record_size(region, prediction, task):
        region_sizes.append(region.hole.size)
        return REFINEMENTS["patch"](region, prediction, task)

    (result,) = fill(request, refine=record_size)
    sources = np.argwhere(result.hole) + result.box[:2] + result.correspondences[result.hole]
    assert preferred[tuple(sources.T)].all()
    assert result.context & Box.around(preferred) == Box.around(preferred)
    assert region_sizes[0] < 200**2


@pytest.mark.parametrize("refine", ["patch", "none"])
def test_fill_is_independent_of_colors_under_transparent_pixels(refine):
    is_opaque = disc((80, 80), 40, 10, 35)
    image = np.dstack([photo(80, 80), is_opaque * np.uint8(255)])
    mask = disc((80, 80), 40, 45, 12)
    fills = [
        fill(Request(pixels, mask, settings=Settings(refine=refine)))[0].pixels
        for pixels in (image, image * is_opaque[..., None])
    ]
    np.testing.assert_array_equal(*fills)

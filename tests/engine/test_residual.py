import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from inpaint_gui.box import Box
from inpaint_gui.colours import Colours
from inpaint_gui.engine.fill import fill
from inpaint_gui.engine.predictions import RegionPrediction
from inpaint_gui.engine.refinement import REFINEMENTS
from inpaint_gui.engine.refinement.patch import MIN_SHARPNESS, measure_sharpness
from inpaint_gui.engine.requests import Request
from inpaint_gui.engine.scaling import PixelGrid, downsample_area, upsample_bicubic
from inpaint_gui.removals import Settings, pasted
from support import disc, photo, psnr, swapped_profile


def fill_from_stand_in(image, mask, stand_in, scale, refine="patch", **options):
    def predict(network, regions, *_):
        return [RegionPrediction.from_image(region, region.context.cut(stand_in), scale) for region in regions]

    request = Request(image, mask, settings=Settings("smooth", refine), **options)
    return pasted(fill(request, predict=predict), image)


def make_texture(shape, std):
    noise = np.random.default_rng(0).normal(size=shape)
    texture = sum(sigma * ndimage.gaussian_filter(noise, sigma) for sigma in (0.6, 2, 8))
    return std * texture / texture.std()


def convert_to_rgb(values):
    return np.dstack([values.clip(0, 255).round().astype(np.uint8)] * 3)


def test_straight_edge_of_a_stand_in_survives_refinement_at_8x():
    # The edge under test starts and ends in the hole, so only the prediction knows of it.
    y, x = np.indices((480, 480))
    across = (y - 240) * np.cos(0.3) - (x - 240) * np.sin(0.3)
    along = (y - 240) * np.sin(0.3) + (x - 240) * np.cos(0.3)
    mask = disc(y.shape, 240, 240, 100)
    is_bright = ((across > 0) & (across < 48) & (abs(along) < 64)) | (across > 110) | (across < -110)
    image = convert_to_rgb(70 + 110 * is_bright + make_texture(y.shape, 4))

    def count_transitional_pixels(refine):
        result = fill_from_stand_in(image, mask, image, 8, refine)[..., 0].astype(int)
        is_near_edge = (abs(across) < 16) & (abs(along) < 40)
        is_wrong_side = (result > 125) != is_bright
        assert not (is_wrong_side & is_near_edge & (abs(across) > 2)).any()
        assert np.abs(result - 125)[is_near_edge].max() < 55 + 25, "no halo"
        return np.count_nonzero(is_near_edge & (np.abs(result - 125) < 35))

    assert count_transitional_pixels("patch") < 2 * 80 < count_transitional_pixels("none") / 2


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_refinement_keeps_a_sharp_prediction_and_adds_detail(scale):
    image = photo(400, 600)
    mask = disc(image.shape, 250, 430, 70)
    refined = fill_from_stand_in(image, mask, image, scale)
    unrefined = fill_from_stand_in(image, mask, image, scale, "none")
    assert psnr(refined[mask], image[mask]) > psnr(unrefined[mask], image[mask]) - 3
    actual, expected = (np.abs(ndimage.laplace(pixels.mean(2)))[mask].mean() for pixels in (refined, image))
    assert actual == pytest.approx(expected, rel=0.25)


def test_exact_pattern_overrules_a_sharp_but_wrong_prediction():
    y, x = np.indices((240, 260))
    image = convert_to_rgb(200 - 150 * ((y % 14 < 2) | ((x + y // 14 % 2 * 15) % 30 < 2)) + make_texture(y.shape, 0.4))
    mask = disc(y.shape, 120, 130, 40)
    result = fill_from_stand_in(image, mask, np.roll(image, (6, 9), (0, 1)), 2)
    assert psnr(result[mask], image[mask]) > 30


def test_residual_transfer_keeps_the_low_bits_of_a_16_bit_image():
    image = np.dstack([(30_000 + 100 + make_texture((240, 260), 30)).astype(np.uint16)] * 3)
    mask = disc(image.shape, 120, 130, 45)
    result = fill_from_stand_in(image, mask, (image >> 8).astype(np.uint8), 4)
    assert result[mask].mean() == pytest.approx(image[mask].mean(), abs=30)
    assert len(np.unique(result[mask])) > 50


def test_residual_transfer_converts_the_prediction_through_the_profile():
    image = photo(200, 240, 150, 330)
    mask = disc(image.shape, 100, 120, 40)
    result = fill_from_stand_in(image[..., [1, 0, 2]].copy(), mask, image, 2, colours=Colours("rgb", swapped_profile()))
    assert psnr(result[..., [1, 0, 2]][mask], image[mask]) > 25


@pytest.mark.parametrize(("blur_px", "is_sharp"), [(0, True), (6, False)])
def test_measure_sharpness_tells_a_photo_from_its_blur(blur_px, is_sharp):
    image = photo(200, 240, 150, 330)
    stand_in = ndimage.gaussian_filter(image, (blur_px, blur_px, 0))
    measured = []

    def record_sharpness(region, prediction, task):
        measured.append(measure_sharpness(RegionPrediction.from_image(region, region.context.cut(stand_in), 2)))
        return REFINEMENTS["none"](region, prediction, task)

    fill(Request(image, disc(image.shape, 100, 120, 40), settings=Settings("smooth")), refine=record_sharpness)
    assert (measured[0] >= MIN_SHARPNESS) == is_sharp


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(4, 20), st.integers(-12, 12), st.integers(-12, 12))
def test_downsample_area_equals_the_mean_of_subpixels(seed, scale_quarters, top_quarters, left_quarters):
    rng = np.random.default_rng(seed)
    values = rng.random((11, 13, 2), np.float32)
    excluded = rng.random((11, 13)) < 0.3
    grid = PixelGrid(top_quarters / 4, left_quarters / 4, 4, 5, scale_quarters / 4)
    subpixels = (np.dstack([values, np.ones((11, 13))]) * ~excluded[..., None]).repeat(4, 0).repeat(4, 1)
    box = Box(0, 0, 4, 5).enlarged(scale_quarters).moved(top_quarters, left_quarters)
    sums = box.cut(subpixels).reshape(4, scale_quarters, 5, scale_quarters, 3).mean((1, 3))
    means, coverage = downsample_area(values, excluded, grid)
    np.testing.assert_allclose(coverage, sums[..., 2], atol=1e-5)
    np.testing.assert_allclose(means * coverage[..., None], sums[..., :2], atol=1e-5)


def test_upsample_bicubic_equals_pillow_at_a_fractional_scale():
    cells = np.random.default_rng(0).random((8, 10, 1), np.float32)
    expected = np.asarray(Image.fromarray(cells[..., 0]).resize((25, 20), Image.Resampling.BICUBIC))
    box = Box(5, 5, 15, 20)
    actual = upsample_bicubic(cells, PixelGrid(0, 0, 8, 10, 2.5), box)
    np.testing.assert_allclose(actual[..., 0], expected[box.slices], atol=1e-5)

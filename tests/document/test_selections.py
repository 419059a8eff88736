import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from inpaint_gui.bits import mask_of
from inpaint_gui.box import Box
from inpaint_gui.colours import Colours
from inpaint_gui.document.dust import find_dust
from inpaint_gui.document.shapes import unlike_ground
from support import disc

GREY, SHAPE = Colours("grey"), (300, 1700)


def dust_in(grey, box=None):
    pixels = (grey.clip(0, 1) * 65535).astype(np.uint16)[..., None]
    return mask_of(find_dust(pixels, GREY, box or Box.of(pixels), lambda share: None), grey.shape)


def sky(seed=0):
    return np.linspace(0.35, 0.65, SHAPE[1]) + np.random.default_rng(seed).normal(0, 0.02, SHAPE)


@settings(max_examples=12)
@given(st.integers(0, 299), st.integers(0, 1699), st.floats(2, 4.5), st.sampled_from([0.0, 1.0]))
def test_a_speck_is_masked_whole_and_nothing_else_is(y, x, radius, tone):
    speck = disc(SHAPE, y, x, radius)
    found = dust_in(np.where(speck, tone, sky(x)))
    assert found[speck].all()
    assert not found[~disc(SHAPE, y, x, radius + 6)].any()


def test_a_large_scan_is_searched_reduced_and_masked_in_place():
    speck = disc((201, 9001), 77, 6543, 4)
    found = dust_in(
        np.where(speck, 1, np.random.default_rng(0).normal(0.5, 0.03, speck.shape)), Box(5, 6001, 201, 9001)
    )
    assert found[speck].all() and not found[~disc(speck.shape, 77, 6543, 18)].any()


def test_a_hair_is_dust_and_wires_corners_and_windows_are_not():
    grey, hair = sky(), np.zeros(SHAPE, bool)
    hair[np.arange(100, 140), 200 + np.arange(40) ** 2 // 60] = True
    grey[hair := ndimage.binary_dilation(hair)] = 1
    grey[40:43] = 0
    grey[disc(SHAPE, 150, 600, 40) & disc(SHAPE, 150, 660, 40)] = 0
    for y, x in np.ndindex(4, 5):
        grey[disc(SHAPE, 120 + 35 * y, 1000 + 35 * x, 3)] = 1
    found = dust_in(grey)
    assert found[hair].all() and not found[:, 300:].any() and not found[:60].any()
    assert not dust_in(grey, Box(0, 300, 300, 900)).any()


@pytest.mark.parametrize("tone", [0.15, 0.4, 0.7])
def test_lettering_on_halftone_is_taken_without_the_dots(tone):
    y, x = np.indices((160, 300))
    dots = np.hypot((x + y) / 11 % 1 - 0.5, (x - y) / 11 % 1 - 0.5) < np.sqrt(tone / np.pi)
    letter = (abs(y - 80) < 40) & (abs(x - 150) < 9) | (abs(y - 48) < 8) & (abs(x - 150) < 40)
    pixels = np.where(dots | letter, np.uint8(0), np.uint8(255))[..., None]
    found = mask_of(unlike_ground(pixels, GREY, Box(10, 20, 150, 280), 40), pixels.shape)
    assert found[letter].all()
    assert not found[~ndimage.binary_dilation(letter, iterations=14)].any()
